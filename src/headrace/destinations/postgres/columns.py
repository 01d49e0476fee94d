"""Schema evolution of a table: adding, dropping and retyping columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import psycopg2
from psycopg2.errors import DatatypeMismatch
from psycopg2.sql import SQL, Composable, Identifier, Literal

from headrace.clients.postgres.connection import array, defer, one
from headrace.contracts.parts import PART, NeedsEveryPart
from headrace.contracts.sql_types import base_type, holds, numeric_size
from headrace.destinations.base import Change
from headrace.destinations.postgres.copy import definitions
from headrace.destinations.postgres.publications import is_published
from headrace.destinations.postgres.relation import Relation, altering, describe
from headrace.errors import HeadraceError

CREATED_AT = "created_at"
_OWN_COLUMNS = {PART: "bigint", CREATED_AT: "timestamp with time zone"}
_ANY_SCALE_SINCE = 150_000
_NUMBERS = ("smallint", "integer", "bigint", "numeric", "real", "double precision")


@dataclass
class Columns:
    """The types that the table's data columns will have, and the DDL that applies them."""

    change: Change
    relation: Relation
    renamed: Mapping[str, str] = field(default_factory=dict)
    """The stored column that each of these takes over."""
    types: dict[str, str] = field(default_factory=dict)
    undecided: list[str] = field(default_factory=list)
    """Columns whose stored type may not hold the incoming values. `decide` picks their types from the values."""

    def __post_init__(self) -> None:
        self._cursor = self.relation.cursor
        self._stored = self.relation.columns()
        self._filled: dict[str, str] = self.change.ledger.last_load.destination.get("columns", {})
        self._renamed = {
            old: new for new, old in self.renamed.items() if old in self._stored and new not in self._stored
        }
        self._stored, self._filled = (
            {self._renamed.get(name, name): sql for name, sql in each.items()} for each in (self._stored, self._filled)
        )
        self._incoming = {name: self._known(sql, name) for name, sql in self.change.types.items()}
        self._replacing_all = self.change.scope.replaced is None and bool(self._incoming)
        if self._replacing_all:
            self.types = {name: sql or "text" for name, sql in self._incoming.items()}
            return
        kept = (name for name in self._filled if name in self._stored and name not in self.change.excluded)
        self.types = {name: self._stored[name] for name in kept}
        for name, sql in self._incoming.items():
            stored = self._stored.get(name)
            if stored and holds(stored, sql):
                self.types[name] = stored
            elif self.change.context.mode.equals_source:
                raise NeedsEveryPart
            else:
                self.types[name] = sql or "text"
                if stored:
                    self.undecided.append(name)

    def _known(self, sql: str | None, name: str) -> str | None:
        """The nearest type that the warehouse has. An extension's is marked with a "+", and falls back to text."""
        if sql and (size := numeric_size(sql.removesuffix("[]"))) and not 0 <= size[1] <= size[0]:
            return sql if self._cursor.connection.server_version >= _ANY_SCALE_SINCE else base_type(sql)
        if sql is None or not sql.startswith("+"):
            return sql
        if one(self._cursor, "SELECT to_regtype(%s)", [base_type(sql[1:])]):
            return sql[1:]
        self.change.context.note(
            f"{name} is stored as text: the warehouse lacks the extension with the type {sql[1:]}."
        )
        return "text[]" if sql.endswith("[]") else "text"

    @property
    def memory(self) -> dict[str, str]:
        """For each column that Headrace fills, the type that the data last had."""
        return {name: self._incoming.get(name) or self._filled.get(name, sql) for name, sql in self.types.items()}

    @property
    def _wanted(self) -> dict[str, str]:
        return self.types | {name: sql for name, sql in _OWN_COLUMNS.items() if name not in self.types}

    @property
    def lost(self) -> list[str]:
        return [name for name in self._filled if name in self._stored and name not in self.types]

    @property
    def differ(self) -> bool:
        return bool(self.lost or self._renamed) or any(
            self._stored.get(name) != sql for name, sql in self._wanted.items()
        )

    def keeps_values_of(self, name: str) -> bool:
        """Whether the stored column of this name stays, with a type that holds all its values."""
        name = self.name_now(name)
        return name in self.types and holds(self.types[name], self._stored[name])

    def name_now(self, stored: str) -> str:
        return self._renamed.get(stored, stored)

    def create(self) -> None:
        """Create the table with its data columns. `add_own` adds `_part` and `created_at`."""
        defer(self._cursor, SQL("CREATE TABLE {} ({})").format(self.relation.sql, definitions(self.types)))

    def add_own(self, name: str, value: int | None = None) -> None:
        """Add `_part` or `created_at`. Existing rows share one stored default, which makes a first load a fifth
        smaller.
        """
        if name not in self.types:
            add = SQL(
                "ALTER TABLE {0} ADD {1} {2}"
                if value is None
                else "ALTER TABLE {0} ADD {1} {2} DEFAULT {3}; ALTER TABLE {0} ALTER {1} DROP DEFAULT"
            )
            defer(
                self._cursor,
                add.format(self.relation.sql, Identifier(name), SQL(self._definition(name)), Literal(value)),
            )

    def _definition(self, name: str) -> str:
        return self._wanted[name] + (" DEFAULT now()" if name == CREATED_AT and name not in self.types else "")

    def decide(self, staged: Composable) -> None:
        """Pick a type for each undecided column that changes neither a stored value nor a staged one."""
        for name in self.undecided:
            stored, incoming = self._stored[name], self.types[name]
            ways = [(staged, incoming, stored), (self.relation.sql, stored, incoming)]
            if self._filled.get(name, incoming) != incoming:
                ways.reverse()  # the data's type has changed, so the table follows if it can
            way = next((way for way in ways if self._converts(name, *way)), None)
            if way is None:
                raise HeadraceError(
                    f"The column {name} of {self.relation} is {stored}, the new rows have {incoming},"
                    " and neither type holds all the values.",
                    "Declare its type in `columns`, or convert the table's column by hand.",
                )
            table, _, self.types[name] = way
            if table is staged:
                self._cursor.execute(_retype(staged, name, stored))

    def _converts(self, name: str, table: Composable, old: str, new: str) -> bool:
        if holds(new, old):
            return True
        compared_as = SQL("" if base_type(old) in _NUMBERS else "::text")
        rows = SQL("SELECT {0} FROM {1} WHERE {0} IS NOT NULL AND {2} OFFSET 0").format(
            Identifier(name), table, self._stays if table == self.relation.sql else SQL("true")
        )
        changed = SQL("SELECT FROM ({rows}) t (value) WHERE value::{new}::{old}{compared} <> value{compared} LIMIT 1")
        changed_rows = changed.format(rows=rows, new=SQL(new), old=SQL(old), compared=compared_as)
        return self._attempt(rows + SQL(" LIMIT 1")) == 0 or self._attempt(changed_rows) == 0

    @property
    def _stays(self) -> Composable:
        """SQL for whether a stored row is kept by this change."""
        if self.change.scope.replaced is None or PART not in self._stored:
            return Literal(self.change.scope.replaced is not None)
        return SQL("coalesce(_part <> ALL({}::bigint[]), true)").format(Literal(array(self.change.scope.replaced)))

    def _attempt(self, statement: Composable) -> int | None:
        """Run a statement under a savepoint. Returns its row count, or None after a data or cast error."""
        self._cursor.execute("SAVEPOINT attempt")
        try:
            self._cursor.execute(statement)
        except (psycopg2.DataError, psycopg2.errors.CannotCoerce, psycopg2.errors.SyntaxError):
            self._cursor.execute("ROLLBACK TO attempt")
            return None
        return self._cursor.rowcount

    def alter(self) -> None:
        if not self.differ:
            return
        try:
            with altering(self.relation, "columns"):
                for old, new in self._renamed.items():
                    self._run(
                        f"{old} was renamed to {new}", SQL("RENAME {} TO {}").format(Identifier(old), Identifier(new))
                    )
                for name in self.lost:
                    self._run(f"{name} was removed", SQL("DROP COLUMN {}").format(Identifier(name)))
                    del self._stored[name]
                for name, sql in self._wanted.items():
                    if name not in self._stored:
                        self._add(name, sql)
                    elif self._stored[name] != sql:
                        self._change_type(name, sql)
        except (DatatypeMismatch, psycopg2.IntegrityError) as error:
            raise HeadraceError(
                f"The columns of {self.relation} must change, but {error.diag.message_primary}.",
                "Drop that constraint, or declare the column's present type in `columns`.",
            ) from None
        describe([self.relation])

    def _run(self, what: str, action: Composable) -> None:
        self._cursor.execute(SQL("ALTER TABLE {} {}").format(self.relation.sql, action))
        self.change.context.note(f"The column {what}.")

    def _add(self, name: str, sql: str) -> None:
        # A new column's default is not replicated for existing rows, so a published table is filled by an UPDATE.
        by_update = self._definition(name) != sql and is_published(self.relation)
        column = definitions({name: sql if by_update else self._definition(name)})
        self._run(f"{name} was added, as {sql}", SQL("ADD COLUMN {}").format(column))
        if by_update:
            fill = SQL("ALTER TABLE {0} ALTER {1} SET DEFAULT now(); UPDATE ONLY {0} SET {1} = DEFAULT")
            self._cursor.execute(fill.format(self.relation.sql, Identifier(name)))

    def _change_type(self, name: str, sql: str) -> None:
        table, column = self.relation.sql, Identifier(name)
        self._cursor.execute(SQL("ALTER TABLE {} ALTER {} DROP DEFAULT").format(table, column))
        if self._attempt(_retype(table, name, sql)) is None:  # fall back to converting only the rows that are kept
            statement = SQL("ALTER TABLE {0} ALTER {1} TYPE {2} USING (CASE WHEN {3} THEN {1}::text END)::{2}")
            self._cursor.execute(statement.format(table, column, SQL(sql), self._stays))
        self.change.context.note(f"The column {name} changed from {self._stored[name]} to {sql}.")


def _retype(table: Composable, name: str, sql: str) -> Composable:
    return SQL("ALTER TABLE {0} ALTER {1} TYPE {2} USING {1}::{2}").format(table, Identifier(name), SQL(sql))
