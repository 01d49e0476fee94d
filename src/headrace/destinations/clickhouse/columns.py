"""Schema evolution of a ClickHouse table. Headrace alters only the columns that it created and nobody else
has altered.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from headrace.arrow.batches import as_text
from headrace.contracts.names import snake_case
from headrace.contracts.parts import NeedsEveryPart
from headrace.destinations.base import Change
from headrace.destinations.clickhouse import types
from headrace.destinations.clickhouse.relation import TAG, TAG_DEFINITION, Relation, Stored
from headrace.destinations.clickhouse.session import identifier, literal
from headrace.errors import HeadraceError

_CREATED_AT = "created_at"


@dataclass(frozen=True)
class Column:
    """A column that this load fills."""

    data: pa.Field
    name: str
    type: str
    """The column's type after the table is altered, without `Nullable`."""
    before: str
    """SQL for the stored rows' values after the table is altered."""
    is_nullable: bool = True

    @property
    def sql(self) -> str:
        return identifier(self.name)

    @property
    def definition(self) -> str:
        return f"{self.sql} Nullable({self.type}) COMMENT {literal(_mark(self.type))}"


def _mark(type_: str) -> str:
    return f"Typed by Headrace as {type_}"


def _is_managed(stored: Stored) -> bool:
    return types.is_nullable(stored.type) and stored.comment == _mark(types.inner(stored.type))


def foreign_text_columns(relation: Relation) -> set[str]:
    """The String columns that someone else created, by their names in the data."""
    foreign = (stored for stored in relation.columns() if not _is_managed(stored))
    return {snake_case(stored.name) for stored in foreign if types.inner(stored.type) == types.TEXT}


@dataclass
class Columns:
    """The table column for each column of the data, and the DDL that the table needs."""

    change: Change
    relation: Relation
    leaving: str
    """SQL for whether this change replaces a stored row."""
    filled: list[Column] = field(default_factory=list)
    lost: list[Stored] = field(default_factory=list)
    steps: list[tuple[str, str]] = field(default_factory=list)
    """Each action of ALTER TABLE, and what to tell the user."""

    def __post_init__(self) -> None:
        change = self.change
        self._stored = {column.name: column for column in self.relation.columns() if column.name != TAG}
        # Tables made by hand often say StartPrice where the data says start_price.
        by_name = {snake_case(name): column for name, column in self._stored.items()} | self._stored
        self.filled = [self._column(data, by_name.get(data.name)) for data in change.schema]
        for stored in self._unfilled():
            was_filled = _is_managed(stored) or stored.name in change.ledger.last_load.destination.get("columns", ())
            if was_filled and change.scope.replaced is None and change.schema.names:
                self.lost.append(stored)
            elif was_filled and (types.is_nullable(stored.type) or not stored.default_kind):
                self.filled.append(self._with_stored_type(pa.field(stored.name, pa.null()), stored))
        for stored in filter(_is_managed, self.lost):
            self.steps.append((f"DROP COLUMN {identifier(stored.name)}", f"{stored.name} was removed"))

    def _unfilled(self) -> list[Stored]:
        filled = {column.name for column in self.filled}
        return [stored for stored in self._stored.values() if stored.name not in filled]

    def _column(self, data: pa.Field, stored: Stored | None) -> Column:
        if stored and not _is_managed(stored):
            return self._with_stored_type(data, stored)
        wanted = types.type_for(data, self._texts(data.name))
        if stored is None:
            column = self._empty(data, wanted or types.TEXT)
            self._step(f"ADD COLUMN {column.definition}", f"{column.name} was added, as {column.type}")
            return column
        old = types.inner(stored.type)
        if wanted in (None, old) or (self.change.scope.replaced is not None and types.is_wider(old, wanted or "")):
            return self._with_stored_type(data, stored)
        return self._retyped(data, stored, wanted or old)

    def _texts(self, name: str) -> Iterator[pa.Array]:
        return (as_text(batch[name]) for batch in self.change.batches() if name in batch.schema.names)

    def _empty(self, data: pa.Field, type_: str) -> Column:
        return Column(data, data.name, type_, f"CAST(NULL AS Nullable({type_}))")

    def _with_stored_type(self, data: pa.Field, stored: Stored) -> Column:
        type_ = types.inner(stored.type)
        if stored.default_kind not in ("", "DEFAULT") or not types.family(type_):
            raise HeadraceError(
                f"Headrace cannot fill the column {stored.name} of {self.relation},"
                f" which is {stored.type} {stored.default_kind}".strip()
                + ".",
                "Leave it out with `exclude`, or load it into a String column and compute this one from that.",
            )
        return Column(data, stored.name, type_, identifier(stored.name), types.is_nullable(stored.type))

    def _retyped(self, data: pa.Field, stored: Stored, new: str) -> Column:
        """Give the column the data's type, unless that would change a stored value that is kept."""
        old, value = types.inner(stored.type), identifier(stored.name)
        if self.change.is_part_of_a_mirror:
            raise NeedsEveryPart
        note = f"{stored.name} changed from {old} to {new}"
        none_stays = not self.relation.count(f"{value} IS NOT NULL AND NOT ({self.leaving})")
        if (none_stays or new == types.TEXT or types.is_wider(new, old)) and self._converts(value, old, new):
            column = Column(data, stored.name, new, types.cast(value, new))
            self._step(f"MODIFY COLUMN {column.definition}", note)
        elif none_stays:
            column, names = self._empty(data, new), list(self._stored)
            place = f"AFTER {identifier(names[at - 1])}" if (at := names.index(stored.name)) else "FIRST"
            self._step(f"DROP COLUMN {value}, ADD COLUMN {column.definition} {place}", note)
        else:
            column = self._with_stored_type(data, stored)
        return column

    def _converts(self, value: str, old: str, new: str) -> bool:
        if new == types.TEXT or (old, new) == ("Float32", "Float64"):
            return True
        survives = types.means(types.cast(value, new), new, f"toString({value})")
        is_alike = types.family(old) == types.family(new)
        return is_alike and not self.relation.count(f"{value} IS NOT NULL AND NOT {survives}")

    def _step(self, action: str, note: str) -> None:
        if self._stored:
            if self.change.is_part_of_a_mirror:
                raise NeedsEveryPart
            self.steps.append((action, note))

    def guard(self) -> None:
        self.change.guard_columns(str(self.relation), [stored.name for stored in self.lost])
        for stored in self._unfilled() if self.change.rows else ():
            would_be_zero = not stored.type.startswith(("Array(", "Map(")) and types.inner(stored.type) != types.TEXT
            if would_be_zero and not stored.default_kind and not types.is_nullable(stored.type):
                raise HeadraceError(
                    f"The rows have no column {stored.name}, and in {self.relation} it is neither Nullable nor has"
                    " a DEFAULT, so ClickHouse would fill it with 0 or 1970.",
                    "Give the rows that column, or make it Nullable, or give it a DEFAULT.",
                )

    def definitions(self) -> list[str]:
        """The column definitions for CREATE TABLE."""
        own = [] if _CREATED_AT in self.change.schema.names else [f"{_CREATED_AT} {types.INSTANT} DEFAULT now64(6)"]
        return [*(column.definition for column in self.filled), *own, TAG_DEFINITION]
