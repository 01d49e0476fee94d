"""Replacing the rows of some parts, writing only the rows that differ."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np
from psycopg2.sql import SQL, Composable, Identifier, Literal

from headrace.clients.postgres.connection import array
from headrace.destinations.postgres.pairing import Difference
from headrace.destinations.postgres.staging import Staging
from headrace.destinations.postgres.writers.in_place import Steps

_ROWS_AT_ONCE = 50_000


class Replaced(NamedTuple):
    added: int
    removed: Counter[int]
    """The number of deleted rows, by part."""


Differing = Iterator[tuple[np.ndarray, np.ndarray]]
"""The stored rows to delete and the staged rows to insert, one hash bucket at a time."""


def with_moves_written(staging: Staging, buckets: Iterable[Difference]) -> Differing:
    """Update `_part` in the rows that only moved to another part, and yield the rows to delete and to insert."""
    move = SQL(
        "UPDATE ONLY {0} t SET _part = moved.part FROM unnest({1}, {2}::bigint[]) moved (place, part)"
        " WHERE t.ctid = moved.place AND t.ctid = ANY({1})"
    )
    for removed, added, moved in buckets:
        for rows in in_pieces(moved):
            parts = Literal(array(rows["part"].tolist()))
            staging.cursor.execute(move.format(staging.relation.sql, ctids(rows["place"]), parts))
        yield removed, added


def replace_rows(staging: Staging, differing: Differing, scratch: Path) -> Replaced:
    """Delete the removed rows, and insert the added ones."""
    table = staging.relation.sql
    names = SQL(", ").join(map(Identifier, [*staging.types, "_part"]))
    removed: Counter[int] = Counter()
    added = 0
    with TemporaryFile(dir=scratch) as arriving:
        for gone, new in differing:
            removed.update(count_by_part(gone))
            for rows in in_pieces(gone):
                delete = SQL("DELETE FROM ONLY {} t WHERE ctid = ANY({})")
                staging.write("removed", delete.format(table, ctids(rows["place"])), "t")
            arriving.write(np.ascontiguousarray(new["place"]).data)
        # Insert after all deletes, so that a user's unique index never sees two versions of a row.
        arriving.seek(0)
        while places := arriving.read(8 * _ROWS_AT_ONCE):
            insert = SQL("INSERT INTO {0} AS t ({1}) OVERRIDING SYSTEM VALUE SELECT {1} FROM {2} WHERE ctid = ANY({3})")
            added += staging.write(
                "added", insert.format(table, names, staging.table, ctids(np.frombuffer(places, "i8"))), "t"
            )
    return Replaced(added, removed)


def fill_steps(steps: Steps, differing: Differing) -> None:
    """Give `steps` the rows to delete and to insert, and pair those that are versions of one row."""
    for gone, new in differing:
        steps.leaving.update(count_by_part(gone))
        for side, bucket in (("stored", gone), ("staged", new)):
            for rows in in_pieces(bucket):
                steps.add(side, ctids(rows["place"]), rows["part"].tolist())
    steps.pair_by_unique_keys()


def count_by_part(rows: np.ndarray) -> Counter[int]:
    parts, counts = np.unique(rows["part"], return_counts=True)
    return Counter(dict(zip(parts.tolist(), counts.tolist(), strict=True)))


def in_pieces(rows: np.ndarray) -> Iterator[np.ndarray]:
    rows = rows[np.argsort(rows["place"])]
    return (rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE))


def ctids(places: np.ndarray) -> Composable:
    listed = ",".join(f'"({place >> 16},{place & 0xFFFF})"' for place in places.tolist())
    return SQL("{}::tid[]").format(Literal("{" + listed + "}"))
