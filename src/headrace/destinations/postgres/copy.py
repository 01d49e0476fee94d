"""Sending rows to a table by COPY."""

from collections.abc import Iterable, Mapping
from itertools import chain

from psycopg2.sql import SQL, Composable, Identifier

from headrace.clients.postgres.binary_copy import HEADER, TRAILER
from headrace.clients.postgres.connection import Cursor
from headrace.destinations.base import CopiedRows


def copy_unchanged(cursor: Cursor, table: Composable, rows: CopiedRows, *, is_new: bool = False) -> None:
    """Add the rows to `table`. One that `is_new` is written frozen."""
    names = SQL(", ").join(map(Identifier, ["_part", *rows.types]))
    options = SQL(f"FORMAT {'binary' if rows.is_binary else 'text'}, FREEZE {is_new}")
    statement = SQL("COPY {} ({}) FROM STDIN ({})").format(table, names, options)
    CopyInput(rows.blocks(), is_binary=rows.is_binary).send(cursor, statement)
    rows.confirm(cursor.rowcount)


def definitions(types: Mapping[str, str]) -> Composable:
    return SQL(", ").join(SQL("{} {}").format(Identifier(name), SQL(sql)) for name, sql in types.items())


class CopyInput:
    """The file object that COPY reads. It raises our own errors again, as the driver would replace them."""

    def __init__(self, chunks: Iterable[bytes], *, is_binary: bool = True) -> None:
        self._chunks = chain([HEADER], chunks, [TRAILER]) if is_binary else iter(chunks)
        self._error: BaseException | None = None

    def read(self, _size: int = -1) -> bytes:
        try:
            return next(self._chunks, b"")
        except BaseException as error:
            self._error = error
            raise

    readline = read

    def send(self, cursor: Cursor, statement: Composable) -> None:
        try:
            cursor.copy_expert(statement, self)
        finally:
            if self._error:
                raise self._error
