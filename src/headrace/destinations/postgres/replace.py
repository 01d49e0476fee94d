"""Replacing the rows of some parts, writing only the rows that differ."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np
from psycopg2.sql import SQL, Composable, Identifier, Literal

from headrace.basics.parallel import in_threads
from headrace.basics.project import Project
from headrace.destinations.postgres.matching import differences
from headrace.destinations.postgres.staging import STAGED, Staging
from headrace.warehouse.access import open_warehouse
from headrace.warehouse.context import Context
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


def replace_rows(staging: Staging, parts: Collection[int] | None, context: Context, *, side_by_side: bool) -> Replaced:
    """Make the staged rows the rows of `parts`, or of the whole table. UNOWNED among them are claimed, not removed.

    With `side_by_side`, a second connection hashes the stored rows, so this transaction must not have changed them.
    """
    scratch = context.project.folder("loaded")
    table, cursor = staging.relation.sql, staging.cursor
    cursor.execute(_COMPRESS_WAL)
    cursor.execute("SET LOCAL enable_seqscan = off")  # the statistics may be missing, and the rows asked for are few
    names = SQL(", ").join(map(Identifier, [*staging.types, "_part"]))
    removed: Counter[int] = Counter()
    added = 0
    with TemporaryFile(dir=scratch) as stored, TemporaryFile(dir=scratch) as staged, TemporaryFile(dir=scratch) as new:
        of_stored, of_staged = _hashes(staging, table, in_parts(parts)), _hashes(staging, STAGED, SQL("true"))
        jobs = [
            partial(_copy_aside, context.project, of_stored, stored)
            if side_by_side
            else partial(cursor.copy_expert, of_stored, stored),
            partial(cursor.copy_expert, of_staged, staged),
        ]
        list(in_threads(jobs, 1 + side_by_side))
        for difference in differences(stored, staged, scratch):
            gone = difference.removed
            if parts is not None:
                gone = gone[gone["part"] != UNOWNED]
            removed.update(
                dict(zip(*(each.tolist() for each in np.unique(gone["part"], return_counts=True)), strict=True))
            )
            for rows in _in_pieces(gone):
                staging.write(
                    "removed",
                    SQL("DELETE FROM ONLY {} t WHERE ctid = ANY({})").format(table, _ctids(rows["place"])),
                    "t",
                )
            for rows in _in_pieces(difference.moved):
                move = SQL(
                    "UPDATE ONLY {0} t SET _part = moved.part FROM unnest({1}, {2}::bigint[]) moved (place, part)"
                    " WHERE t.ctid = moved.place AND t.ctid = ANY({1})"
                )
                cursor.execute(move.format(table, _ctids(rows["place"]), Literal(array(rows["part"].tolist()))))
            new.write(np.ascontiguousarray(difference.added["place"]).data)
        # After every removal, so that a unique index that someone added never sees a row's two versions.
        new.seek(0)
        while places := new.read(8 * _ROWS_AT_ONCE):
            insert = SQL("INSERT INTO {0} AS t ({1}) OVERRIDING SYSTEM VALUE SELECT {1} FROM {2} WHERE ctid = ANY({3})")
            added += staging.write(
                "added", insert.format(table, names, STAGED, _ctids(np.frombuffer(places, "i8"))), "t"
            )
    return Replaced(added, removed)


def in_parts(parts: Collection[int] | None) -> Composable:
    """Whether the row of the table `t` belongs to these parts."""
    if parts is None:
        return SQL("true")
    condition = (
        "(t._part = ANY({}::bigint[]) OR t._part IS NULL)" if UNOWNED in parts else "t._part = ANY({}::bigint[])"
    )
    return SQL(condition).format(Literal(array(parts)))


def _copy_aside(project: Project, query: Composable, file: IO[bytes]) -> None:
    with open_warehouse(project) as cursor:
        cursor.copy_expert(query, file)


def _hashes(staging: Staging, table: Composable, scope: Composable) -> Composable:
    query = SQL(
        "COPY (SELECT hash_record_extended(ROW({}), 0), coalesce(_part, {})::bigint, ctid FROM ONLY {} t WHERE {})"
        " TO STDOUT (FORMAT binary)"
    )
    values = SQL(", ").join(staging.exact("t", name) for name in staging.types)
    return query.format(values, Literal(UNOWNED), table, scope)


def _in_pieces(rows: np.ndarray) -> Iterator[np.ndarray]:
    rows = rows[np.argsort(rows["place"])]
    return (rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE))


def _ctids(places: np.ndarray) -> Composable:
    ctids = ",".join(f'"({place >> 16},{place & 0xFFFF})"' for place in places.tolist())
    return SQL("{}::tid[]").format(Literal("{" + ctids + "}"))
