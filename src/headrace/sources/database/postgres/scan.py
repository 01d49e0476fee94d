"""Fingerprinting the pages of many tables, in few statements."""

import io
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import accumulate
from threading import Thread
from typing import TypeAlias, TypeVar

from headrace.errors import HeadraceError
from headrace.sources.database.postgres.pages import READ_BY_POSITION, Pages, union
from headrace.sources.database.postgres.snapshot import Locks, Snapshot
from headrace.sources.database.postgres.time_limit import Places, in_steps

T = TypeVar("T")
U = TypeVar("U")

_PAGES_FOR_A_TABLE = 32
"""Planning a table's query takes about as long as scanning these."""
_FIRST_STEP = 4096
_PAGES_WORTH_HELP = 8192

_Queries: TypeAlias = Sequence[tuple[int, list[str]]]
"""Tables, by their place, each with its queries."""


def isolating(
    snapshot: Snapshot, items: Sequence[T], work: Callable[[Sequence[T]], U]
) -> Iterator[tuple[Sequence[T], U | HeadraceError]]:
    """Do `work` for all the items at once or, if it fails, for halves. So each error that is given is of one item."""
    try:
        result: U | HeadraceError = work(items)
    except HeadraceError as error:
        if not snapshot.is_open:
            raise
        if len(items) > 1:
            for half in (items[: len(items) // 2], items[len(items) // 2 :]):
                yield from isolating(snapshot, half, work)
            return
        result = error
    yield items, result


class _Scan:
    """The pages of all tables, numbered consecutively."""

    def __init__(self, tables: Sequence[Pages]) -> None:
        self._tables = [each for each in tables if each.page_count]
        sizes = (max(each.page_count, _PAGES_FOR_A_TABLE) for each in self._tables)
        self._starts = list(accumulate(sizes, initial=0))
        self.work = Places(self._starts[-1])
        self.errors: dict[Pages, HeadraceError] = {}

    def run(self, snapshot: Snapshot, *, is_shared: bool) -> None:
        for results in in_steps(snapshot, self.work, partial(self._step, snapshot), _FIRST_STEP, is_shared=is_shared):
            for queries, output in results:
                if isinstance(output, HeadraceError):
                    self.errors[self._tables[queries[0][0]]] = output
                    continue
                for line in output.splitlines():
                    at, _, part = line.partition(b"\t")
                    self._tables[int(at)].scanned.append(part)

    def _step(self, snapshot: Snapshot, places: range) -> list[tuple[_Queries, bytes | HeadraceError]]:
        # age() is the fastest way to turn an xid into a number. Its origin is fixed for a transaction.
        xid = f"(age(xmin) - ({snapshot.xid_origin})::bigint) & 4294967295"
        fingerprint, queries = f"to_hex(bit_xor(hashtidextended(ctid, {xid})))", []
        for at in range(bisect_right(self._starts, places.start) - 1, bisect_right(self._starts, places[-1])):
            table, start = self._tables[at], self._starts[at]
            pages = range(max(0, places.start - start), min(places.stop - start, table.page_count))
            if table not in self.errors and (some := table.fingerprints(fingerprint, pages)):
                queries.append((at, some))
        return list(isolating(snapshot, queries, partial(self._read, snapshot))) if queries else []

    def _read(self, snapshot: Snapshot, queries: _Queries) -> bytes:
        every = union([f"SELECT {at}, * FROM ({query}) found" for at, some in queries for query in some])
        locks, output = Locks.of_all(self._tables[at].locks for at, _ in queries), io.BytesIO()
        snapshot.step(locks, READ_BY_POSITION, lambda: snapshot.cursor.copy_expert(f"COPY ({every}) TO STDOUT", output))
        return output.getvalue()


def scan(snapshot: Snapshot, tables: Sequence[Pages]) -> dict[Pages, HeadraceError]:
    """Fill each table's `scanned`. Returns why some could not be. A long scan has the help of a second connection."""
    pages = _Scan(tables)
    if len(pages.work) >= _PAGES_WORTH_HELP:
        with _helping(snapshot, pages):
            pages.run(snapshot, is_shared=True)
            snapshot.unlock()
    pages.run(snapshot, is_shared=False)
    return pages.errors


@contextmanager
def _helping(snapshot: Snapshot, pages: _Scan) -> Iterator[None]:
    """The block waits for the helper only if that has its connection. What it fails to do is left in the `work`."""
    helped: Future[None] = Future()

    def help_(exported: str) -> None:
        try:
            with suppress(HeadraceError), closing(Snapshot(snapshot.address, snapshot.what)) as second:
                second.share(exported)
                if helped.set_running_or_notify_cancel():
                    pages.run(second, is_shared=True)
        finally:
            if helped.running():
                helped.set_result(None)

    Thread(target=help_, args=[snapshot.export()], daemon=True).start()
    try:
        yield
    finally:
        never_began = helped.cancel()
    if not never_began:
        helped.result()
