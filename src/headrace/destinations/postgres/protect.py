"""Dropping or hashing the values that a table holds already."""

from collections.abc import Mapping
from typing import Any

from psycopg2.sql import SQL, Identifier

from headrace.clients.postgres.connection import defer
from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger
from headrace.destinations.base import Mask
from headrace.destinations.postgres import edits
from headrace.destinations.postgres.advice import advising
from headrace.destinations.postgres.relation import Relation, altering, describe

_VALUES_AT_ONCE = 50_000


def protect_table(context: Context, ledger: Ledger, masks: Mapping[str, Mask]) -> dict[str, Any]:
    relation, memory = Relation.named(context.cursor, ledger.destination), ledger.last_load.destination
    filled = {name: sql for name, sql in memory.get("columns", {}).items() if name in relation.facts.columns}
    if not (masks := {name: mask for name, mask in masks.items() if name in filled}):
        return memory
    guard_protected_columns(context, relation, masks)
    if context.options.dry_run:
        return memory
    with advising(relation), altering(relation, "columns"):
        was_edited = edits.start_loading(relation, ledger)
        for name, mask in masks.items():
            alter = SQL("ALTER TABLE {} ").format(relation.sql)
            if not mask.change:
                defer(relation.cursor, alter + SQL("DROP COLUMN {}").format(Identifier(name)))
                del filled[name]
                context.note(f"The column {name} was removed.")
                continue
            if mask.is_hashed and relation.facts.columns[name] != "text":
                defer(relation.cursor, alter + SQL("ALTER {0} TYPE text USING {0}::text").format(Identifier(name)))
            _rewrite(relation, name, mask)
            filled[name] = "text" if mask.is_hashed else filled[name]
            context.note(f"`{mask.option}` was applied to the stored values of {name}.")
        describe([relation])
    return memory | {"columns": filled, "structure": "" if was_edited else relation.facts.structure}


def guard_protected_columns(context: Context, relation: Relation, masks: Mapping[str, Mask]) -> None:
    if masks and not context.options.allow_shrink:
        options = dict.fromkeys(each.option for each in masks.values())
        which = " or ".join(f"`{each}` now {'leaves out' if each == 'include' else 'names'}" for each in options)
        action = (
            "change its values for good"
            if any(each.change for each in masks.values())
            else "drop it with all its values"
        )
        context.guard(
            f"{relation} still holds {', '.join(masks)}, which {which}.", f"To {action}, run once with --allow-shrink."
        )


def _rewrite(relation: Relation, name: str, mask: Mask) -> None:
    assert mask.change
    cursor, column, stored = relation.cursor, Identifier(name), relation.facts.columns[name]
    values = SQL("SELECT DISTINCT {0}::text FROM ONLY {1} WHERE {0} IS NOT NULL").format(column, relation.sql)
    defer(cursor, "CREATE TEMP TABLE headrace_masked (old text, new text)")
    defer(cursor, SQL("DECLARE headrace_values NO SCROLL CURSOR FOR ") + values)
    while True:
        cursor.execute(f"FETCH {_VALUES_AT_ONCE} FROM headrace_values")
        if not (old := [value for (value,) in cursor]):
            break
        insert = "INSERT INTO pg_temp.headrace_masked SELECT * FROM unnest(%s::text[], %s::text[])"
        cursor.execute(insert, [old, mask.change(old, stored)])
    update = SQL(
        "CLOSE headrace_values; ANALYZE pg_temp.headrace_masked;"
        " UPDATE ONLY {0} t SET {1} = masked.new::{2} FROM pg_temp.headrace_masked masked"
        " WHERE t.{1}::text = masked.old AND masked.new IS DISTINCT FROM masked.old; DROP TABLE pg_temp.headrace_masked"
    )
    cursor.execute(update.format(relation.sql, column, SQL("text" if mask.is_hashed else stored)))
