"""Keeping protected columns out of a table that may be another under a new name, where the server cannot tell."""

from collections.abc import Iterable, Mapping
from typing import Any

from headrace.contracts.column_rules import ColumnRules
from headrace.contracts.ledger import Ledger
from headrace.contracts.names import compared_as
from headrace.errors import HeadraceError
from headrace.sources.database.column_choice import ColumnChoice
from headrace.sources.database.table_choice import SourceTable, state_of


def protected_in_gone_tables(
    rules: ColumnRules, found: Iterable[SourceTable], ledgers: Iterable[Ledger]
) -> dict[str, str]:
    """For each column that the rules would leave out or hash in a table that has gone, the name of that table."""
    present = {key for each in found for key in (each[:2], each.identity) if key}
    protected: dict[str, str] = {}
    for state in (each.stream_state for each in ledgers if state_of(each)):
        table = SourceTable(*state["names"][-1])
        if present.isdisjoint((table[:2], state["identity"])):
            plain = _plain(ColumnChoice(rules, table, state["columns"], state, is_one_of_several=True))
            protected |= {compared_as(name): table.name for name in state["columns"] if name not in plain}
    return protected


def require_unprotected(columns: ColumnChoice, before: Mapping[str, Any], protected: Mapping[str, str]) -> None:
    """Raise if a new column would be read as it is, though it has the name of a `protected` one."""
    for name in _plain(columns):
        if name not in before.get("columns", ()) and (table := protected.get(compared_as(name))):
            raise HeadraceError(
                f"The table {table} is gone, and its column {name} was protected. This may be that table, renamed.",
                f"In `exclude`, `include` or `hash`, write this table's name for {table}. If it is another table,"
                f" remove the names for {table}.",
            )


def _plain(columns: ColumnChoice) -> list[str]:
    hashed = columns.rules.hash
    return [name for name in columns.read if name not in hashed]
