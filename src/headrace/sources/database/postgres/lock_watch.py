"""Cancelling a long statement when DDL waits for its lock, since waiting DDL blocks every query behind it."""

import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress

import psycopg2
from psycopg2.extensions import TRANSACTION_STATUS_ACTIVE

from headrace.clients.postgres.address import Address
from headrace.clients.postgres.connection import Connection, connect, hang_up, one
from headrace.errors import HeadraceError

_POLL_SECONDS = 0.25
_LONG_STEP_SECONDS = 0.75
# CREATE INDEX CONCURRENTLY waits for the transaction, not for a table, and nobody's query queues behind it.
_IS_WAITED_FOR = """
    SELECT true FROM pg_locks WHERE NOT granted AND locktype = 'relation' AND %s = ANY(pg_blocking_pids(pid)) LIMIT 1
"""


class LockWatch:
    """Polls for blocked DDL on a second connection, which short steps never open and no step waits for."""

    def __init__(self, address: Address, what: str, pid: int, locked_since: Callable[[], float | None]) -> None:
        self._address, self._what, self._pid = address, what, pid
        self._closed = threading.Event()
        self._connection: Connection | None = None
        self._locked_since = locked_since
        self.has_cancelled = False
        threading.Thread(target=self._watch, daemon=True).start()

    def _wait_for_a_long_step(self) -> bool:
        while not self._closed.wait(_POLL_SECONDS):
            if self._is_long:
                return True
        return False

    @property
    def _is_long(self) -> bool:
        since = self._locked_since()
        return since is not None and time.monotonic() - since > _LONG_STEP_SECONDS and not self._closed.is_set()

    def _watch(self) -> None:
        while self._wait_for_a_long_step():
            with suppress(HeadraceError, psycopg2.Error), closing(connect(self._address, self._what)) as connection:
                self._connection, cursor = connection, connection.cursor()
                while True:
                    if one(cursor, _IS_WAITED_FOR, [self._pid]) and self._is_long:
                        self.has_cancelled = True
                        cursor.execute("SELECT pg_cancel_backend(%s)", [self._pid])
                    if not self._wait_for_a_long_step():
                        return

    def close(self) -> None:
        self._closed.set()
        if self._connection and self._connection.info.transaction_status == TRANSACTION_STATUS_ACTIVE:
            hang_up(self._connection)  # it may be queueing in a pooler
