"""Splitting a read into short statements, so that none holds its locks for long or outlasts `statement_timeout`."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from headrace.sources.database.postgres.snapshot import Locks, Snapshot

T = TypeVar("T")

_FIRST_STEP = 256
_STEP_SECONDS = 0.25
"""A step's rows may be passed on only once it has ended, so short steps also keep the later stages busy."""
_BYTES_PER_FETCH = 4 << 20
_CURSOR_RESTARTS = 2


class Places:
    """The numbers up to a count, which one connection or two work through."""

    def __init__(self, count: int) -> None:
        self._left = [range(count)] if count else []
        self._lock = threading.Lock()

    def take(self, size: int) -> range | None:
        with self._lock:
            if not self._left:
                return None
            first = self._left.pop()
            self._left += filter(None, [first[size:]])
            return first[:size]

    def give_back(self, places: range) -> None:
        with self._lock:
            self._left.append(places)

    def __len__(self) -> int:
        return sum(map(len, self._left.copy()))


def in_steps(
    snapshot: Snapshot, work: Places, step: Callable[[range], T], first: int = 0, *, is_shared: bool = False
) -> Iterator[T]:
    """The results of `step` for ranges that cover the `work`. A range that times out is retried shorter."""
    size = first if first and not snapshot.statement_timeout else _FIRST_STEP
    while places := work.take(min(size, max(len(work) // 2, first // 2)) if is_shared else size):
        began = time.monotonic()
        try:
            result = step(places)
        except BaseException as error:
            work.give_back(places)
            if not isinstance(error, TimeoutError):
                raise
            if len(places) == 1:
                raise error.args[0] from None
            size = max(1, len(places) // 4)
            continue
        growth = min(_step_seconds(snapshot) / max(time.monotonic() - began, 1e-6), 8)
        # A step that has waited for a lock or a slow network says little, so they never shrink below the first.
        size = max(min(size, _FIRST_STEP), int(len(places) * growth))
        yield result


def _step_seconds(snapshot: Snapshot) -> float:
    return min(snapshot.statement_timeout / 4 or math.inf, _STEP_SECONDS)


class Fetches:
    """Reads a query's one column through a cursor, as `statement_timeout` then applies to each fetch."""

    def __init__(self, snapshot: Snapshot, locks: Locks) -> None:
        self._snapshot, self._locks = snapshot, locks
        self._size, self._longest = 1, math.inf

    def read(self, query: str, use: Callable[[Iterator[list[Any]]], T]) -> T:
        """A fetch that times out ends the cursor. So if later rows are slower, `use` starts again on shorter ones."""
        restarts = 0
        while True:
            try:
                return self._snapshot.step(self._locks, "", lambda: use(self._fetches(query)))
            except TimeoutError as timeout:
                if self._size == 1 or restarts == _CURSOR_RESTARTS:
                    raise timeout.args[0] from None
                restarts, self._longest = restarts + 1, self._size / 32

    def _fetches(self, query: str) -> Iterator[list[Any]]:
        snapshot, cursor = self._snapshot, self._snapshot.cursor
        size = self._size = 1
        cursor.execute(f"DECLARE headrace_rows NO SCROLL CURSOR FOR {query}")
        while True:
            snapshot.statement_began, self._size = time.monotonic(), size
            cursor.execute(f"FETCH {size} FROM headrace_rows")
            if not (values := [value for (value,) in cursor]):
                break
            by_time = _step_seconds(snapshot) / 2 / max(time.monotonic() - snapshot.statement_began, 1e-6)
            by_size = _BYTES_PER_FETCH / sum(len(str(value)) + 1 for value in values)
            growth = min(max(by_time, 0.5 if size > _FIRST_STEP else 1), by_size, 4)
            size = max(1, int(min(size * growth, self._longest)))
            yield values
