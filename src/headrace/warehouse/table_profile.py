"""Profiling a whole table by a query, since a load sees only the rows that changed."""

from typing import Any, NamedTuple

from psycopg2.sql import SQL, Identifier

from headrace.clients.postgres.connection import Cursor

Columns = list[dict[str, Any]]
"""Column profiles, in the form of `Outcome.profile`."""

_COLUMNS = """
    SELECT nspname, relname, attname, format_type(atttypid, atttypmod),
        atttypid = ANY('{int2,int4,int8,numeric,float4,float8,date,time,timestamp,timestamptz}'::regtype[]),
        attname = 'created_at' AND pg_get_expr(adbin, adrelid) IS NOT DISTINCT FROM 'now()'
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace JOIN pg_attribute ON attrelid = pg_class.oid
        LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE nspname || '.' || relname = %s AND relkind = 'r' AND attnum > 0 AND NOT attisdropped AND attname <> '_part'
    ORDER BY attnum
"""


class _Column(NamedTuple):
    schema: str
    table: str
    name: str
    type: str
    has_range: bool
    is_arrival: bool
    """Whether it is Headrace's own `created_at`."""

    def figures(self) -> Any:
        ends = ", min({0})::text, max({0})::text" * self.has_range
        return SQL("ARRAY[count({0})::text" + ends + "]").format(Identifier(self.name))

    def profile(self, rows: int, figures: list[str | None]) -> dict[str, Any]:
        present, *ends = figures
        range_ = dict(zip(("min", "max"), filter(None, ends), strict=False))
        return {"name": self.name, "type": self.type, "rows": rows, "missing": rows - int(present or 0), **range_}


def table_profile(cursor: Cursor, destination: str) -> tuple[Columns, Columns]:
    """The profile of all rows, and that of all but the last load's. Each is empty if there are no such rows."""
    cursor.execute(_COLUMNS, [destination])
    found = [_Column(*row) for row in cursor.fetchall()]
    if not (columns := [column for column in found if not column.is_arrival]):
        return [], []
    table = Identifier(columns[0].schema, columns[0].table)
    is_earlier = "created_at < (SELECT max(created_at) FROM ONLY {0})" if columns != found else "false"
    cursor.execute(
        SQL(
            "SELECT _earlier, count(*), {1} FROM (SELECT *, (" + is_earlier + ") IS TRUE AS _earlier FROM ONLY {0}) t"
            " GROUP BY ROLLUP (_earlier) HAVING count(*) > 0"
        ).format(table, SQL(", ").join(column.figures() for column in columns))
    )
    groups = {
        earlier: [column.profile(rows, each) for column, each in zip(columns, figures, strict=True)]
        for earlier, rows, *figures in cursor.fetchall()
    }
    return groups.get(None, []), groups.get(True, [])
