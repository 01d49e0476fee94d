"""Queries on a PostgreSQL source's catalog: tables, columns, types and partitions."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from psycopg2.sql import Identifier

from headrace.clients.postgres.connection import Cursor, one
from headrace.errors import HeadraceError, nearest

_NUMERIC = 1700
_SQL_NAME = re.compile(r'(?:\w+|"[^"]+")(?:\.(?:\w+|"[^"]+"))?')
# Values of these types name objects that exist only in the source, or cannot be parsed from their text.
_LOCAL_TYPES = (
    "reg",
    "aclitem",
    "pg_node_tree",
    "pg_ndistinct",
    "pg_dependencies",
    "pg_mcv_list",
    "pg_brin",
    "gtsvector",
)

_TABLE = """
    SELECT pg_class.oid, nspname, relname, may_read AND relkind IN ('r', 'p'),
        may_read AND NOT row_security_active(pg_class.oid)
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace,
        has_table_privilege(pg_class.oid, 'SELECT') may_read
    WHERE pg_class.oid = to_regclass(%s)
"""
# Changes when transaction ids may have been reused: after a restore, or a crash, which resets the statistics.
_SERVER = """(
    SELECT concat(oid, datname, extract(epoch FROM pg_postmaster_start_time()),
        extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time()))
    FROM pg_database WHERE datname = current_database())
"""
_REACHABLE_TYPES = """
    WITH RECURSIVE reached (oid) AS (
        SELECT unnest(%s::oid[])
        UNION
        SELECT inner_type FROM reached JOIN pg_type USING (oid), LATERAL (
            VALUES (typelem), (typbasetype)
            UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0
            UNION ALL SELECT rngsubtype FROM pg_range WHERE reached.oid IN (rngtypid, rngmultitypid)
        ) inside (inner_type))
    SELECT typname, concat(oid, ':', typtypmod,
        (SELECT array_agg((oid, enumlabel) ORDER BY oid) FROM pg_enum WHERE enumtypid = pg_type.oid),
        (SELECT array_agg((attnum, atttypid, atttypmod) ORDER BY attnum) FROM pg_attribute WHERE attrelid = typrelid))
    FROM reached JOIN pg_type USING (oid) ORDER BY oid
"""
_LEAVES = """
    WITH RECURSIVE family (oid) AS (
        SELECT %s::oid
        UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid WHERE NOT inhdetachpending)
    SELECT pg_class.oid, nspname, relname,
        relkind IN ('r', 'm') AND relam = (SELECT oid FROM pg_am WHERE amname = 'heap'),
        has_table_privilege(pg_class.oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')
            AND NOT row_security_active(pg_class.oid),
        pg_relation_size(pg_class.oid) / current_setting('block_size')::int,
        concat(pg_relation_filenode(pg_class.oid), (
            SELECT array_agg((attnum, atttypid, atttypmod, attmissingval::text, adbin::text) ORDER BY attnum)
            FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum) AND attgenerated <> ''
            WHERE attrelid = pg_class.oid AND attname = ANY(%s)))
    FROM family JOIN pg_class USING (oid) JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind <> 'p' ORDER BY pg_class.oid
"""


class Name(Identifier):
    """An identifier. The driver's own class garbles non-ASCII names unless the connection's encoding is UTF-8."""

    def as_string(self, context: object) -> str:
        return ".".join('"' + each.replace('"', '""') + '"' for each in self.strings)


class Relation(NamedTuple):
    oid: int
    schema: str
    name: str

    @property
    def sql(self) -> Identifier:
        return Name(self.schema, self.name)


class Table(NamedTuple):
    """The table, view or other relation that a source names."""

    relation: Relation
    can_lock: bool
    """Whether this user can run LOCK on it."""
    shows_every_row: bool
    """Whether this user sees all its rows, and their system columns."""


class InnerTypes(NamedTuple):
    """The types of some columns, and the types inside those."""

    names: frozenset[str]
    identity: str
    """Changes with any enum label or attribute."""
    name_objects: bool
    """Whether values name other objects, and so change when those are renamed."""


class Column(NamedTuple):
    name: str
    type_oid: int
    modifier: int


class Leaf(NamedTuple):
    """A table that holds rows itself: the source, or one of its partitions or children."""

    relation: Relation
    is_heap: bool
    is_readable: bool
    """Whether this user can read it directly, and not only through its parent."""
    pages: int
    identity: str
    """Changes when the table is rewritten, or when DDL changes its values without writing its rows."""


def find_table(cursor: Cursor, name: str, what: str) -> Table:
    """Find a table by its exact name, or else as SQL would parse the name."""
    exact = [Name(*name.split(".", 1)).as_string(cursor), Name(name).as_string(cursor)]
    for spelling in [*exact, *([name] if _SQL_NAME.fullmatch(name) else [])]:
        cursor.execute(_TABLE, [spelling])
        if row := cursor.fetchone():
            return Table(Relation(*row[:3]), *row[3:])
    cursor.execute(
        "SELECT CASE WHEN pg_table_is_visible(pg_class.oid) THEN '' ELSE nspname || '.' END || relname"
        " FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f')"
        " AND nspname NOT IN ('pg_catalog', 'information_schema', 'headrace')"
    )
    raise HeadraceError(f"{what.capitalize()} has no table {name}.", nearest(name, [table for (table,) in cursor]))


def columns_of(cursor: Cursor, relation: Relation) -> list[Column]:
    cursor.execute(
        "SELECT attname, atttypid, atttypmod FROM pg_attribute"
        " WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
        [relation.oid],
    )
    return [Column(*row) for row in cursor]


def columns_described(cursor: Cursor) -> list[Column]:
    """The columns of the query that the cursor last ran."""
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


def warehouse_types(cursor: Cursor, types: Sequence[tuple[int, int]]) -> list[str]:
    """The type that each (oid, modifier) has in the warehouse. An extension's type is marked with a "+".

    A domain becomes its base type. An enum, a composite and any other type that only the source has become text.
    """
    cursor.execute(
        """
        SELECT format_type(oid, modifier), typname,
            typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm'),
            typbasetype, typtypmod, CASE WHEN typcategory = 'A' THEN typelem END, modifier,
            typtype = 'b' AND EXISTS (
                SELECT FROM pg_depend WHERE classid = 'pg_type'::regclass AND objid = oid AND deptype = 'e')
        FROM unnest(%s::oid[], %s::int[]) WITH ORDINALITY AS wanted (oid, modifier, place) JOIN pg_type USING (oid)
        ORDER BY place
        """,
        [[oid for oid, _ in types], [modifier for _, modifier in types]],
    )
    names = []
    for spelled, name, is_built_in, base, base_modifier, element, modifier, in_extension in cursor.fetchall():
        if base:
            spelled = warehouse_types(cursor, [(base, base_modifier)])[0]
        elif element and spelled.endswith("[]"):
            inner = warehouse_types(cursor, [(element, modifier)])[0]
            spelled = "text[]" if inner.endswith("[]") else inner + "[]"
        elif not is_built_in or name.startswith(_LOCAL_TYPES):
            spelled = "+" + spelled if in_extension else "text"
        names.append(spelled)
    return names


def inner_types(cursor: Cursor, oids: list[int]) -> InnerTypes:
    cursor.execute(_REACHABLE_TYPES, [oids])
    rows = cursor.fetchall()
    name_objects = any(name.startswith(("reg", "aclitem")) and int(text.split(":")[0]) < 16384 for name, text in rows)
    return InnerTypes(frozenset(name for name, _ in rows), " ".join(text for _, text in rows), name_objects)


def leaves_of(cursor: Cursor, relation: Relation, columns: Sequence[Column]) -> list[Leaf]:
    cursor.execute(_LEAVES, [relation.oid, [column.name for column in columns]])
    return [Leaf(Relation(*row[:3]), *row[3:]) for row in cursor.fetchall()]


def server_identity(cursor: Cursor) -> str:
    return one(cursor, f"SELECT {_SERVER}")


def state_of_server(cursor: Cursor) -> list[str] | None:
    """Values that change with any commit, and any setting that affects names or values. None on a standby."""
    return one(
        cursor,
        f"SELECT ARRAY[pg_current_snapshot()::text, {_SERVER}, current_user, current_schemas(false)::text,"
        " current_setting('lc_monetary'), current_setting('client_encoding')] WHERE NOT pg_is_in_recovery()",
    )
