"""Queries on a PostgreSQL source's catalog: tables, their columns and their partitions."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from headrace.clients.postgres.connection import Cursor, array, one
from headrace.errors import HeadraceError, nearest
from headrace.sources.database.table_choice import SourceTable

_NUMERIC = 1700
_SQL_NAME = re.compile(r'(?:\w+|"[^"]+")(?:\.(?:\w+|"[^"]+"))?')

# An oid names the same table only within one database of one cluster.
_IDENTITY = """concat(
    (SELECT system_identifier FROM pg_control_system()), '/',
    (SELECT oid FROM pg_database WHERE datname = current_database()), '/', c.oid)
"""
_FIND = f"""
    SELECT nspname, relname, {_IDENTITY}, pg_table_is_visible(c.oid), relkind NOT IN ('r', 'p') OR relispartition
            OR NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
        relkind IN ('r', 'p') AND has_table_privilege(c.oid, 'SELECT')
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f')
"""
_OF_USERS = " AND nspname NOT IN ('information_schema', 'headrace') AND NOT starts_with(nspname, 'pg_')"
# Changes when transaction ids may have been reused: after a restore, or a crash, which resets the statistics.
SERVER = """(
    SELECT concat(oid, datname, extract(epoch FROM pg_postmaster_start_time()),
        extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time()))
    FROM pg_database WHERE datname = current_database())
"""
# A table is looked up by its name, as another may have taken that, and else by its oid, as it may have been renamed.
_DESCRIBE = f"""
    WITH RECURSIVE roots AS (
        SELECT place, coalesce((SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            WHERE (nspname, relname) = (schema, name)), oid) AS oid
        FROM unnest(%s::name[], %s::name[], %s::oid[]) WITH ORDINALITY wanted (schema, name, oid, place)),
    family (place, oid, is_root) AS (
        SELECT place, oid, true FROM roots
        UNION SELECT place, inhrelid, false FROM pg_inherits JOIN family ON inhparent = oid WHERE NOT inhdetachpending)
    SELECT place, c.oid, nspname, relname, relkind, relam IN (SELECT oid FROM pg_am WHERE amname = 'heap'),
        has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'), row_security_active(c.oid),
        relfilenode,
        (SELECT coalesce(json_agg(json_build_array(attname, atttypid::bigint, atttypmod, attnum,
                concat(attmissingval::text, CASE WHEN attgenerated <> '' THEN
                    (SELECT adbin::text FROM pg_attrdef WHERE (adrelid, adnum) = (attrelid, attnum)) END),
                has_column_privilege(attrelid, attnum, 'SELECT')) ORDER BY attnum), '[]')
         FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
        {_IDENTITY}, (SELECT conkey FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p'),
        c.oid IN (SELECT confrelid FROM pg_constraint WHERE contype = 'f')
    FROM family JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = relnamespace
    ORDER BY place, is_root DESC, c.oid
"""


def quoted(*names: str) -> str:
    """An identifier. The driver's own class garbles non-ASCII names unless the connection's encoding is UTF-8."""
    return ".".join('"' + each.replace('"', '""') + '"' for each in names)


class Relation(NamedTuple):
    oid: int
    schema: str
    name: str

    @property
    def sql(self) -> str:
        return quoted(self.schema, self.name)


class Column(NamedTuple):
    name: str
    type_oid: int
    modifier: int
    number: int | None = None
    computed: str = ""
    """The default or the expression that gives rows a value which they do not store."""
    is_readable: bool = True

    @property
    def type(self) -> tuple[int, int]:
        return self.type_oid, self.modifier


class Member(NamedTuple):
    """A table, or one of its partitions or children."""

    relation: Relation
    kind: str
    is_heap: bool
    may_select: bool
    """Whether this user may select all its columns, and its system columns."""
    hides_rows: bool
    file: int
    columns: list[Column]


class Table(NamedTuple):
    """The table, view or other relation that a source names."""

    root: Member
    members: list[Member]
    """With its partitions or children, at any depth."""
    identity: str
    key: tuple[str, ...]
    is_referenced: bool

    @property
    def leaves(self) -> list[Member]:
        """Those that hold rows themselves."""
        return [each for each in self.members if each.kind != "p"]

    @property
    def can_lock(self) -> bool:
        """Whether this user can run LOCK on it."""
        return self.root.may_select and self.root.kind in ("r", "p")


def all_tables(cursor: Cursor) -> list[SourceTable]:
    cursor.execute(_FIND + _OF_USERS)
    return [SourceTable(*row) for row in cursor.fetchall()]


def find_table(cursor: Cursor, name: str, what: str) -> SourceTable:
    """Find a table by its exact name, or else as SQL would parse the name."""
    exact = [quoted(*name.split(".", 1)), quoted(name)]
    for spelling in [*exact, *([name] if _SQL_NAME.fullmatch(name) else [])]:
        cursor.execute(_FIND + " AND c.oid = to_regclass(%s)", [spelling])
        if row := cursor.fetchone():
            return SourceTable(*row)
    names = [each.name if each.is_visible else str(each) for each in all_tables(cursor)]
    raise HeadraceError(f"{what.capitalize()} has no table {name}.", nearest(name, names))


def describe(cursor: Cursor, tables: Sequence[SourceTable]) -> list[Table | None]:
    """These tables as the snapshot has them. None for one that has been dropped."""
    oids = array(int(each.identity.rpartition("/")[2]) for each in tables)
    cursor.execute(_DESCRIBE, [[each.schema for each in tables], [each.name for each in tables], oids])
    found: dict[int, Table] = {}
    for place, group in groupby(cursor.fetchall(), lambda row: row[0]):
        rows = list(group)
        members = [Member(Relation(*row[1:4]), *row[4:9], list(map(Column._make, row[9]))) for row in rows]  # type: ignore[call-arg]
        root, (identity, key, is_referenced) = members[0], rows[0][10:]
        names = {column.number: column.name for column in root.columns}
        has_children = root.kind != "p" and len(members) > 1  # whose rows may repeat its key
        key = () if has_children else tuple(names[number] for number in key or ())
        found[place] = Table(root, members, identity, key, is_referenced)
    return [found.get(place) for place in range(1, len(tables) + 1)]


def columns_of_query(cursor: Cursor, query: str) -> list[Column]:
    cursor.execute(query)
    columns = []
    for column in list(cursor.description or ()):
        modifier = -1
        if column.table_oid:
            query = "SELECT atttypmod FROM pg_attribute WHERE (attrelid, attnum) = (%s, %s)"
            modifier = one(cursor, query, [column.table_oid, column.table_column])
        elif column.type_code == _NUMERIC and column.precision not in (None, 0xFFFF):
            modifier = (column.precision << 16 | column.scale) + 4
        columns.append(Column(column.name, column.type_code, modifier))
    return columns


def state_of_server(cursor: Cursor) -> list[str] | None:
    """Values that change with any commit, and any setting that affects names or values. None on a standby."""
    return one(
        cursor,
        f"SELECT ARRAY[pg_current_snapshot()::text, {SERVER}, current_user, current_schemas(false)::text,"
        " current_setting('lc_monetary'), current_setting('client_encoding')] WHERE NOT pg_is_in_recovery()",
    )
