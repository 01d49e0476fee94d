"""One consistent, read-only view of a PostgreSQL source, on one connection.

It is read in steps. Each locks only the tables that it reads, and frees them when it ends, so DDL waits for one step at
most. The snapshot would show a table as empty if that DDL rewrote it, so each step first checks that none has.
"""

import random
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple, TypeVar

import psycopg2
from psycopg2.errors import LockNotAvailable, QueryCanceled
from psycopg2.extensions import TRANSACTION_STATUS_INERROR, TRANSACTION_STATUS_INTRANS

from headrace.clients.postgres.address import Address
from headrace.clients.postgres.connection import Connection, array, connect, defer, flush, one
from headrace.clients.postgres.errors import explain
from headrace.contracts.streams import TableChanged
from headrace.errors import HeadraceError
from headrace.sources.database.postgres import output_settings
from headrace.sources.database.postgres.catalog import SERVER
from headrace.sources.database.postgres.lock_watch import LockWatch

T = TypeVar("T")

# The driver has set DateStyle for itself, which would change what a view computes.
BEGIN = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL DateStyle TO DEFAULT;"
_LOCK_SECONDS = 30.0
"""How long a snapshot waits for locks, in all."""
_LOCK_SECONDS_OF_SEVERAL = 0.25
"""A step holds some of its tables while it waits for another. This is under the server's time to find a deadlock."""
_SECONDS_IN_A_QUEUE = (1, 4)
"""The range of the random connection timeout. Waiting pipelines may fill a pool with their warehouse connections, so
they must not all give up at once.
"""
_STATE = f"""
    SELECT pg_backend_pid(), extract(epoch FROM current_setting('statement_timeout')::interval), {SERVER},
        age('3'::xid), {output_settings.OWN}, (-1234.5)::money::text, scale(0::money::numeric)
"""
# Catalog tables are read as of the snapshot, and catalog functions as of now. The cast fails on any mismatch.
_CHANGED = "changed since the snapshot"
_REQUIRE_UNCHANGED = f"""
    SELECT ('{_CHANGED} ' || relation)::int
    FROM unnest({{}}) relation
        LEFT JOIN pg_class c ON c.oid = relation LEFT JOIN pg_namespace n ON n.oid = relnamespace,
        pg_identify_object_as_address('pg_class'::regclass, relation, 0) now
    WHERE now.type NOT LIKE '%index' AND (
        relfilenode IS DISTINCT FROM coalesce(pg_relation_filenode(relation), 0)
        OR ARRAY[nspname, relname]::text[] IS DISTINCT FROM now.object_names
        OR row_security_active(relation) AND NOT relrowsecurity
        OR relispartition AND coalesce(pg_partition_root(relation), relation) = relation
        OR EXISTS (
            SELECT FROM pg_attribute WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped
                AND CASE WHEN xmax = '0' THEN false ELSE attname::text IS DISTINCT FROM
                    (pg_identify_object_as_address('pg_class'::regclass, relation, attnum)).object_names[3] END
            OFFSET 0));
"""
_ALL_LOCKED = (
    "ARRAY(SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation' AND relation >= 16384)"
)
_GONE = ("42P01", "3F000")
_ADVICE = {
    "42501": "Grant this user SELECT on it, and USAGE on its schema.",
    "42": "Fix the pipeline's `source`.",
    "25006": "A source's query may only read.",
    "22": "Fix the view or query, or the value that it fails on.",
}


class Locks(NamedTuple):
    """What a step reads."""

    statements: tuple[str, ...] = ()
    """They take the locks."""
    oids: tuple[int, ...] = ()
    """The tables, and their partitions, that must be as the snapshot has them."""
    reaches_others: bool = False
    """It also reads tables that only its locks show, as a view does."""

    @classmethod
    def of_all(cls, locks: Iterable["Locks"]) -> "Locks":
        every = list(locks)
        statements = tuple(statement for each in every for statement in each.statements)
        oids = tuple(oid for each in every for oid in each.oids)
        return cls(statements, oids, any(each.reaches_others for each in every))

    @property
    def check(self) -> str:
        return _REQUIRE_UNCHANGED.format(f"'{array(self.oids)}'::oid[]" + f" || {_ALL_LOCKED}" * self.reaches_others)

    @property
    def sql(self) -> str:
        return "".join(self.statements) + self.check if self.statements else ""


class Snapshot:
    def __init__(self, address: Address, what: str) -> None:
        """Connects, and takes no snapshot yet. `what` names the database in errors."""
        self.address, self.what = address, what
        self._connection = connect_to_source(address, what, random.uniform(*_SECONDS_IN_A_QUEUE))
        self._watch: LockWatch | None = None
        self._lock_seconds = _LOCK_SECONDS
        self.locked_since: float | None = None
        self.cursor = self._connection.cursor()

    @contextmanager
    def taken(self, first: Sequence[str]) -> Iterator[None]:
        """Take the snapshot. No DDL changes the `first` tables until the block ends, unless they are busy."""
        try:
            with self._waiting(len(first)) as timeout:
                locks = "".join(f"LOCK {table} IN ACCESS SHARE MODE;" for table in first)
                self.cursor.execute(f"{BEGIN} SAVEPOINT first; {timeout} {locks} {_STATE}")
        except psycopg2.Error:
            if not first or self._connection.closed:
                raise
            self.cursor.execute("ROLLBACK")
            self.cursor.execute(f"{BEGIN} SAVEPOINT first; {_STATE}")
        self._watch = LockWatch(self.address, self.what, self._read_state(), lambda: self.locked_since)
        defer(self.cursor, "SAVEPOINT step")
        yield
        defer(self.cursor, "ROLLBACK TO first; RELEASE first; SAVEPOINT step")

    def _read_state(self) -> int:
        """Take in the result of `_STATE`. Returns the server's process."""
        [(pid, timeout, self.server_identity, self.xid_origin, own, *self.money)] = self.cursor.fetchall()
        self.statement_timeout = float(timeout)
        """In seconds, or 0 for none."""
        self.settings = output_settings.OutputSettings(own)
        return pid

    def share(self, exported: str) -> None:
        """Take the snapshot that another connection has exported. Its steps must be short, as nothing watches them."""
        with self.explained():
            self.cursor.execute(f"{BEGIN} SET TRANSACTION SNAPSHOT '{exported}'; {_STATE}")
        self._read_state()
        defer(self.cursor, "SAVEPOINT step")

    def step(self, locks: Locks, settings: str, statements: Callable[[], T]) -> T:
        """Run `statements` under these locks and settings. After an error the snapshot stays valid, if `is_open`.

        Raises TimeoutError, with the error to report, if the server's `statement_timeout` has ended it.
        """
        self.locked_since = self.statement_began = time.monotonic()
        try:
            with self._waiting(len(locks.statements)) as timeout:
                defer(self.cursor, timeout + settings + locks.sql)
                result = statements()
                if locks.reaches_others:  # a function locks its tables only as it runs
                    self.cursor.execute(locks.check)
                return result
        except psycopg2.Error as error:
            explained = self._explained(error, locks)
            is_late = 0 < self.statement_timeout <= time.monotonic() - self.statement_began
            if isinstance(error, QueryCanceled) and is_late and not isinstance(explained, TableChanged):
                raise TimeoutError(explained) from None
            raise explained from error
        except (UnicodeDecodeError, UnicodeEncodeError) as error:
            raise self._encoding_error(error) from None
        finally:
            self.locked_since = None
            defer(self.cursor, "ROLLBACK TO step")

    def unlock(self) -> None:
        """Free the last step's locks now, which the next step would otherwise do."""
        with self.explained():
            flush(self.cursor)

    @property
    def is_open(self) -> bool:
        return not self._connection.closed

    @contextmanager
    def _waiting(self, tables: int) -> Iterator[str]:
        """Yields the statement that limits the wait for the locks of so many tables."""
        seconds = min(self._lock_seconds, _LOCK_SECONDS_OF_SEVERAL if tables > 1 else _LOCK_SECONDS)
        try:
            yield f"SET LOCAL lock_timeout = {max(10, int(seconds * 1000))};"
        except LockNotAvailable:
            self._lock_seconds -= seconds
            raise

    def _explained(self, error: psycopg2.Error, locks: Locks) -> HeadraceError:
        if isinstance(error, QueryCanceled) and self._watch and self._watch.has_cancelled:
            self._watch.has_cancelled = False
            return TableChanged(
                "The read gave way to a command, such as ALTER TABLE, that was waiting for the source's table.",
                "The next run will try again.",
            )
        if locks.oids and error.pgcode in _GONE:
            return _changed(self.what)
        return source_error(error, self.address, self.what)

    def export(self) -> str:
        """Export the snapshot. Returns the id by which other connections can import it."""
        with self.explained():
            name = one(self.cursor, "RELEASE step; SELECT pg_export_snapshot()")
        defer(self.cursor, "SAVEPOINT step")
        return name

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg2.Error as error:
            raise source_error(error, self.address, self.what) from error
        except (UnicodeDecodeError, UnicodeEncodeError) as error:
            raise self._encoding_error(error) from None

    def _encoding_error(self, error: UnicodeDecodeError | UnicodeEncodeError) -> HeadraceError:
        """The server accepts any byte in WIN1252 and the like."""
        return HeadraceError(
            f"{self.what.capitalize()} is read as {self._connection.encoding},"
            f" which has no {error.object[error.start : error.end]!r}.",
            f"Fix that text, or the client_encoding in {self.address.setting}.",
        )

    def close(self) -> None:
        if self._watch:
            self._watch.close()
        self._connection.deferred = ()
        if self._connection.info.transaction_status in (TRANSACTION_STATUS_INTRANS, TRANSACTION_STATUS_INERROR):
            with suppress(psycopg2.Error):  # otherwise a pooler would discard its connection to the server
                self.cursor.execute("ROLLBACK")
        self._connection.close()


def connect_to_source(address: Address, what: str, patience: float | None = None) -> Connection:
    """Connect to a source. A SQL_ASCII database has no known encoding, so the URL's `client_encoding` is used."""
    connection, encoding = connect(address, what, patience=patience), address.parameters().get("client_encoding")
    if encoding and connection.info.parameter_status("server_encoding") == "SQL_ASCII":
        connection.close()
        return connect(address, what, encoding=encoding, patience=patience)
    return connection


def source_error(error: psycopg2.Error, address: Address, what: str) -> HeadraceError:
    code = error.pgcode or ""
    if _CHANGED in (error.diag.message_primary or ""):
        return _changed(what)
    if code == "22021":
        way_on = f"If its encoding is SQL_ASCII, add the real one to {address.setting}, as in ?client_encoding=WIN1252."
        return explain(error, what, way_on)
    return explain(error, what, next((way_on for start, way_on in _ADVICE.items() if code.startswith(start)), ""))


def _changed(what: str) -> TableChanged:
    return TableChanged(f"A table of {what} was replaced or altered as it was read.", "The next run will try again.")
