"""Running jobs on batches concurrently, with ordered results and bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")
U = TypeVar("U")

THREADS = min(4, os.cpu_count() or 1)
_ROWS_WORTH_THREADS = 3000


@dataclass(frozen=True)
class Done(Generic[T]):
    """An already computed result, which keeps its position among jobs."""

    result: T

    def __call__(self) -> T:
        return self.result


def in_order(
    submit: Callable[[Callable[[], T]], Future[T]], jobs: Iterable[Callable[[], T]], ahead: int
) -> Iterator[T]:
    """The results of `jobs`, with at most `ahead` of them started and not yet taken."""
    pending: deque[Future[T] | Done[T]] = deque()
    try:
        for job in jobs:
            pending.append(job if isinstance(job, Done) else submit(job))
            while pending and (len(pending) > ahead or isinstance(pending[0], Done)):
                yield _result(pending.popleft())
        while pending:
            yield _result(pending.popleft())
    finally:
        for future in pending:
            if not isinstance(future, Done):
                future.cancel()


def _result(job: Future[T] | Done[T]) -> T:
    return job() if isinstance(job, Done) else job.result()


def in_threads(jobs: Iterable[Callable[[], T]], threads: int = THREADS) -> Iterator[T]:
    """Run jobs in threads, in order. For jobs that spend their time in Arrow or NumPy, which release the GIL."""
    pool, is_interrupted = ThreadPoolExecutor(threads), False
    try:
        yield from in_order(pool.submit, jobs, threads + 1)
    except BaseException as error:
        is_interrupted = not isinstance(error, Exception | GeneratorExit)
        raise
    finally:
        pool.shutdown(wait=not is_interrupted)  # a job may be waiting for something that only the caller can end


class Workers:
    """Where a stage's jobs run: here, in threads. A subclass sends the same jobs elsewhere."""

    remote = False

    def __init__(self, threads: int = THREADS) -> None:
        self._threads = threads

    def for_rows(self, rows_per_job: float) -> "Workers":
        """These workers, or a single thread if jobs are so small that contention costs more than threads save."""
        return self if type(self) is not Workers or rows_per_job > _ROWS_WORTH_THREADS else Workers(1)

    def run(self, jobs: Iterable[Callable[[], T]]) -> Iterator[T]:
        """The results of the engine's own jobs, in order."""
        return in_threads(jobs, self._threads)

    def run_then(self, jobs: Iterable[Callable[[], T]], step: Callable[[T], U]) -> Iterator[U]:
        """Pass each result through `step` on this thread, since the user's functions need not be thread-safe."""
        return map(step, self.run(jobs))
