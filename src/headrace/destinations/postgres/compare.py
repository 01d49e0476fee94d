"""Finding how a table's rows differ from the staged ones. Nothing here writes to the table."""

from collections.abc import Collection, Iterator
from functools import partial
from tempfile import TemporaryFile

from psycopg2.sql import SQL, Composable, Literal

from headrace.destinations.postgres.pairing import Difference, differences
from headrace.destinations.postgres.second_connection import copy_out_concurrently
from headrace.destinations.postgres.staging import UNOWNED, Staging
from headrace.system.project import Project


def compare(
    staging: Staging, parts: Collection[int] | None, project: Project, *, side_by_side: bool
) -> Iterator[Difference]:
    """Compare the staged rows with those of `parts`, or of the whole table. Yields a difference per hash found.

    If `parts` includes UNOWNED, those rows may move to a part, and are never removed. With `side_by_side`, a second
    connection may hash the stored rows, so this transaction must not have changed them.
    """
    scratch, cursor = project.folder("loaded"), staging.cursor
    cursor.execute("SET LOCAL enable_seqscan = off")  # the statistics may be missing, and the rows asked for are few
    with TemporaryFile(dir=scratch) as stored, TemporaryFile(dir=scratch) as staged:
        of_stored = _hashes(staging, staging.relation.sql, staging.in_parts(parts))
        hash_staged = partial(cursor.copy_expert, _hashes(staging, staging.table, SQL("true")), staged)
        if side_by_side:
            copy_out_concurrently(project, staging.relation, of_stored, stored, hash_staged)
        else:
            cursor.copy_expert(of_stored, stored)
            hash_staged()
        for found in differences(stored, staged, scratch):
            yield (found if parts is None else found._replace(removed=found.removed[found.removed["part"] != UNOWNED]))


def _hashes(staging: Staging, table: Composable, scope: Composable) -> Composable:
    query = SQL("COPY (SELECT {}, coalesce(_part, {})::bigint, ctid FROM ONLY {} t WHERE {}) TO STDOUT (FORMAT binary)")
    return query.format(staging.hash("t", staging.types), Literal(UNOWNED), table, scope)
