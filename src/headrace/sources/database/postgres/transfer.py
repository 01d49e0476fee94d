"""Rows out of PostgreSQL, as the text of COPY, and into Arrow."""

import io
import queue
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from datetime import date
from functools import partial
from typing import IO

import numpy as np
import psycopg2
import pyarrow as pa
import pyarrow.compute as pc
from psycopg2.extensions import encodings
from pyarrow import csv

from headrace.arrow.batches import BATCH_BYTES, flat, table_of, text_bytes
from headrace.arrow.types import INFINITY, SQL_TYPES, TIMESTAMP, TIMESTAMP_UTC, tagged
from headrace.clients.postgres.address import Address
from headrace.clients.postgres.connection import Cursor, hang_up
from headrace.contracts.sql_types import base_type, numeric_size
from headrace.contracts.streams import Rows
from headrace.sources.database.postgres.snapshot import BEGIN, connect_to_source, source_error

# Arrow has no 24:00 and no months, so times of day and intervals stay text.
_ARROW_TYPES = {sql: type_ for type_, sql in SQL_TYPES.items() if not sql.startswith(("time ", "interval"))}
_AS_SENT = {pa.binary(): pa.string(), TIMESTAMP_UTC: TIMESTAMP}
_ESCAPES = {"\\\\": "\0", "\\n": "\n", "\\r": "\r", "\\t": "\t", "\\b": "\b", "\\f": "\f", "\\v": "\v", "\0": "\\"}
_MOMENT = re.compile(r"(\d+)-(\d\d)-(\d\d)(?: (\d\d):(\d\d):(\d\d)(?:\.(\d+))?)?( BC)?")
_DAYS_IN_400_YEARS = 146_097


def schema_of(names: Sequence[str], types: Sequence[str]) -> pa.Schema:
    def field(name: str, sql: str) -> pa.Field:
        plain = pa.field(name, _short_decimal(sql) or _ARROW_TYPES.get(base_type(sql), pa.string()))
        return plain if sql in _ARROW_TYPES else tagged(plain, sql=sql)

    return pa.schema(map(field, names, types))


def _short_decimal(sql: str) -> pa.DataType | None:
    """A decimal type for a short numeric. More precision could overflow in a product, and Arrow formats a larger scale
    with an exponent.
    """
    if size := numeric_size(sql):
        precision, scale = size
        if 0 <= scale <= 6 and scale <= precision <= 18:
            return pa.decimal128(precision, scale)
    return None


def copied_blocks(cursor: Cursor, write_rows: Callable[[IO[bytes]], None]) -> Iterator[bytes]:
    """The output of `write_rows`, as UTF-8 blocks of whole lines. It runs in a thread, as the driver only pushes."""
    encoding = encodings[cursor.connection.encoding]
    blocks: queue.Queue[bytes | BaseException | None] = queue.Queue(2)

    class Sink(io.RawIOBase):
        def writable(self) -> bool:
            return True

        def write(self, data: object) -> int:
            blocks.put(block := bytes(data))  # type: ignore[call-overload]
            return len(block)

    def copy() -> None:
        try:
            with io.BufferedWriter(Sink(), BATCH_BYTES) as sink:
                write_rows(sink)
            blocks.put(None)
        except BaseException as error:  # noqa: BLE001 - raised again by the reader
            blocks.put(error)

    thread = threading.Thread(target=copy, daemon=True)
    thread.start()
    last: bytes | BaseException | None = b""
    try:
        rest = b""
        while isinstance(last := blocks.get(), bytes):
            lines = rest + last
            end = lines.rfind(b"\n") + 1
            rest = lines[end:]
            if end:
                yield lines[:end] if encoding == "utf_8" else lines[:end].decode(encoding).encode()
        if last is not None:
            raise last
    finally:
        if isinstance(last, bytes):  # abandoned halfway
            hang_up(cursor.connection)
            while isinstance(blocks.get(), bytes):
                pass


def read_on_worker(address: Address, what: str, snapshot: str, start: str, query: str, schema: pa.Schema) -> list[Rows]:
    """Import the run's snapshot, run `start` and read `query`, on a worker on another machine."""
    with closing(connect_to_source(address, what)) as connection:
        try:
            cursor = connection.cursor()
            cursor.execute(f"{BEGIN} SET TRANSACTION SNAPSHOT '{snapshot}'; {start}")
            blocks = copied_blocks(cursor, partial(cursor.copy_expert, f"COPY ({query}) TO STDOUT"))
            rows = [rows for block in blocks for rows in parse(block, schema)]
            cursor.execute("ROLLBACK")
        except psycopg2.Error as error:
            raise source_error(error, address, what) from None
        return rows


def parse(block: bytes, schema: pa.Schema) -> list[Rows]:
    """Parse COPY's text, in which each line has a part's id and then the columns of `schema`."""
    types = [_AS_SENT.get(type_, type_) for type_ in schema.types]
    try:
        table = _split(block, types)
    except pa.ArrowInvalid:  # NaN, or a date that is infinite, before Christ or after the year 9999
        table = _split(
            block, [pa.string() if each in INFINITY or pa.types.is_decimal(each) else each for each in types]
        )
    columns = [_decoded(flat(values), type_) for values, type_ in zip(table.columns[1:], schema.types, strict=True)]
    data = table_of((field.with_type(values.type), values) for field, values in zip(schema, columns, strict=True))
    return [Rows(data, flat(table[0]))]


def _split(block: bytes, types: Sequence[pa.DataType]) -> pa.Table:
    columns = {str(place): type_ for place, type_ in enumerate([pa.int64(), *types])}
    return csv.read_csv(
        pa.BufferReader(block),
        csv.ReadOptions(column_names=list(columns), use_threads=False, block_size=len(block) + 1),
        csv.ParseOptions(delimiter="\t", quote_char=False),
        csv.ConvertOptions(
            column_types=columns,
            check_utf8=False,
            null_values=["\\N"],
            strings_can_be_null=True,
            true_values=["t"],
            false_values=["f"],
        ),
    )


def _decoded(values: pa.Array, type_: pa.DataType) -> pa.Array:
    if not pa.types.is_string(values.type):
        return values.view(type_) if type_ == TIMESTAMP_UTC else values
    if pa.types.is_binary(type_):
        return pa.array([None if text is None else bytes.fromhex(text[3:]) for text in values.to_pylist()], type_)
    if pa.types.is_decimal(type_):
        return values if pc.any(pc.equal(values, "NaN")).as_py() else values.cast(type_)
    if type_ in INFINITY:
        width = pa.int32() if type_ == pa.date32() else pa.int64()
        return pa.array(
            [None if text is None else _since_1970(text, type_) for text in values.to_pylist()], width
        ).view(type_)
    if np.any(text_bytes(values) == ord("\\")):
        for escape, character in _ESCAPES.items():  # NUL, which no PostgreSQL text holds, stands in for a backslash
            values = pc.replace_substring(values, escape, character)
    return values


def _since_1970(text: str, type_: pa.DataType) -> int:
    found = _MOMENT.fullmatch(text)
    if not found:
        return INFINITY[type_] * (-1 if text.startswith("-") else 1)
    year, month, day, hour, minute, second = (int(number or 0) for number in found.groups()[:6])
    cycles, year = divmod((1 - year if found[8] else year) - 2000, 400)
    days = (date(2000 + year, month, day) - date(1970, 1, 1)).days + cycles * _DAYS_IN_400_YEARS
    if type_ == pa.date32():
        return days
    moment = (((days * 24 + hour) * 60 + minute) * 60 + second) * 10**6 + int((found[7] or "").ljust(6, "0"))
    return (moment + 2**63) % 2**64 - 2**63  # PostgreSQL's last 30 years wrap around here, and back when loaded
