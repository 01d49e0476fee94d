"""The types of a PostgreSQL source's columns, and what they become in the warehouse."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from headrace.clients.postgres import binary_copy
from headrace.clients.postgres.connection import Cursor, array
from headrace.contracts.sql_types import base_type

_FIRST_USER_OID = 16384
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
_DESCRIBE = """
    SELECT format_type(oid, modifier), typname, typtype,
        typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm'),
        typbasetype, typtypmod, CASE WHEN typcategory = 'A' THEN typelem END, oid, modifier,
        typtype = 'b' AND EXISTS (
            SELECT FROM pg_depend WHERE classid = 'pg_type'::regclass AND objid = oid AND deptype = 'e')
    FROM unnest(%s::oid[], %s::int[]) wanted (oid, modifier) JOIN pg_type USING (oid)
"""
_REACHABLE = """
    WITH RECURSIVE reached (root, oid) AS (
        SELECT oid, oid FROM unnest(%s::oid[]) oid
        UNION
        SELECT root, inner_type FROM reached JOIN pg_type USING (oid), LATERAL (
            VALUES (typelem), (typbasetype)
            UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0
            UNION ALL SELECT rngsubtype FROM pg_range WHERE reached.oid IN (rngtypid, rngmultitypid)
        ) inside (inner_type))
    SELECT root, oid, typname, concat(oid, ':', typtypmod,
        (SELECT array_agg((oid, enumlabel) ORDER BY oid) FROM pg_enum WHERE enumtypid = pg_type.oid),
        (SELECT array_agg((attnum, atttypid, atttypmod) ORDER BY attnum) FROM pg_attribute WHERE attrelid = typrelid))
    FROM reached JOIN pg_type USING (oid)
"""


class WarehouseType(NamedTuple):
    sql: str
    """An extension's type is marked with a "+"."""
    is_binary: bool
    """Whether the source's binary form is also that of `sql`."""


class InnerTypes(NamedTuple):
    """The types of some columns, and the types inside those."""

    names: frozenset[str]
    identity: str
    """Changes with any enum label or attribute."""
    name_objects: bool
    """Whether values name other objects, and so change when those are renamed."""


class Types:
    def __init__(self, cursor: Cursor, types: Collection[tuple[int, int]]) -> None:
        """Look up these pairs of an oid and a modifier, in a few round trips."""
        self.in_warehouse = _warehouse_types(cursor, types)
        self._inside: defaultdict[int, list[tuple[int, str, str]]] = defaultdict(list)
        cursor.execute(_REACHABLE, [array({oid for oid, _ in types})])
        for root, oid, name, text in cursor:
            self._inside[root].append((oid, name, text))

    def inside(self, oids: Iterable[int]) -> InnerTypes:
        found = sorted({each for oid in oids for each in self._inside[oid]})
        name_objects = any(name.startswith(("reg", "aclitem")) and oid < _FIRST_USER_OID for oid, name, _ in found)
        return InnerTypes(frozenset(name for _, name, _ in found), " ".join(text for *_, text in found), name_objects)


def _warehouse_types(cursor: Cursor, types: Collection[tuple[int, int]]) -> dict[tuple[int, int], WarehouseType]:
    """A domain becomes its base type. An enum, a composite and any other type that only the source has become text."""
    if not types:
        return {}
    cursor.execute(_DESCRIBE, [array(oid for oid, _ in types), array(modifier for _, modifier in types)])
    found, domains, arrays = {}, {}, {}
    for sql, name, kind, is_built_in, base, base_modifier, element, oid, modifier, in_extension in cursor.fetchall():
        if base:
            domains[oid, modifier] = (base, base_modifier)
        elif element and sql.endswith("[]"):
            arrays[oid, modifier] = (element, modifier)
        elif is_built_in and not name.startswith(_LOCAL_TYPES):
            found[oid, modifier] = WarehouseType(sql, base_type(sql) in binary_copy.TYPES)
        else:
            found[oid, modifier] = WarehouseType("+" + sql if in_extension else "text", kind == "e")
    inner = _warehouse_types(cursor, {*domains.values(), *arrays.values()})
    for type_, element in arrays.items():
        sql = inner[element].sql
        found[type_] = WarehouseType("text[]" if sql.endswith("[]") else sql + "[]", False)
    return found | {type_: inner[base] for type_, base in domains.items()}
