"""One null changes how pandas types a whole column. These functions pick a call's rows so that no result shows it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import conform, table_of
from headrace.arrow.types import tag

_WHOLE_NUMBER_AS_FLOAT = r"\d\.0(\D|$)"


def groups_to_keep_apart(result: pa.Table, given: pa.Table, rows: np.ndarray | None) -> list[np.ndarray]:
    """The rows grouped by their pattern of nulls. Beside a null date, `.dt.year.astype(str)` would give `2031.0`.

    Empty if the result has no such text. `rows` tells which row of `given` each of its rows came from.
    """
    gaps = [np.asarray(each.is_null()) for each in given.columns if pa.types.is_temporal(each.type) and each.null_count]
    texts = [
        values
        for field, values in zip(result.schema, result.columns, strict=True)
        if (gaps or values.null_count) and _has_new_text_of_floats(field, values, given)
    ]
    if rows is not None:
        gaps += [np.isin(np.arange(len(given)), rows[np.asarray(values.is_null())]) for values in texts]
    if not texts or not gaps:
        return []
    patterns = np.unique(np.packbits(np.column_stack(gaps), axis=1), axis=0, return_inverse=True)[1].ravel()
    return [np.flatnonzero(patterns == each) for each in range(patterns.max() + 1)] if patterns.any() else []


def _has_new_text_of_floats(field: pa.Field, values: pa.ChunkedArray, given: pa.Table) -> bool:
    if tag(field, "made") != "text" or (field.name in given.schema.names and values.equals(given[field.name])):
        return False
    return bool(pc.any(pc.match_substring_regex(values, _WHOLE_NUMBER_AS_FLOAT)).as_py())


def with_row_of_text(batch: pa.Table, schema: pa.Schema) -> pa.Table | None:
    """`batch`, and a copy of its first row with text in each text column that has only nulls. None if none has."""
    batch = conform(batch, pa.schema({each.name: each for each in (*batch.schema, *schema)}.values()))
    empty = [
        each.name for each in schema if pa.types.is_string(each.type) and batch[each.name].null_count == len(batch)
    ]
    if not empty or not len(batch):
        return None
    row = table_of((each, pa.array(["0"]) if each.name in empty else batch[each.name][:1]) for each in batch.schema)
    return pa.concat_tables([batch, row])


def fullest_row(data: pa.Table) -> pa.Table:
    """The row with the fewest nulls, with its null integers and times filled with 1."""
    counts = np.sum([np.asarray(each.is_null()) for each in data.columns], axis=0)
    row = data.slice(int(np.argmin(counts)) if len(data) else 0, 1)
    return table_of(
        (each, values.fill_null(pa.scalar(1, each.type)) if _takes_one(each.type) else values)
        for each, values in zip(row.schema, row.columns, strict=True)
    )


def _takes_one(type_: pa.DataType) -> bool:
    return pa.types.is_integer(type_) or pa.types.is_date(type_) or pa.types.is_timestamp(type_)
