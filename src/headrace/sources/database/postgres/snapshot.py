"""One consistent, read-only view of a PostgreSQL source, on one connection."""

import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg2
from psycopg2.extensions import TRANSACTION_STATUS_INERROR, TRANSACTION_STATUS_INTRANS
from psycopg2.sql import SQL, Composable

from headrace.clients.postgres.address import Address
from headrace.clients.postgres.connection import Connection, connect, hang_up, one
from headrace.clients.postgres.errors import explain
from headrace.errors import HeadraceError, TransientError
from headrace.sources.database.postgres.lock_watch import LockWatch

# The driver has set DateStyle for itself, which would change what a view computes.
BEGIN = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL DateStyle TO DEFAULT;"
_TRIES = 5
_SECONDS_IN_A_QUEUE = (1, 4)
"""The range of the random connection timeout. Waiting pipelines may fill a pool with their warehouse connections, so
they must not all give up at once.
"""
# Catalog tables are read as of the snapshot, and catalog functions as of now, so a mismatch shows a replaced table.
_STATE = """
    SELECT pg_backend_pid(), extract(epoch FROM current_setting('statement_timeout')::interval), EXISTS (
        SELECT FROM pg_locks
            LEFT JOIN pg_class ON pg_class.oid = relation LEFT JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE pid = pg_backend_pid() AND locktype = 'relation' AND relation >= 16384 AND (
            relfilenode IS DISTINCT FROM coalesce(pg_relation_filenode(relation), 0)
            OR ARRAY[nspname, relname]::text[]
                <> (pg_identify_object_as_address('pg_class'::regclass, relation, 0)).object_names))
"""
_ADVICE = {
    "42501": "Grant this user SELECT on it, and USAGE on its schema.",
    "42": "Fix the pipeline's `source`.",
    "25006": "A source's query may only read.",
    "22": "Fix the view or query, or the value that it fails on.",
}


class Snapshot:
    def __init__(self, address: Address, what: str) -> None:
        """Connects, and takes no snapshot yet. `what` names the database in errors."""
        self._address, self._what = address, what
        self._connection = connect_to_source(address, what, random.uniform(*_SECONDS_IN_A_QUEUE))
        self._watch: LockWatch | None = None
        self.cursor = self._connection.cursor()
        self.statement_timeout = 0.0
        """In seconds, or 0 for none."""

    def take(self, query: Composable, table: Composable | None = None) -> None:
        """Take the snapshot, and the locks that `query` needs.

        A snapshot taken before the lock would see a table as empty if it was truncated, rewritten or swapped in
        between. Only LOCK locks before the snapshot, and it needs a `table` that this user may read in full. Without
        one, an outdated snapshot is detected and taken again.
        """
        lock = SQL("LOCK {} IN ACCESS SHARE MODE;").format(table) if table else SQL("")
        for _ in range(_TRIES):
            self.cursor.execute(SQL(BEGIN + "{} SELECT * FROM ({}\n) source LIMIT 0;" + _STATE).format(lock, query))
            [(pid, timeout, is_outdated)] = self.cursor.fetchall()
            if not is_outdated:
                self.statement_timeout = float(timeout)
                self._watch = LockWatch(self._address, self._what, pid, abort=lambda: hang_up(self._connection))
                return
            self.cursor.execute("ROLLBACK")
        raise TransientError(
            f"A table of {self._what} was replaced each time that the read began.", "The next run will try again."
        )

    def export(self) -> str:
        """Export the snapshot. Returns the id by which other connections can import it."""
        return one(self.cursor, "SELECT pg_export_snapshot()")

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg2.Error as error:
            if self._watch and self._watch.aborted:
                raise TransientError(
                    "The read gave way to a command, such as ALTER TABLE, that was waiting for the source's table.",
                    "The next run will try again.",
                ) from None
            raise source_error(error, self._address, self._what) from error
        except (UnicodeDecodeError, UnicodeEncodeError) as error:  # the server accepts any byte in WIN1252 and the like
            raise HeadraceError(
                f"{self._what.capitalize()} is read as {self._connection.encoding},"
                f" which has no {error.object[error.start : error.end]!r}.",
                f"Fix that text, or the client_encoding in {self._address.setting}.",
            ) from None

    def close(self) -> None:
        if self._watch:
            self._watch.close()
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
    if code == "22021":
        way_on = f"If its encoding is SQL_ASCII, add the real one to {address.setting}, as in ?client_encoding=WIN1252."
        return explain(error, what, way_on)
    return explain(error, what, next((way_on for start, way_on in _ADVICE.items() if code.startswith(start)), ""))
