"""Detecting that someone else has written to a table, and keeping its row count accurate."""

from contextlib import suppress

import psycopg2
from psycopg2.sql import SQL, Identifier, Literal

from headrace.clients.postgres.connection import Cursor, one, transaction
from headrace.contracts.ledger import Ledger
from headrace.destinations.postgres.relation import Relation
from headrace.errors import HeadraceError

_TRIGGER = "headrace_notes_edits"
_ROW_TRIGGER = "headrace_notes_row_edits"
_CREATE_TRIGGER = {
    _TRIGGER: "AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON {table} FOR EACH STATEMENT",
    # A statement on a parent fires only the row triggers of its children.
    _ROW_TRIGGER: "AFTER INSERT OR UPDATE OR DELETE ON {table} FOR EACH ROW"
    " WHEN (current_setting('headrace.loading', true) IS DISTINCT FROM {name}::regclass::oid::text)",
}
# Attaching a table to a parent, or detaching it, rewrites its rows in pg_attribute, which changes `xmin`.
_STRUCTURE = """
    md5(concat_ws('|', oid, relfilenode,
        (SELECT array_agg((attnum, attname, atttypid, atttypmod, xmin) ORDER BY attnum) FROM pg_attribute
         WHERE attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped),
        (SELECT array_agg((xmin, tgenabled) ORDER BY tgname) FROM pg_trigger
         WHERE tgrelid = pg_class.oid AND tgname = ANY(%(triggers)s))))
"""


def structure(relation: Relation) -> str:
    """A hash that changes with anything that bypasses the triggers: a restore, DDL, a parent, a disabled trigger."""
    query = f"SELECT {_STRUCTURE} FROM pg_class WHERE oid = %(oid)s"
    return one(relation.cursor, query, {"triggers": list(_CREATE_TRIGGER), "oid": relation.oid()})


def was_edited(relation: Relation, ledger: Ledger) -> bool:
    """Whether the table may differ from what the ledger records."""
    query = f"""
        SELECT {_STRUCTURE} IS DISTINCT FROM %(known)s
            OR EXISTS (SELECT FROM headrace.edits WHERE relation = %(oid)s)
        FROM pg_class WHERE oid = %(oid)s
    """
    known = ledger.last_load.destination.get("structure")
    return one(relation.cursor, query, {"triggers": list(_CREATE_TRIGGER), "oid": relation.oid(), "known": known})


def start_loading(relation: Relation, ledger: Ledger) -> bool:
    """Lock out DDL, mark this transaction's writes as Headrace's own, and clear the record of edits.

    Returns whether the table was edited. An uncommitted edit stays on record for the next run.
    """
    cursor = relation.cursor
    cursor.execute(SQL("LOCK TABLE ONLY {} IN ROW EXCLUSIVE MODE").format(relation.sql))
    cursor.execute(
        "SELECT set_config('headrace.loading', %(oid)s::text, true);"
        " DELETE FROM headrace.edits WHERE relation = %(oid)s",
        {"oid": relation.oid()},
    )
    return cursor.rowcount > 0 or structure(relation) != ledger.last_load.destination.get("structure")


def watch(relation: Relation) -> None:
    """Create the triggers that record edits, if missing. Only a table with a parent needs the row trigger."""
    cursor = relation.cursor
    cursor.execute(
        "SELECT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = %(oid)s),"
        " ARRAY(SELECT tgname::text FROM pg_trigger WHERE tgrelid = %(oid)s AND tgenabled = 'A')",
        {"oid": relation.oid()},
    )
    [(has_parent, in_place)] = cursor.fetchall()
    for trigger in [_TRIGGER, _ROW_TRIGGER] if has_parent else [_TRIGGER]:
        if trigger not in in_place:
            statement = SQL(
                f"CREATE OR REPLACE TRIGGER {{trigger}} {_CREATE_TRIGGER[trigger]}"
                " EXECUTE FUNCTION headrace.note_edit(); ALTER TABLE ONLY {table} ENABLE ALWAYS TRIGGER {trigger}"
            )
            name = Literal(relation.sql.as_string(cursor))
            cursor.execute(statement.format(trigger=Identifier(trigger), table=relation.sql, name=name))


def rows_now(cursor: Cursor, ledger: Ledger) -> int | None:
    """How many rows a destination has. A table is counted if it was edited, unless that means waiting for a lock."""
    if "structure" in ledger.last_load.destination:
        relation = Relation.named(cursor, ledger.destination)
        with suppress(HeadraceError, psycopg2.Error):
            if was_edited(relation, ledger):
                with transaction(cursor):
                    cursor.execute(SQL("LOCK TABLE ONLY {} IN ACCESS SHARE MODE NOWAIT").format(relation.sql))
                    return relation.count()
    return ledger.rows
