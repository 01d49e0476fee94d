"""Whether a copy of a database has the source's rows and keys."""

from contextlib import closing

_COLUMNS = """
    SELECT relname, array_agg(ARRAY[quote_ident(attname),
        CASE WHEN typtype = 'e' THEN 'text' ELSE format_type(atttypid, atttypmod) END] ORDER BY attnum)
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid JOIN pg_type t ON t.oid = atttypid
    WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') AND attnum > 0 GROUP BY relname
"""
_KEYS = """
    SELECT relname, pg_get_constraintdef(k.oid) FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid
    WHERE contype = 'p' AND relnamespace = %s::regnamespace
"""


def digests(source, database, schema):
    """For each table in the source's `public`, the count and a hash of the rows that it has in this schema."""
    found = {}
    with closing(database.connect()) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        for table, columns in source.rows(_COLUMNS):
            values = ", ".join(_comparable(*column) for column in columns)
            cursor.execute(f"SELECT count(*), sum(hashtext(ROW({values})::text)) FROM {schema}.{table}")
            found[table] = cursor.fetchone()
    return found


def _comparable(column, source_type):
    """The peers choose types of their own, and keep an array as text or as JSON."""
    if source_type.endswith("[]"):
        column = f"translate({column}::text, '[]', '{{}}')"
    return f"{column}::{source_type}"


def primary_keys(database, schema):
    return dict(database.rows(_KEYS, [schema]))


def differing(expected, found):
    return sorted(table for table in expected if found.get(table) != expected[table])
