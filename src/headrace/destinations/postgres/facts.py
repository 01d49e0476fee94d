"""What the warehouse's catalog says of some tables, in one query."""

from collections.abc import Sequence
from typing import NamedTuple

from headrace.clients.postgres.connection import Cursor

TRIGGER = "headrace_notes_edits"
ROW_TRIGGER = "headrace_notes_row_edits"
# Attaching a table to a parent, or detaching it, rewrites its rows in pg_attribute, which changes `xmin`.
_FACTS = """
    SELECT c.oid, relkind, n.oid IS NOT NULL,
        (SELECT coalesce(json_object_agg(attname, format_type(atttypid, atttypmod) ORDER BY attnum), '{}')
         FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''),
        md5(concat_ws('|', c.oid, relfilenode,
            (SELECT array_agg((attnum, attname, atttypid, atttypmod, xmin) ORDER BY attnum) FROM pg_attribute
             WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
            (SELECT array_agg((xmin, tgenabled) ORDER BY tgname) FROM pg_trigger
             WHERE tgrelid = c.oid AND tgname = ANY(%(triggers)s)))),
        c.oid IN (SELECT relation FROM headrace.edits),
        c.oid IN (SELECT inhrelid FROM pg_inherits),
        ARRAY(SELECT tgname::text FROM pg_trigger WHERE tgrelid = c.oid AND tgenabled = 'A'),
        (SELECT coalesce(json_agg(json_build_array(
                (SELECT relname FROM pg_class WHERE oid = indexrelid),
                ARRAY(SELECT attname FROM unnest(indkey[:indnkeyatts - 1]) WITH ORDINALITY key (attnum, place)
                      LEFT JOIN pg_attribute ON attrelid = indrelid AND pg_attribute.attnum = key.attnum
                      ORDER BY place),
                indisunique, indisprimary)), '[]')
         FROM pg_index WHERE indrelid = c.oid AND indisvalid AND indpred IS NULL),
        ARRAY(SELECT unnest(ARRAY[conrelid, confrelid]) FROM pg_constraint WHERE oid IN (
            SELECT objid FROM pg_depend
            WHERE (refclassid, refobjid, classid) = ('pg_class'::regclass, c.oid, 'pg_constraint'::regclass))
            AND contype = 'f'),
        EXISTS (SELECT FROM pg_publication)
    FROM unnest(%(schemas)s::name[], %(names)s::name[]) WITH ORDINALITY wanted (schema, name, place)
        LEFT JOIN pg_namespace n ON nspname = schema LEFT JOIN pg_class c ON (relnamespace, relname) = (n.oid, name)
    ORDER BY place
"""


class Index(NamedTuple):
    name: str
    columns: list[str | None]
    """None stands for an expression."""
    is_unique: bool
    is_primary: bool


class Facts(NamedTuple):
    oid: int | None
    """None if it does not exist."""
    kind: str | None
    has_schema: bool
    columns: dict[str, str]
    """Each column's type, in the table's order, without generated columns."""
    structure: str
    """A hash that changes with anything that bypasses the triggers: a restore, DDL, a parent, a disabled trigger."""
    has_edits: bool
    has_parent: bool
    triggers: list[str]
    """Those that always fire."""
    indexes: list[Index]
    linked: list[int]
    """The tables at both ends of each foreign key that leads to it or from it."""
    may_be_published: bool

    @property
    def primary_key(self) -> Index | None:
        return next((each for each in self.indexes if each.is_primary), None)


def facts_of(cursor: Cursor, tables: Sequence[Sequence[str]]) -> list[Facts]:
    """For each pair of a schema and a name."""
    schemas, names = ([table[at] for table in tables] for at in (0, 1))
    cursor.execute(_FACTS, {"schemas": schemas, "names": names, "triggers": [TRIGGER, ROW_TRIGGER]})
    found = map(Facts._make, cursor.fetchall())
    return [each._replace(indexes=list(map(Index._make, each.indexes))) for each in found]
