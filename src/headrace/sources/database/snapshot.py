"""One consistent, read-only view of a PostgreSQL source, which never stands in the way of its owners."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg2
from psycopg2.sql import SQL, Composable

from headrace.basics.errors import TransientError
from headrace.warehouse.address import Address
from headrace.warehouse.connection import connect, explained, hang_up, one

SOURCE = "the source database"
BEGIN = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_PATIENCE_SECONDS = 1.0


class Snapshot:
    """Two connections. `cursor` reads. The other takes the locks first, and then watches for anyone who waits."""

    def __init__(self, address: Address) -> None:
        self._reading = connect(address, SOURCE)
        self._watching = connect(address, SOURCE)
        self.cursor = self._reading.cursor()
        self._closed = threading.Event()
        self._gave_way = False
        self._watcher: threading.Thread | None = None

    def take(self, rows: Composable) -> None:
        """Lock what the query `rows` reads, and then take the snapshot.

        A snapshot from before the lock would see a table that was truncated or rewritten meanwhile as empty. Any
        query takes its snapshot before its locks, hence the second connection.
        """
        lock = SQL("SELECT FROM ({}\n) source LIMIT 0").format(rows)
        watching = self._watching.cursor()
        watching.execute(SQL("BEGIN READ ONLY; {}").format(lock))
        # Waiting here means that DDL has queued behind the first lock.
        self.cursor.execute(SQL(BEGIN + "; SET LOCAL lock_timeout = '1s'; {}").format(lock))
        watching.execute("COMMIT")
        self._watcher = threading.Thread(
            target=self._watch, args=[one(self.cursor, "SELECT pg_backend_pid()")], daemon=True
        )
        self._watcher.start()

    def _watch(self, pid: int) -> None:
        """DDL that waits for this reader blocks every query behind it, so the reader gives way."""
        waiting = "SELECT true FROM pg_locks WHERE NOT granted AND %s = ANY(pg_blocking_pids(pid)) LIMIT 1"
        with suppress(psycopg2.Error):
            while not self._closed.wait(_PATIENCE_SECONDS):
                if one(self._watching.cursor(), waiting, [pid]):
                    self._gave_way = True
                    hang_up(self._reading)
                    return

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            with explained(SOURCE, "Mend the pipeline's `source`, or grant this user SELECT."):
                yield
        except TransientError:
            if self._gave_way:
                raise TransientError(
                    "The read gave way to a command, such as ALTER TABLE, that was waiting for the source's table.",
                    "The next run will try again.",
                ) from None
            raise

    def close(self) -> None:
        self._closed.set()
        if self._watcher:
            self._watcher.join(0.1)
            if self._watcher.is_alive():
                hang_up(self._watching)
        self._watching.close()
        self._reading.close()
