"""The tables of MySQL and MariaDB, from `information_schema`. SQLAlchemy's inspector would ask for each in turn."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql
from sqlalchemy.dialects.mysql.base import ischema_names

from headrace.errors import HeadraceError
from headrace.sources.database.sqlalchemy.catalog import Catalog, Description, Name
from headrace.sources.database.sqlalchemy.mysql import in_full
from headrace.sources.database.table_choice import SourceTable

_SCHEMAS = "SELECT schema_name FROM information_schema.schemata"
_TABLES = """
    SELECT table_name, table_type, engine, create_time FROM information_schema.tables
    WHERE table_schema = :schema {}
"""
_COLUMNS = """
    SELECT table_name, column_name, data_type, column_type LIKE '%unsigned%', numeric_precision, numeric_scale
    FROM information_schema.columns WHERE table_schema = :schema {} ORDER BY ordinal_position
"""
_KEYS = """
    SELECT table_name, column_name FROM information_schema.statistics
    WHERE table_schema = :schema AND index_name = 'PRIMARY' ORDER BY seq_in_index
"""
_REFERENCED = """
    SELECT referenced_table_schema, referenced_table_name FROM information_schema.key_column_usage
    WHERE table_schema = :schema AND referenced_table_name IS NOT NULL
"""
_ENGINES = "SELECT engine FROM information_schema.engines WHERE transactions = 'YES'"

_SHAPES = ("point", "linestring", "polygon")
_BYTES = (*_SHAPES, *(f"multi{each}" for each in _SHAPES), "geometry", "geometrycollection", "geomcollection", "vector")
_TYPES: dict[str, Any] = {
    **ischema_names,
    **dict.fromkeys(_BYTES, sa.LargeBinary),
    **dict.fromkeys(("uuid", "inet4", "inet6", "enum", "set"), sa.String),
}


class MySqlCatalog(Catalog):
    system_schemas = ("information_schema", "mysql", "performance_schema", "sys")

    def __init__(self, connection: sa.Connection) -> None:
        super().__init__(connection)
        self._engines: dict[Name, str | None] = {}
        self._created: dict[str, dict[str, object]] = {}

    def require_default_schema(self, name: str) -> None:
        if not self.default_schema:
            raise HeadraceError(
                f"The source's URL names no database in which to find {name}.",
                f"End the URL with /database, or name the table as database.{name}.",
            )

    def _schema_names(self) -> Sequence[str]:
        return [name for (name,) in self._rows(_SCHEMAS)]

    def tables(self, schema: str) -> list[SourceTable]:
        rows = self._rows(_TABLES.format(""), schema=schema)
        self._created[schema] = {name: created for name, _, engine, created in rows if engine == "InnoDB"}
        return [
            self._table(schema, name, needs_its_name=type_ not in ("BASE TABLE", "SYSTEM VERSIONED"))
            for name, type_, _, _ in rows
        ]

    def _prefetch(self, schema: str, names: Sequence[str], *, with_keys: bool) -> None:
        if not schema:
            self.require_default_schema(names[0])
        # The server knows whether the case of a name matters.
        only = names[0] if len(names) == 1 else ""
        condition, values = (
            "AND table_name = :only" * bool(only),
            {"schema": schema or self.default_schema, "only": only},
        )
        for name, _, engine, _ in self._rows(_TABLES.format(condition), **values):
            self._engines[schema, only or name] = engine
        for name, column, *type_ in self._rows(_COLUMNS.format(condition), **values):
            self._types.setdefault((schema, only or name), {})[column] = _type(*type_)
        if with_keys:
            keys: defaultdict[Name, tuple[str, ...]] = defaultdict(tuple)
            for name, column in self._rows(_KEYS, schema=schema):
                keys[schema, name] += (column,)
            self._keys |= keys
            self._referenced.update(self._rows(_REFERENCED, schema=schema))

    def describe(self, table: SourceTable) -> Description | None:
        if (name := table[:2]) not in self._engines:
            return None
        engine = self._engines[name]
        return Description(
            self._types.get(name, {}),
            self._keys.get(name, ()),
            name in self._referenced,
            is_view=engine is None,
            has_versions=engine in (None, "InnoDB") or engine in self._engines_with_transactions,
        )

    @cached_property
    def _engines_with_transactions(self) -> set[str]:
        return {engine for (engine,) in self._rows(_ENGINES)}

    def replaced(self) -> set[Name]:
        return {
            (schema, name)
            for schema, before in self._created.items()
            for name, _, _, created in self._rows(_TABLES.format(""), schema=schema)
            if before.get(name, created) != created
        }

    def _rows(self, query: str, **values: str) -> list[Any]:
        """Some versions of MySQL give parts of the catalog as bytes."""
        rows = self._connection.execute(sa.text(in_full(query)), values)
        return [tuple(each.decode() if isinstance(each, bytes | bytearray) else each for each in row) for row in rows]


@cache
def _type(name: str, is_unsigned: int, precision: int | None, scale: int | None) -> Any:
    match name:
        case "bigint":
            return mysql.BIGINT(unsigned=bool(is_unsigned))
        case "decimal":
            return mysql.DECIMAL(precision, scale)
        case "bit":
            return mysql.BIT(precision)
    return _TYPES[name]() if name in _TYPES else None
