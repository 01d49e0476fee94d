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
    """Outside a load. Returns the table's memory afterwards."""
    relation = Relation.named(context.cursor, ledger.destination)
    if not (masks := of_stored_columns(relation, ledger, masks)):
        return ledger.last_load.destination
    guard_masks(context, relation, masks)
    with advising(relation, hides_values=True):
        was_edited = edits.start_loading(relation, ledger)
        memory = apply_masks(context, relation, ledger, masks)
    return memory | {"structure": "" if was_edited else relation.facts.structure}


def of_stored_columns(relation: Relation, ledger: Ledger, masks: Mapping[str, Mask]) -> dict[str, Mask]:
    filled = ledger.last_load.destination.get("columns", {})
    return {name: mask for name, mask in masks.items() if name in filled and name in relation.facts.columns}


def guard_masks(context: Context, relation: Relation, masks: Mapping[str, Mask]) -> None:
    if masks and not context.options.allow_shrink:
        held, actions = [], {"hash" if each.option == "hash" else "drop" for each in masks.values()}
        for option in dict.fromkeys(each.option for each in masks.values()):
            names = ", ".join(name for name, mask in masks.items() if mask.option == option)
            held.append(f"{names}, which `{option}` now {'leaves out' if option == 'include' else 'names'}")
        context.guard(
            f"{relation} still holds {', and '.join(held)}.",
            f"To {' and '.join(sorted(actions))} those values for good, run once with --allow-shrink.",
        )


def apply_masks(context: Context, relation: Relation, ledger: Ledger, masks: Mapping[str, Mask]) -> dict[str, Any]:
    """Returns the table's memory afterwards."""
    filled, alter = dict(ledger.last_load.destination["columns"]), SQL("ALTER TABLE {} ").format(relation.sql)
    with altering(relation, "columns"):
        for name, mask in masks.items():
            stored = relation.facts.columns[name]
            if not mask.change:
                defer(relation.cursor, alter + SQL("DROP COLUMN {}").format(Identifier(name)))
                del filled[name]
                context.note(f"The column {name} was removed.")
                continue
            if mask.is_hashed and stored != "text":
                # The text that a source gives. A cast would add an inet's mask, and trim a char(n).
                text = "{0}::text" if stored == "boolean" else "CASE WHEN {0} IS NOT NULL THEN concat({0}) END"
                defer(relation.cursor, alter + SQL("ALTER {0} TYPE text USING " + text).format(Identifier(name)))
            _rewrite(relation, name, mask)
            filled[name] = "text" if mask.is_hashed else filled[name]
            context.note(f"`{mask.option}` was applied to the stored values of {name}.")
    describe([relation])
    return ledger.last_load.destination | {"columns": filled}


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
