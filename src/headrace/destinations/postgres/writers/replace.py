"""Replacing the rows of some parts, writing only the rows that differ."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np
from psycopg2.sql import SQL, Composable, Identifier, Literal

from headrace.contracts.context import Context
from headrace.destinations.postgres.matching import differences
from headrace.destinations.postgres.second_connection import copy_out_beside
from headrace.destinations.postgres.staging import STAGED, Staging
from headrace.warehouse.ledger import array

UNOWNED = -1
"""Stands for the `_part` of rows that were in a table before it was adopted."""
_ROWS_AT_ONCE = 50_000
# Each scattered change logs its whole page, if it is the first there since a checkpoint.
_COMPRESS_WAL = """
    SELECT set_config(name, CASE WHEN 'zstd' = ANY(enumvals) THEN 'zstd' ELSE 'on' END, true) FROM pg_settings
    WHERE name = 'wal_compression' AND setting = 'off' AND current_setting('is_superuser')::boolean
"""


class Replaced(NamedTuple):
    added: int
    removed: Counter[int]
    """By part."""


Differing = Iterator[tuple[np.ndarray, np.ndarray]]
"""The stored rows that must leave and the staged rows that must arrive, a share at a time."""


def compare(staging: Staging, parts: Collection[int] | None, context: Context, *, side_by_side: bool) -> Differing:
    """Compare the staged rows with those of `parts`, or of the whole table, and give each row that moved its new part.

    UNOWNED among `parts` are claimed, not removed. With `side_by_side`, a second connection may hash the stored rows,
    so this transaction must not have changed them.
    """
    scratch = context.project.folder("loaded")
    table, cursor = staging.relation.sql, staging.cursor
    cursor.execute(_COMPRESS_WAL)
    cursor.execute("SET LOCAL enable_seqscan = off")  # the statistics may be missing, and the rows asked for are few
    with TemporaryFile(dir=scratch) as stored, TemporaryFile(dir=scratch) as staged:
        of_stored = _hashes(staging, table, _in_parts(parts))
        hash_staged = partial(cursor.copy_expert, _hashes(staging, STAGED, SQL("true")), staged)
        if side_by_side:
            copy_out_beside(context.project, staging.relation, of_stored, stored, hash_staged)
        else:
            cursor.copy_expert(of_stored, stored)
            hash_staged()
        for gone, new, moved in differences(stored, staged, scratch):
            for rows in in_pieces(moved):
                move = SQL(
                    "UPDATE ONLY {0} t SET _part = moved.part FROM unnest({1}, {2}::bigint[]) moved (place, part)"
                    " WHERE t.ctid = moved.place AND t.ctid = ANY({1})"
                )
                cursor.execute(move.format(table, ctids(rows["place"]), Literal(array(rows["part"].tolist()))))
            yield gone if parts is None else gone[gone["part"] != UNOWNED], new


def replace_rows(staging: Staging, differing: Differing, scratch: Path) -> Replaced:
    """Delete the rows that leave, and insert those that arrive."""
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
        # After every removal, so that a unique index that someone added never sees a row's two versions.
        arriving.seek(0)
        while places := arriving.read(8 * _ROWS_AT_ONCE):
            insert = SQL("INSERT INTO {0} AS t ({1}) OVERRIDING SYSTEM VALUE SELECT {1} FROM {2} WHERE ctid = ANY({3})")
            added += staging.write(
                "added", insert.format(table, names, STAGED, ctids(np.frombuffer(places, "i8"))), "t"
            )
    return Replaced(added, removed)


def count_by_part(rows: np.ndarray) -> Counter[int]:
    parts, counts = np.unique(rows["part"], return_counts=True)
    return Counter(dict(zip(parts.tolist(), counts.tolist(), strict=True)))


def _in_parts(parts: Collection[int] | None) -> Composable:
    """Whether the row of the table `t` belongs to these parts."""
    if parts is None:
        return SQL("true")
    condition = (
        "(t._part = ANY({}::bigint[]) OR t._part IS NULL)" if UNOWNED in parts else "t._part = ANY({}::bigint[])"
    )
    return SQL(condition).format(Literal(array(parts)))


def _hashes(staging: Staging, table: Composable, scope: Composable) -> Composable:
    query = SQL("COPY (SELECT {}, coalesce(_part, {})::bigint, ctid FROM ONLY {} t WHERE {}) TO STDOUT (FORMAT binary)")
    return query.format(staging.hash("t", staging.types), Literal(UNOWNED), table, scope)


def in_pieces(rows: np.ndarray) -> Iterator[np.ndarray]:
    rows = rows[np.argsort(rows["place"])]
    return (rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE))


def ctids(places: np.ndarray) -> Composable:
    listed = ",".join(f'"({place >> 16},{place & 0xFFFF})"' for place in places.tolist())
    return SQL("{}::tid[]").format(Literal("{" + listed + "}"))
