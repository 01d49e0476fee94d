"""Fingerprinting the pages of many tables, in few statements."""

import io
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import TypeVar

from headrace.errors import HeadraceError
from headrace.sources.database.postgres.pages import READ_BY_POSITION, Pages, union
from headrace.sources.database.postgres.snapshot import Locks, Snapshot
from headrace.sources.database.postgres.time_limit import in_steps

T = TypeVar("T")
U = TypeVar("U")

_PAGES_FOR_A_TABLE = 32
"""Planning a table's query takes about as long as scanning these."""
_FIRST_STEP = 8192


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


def scan(snapshot: Snapshot, tables: Sequence[Pages], origin: int) -> dict[Pages, HeadraceError]:
    """Fill each table's `scanned`. Returns why some could not be. `origin` is the snapshot's age of the xid 3."""
    # age() is the fastest way to turn an xid into a number. Its origin is fixed for this transaction.
    fingerprint = f"to_hex(bit_xor(hashtidextended(ctid, (age(xmin) - ({origin})::bigint) & 4294967295)))"
    tables = [each for each in tables if each.page_count]
    starts = list(accumulate((max(each.page_count, _PAGES_FOR_A_TABLE) for each in tables), initial=0))
    errors: dict[Pages, HeadraceError] = {}

    def read(queries: Sequence[tuple[int, list[str]]]) -> bytes:
        every = union([f"SELECT {at}, * FROM ({query}) found" for at, some in queries for query in some])
        locks, output = Locks.of_all(tables[at].locks for at, _ in queries), io.BytesIO()
        snapshot.step(locks, READ_BY_POSITION, lambda: snapshot.cursor.copy_expert(f"COPY ({every}) TO STDOUT", output))
        return output.getvalue()

    def step(places: range) -> list[tuple[Sequence[tuple[int, list[str]]], bytes | HeadraceError]]:
        queries = []
        for at in range(bisect_right(starts, places.start) - 1, bisect_right(starts, places[-1])):
            pages = range(max(0, places.start - starts[at]), min(places.stop - starts[at], tables[at].page_count))
            if tables[at] not in errors and (some := tables[at].fingerprints(fingerprint, pages)):
                queries.append((at, some))
        return list(isolating(snapshot, queries, read)) if queries else []

    for results in in_steps(snapshot, starts[-1], step, _FIRST_STEP):
        for queries, output in results:
            if isinstance(output, HeadraceError):
                errors[tables[queries[0][0]]] = output
                continue
            for line in output.splitlines():
                at, _, part = line.partition(b"\t")
                tables[int(at)].scanned.append(part)
    return errors
