"""Detecting that someone else has written to a table, and keeping its row count accurate."""

from collections.abc import Sequence
from contextlib import suppress

import psycopg2
from psycopg2.sql import SQL, Identifier, Literal

from headrace.clients.postgres.connection import Cursor, defer, transaction
from headrace.contracts.ledger import Ledger
from headrace.destinations.postgres.facts import ROW_TRIGGER, TRIGGER
from headrace.destinations.postgres.relation import Relation, describe
from headrace.errors import HeadraceError

_CREATE_TRIGGER = {
    TRIGGER: "AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON {table} FOR EACH STATEMENT",
    # A statement on a parent fires only the row triggers of its children.
    ROW_TRIGGER: "AFTER INSERT OR UPDATE OR DELETE ON {table} FOR EACH ROW"
    " WHEN (current_setting('headrace.loading', true) IS DISTINCT FROM {name}::regclass::oid::text)",
}


def was_edited(relation: Relation, ledger: Ledger) -> bool:
    """Whether the table may differ from what the ledger records."""
    return relation.facts.has_edits or relation.facts.structure != ledger.last_load.destination.get("structure")


def start_loading(relation: Relation, ledger: Ledger) -> bool:
    """Lock out DDL, mark this transaction's writes as Headrace's own, and clear the record of edits.

    Returns whether the table was edited. An uncommitted edit stays on record for the next run.
    """
    cursor = relation.cursor
    defer(cursor, SQL("LOCK TABLE ONLY {} IN ROW EXCLUSIVE MODE").format(relation.sql))
    describe([relation])
    mark_as_loading([relation])
    if relation.facts.has_edits:
        defer(cursor, "DELETE FROM headrace.edits WHERE relation = %s", [relation.oid()])
    return was_edited(relation, ledger)


def mark_as_loading(relations: Sequence[Relation]) -> None:
    """From here on, this transaction's writes to just these tables are no edits."""
    defer(relations[0].cursor, "SET LOCAL headrace.loading = %s", [" ".join(str(each.oid()) for each in relations)])


def watch(relation: Relation) -> None:
    """Create the triggers that record edits, if missing. Only a table with a parent needs the row trigger."""
    for trigger in [TRIGGER, ROW_TRIGGER] if relation.facts.has_parent else [TRIGGER]:
        if trigger not in relation.facts.triggers:
            statement = SQL(
                f"CREATE OR REPLACE TRIGGER {{trigger}} {_CREATE_TRIGGER[trigger]}"
                " EXECUTE FUNCTION headrace.note_edit(); ALTER TABLE ONLY {table} ENABLE ALWAYS TRIGGER {trigger}"
            )
            name = Literal(relation.sql.as_string(relation.cursor))
            defer(relation.cursor, statement.format(trigger=Identifier(trigger), table=relation.sql, name=name))


def rows_now(cursor: Cursor, ledgers: Sequence[Ledger]) -> list[int | None]:
    """How many rows each destination has. A table is counted if it was edited, unless that means waiting for a lock."""
    of_tables = [each for each in ledgers if "structure" in each.last_load.destination]
    relations = {each.id: Relation.named(cursor, each.destination) for each in of_tables}
    describe(list(relations.values()))
    return [_rows_now(relations.get(each.id), each) for each in ledgers]


def _rows_now(relation: Relation | None, ledger: Ledger) -> int | None:
    with suppress(HeadraceError, psycopg2.Error):
        if relation and relation.oid() and was_edited(relation, ledger):
            with transaction(relation.cursor):
                defer(relation.cursor, SQL("LOCK TABLE ONLY {} IN ACCESS SHARE MODE NOWAIT").format(relation.sql))
                return relation.count()
    return ledger.rows
