"""The temporary table that holds a change's rows while they are compared with the stored ones."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from psycopg2.sql import SQL, Composable, Identifier, Literal

from headrace.clients.postgres.connection import Cursor, array
from headrace.contracts.outcome import SAMPLE_ROWS
from headrace.contracts.sql_types import base_type
from headrace.destinations.postgres.relation import Relation

UNOWNED = -1
"""Stands for the `_part` of rows that were in a table before it was adopted."""

# PostgreSQL's equality and hash functions treat -0 as 0 and a day as 24 hours, fold a bigint to 32 bits, and ignore a
# numeric's sign and scale. These forms distinguish any two values. Other types are compared as text.
_EXACT_FORMS = {
    **dict.fromkeys(("smallint", "integer", "boolean", "date", "uuid", "bytea", "text", "character varying"), "{}"),
    "bigint": "int8send({})",
    "real": "float4send({})",
    "double precision": "float8send({})",
    "numeric": "numeric_send({})",
    "timestamp without time zone": "timestamp_send({})",
    "timestamp with time zone": "timestamptz_send({})",
}


@dataclass(frozen=True)
class Staging:
    relation: Relation
    table: Identifier
    types: Mapping[str, str]
    """The data columns' types, which are the same in the staging table and the target."""
    own_scale: frozenset[str]
    """The numeric columns in which `1.50` differs from `1.5`. In others, trailing zeros depend on the batch."""
    samples: dict[str, list[dict[str, str | None]]] | None
    """Collects a few of the changed rows, in a dry run."""

    @property
    def cursor(self) -> Cursor:
        return self.relation.cursor

    def exact(self, alias: str, name: str) -> Composable:
        """An expression for a column that is equal, and hashes alike, only for the same value."""
        sql = self.types[name]
        trim = sql == "numeric" and name not in self.own_scale
        form = "numeric_send(trim_scale({}))" if trim else _EXACT_FORMS.get(base_type(sql), "{}::text")
        return SQL(form).format(Identifier(alias, name))

    def hash(self, alias: str, names: Iterable[str]) -> Composable:
        values = SQL(", ").join(self.exact(alias, name) for name in names)
        return SQL("hash_record_extended(ROW({}), 0)").format(values)

    def in_parts(self, parts: Collection[int] | None) -> Composable:
        """SQL for whether a stored row, of the table called `t`, belongs to these parts."""
        if parts is None:
            return SQL("true")
        is_listed = "t._part = ANY({}::bigint[])"
        return SQL(f"({is_listed} OR t._part IS NULL)" if UNOWNED in parts else is_listed).format(Literal(array(parts)))

    def write(self, what: str, statement: Composable, alias: str) -> int:
        """Run a statement that writes to the table called `alias` in it. Returns how many rows it wrote."""
        if self.samples is None:
            self.cursor.execute(statement)
            return self.cursor.rowcount
        query = SQL("WITH written AS ({} RETURNING {}) SELECT (SELECT count(*) FROM written), * FROM written LIMIT {}")
        self.cursor.execute(query.format(statement, self._as_text(alias), Literal(SAMPLE_ROWS)))
        rows = self.cursor.fetchall()
        self._keep(what, [row[1:] for row in rows])
        return rows[0][0] if rows else 0

    def sample(self, what: str, rows: Composable, alias: str) -> None:
        """In a dry run, keep a few rows of the table called `alias` in this FROM clause."""
        if self.samples is not None:
            query = SQL("SELECT {} FROM {} LIMIT {}").format(self._as_text(alias), rows, Literal(SAMPLE_ROWS))
            self.cursor.execute(query)
            self._keep(what, self.cursor.fetchall())

    def _as_text(self, alias: str) -> Composable:
        return SQL(", ").join(SQL("{}::text").format(Identifier(alias, name)) for name in self.types)

    def _keep(self, what: str, rows: list[tuple[str | None, ...]]) -> None:
        if rows and self.samples is not None:
            self.samples.setdefault(what, [dict(zip(self.types, row, strict=True)) for row in rows])
