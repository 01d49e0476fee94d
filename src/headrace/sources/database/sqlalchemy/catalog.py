"""A database's tables, with their columns and keys, as SQLAlchemy's inspector tells them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple

import sqlalchemy as sa
from sqlalchemy.engine.reflection import ObjectKind

from headrace.sources.database.table_choice import SourceTable

Name = tuple[str, str]
"""A table's schema, and its own name."""


class Description(NamedTuple):
    types: dict[str, Any]
    """SQLAlchemy's type for each column that the user can see."""
    key: tuple[str, ...] = ()
    is_referenced: bool = False
    is_view: bool = False
    has_versions: bool = True
    """Whether a snapshot holds for its rows."""


class Catalog:
    system_schemas: ClassVar[Collection[str]] = ("information_schema", "pg_catalog", "sys", "system")

    def __init__(self, connection: sa.Connection) -> None:
        self._connection, self._inspector = connection, sa.inspect(connection)
        self.default_schema = self._inspector.default_schema_name or ""
        self._types: dict[Name, dict[str, Any]] = {}
        self._keys: dict[Name, tuple[str, ...]] = {}
        self._referenced: set[Name] = set()

    def require_default_schema(self, name: str) -> None:
        """Raise if the table `name` cannot be found without its schema."""

    def schemas(self) -> list[str]:
        return [each for each in self._schema_names() if each.lower() not in self.system_schemas]

    def _schema_names(self) -> Sequence[str]:
        with suppress(NotImplementedError):
            return self._inspector.get_schema_names()
        return []

    def tables(self, schema: str) -> list[SourceTable]:
        """With the views."""
        views = []
        for get_names in (self._inspector.get_view_names, self._inspector.get_materialized_view_names):
            with suppress(NotImplementedError):
                views += get_names(schema or None)
        names = dict.fromkeys(self._inspector.get_table_names(schema or None), False) | dict.fromkeys(views, True)
        return [self._table(schema, name, needs_its_name=is_view) for name, is_view in names.items()]

    def _table(self, schema: str, name: str, *, needs_its_name: bool) -> SourceTable:
        return SourceTable(schema, name, is_visible=schema == self.default_schema, needs_its_name=needs_its_name)

    def prefetch(self, tables: Sequence[SourceTable], *, with_keys: bool) -> None:
        """Ask at once for what `describe` will need."""
        by_schema = defaultdict(list)
        for table in tables:
            by_schema[table.schema].append(table.name)
        for schema, names in by_schema.items():
            self._prefetch(schema, names, with_keys=with_keys)

    def _prefetch(self, schema: str, names: Sequence[str], *, with_keys: bool) -> None:
        if not with_keys:
            return
        inspector, within = self._inspector, schema or None
        with suppress(sa.exc.SQLAlchemyError):  # `describe` will meet the error again, for the one table that has it
            for (_, name), columns in inspector.get_multi_columns(within, names, ObjectKind.TABLE).items():
                self._types[schema, name] = {each["name"]: each["type"] for each in columns}
        with suppress(NotImplementedError):
            for (_, name), key in inspector.get_multi_pk_constraint(within, names).items():
                self._keys[schema, name] = tuple(key["constrained_columns"])
        with suppress(NotImplementedError):
            for keys in inspector.get_multi_foreign_keys(within).values():
                self._referenced.update((each["referred_schema"] or schema, each["referred_table"]) for each in keys)

    def describe(self, table: SourceTable) -> Description | None:
        """None if the user can see no such table."""
        name = table[:2]
        types = self._types.get(name) or {each["name"]: each["type"] for each in self._columns(table)}
        return Description(types, self._keys.get(name, ()), name in self._referenced) if types else None

    def _columns(self, table: SourceTable) -> Sequence[Any]:
        with suppress(sa.exc.NoSuchTableError):
            return self._inspector.get_columns(table.name, table.schema or None)
        return []

    def replaced(self) -> set[Name]:
        """The tables that may not be the ones that `tables` gave under these names."""
        return set()
