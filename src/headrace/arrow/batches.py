"""The Arrow tables that pass between the stages: the data's columns, then `_part` and `_line`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.types import INFINITY, tag, unify
from headrace.contracts import parts
from headrace.contracts.parts import Reject

PART = parts.PART
LINE = "_line"
BATCH_BYTES = 4 << 20

REJECTS = pa.schema({PART: pa.int64(), LINE: pa.int64(), "reason": pa.string(), "original": pa.string()})


def with_origin(data: pa.Table, part: int | pa.Array, lines: pa.Array | None = None) -> pa.Table:
    """`data` as a batch, with the part and the line that each row came from."""
    parts = pa.array(np.full(len(data), part, np.int64)) if isinstance(part, int) else part
    lines = pa.nulls(len(data), pa.int64()) if lines is None else lines
    return data.append_column(PART, parts).append_column(LINE, lines)


def data_of(batch: pa.Table) -> pa.Table:
    return batch.drop_columns([PART, LINE])


def data_schema(schema: pa.Schema) -> pa.Schema:
    return pa.schema(field for field in schema if field.name not in (PART, LINE))


def columns_of(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """The data's columns in all these batches, each with a type that holds all its values."""
    return unify(map(data_schema, schemas))


def table_of(columns: Iterable[tuple[pa.Field, pa.Array]]) -> pa.Table:
    pairs = list(columns)
    return pa.Table.from_arrays([values for _, values in pairs], schema=pa.schema(field for field, _ in pairs))


def flat(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The values as one array, without a copy if possible."""
    if isinstance(values, pa.ChunkedArray):
        return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    return values


def is_same(one: pa.ChunkedArray, other: pa.ChunkedArray) -> bool:
    """Whether two columns are equal bit for bit. Arrow's own equality treats -0 as 0."""
    if one.type == other.type and pa.types.is_floating(one.type):
        bits = pa.binary(one.type.byte_width)
        return flat(one).view(bits).equals(flat(other).view(bits))
    return one.equals(other)


def runs_of(parts: pa.Array) -> Iterator[tuple[int, int, int]]:
    """Each stretch of rows that belong to one part: the part, and where the stretch starts and stops."""
    ids = parts.to_numpy()
    starts = np.flatnonzero(np.diff(ids, prepend=-1)).tolist()
    return zip(ids[starts].tolist(), starts, [*starts[1:], len(ids)], strict=False)


def conform(batch: pa.Table, schema: pa.Schema) -> pa.Table:
    """`batch` with just the columns of `schema`, which must hold its values. A column that it lacks is NULL."""
    if batch.schema.equals(schema, check_metadata=True):
        return batch
    present = set(batch.column_names)
    return table_of(
        (field, _widened(batch[field.name], field.type) if field.name in present else pa.nulls(len(batch), field.type))
        for field in schema
    )


def joined(tables: Sequence[pa.Table]) -> pa.Table:
    """The tables concatenated, under a schema that holds all their values."""
    schema = unify(table.schema for table in tables)
    return pa.concat_tables(conform(table, schema) for table in tables)


def _widened(values: pa.ChunkedArray, type_: pa.DataType) -> pa.ChunkedArray:
    if values.null_count == len(values):
        return pa.nulls(len(values), type_)
    return as_text(values) if pa.types.is_string(type_) else values.cast(type_)


def as_text(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Any column as text that PostgreSQL, and Headrace's own column types, read back as the same values."""
    values = flat(values)
    if pa.types.is_binary(values.type):
        return pa.array([None if value is None else "\\x" + value.hex() for value in values.to_pylist()], pa.string())
    text = values.cast(pa.string())
    if pa.types.is_duration(values.type):
        return pc.binary_join_element_wise(text, "microseconds", " ")
    if pa.types.is_timestamp(values.type):
        text = pc.replace_substring(text, ".000000", "")
    if limit := INFINITY.get(values.type):
        number = as_integers(values)
        text = pc.if_else(pc.equal(number, limit), "infinity", pc.if_else(pc.equal(number, -limit), "-infinity", text))
    return text


def as_integers(values: pa.Array) -> pa.Array:
    """Dates as days, and timestamps as microseconds, since 1970."""
    return values.view(pa.int32() if values.type == pa.date32() else pa.int64())


def text_bounds(text: pa.Array) -> np.ndarray:
    """Where in its buffer each value of a text column starts, and then where the last one ends."""
    return np.frombuffer(text.buffers()[1], np.int32)[text.offset : text.offset + len(text) + 1]


def text_bytes(text: pa.Array) -> np.ndarray:
    """The bytes of all the values in a text column, one after another."""
    data = text.buffers()[2]
    if not len(text) or data is None:
        return np.empty(0, np.uint8)
    bounds = text_bounds(text)
    return np.frombuffer(data, np.uint8)[bounds[0] : bounds[-1]]


def text_rows(data: pa.Table) -> list[dict[str, str | None]]:
    """Rows for people to read, under the source's own headers."""
    headers = [tag(field, "header") or field.name for field in data.schema]
    return [
        dict(zip(headers, row, strict=True))
        for row in zip(*(as_text(c).to_pylist() for c in data.columns), strict=True)
    ]


def reject_rows(batch: pa.Table, reason: str) -> list[Reject]:
    origins = zip(batch[PART].to_pylist(), batch[LINE].to_pylist(), text_rows(data_of(batch)), strict=True)
    return [Reject(part, line, reason, original) for part, line, original in origins]


def rejects_table(rejects: Iterable[Reject]) -> pa.Table:
    rows = [
        {
            PART: part,
            LINE: line,
            "reason": _storable(reason),
            "original": json.dumps(_storable(original), ensure_ascii=False, default=str),
        }
        for part, line, reason, original in rejects
    ]
    return pa.Table.from_pylist(rows, REJECTS)


def _storable(value: Any) -> Any:
    """Escape NUL and lone surrogates, and turn floats into text, since jsonb holds neither those nor NaN."""
    if isinstance(value, str):
        return value.replace("\0", "␀").encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {_storable(str(key)): _storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_storable(item) for item in value]
    return str(value) if isinstance(value, float) else value


def even_batches(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The same rows in the same order, with small neighbours of one schema joined and large tables cut."""
    waiting: list[pa.Table] = []
    size = 0
    for table in tables:
        if waiting and not table.schema.equals(waiting[0].schema, check_metadata=True):
            yield from _cut(waiting, size)
            waiting, size = [], 0
        waiting.append(table)
        size += table.get_total_buffer_size() + 256 * table.num_columns
        if size >= _enough_bytes(table):
            yield from _cut(waiting, size)
            waiting, size = [], 0
    if waiting:
        yield from _cut(waiting, size)


def _enough_bytes(table: pa.Table) -> int:
    """Each column of a batch has a fixed cost, so a very wide table needs larger batches."""
    return BATCH_BYTES // 2 * min(1 + table.num_columns // 100, 6)


def _cut(tables: list[pa.Table], size: int) -> Iterator[pa.Table]:
    table = pa.concat_tables(tables)
    enough = _enough_bytes(table)
    pieces = 1 if size < 8 * enough else max(1, table.nbytes // (4 * enough))
    step = max(1, -(-len(table) // pieces))
    for start in range(0, max(1, len(table)), step):
        yield table.slice(start, step).combine_chunks()
