"""The source's original text of typed columns, carried beside them for a destination that stores them as text."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import as_text, flat
from headrace.arrow.decimals import without_end_zeros
from headrace.arrow.types import sql_type

_PREFIX = "_text of "


def without_source_text(schema: pa.Schema) -> pa.Schema:
    return pa.schema(field for field in schema if not field.name.startswith(_PREFIX))


def with_source_text(batch: pa.Table, originals: pa.Table, names: Collection[str]) -> pa.Table:
    """`batch` with the text of the columns `names`. `originals` are its rows before they were typed."""
    for name in batch.schema.names:
        if name in names and name in originals.schema.names and sql_type(batch.field(name)) != "text":
            batch = batch.append_column(_PREFIX + name, as_text(originals[name]))
    return batch


def untyped(batch: pa.Table, originals: pa.Table, names: Collection[str]) -> pa.Table:
    """`batch` with the text of the columns `names` in place of their values."""
    for place, name in enumerate(batch.schema.names):
        if name in names and name in originals.schema.names:
            batch = batch.set_column(place, name, as_text(originals[name]))
    return batch


def as_source_text(result: pa.Table, given: pa.Table, names: Collection[str], rows: np.ndarray | None) -> pa.Table:
    """`result` with the columns `names` as text. A value that the transform left unchanged gets the source's text.

    `given` is the transform's input, and `rows` has the input row of each row of `result`.
    """
    for place, name in enumerate(result.schema.names):
        if name in names:
            text = as_text(result[name]) if rows is None else _text(result, name, given, rows)
            result = result.set_column(place, name, text)
    return result


def _text(result: pa.Table, name: str, given: pa.Table, rows: np.ndarray) -> pa.Array:
    """One column's text. A new column counts as renamed if it equals a column that the result no longer has."""
    typed = {each.removeprefix(_PREFIX) for each in given.schema.names if each.startswith(_PREFIX)}
    sources = typed & {name} if name in given.schema.names else typed.difference(result.schema.names)
    text = as_text(result[name])
    for source in sorted(sources):
        new, old = text, as_text(given[source].take(rows))
        if sql_type(given.field(source)) == "numeric":  # a frame may have given it more places
            new, old = without_end_zeros(new), without_end_zeros(old)
        same = pc.coalesce(pc.equal(new, old), pc.and_(new.is_null(), old.is_null()))
        if source == name or not same.false_count:
            return pc.if_else(same, flat(given[_PREFIX + source].take(rows)), text)
    return text
