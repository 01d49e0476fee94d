"""Splitting a read into statements that each finish within the server's `statement_timeout`."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO, Any, TypeVar

from psycopg2.errors import QueryCanceled

from headrace.clients.postgres.connection import Cursor

T = TypeVar("T")

_FIRST_STEP = 256
_LONGEST_STEP_SECONDS = 1.0
"""A step's rows are passed on only once it has ended, so short steps keep the later stages busy."""
_BYTES_PER_FETCH = 4 << 20
_CURSOR_RESTARTS = 2


class TimeLimit:
    def __init__(self, cursor: Cursor, seconds: float, scratch: Path) -> None:
        """`seconds` is 0 where there is no limit, and then each job is one statement."""
        self._cursor, self._seconds, self._scratch = cursor, seconds, scratch
        self._step_seconds = min(seconds / 4, _LONGEST_STEP_SECONDS)
        self._statement_began = 0.0
        self._fetch_size, self._longest_fetch = 1, math.inf

    def __bool__(self) -> bool:
        return bool(self._seconds)

    def in_steps(self, count: int, step: Callable[[range], T]) -> Iterator[T]:
        """The results of `step` for ranges that cover `range(count)`. A range that times out is retried shorter."""
        start, size = 0, _FIRST_STEP if self else count
        while start < count:
            places, began = range(start, min(start + size, count)), time.monotonic()
            try:
                result = self.attempt(lambda: step(places))  # noqa: B023
            except TimeoutError as timeout:
                if len(places) == 1:
                    raise timeout.args[0] from None
                size = max(1, len(places) // 4)
                continue
            growth = self._step_seconds / max(time.monotonic() - began, 1e-6)
            start, size = places.stop, int(size * min(max(growth, 1), 8))
            yield result

    def attempt(self, statement: Callable[[], T]) -> T:
        """Run `statement`. On a timeout, raises TimeoutError with the driver's error, and the snapshot stays valid."""
        if not self:
            return statement()
        self._cursor.execute("SAVEPOINT attempt")
        self._statement_began = time.monotonic()
        try:
            result = statement()
        except QueryCanceled as error:
            if time.monotonic() - self._statement_began < self._seconds:
                raise  # someone has cancelled it
            self._cursor.execute("ROLLBACK TO attempt; RELEASE attempt")
            raise TimeoutError(error) from None
        self._cursor.execute("RELEASE attempt")
        return result

    def copy(self, query: str, sink: IO[bytes]) -> None:
        """Write the rows as COPY's text. Under a limit they are spooled: all or none, however slow `sink` is."""
        statement = f"COPY ({query}) TO STDOUT"
        if not self:
            self._cursor.copy_expert(statement, sink)
            return
        with self.spooled(sink) as spool:
            self._cursor.copy_expert(statement, spool)

    @contextmanager
    def spooled(self, sink: IO[bytes]) -> Iterator[IO[bytes]]:
        """A file whose content goes to `sink` only if the block succeeds."""
        with TemporaryFile(dir=self._scratch) as spool:
            yield spool
            spool.seek(0)
            copyfileobj(spool, sink)

    def through_cursor(self, query: str, use: Callable[[Iterator[list[Any]]], T]) -> T:
        """Give `use` the values of a query's one column, through a cursor. The limit applies to each fetch.

        A fetch that times out ends the cursor. So if later rows are much slower, `use` starts again on shorter fetches.
        """
        restarts = 0
        while True:
            try:
                return self.attempt(lambda: use(self._fetches(query)))
            except TimeoutError as timeout:
                if self._fetch_size == 1 or restarts == _CURSOR_RESTARTS:
                    raise timeout.args[0] from None
                restarts, self._longest_fetch = restarts + 1, self._fetch_size / 32

    def _fetches(self, query: str) -> Iterator[list[Any]]:
        size = self._fetch_size = 1
        self._cursor.execute(f"DECLARE headrace_rows NO SCROLL CURSOR FOR {query}")
        while True:
            self._statement_began, self._fetch_size = time.monotonic(), size
            self._cursor.execute(f"FETCH {size} FROM headrace_rows")
            if not (values := [value for (value,) in self._cursor]):
                break
            by_time = self._step_seconds / 2 / max(time.monotonic() - self._statement_began, 1e-6)
            by_size = _BYTES_PER_FETCH / sum(len(str(value)) + 1 for value in values)
            growth = min(max(by_time, 0.5 if size > _FIRST_STEP else 1), by_size, 4)
            size = max(1, int(min(size * growth, self._longest_fetch)))
            yield values
        self._cursor.execute("CLOSE headrace_rows")
