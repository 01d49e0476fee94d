"""Encoding Arrow batches for binary COPY, and streaming them into a table."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pgpq import ArrowToPostgresBinaryEncoder
from psycopg2.sql import SQL, Composable, Identifier

from headrace.arrow.batches import as_integers, as_text, flat, text_bytes
from headrace.arrow.decimals import has_one_scale, to_decimal
from headrace.arrow.types import INFINITY, SQL_TYPES
from headrace.clients.postgres.binary_copy import TRAILER
from headrace.clients.postgres.connection import Cursor
from headrace.contracts.sql_types import base_type
from headrace.destinations.postgres.copy import CopyInput, definitions
from headrace.system.threads import in_threads

_SENT_AS_TEXT = {"text", "character varying", "character", "bpchar", "json"}
_ARROW_TYPES = {sql: type_ for type_, sql in SQL_TYPES.items()}
_DAYS_TO_2000 = 10_957
_ROWS_AT_ONCE = 16_384
_DROP_WIRE = "DROP TABLE pg_temp.headrace_wire"


class _Encoded(NamedTuple):
    as_text: frozenset[str]
    """The columns for which there is no binary form here, so that the server must parse their text."""
    chunks: list[bytes]


def copy_batches(
    cursor: Cursor,
    table: Composable,
    types: Mapping[str, str],
    batches: Iterable[pa.Table],
    *,
    is_new: bool = False,
    progress: Callable[[int], None] = lambda rows: None,
) -> None:
    """Add the batches' rows to `table`, filling the columns in `types`. A table that `is_new` is written frozen."""
    ever_parsed: set[str] = set()

    def jobs() -> Iterator[Callable[[], _Encoded]]:
        rows = 0
        for batch in batches:
            progress(rows := rows + len(batch))
            if len(batch):
                yield partial(_encode, batch, types, ever_parsed)

    names = SQL(", ").join(map(Identifier, types))
    wire_parses: frozenset[str] = frozenset()
    for parsed, encoded in groupby(in_threads(jobs(), threads=1), key=lambda batch: batch.as_text):
        stream = CopyInput(chunk for batch in encoded for chunk in batch.chunks)
        if not parsed:
            options = SQL("FORMAT binary, FREEZE" if is_new else "FORMAT binary")
            stream.send(cursor, SQL("COPY {} ({}) FROM STDIN ({})").format(table, names, options))
            continue
        if parsed != wire_parses:
            if wire_parses:
                cursor.execute(_DROP_WIRE)
            wire = {name: "text" if name in parsed else sql for name, sql in types.items()}
            cursor.execute(SQL("CREATE TEMP TABLE headrace_wire ({})").format(definitions(wire)))
            wire_parses = parsed
        stream.send(cursor, SQL("COPY pg_temp.headrace_wire FROM STDIN (FORMAT binary)"))
        cursor.execute(
            SQL("INSERT INTO {} ({}) SELECT {} FROM pg_temp.headrace_wire; TRUNCATE pg_temp.headrace_wire").format(
                table, names, SQL(", ").join(SQL("{}::{}").format(Identifier(n), SQL(t)) for n, t in types.items())
            )
        )
    if wire_parses:
        cursor.execute(_DROP_WIRE)


def _encode(batch: pa.Table, types: Mapping[str, str], ever_parsed: set[str]) -> _Encoded:
    """Encode a batch for COPY. If it needs any column as text, it sends all of `ever_parsed` so, and adds its own.

    Each set of text columns needs a temporary table, whose locks last until the commit, so the sets must be few.
    """
    present = set(batch.schema.names)
    given = {name: flat(batch[name]) if name in present else pa.nulls(len(batch)) for name in types}
    binary = {
        name: pa.nulls(len(batch), pa.bool_())
        if values.null_count == len(values)
        else _binary_form(values, types[name])
        for name, values in given.items()
    }
    if parsed := {name for name, form in binary.items() if form is None}:
        ever_parsed |= parsed
        parsed = ever_parsed
    columns = [as_text(given[name]) if name in parsed else binary[name] for name in types]
    rows = pa.record_batch(columns, names=list(types))
    encoder = ArrowToPostgresBinaryEncoder(rows.schema)
    encoder.write_header()
    chunks = [encoder.write_batch(rows[start : start + _ROWS_AT_ONCE]) for start in range(0, len(rows), _ROWS_AT_ONCE)]
    return _Encoded(frozenset(parsed), [chunk for chunk in [*chunks, encoder.finish()[: -len(TRAILER)]] if chunk])


def _binary_form(values: pa.Array, sql: str) -> pa.Array | None:
    """An array that pgpq writes in the binary form of the type `sql`, if there is one."""
    base, type_ = base_type(sql), values.type
    if base in _SENT_AS_TEXT:
        return as_text(values)
    if pa.types.is_string(type_):
        return _from_text(values, sql)
    if base == "numeric" and (pa.types.is_decimal(type_) or pa.types.is_integer(type_)):
        return values if pa.types.is_decimal(type_) else values.cast(pa.decimal128(19, 0))
    if base not in _ARROW_TYPES or (type_ in INFINITY and type_ != _ARROW_TYPES[base]):
        return None
    return _from_2000(values) if type_ in INFINITY else values.cast(_ARROW_TYPES[base])


def _from_text(text: pa.Array, sql: str) -> pa.Array | None:
    if sql == "jsonb":
        return pc.binary_join_element_wise("\x01", text, "")  # the format's version
    if sql == "uuid":
        filled = text.fill_null("0" * 32)
        packed = bytes.fromhex(text_bytes(filled).tobytes().translate(None, b"-").decode())
        uuids = pa.FixedSizeBinaryArray.from_buffers(pa.binary(16), len(text), [None, pa.py_buffer(packed)])
        return pc.if_else(text.is_valid(), uuids.cast(pa.binary()), None)
    # A decimal array has one scale, and a numeric without a declared one keeps each value's own.
    if base_type(sql) == "numeric" and (sql != "numeric" or has_one_scale(text)):
        return to_decimal(text)
    return None


def _from_2000(values: pa.Array) -> pa.Array:
    """Dates and timestamps as PostgreSQL's integers, from 2000. pgpq's conversion does not handle infinity."""
    limit = INFINITY[values.type]
    numbers = as_integers(values)
    epoch = _DAYS_TO_2000 if values.type == pa.date32() else _DAYS_TO_2000 * 86_400_000_000
    moved = pc.subtract(numbers, pa.scalar(epoch, numbers.type))
    ends = pc.min_max(numbers).as_py()
    if ends["min"] == -limit or ends["max"] == limit:
        lowest = pa.scalar(np.iinfo(f"int{numbers.type.bit_width}").min, numbers.type)
        moved = pc.if_else(pc.equal(numbers, limit), numbers, pc.if_else(pc.equal(numbers, -limit), lowest, moved))
    return moved
