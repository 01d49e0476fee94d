"""Aborting a read when DDL waits for its lock, since waiting DDL blocks every query behind it."""

import threading
from collections.abc import Callable
from contextlib import closing, suppress

import psycopg2
from psycopg2.extensions import TRANSACTION_STATUS_ACTIVE

from headrace.clients.postgres.address import Address
from headrace.clients.postgres.connection import Connection, connect, hang_up, one
from headrace.errors import HeadraceError

_POLL_SECONDS = 1.0
# CREATE INDEX CONCURRENTLY waits for the transaction, not for a table, and nobody's query queues behind it.
_IS_WAITED_FOR = """
    SELECT true FROM pg_locks WHERE NOT granted AND locktype = 'relation' AND %s = ANY(pg_blocking_pids(pid)) LIMIT 1
"""


class LockWatch:
    """Polls for blocked DDL on a second connection, which a short read never opens and no read waits for."""

    def __init__(self, address: Address, what: str, pid: int, abort: Callable[[], None]) -> None:
        self._address, self._what, self._pid, self._abort = address, what, pid, abort
        self._closed = threading.Event()
        self._connection: Connection | None = None
        self.aborted = False
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        while not self._closed.wait(_POLL_SECONDS):
            with suppress(HeadraceError, psycopg2.Error), closing(connect(self._address, self._what)) as connection:
                self._connection = connection
                while not self._closed.is_set():
                    if one(connection.cursor(), _IS_WAITED_FOR, [self._pid]) and not self._closed.is_set():
                        self.aborted = True
                        self._abort()
                        return
                    self._closed.wait(_POLL_SECONDS)

    def close(self) -> None:
        self._closed.set()
        if self._connection and self._connection.info.transaction_status == TRANSACTION_STATUS_ACTIVE:
            hang_up(self._connection)  # it may be queueing in a pooler
