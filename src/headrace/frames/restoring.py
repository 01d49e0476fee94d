"""A function's result as Arrow, restoring the types that a frame cannot show: PostgreSQL's own types, and dates."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import as_integers, as_text, flat, table_of
from headrace.arrow.types import INFINITY, TIMESTAMP, tag, tagged
from headrace.arrow.values import Column, from_python
from headrace.frames.array import ExactArray
from headrace.frames.convert import DAY, as_timestamps, columns_of_frame, from_series, is_exact, python_values, to_array


def restore(result: pd.DataFrame, given: pa.Table, rows: np.ndarray | None) -> pa.Table:
    """The result as Arrow. `rows` has the row of `given` that each of its rows came from, if that is known."""
    columns = columns_of_frame(result)
    fields, kept = {field.name: field for field in given.schema}, {name for name, _ in columns}
    dropped = {place: field for place, field in enumerate(given.schema) if field.name not in kept}
    has_dates = pa.date32() in given.schema.types

    def restored(place: int, name: str, series: pd.Series) -> Column:
        field, values = from_series(name, series)
        may_be_dates = has_dates and (name not in fields or fields[name].type != TIMESTAMP)
        source = fields.get(name, dropped.get(place))  # the column of this name, or the one that it may rename
        likeliest = [] if source is None else [source]
        if tag(field, "untyped") is not None:
            return _mixed(name, series, may_be_dates)
        if values.null_count == len(values):
            field = _type_of_gaps(_as_dates(field, values)[0] if may_be_dates else field, series.dtype, likeliest)
            return field, pa.nulls(len(values), field.type)
        if tag(field, "sql"):
            return field, values
        others = [each for each in dropped.values() if name not in fields and _hides_its_type(each)]
        candidates = [*likeliest, *others]
        for source in candidates if any(map(_hides_its_type, candidates)) else ():
            if (original := _original_values(values, flat(given[source.name]), rows)) is not None:
                if _hides_its_type(source):
                    return source.with_name(name), original
                break
        if pa.types.is_string(field.type):
            return tagged(field, made="text"), values
        return _as_dates(field, values) if may_be_dates else (field, values)

    return table_of(restored(place, name, series) for place, (name, series) in enumerate(columns))


def _type_of_gaps(field: pa.Field, dtype: object, sources: list[pa.Field]) -> pa.Field:
    """The type of an all-null column: its source's, if the dtype is unchanged. Text may be just the default
    of `map`.
    """
    for source in sources:
        if not is_exact(source) and pd.Series(to_array(source, pa.nulls(0, source.type))).dtype == dtype:
            return tagged(source.with_name(field.name), made="gaps")
    if pa.types.is_string(field.type) and not tag(field, "sql"):
        return pa.field(field.name, pa.null())
    return tagged(field, made="gaps")


def _hides_its_type(field: pa.Field) -> bool:
    """Whether a frame loses the field's type: there a uuid is plain text, and a date is a timestamp."""
    return field.type in (pa.date32(), TIMESTAMP) or (bool(tag(field, "sql")) and not is_exact(field))


def _original_values(values: pa.Array, original: pa.Array, rows: np.ndarray | None) -> pa.Array | None:
    """`values` in the source column's own type, if each of them is one of that column's values."""
    shown = as_timestamps(original) if pa.types.is_date(original.type) else original
    if values.type != shown.type:
        return None
    if values.equals(shown):
        return original
    if rows is not None and values.equals(shown.take(rows)):
        return original.take(rows)
    places = pc.index_in(values, value_set=shown, skip_nulls=True)
    return original.take(places) if places.null_count == values.null_count else None


def _as_dates(field: pa.Field, values: pa.Array) -> Column:
    """Timestamps that are all midnight become dates."""
    if field.type != TIMESTAMP:
        return field, values
    moments = as_integers(values).fill_null(0).to_numpy()
    is_infinite = np.abs(moments) == INFINITY[TIMESTAMP]
    if (moments[~is_infinite] % DAY).any():
        return field, values
    days = np.where(is_infinite, np.sign(moments) * INFINITY[pa.date32()], moments // DAY).astype(np.int32)
    return field.with_type(pa.date32()), pa.array(days, mask=np.asarray(values.is_null())).view(pa.date32())


def _mixed(name: str, series: pd.Series, may_be_dates: bool) -> Column:
    """A column of mixed types as text. Each value is formatted as it would be in a batch of its type alone."""
    values = series.array.numbers.objects().tolist() if isinstance(series.array, ExactArray) else python_values(series)
    places, text = defaultdict(list), np.full(len(values), None)
    for place, value in enumerate(values):
        places[type(value)].append(place)
    for alike in places.values():
        column = from_python(name, [values[place] for place in alike])
        text[alike] = as_text((_as_dates(*column) if may_be_dates else column)[1]).to_pylist()
    return tagged(pa.field(name, pa.string()), made="text"), pa.array(text, pa.string())
