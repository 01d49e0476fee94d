"""The tables of a SQLite file, without those that SQLite keeps for itself."""

import re
from collections.abc import Sequence

from headrace.sources.database.sqlalchemy.catalog import Catalog, Description
from headrace.sources.database.table_choice import SourceTable

_TABLES = """
    SELECT name, type = 'view', CASE WHEN type = 'table' AND rootpage = 0 THEN sql END
    FROM sqlite_master WHERE type IN ('table', 'view') AND lower(substr(name, 1, 7)) <> 'sqlite_'
"""
_REFERENCED = (
    """SELECT DISTINCT k."table" FROM sqlite_master t, pragma_foreign_key_list(t.name) k WHERE t.rootpage > 0"""
)
_SHADOWS = ("config", "content", "data", "docsize", "idx", "node", "parent", "rowid", "segdir", "segments", "stat")
"""How the names end of the tables in which a full-text index or an R-tree is stored."""
_INDEXES_ANOTHER_TABLE = re.compile(r"(?i)[(,]\s*content\s*=")


class SqliteCatalog(Catalog):
    def tables(self, schema: str) -> list[SourceTable]:
        """An index of text repeats another table's columns, perhaps excluded ones, so no wildcard matches it."""
        rows = self._connection.exec_driver_sql(_TABLES).all()
        virtual = {name: sql for name, _, sql in rows if sql}
        derived = {f"{name}_{end}" for name in virtual for end in _SHADOWS}
        derived |= {name for name, sql in virtual.items() if _INDEXES_ANOTHER_TABLE.search(sql)}
        return [self._table(schema, name, needs_its_name=bool(view) or name in derived) for name, view, _ in rows]

    def _prefetch(self, schema: str, names: Sequence[str], *, with_keys: bool) -> None:
        if with_keys:
            self._referenced = {(schema, name.lower()) for (name,) in self._connection.exec_driver_sql(_REFERENCED)}

    def describe(self, table: SourceTable) -> Description | None:
        if not (columns := self._columns(table)):
            return None
        places = {each["primary_key"]: each["name"] for each in columns if each["primary_key"]}
        key = tuple(places[place] for place in sorted(places))
        is_referenced = (table.schema, table.name.lower()) in self._referenced
        return Description({each["name"]: each["type"] for each in columns}, key, is_referenced)
