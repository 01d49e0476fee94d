"""Connections to PostgreSQL, be it the warehouse or a source.

Behind a pooler each transaction may get another client's session, so settings are made anew in every transaction.
"""

import os
import socket
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, cast
from weakref import WeakKeyDictionary

import psycopg2
from psycopg2.extensions import TRANSACTION_STATUS_IDLE, encodings
from psycopg2.extensions import cursor as Cursor
from psycopg2.sql import Composable

from headrace.clients.postgres.address import Address
from headrace.clients.postgres.errors import explained, unreachable
from headrace.errors import HeadraceError, KeptInQueue

__all__ = [
    "Connection",
    "Cursor",
    "connect",
    "defer",
    "explained",
    "flush",
    "hang_up",
    "hang_up_all",
    "one",
    "set_local",
    "transaction",
]

OLDEST_VERSION = 14
_DEFAULTS = {
    "application_name": "headrace",
    "connect_timeout": "10",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
}
_READ_COMMITTED = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;"
_SETTINGS = {"jit": "off", "lock_timeout": "30s", "idle_in_transaction_session_timeout": "0"}
# With it, a killed run's query ends and frees its locks. Servers on some other systems refuse it.
_SETTINGS_ON_LINUX = {"client_connection_check_interval": "1s"}
# The warehouse's connection is idle during a long read. Only without a pooler is the process the one that we connected
# to, and the session ours alone.
_GREETING = """
    SELECT version() ~* 'linux', CASE WHEN pg_backend_pid() = %s AND current_setting('idle_session_timeout') <> '0'
        THEN set_config('idle_session_timeout', '0', false) END
"""


class Connection(psycopg2.extensions.connection):
    preamble = ""
    """The statements that each transaction starts with."""
    deferred: tuple[str, ...] = ()


class _PreambleCursor(Cursor):
    """Sends a transaction's preamble, and any deferred statements, with the next statement."""

    def execute(self, query: Any, vars: Any = None) -> None:
        if before := self._take_earlier():
            query, vars = before + _as_text(self, query, vars), None
        super().execute(query, vars)

    def copy_expert(self, sql: Any, file: Any, size: int = 8192) -> None:
        super().copy_expert(self._take_earlier() + _as_text(self, sql), file, size)

    def _take_earlier(self) -> str:
        connection: Any = self.connection
        deferred, connection.deferred = connection.deferred, ()
        is_first = connection.info.transaction_status == TRANSACTION_STATUS_IDLE
        return (connection.preamble if is_first else "") + "".join(deferred)


def _as_text(cursor: Cursor, query: str | Composable, parameters: Any = None) -> str:
    if parameters is not None:
        return cursor.mogrify(query, parameters).decode(encodings[cursor.connection.encoding])
    return query if isinstance(query, str) else query.as_string(cursor)


def defer(cursor: Cursor, statement: str | Composable, parameters: Any = None) -> None:
    """Send a statement of an open transaction with the next one, which saves a round trip and raises its error."""
    cast(Connection, cursor.connection).deferred += (_as_text(cursor, statement, parameters) + "\n;",)


def flush(cursor: Cursor) -> None:
    """Send the deferred statements now."""
    if cast(Connection, cursor.connection).deferred:
        cursor.execute("")


_open: WeakKeyDictionary[Connection, int] = WeakKeyDictionary()
"""With the process that made each, as a forked worker must not end its parent's."""


def connect(
    address: Address, what: str, settings: Mapping[str, str] = {}, encoding: str = "UTF8", patience: float | None = None
) -> Connection:
    """A connection in autocommit. `settings` hold in each transaction, and `what` names the database in errors.

    A full pooler lets a client in, and queues its first statement. `patience` bounds that wait, in seconds.
    """
    parameters: dict[str, Any] = {**_DEFAULTS, **address.parameters(), "client_encoding": encoding}
    try:
        connection = psycopg2.connect(connection_factory=Connection, cursor_factory=_PreambleCursor, **parameters)
    except psycopg2.OperationalError as error:
        raise unreachable(what, address.setting, error) from None
    _open[connection] = os.getpid()
    try:
        if connection.server_version < OLDEST_VERSION * 10_000:
            raise HeadraceError(f"PostgreSQL is too old in {what}.", f"Use version {OLDEST_VERSION} or later.")
        connection.autocommit = True
        with _giving_up(connection, what, patience) if patience else nullcontext(), explained(what):
            is_linux = one(connection.cursor(), _READ_COMMITTED + _GREETING, [connection.info.backend_pid])
    except BaseException:
        connection.close()
        raise
    connection.preamble = _READ_COMMITTED + set_local(
        {**_SETTINGS, **(_SETTINGS_ON_LINUX if is_linux else {}), **settings}
    )
    return connection


@contextmanager
def _giving_up(connection: Connection, what: str, seconds: float) -> Iterator[None]:
    gave_up = threading.Event()

    def give_up() -> None:
        gave_up.set()
        hang_up(connection)

    timer = threading.Timer(seconds, give_up)
    timer.start()
    try:
        yield
    except HeadraceError:
        if not gave_up.is_set():
            raise
    finally:
        timer.cancel()
        timer.join()
    if gave_up.is_set():
        raise KeptInQueue(f"No answer from {what}, whose pooler may be full.", "Enlarge its pool, or check the server.")


def set_local(settings: Mapping[str, str]) -> str:
    """Statements that make Headrace's own `settings` until the transaction ends. They take no snapshot."""
    return "".join(f"SET LOCAL {name} = '{value}';" for name, value in settings.items())


@contextmanager
def transaction(cursor: Cursor) -> Iterator[None]:
    cursor.execute("BEGIN")
    try:
        yield
        flush(cursor)
    except BaseException:
        cast(Connection, cursor.connection).deferred = ()
        with suppress(psycopg2.Error):
            cursor.execute("ROLLBACK")
        raise
    cursor.execute("COMMIT")


@contextmanager
def savepoint(cursor: Cursor) -> Iterator[None]:
    """Undo the block's statements if it raises, so that the transaction can go on. Call it with none deferred."""
    defer(cursor, "SAVEPOINT block")
    try:
        yield
        cursor.execute("RELEASE block")
    except Exception:
        with suppress(psycopg2.Error):
            flush(cursor)  # the SAVEPOINT may not have been sent
        with suppress(psycopg2.Error):
            cursor.execute("ROLLBACK TO block; RELEASE block")
        raise


def one(cursor: Cursor, query: Any, parameters: Any = None) -> Any:
    """The first value of the first row, or None when there is no row."""
    cursor.execute(query, parameters)
    row = cursor.fetchone()
    return row[0] if row else None


def array(ids: Iterable[int]) -> str:
    """An array literal, which the server parses far faster than the driver's `ARRAY[...]`."""
    return "{" + ",".join(map(str, ids)) + "}"


def hang_up(connection: psycopg2.extensions.connection) -> None:
    """End a connection from another thread. Unlike a cancel request, this needs no answer from the server."""
    with suppress(OSError, psycopg2.Error), socket.socket(fileno=os.dup(connection.fileno())) as wire:
        wire.shutdown(socket.SHUT_RDWR)


def hang_up_all() -> None:
    for connection, process in list(_open.items()):
        if process == os.getpid():
            hang_up(connection)
