"""Writing tables in place, and guarding and reporting what the actions of foreign keys do to other rows."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from headrace.destinations.base import Applied, Change
from headrace.destinations.postgres.edits import mark_as_loading
from headrace.destinations.postgres.relation import Relation
from headrace.destinations.postgres.writers.in_place import Steps, write_together
from headrace.errors import HeadraceError
from headrace.warehouse.ledger import read_ledgers


class Pending(NamedTuple):
    """A table's difference, ready to be written."""

    change: Change
    relation: Relation
    steps: Steps


def write_in_place(tables: Sequence[Pending]) -> list[Applied]:
    """Write one table, or several that foreign keys link."""
    doubtful = []
    for change, relation, steps in tables:
        change.guard_protected(steps.leaving)
        steps.sample()
        is_referenced = any(key.is_incoming for key in steps.foreign_keys)
        if is_referenced and not change.context.options.allow_shrink and steps.may_delete_a_changed_row():
            doubtful.append(str(relation))
    mark_as_loading([each.relation for each in tables])
    deleted_before, updated_before = _writes(tables)
    for each in tables:
        each.steps.free_unique_values()
    written = write_together([each.steps for each in tables])
    deleted, updated = _writes(tables)
    for (_, relation, steps), own in zip(tables, written, strict=True):
        deleted_before[str(relation)] += own.removed
        updated_before[str(relation)] += own.updated + steps.temporary_updates
    _report(tables, deleted - deleted_before, updated - updated_before, doubtful)
    return [Applied(added=each.added, removed=each.removed, updated=each.updated) for each in written]


def _report(tables: Sequence[Pending], deleted: Counter[str], updated: Counter[str], doubtful: list[str]) -> None:
    """`deleted` and `updated` count what the foreign keys did, by table."""
    touched, context = deleted + updated, tables[0].change.context
    for _, relation, steps in tables:
        own_keys = [key for key in steps.foreign_keys if key.is_outgoing and key.writes]
        if touched.pop(str(relation), 0) and own_keys:
            drop = "; ".join(key.drop for key in own_keys)
            raise HeadraceError(
                f"The foreign key {' or '.join(key.name for key in own_keys)} would change or delete rows of {relation}"
                " that must stay as the source gave them.",
                f"Fix the rows that refer to one that leaves, or drop the key: {drop};",
            )
    for ledger in read_ledgers(context.cursor, list(touched)) if tables[0].change.stream.name else ():
        if ledger.owner == context.owner:
            raise HeadraceError(
                f"A foreign key would change or delete rows of {ledger.destination}, which does not load in this run.",
                "If that table is held, free it. Otherwise drop the key.",
            )
    if touched and doubtful:
        context.guard(
            f"Rows of {', '.join(touched)} refer to rows that would leave {' or '.join(doubtful)}. These may only have"
            " changed, but no unique key tells whether a new row is the same one.",
            "Add a unique index on the columns that identify a row or, if they left, run once with --allow-shrink.",
        )
    for table in touched:
        # One row may be updated several times, so only deletes can be counted.
        done = f"deleted {deleted[table]:,}" if deleted[table] else "changed some"
        parents = [str(each.relation) for each in tables if any(key.table == table for key in each.steps.foreign_keys)]
        context.note(f"Foreign keys to {' and '.join(parents)} {done} of the rows of {table}.")


def _writes(tables: Sequence[Pending]) -> tuple[Counter[str], Counter[str]]:
    """The server's running counts of this session's deletes and updates, which need no privilege on those tables."""
    names = {key.oid: key.table for each in tables for key in each.steps.foreign_keys}
    if not names:
        return Counter(), Counter()
    cursor = tables[0].relation.cursor
    cursor.execute(
        "SELECT oid, pg_stat_get_xact_tuples_deleted(oid), pg_stat_get_xact_tuples_updated(oid)"
        " FROM unnest(%s::oid[]) oid",
        [list(names)],
    )
    rows = cursor.fetchall()
    return Counter({names[row[0]]: row[1] for row in rows}), Counter({names[row[0]]: row[2] for row in rows})
