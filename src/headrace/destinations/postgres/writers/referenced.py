"""Loading a table that foreign keys refer to, and guarding and reporting what their actions do to other rows."""

from collections import Counter
from collections.abc import Sequence

from headrace.destinations.base import Applied, Change
from headrace.destinations.postgres.keys import ForeignKey
from headrace.destinations.postgres.relation import Relation
from headrace.destinations.postgres.writers.in_place import Steps
from headrace.errors import HeadraceError


def write_referenced(change: Change, relation: Relation, steps: Steps, keys: Sequence[ForeignKey]) -> Applied:
    context = change.context
    change.guard_protected(steps.leaving)
    steps.sample()
    is_doubtful = not context.options.allow_shrink and steps.may_delete_a_changed_row()
    deleted_before, updated_before = _writes(relation, keys)
    steps.free_unique_values()
    written = steps.write()
    deleted, updated = _writes(relation, keys)
    deleted -= deleted_before + Counter({str(relation): written.removed})
    updated -= updated_before + Counter({str(relation): written.updated + steps.temporary_updates})
    touched = deleted + updated
    own_keys = [key for key in keys if key.is_outgoing and key.writes]
    if touched.pop(str(relation), 0) and own_keys:
        raise HeadraceError(
            f"The foreign key {' or '.join(key.name for key in own_keys)} would change or delete rows of {relation}"
            " that must stay as the source gave them.",
            f"Fix the rows that refer to one that leaves, or drop the key: {'; '.join(key.drop for key in own_keys)};",
        )
    if touched and is_doubtful:
        context.guard(
            f"Rows of {', '.join(touched)} refer to rows that would leave {relation}. These may only have changed,"
            " but no unique key tells whether a new row is the same one.",
            "Add a unique index on the columns that identify a row or, if they left, run once with --allow-shrink.",
        )
    for table in touched:
        # One row may be updated several times, so only deletes can be counted.
        done = f"deleted {deleted[table]:,}" if deleted[table] else "changed some"
        context.note(f"Foreign keys to {relation} {done} of the rows of {table}.")
    return Applied(added=written.added, removed=written.removed, updated=written.updated)


def _writes(relation: Relation, keys: Sequence[ForeignKey]) -> tuple[Counter[str], Counter[str]]:
    """The server's running counts of this session's deletes and updates, which need no privilege on those tables."""
    tables = {key.oid: key.table for key in keys}
    relation.cursor.execute(
        "SELECT oid, pg_stat_get_xact_tuples_deleted(oid), pg_stat_get_xact_tuples_updated(oid)"
        " FROM unnest(%s::oid[]) oid",
        [list(tables)],
    )
    rows = relation.cursor.fetchall()
    return Counter({tables[row[0]]: row[1] for row in rows}), Counter({tables[row[0]]: row[2] for row in rows})
