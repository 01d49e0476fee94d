"""A table in the warehouse: its name, its schema, its columns and its indexes."""

import secrets
from dataclasses import dataclass, replace

from psycopg2.sql import SQL, Identifier

from headrace.clients.postgres.connection import Cursor, one
from headrace.contracts.ledger import Ledger
from headrace.errors import HeadraceError

DDL_LOCK_TIMEOUT = "3s"
"""How long DDL waits for a reader's lock. Later readers queue behind the DDL meanwhile."""
_KEY_INDEX = "headrace_key_"


@dataclass(frozen=True)
class Relation:
    cursor: Cursor
    schema: str
    name: str
    stand_in: str = ""
    """In a dry run, the schema that takes the place of one that does not exist yet."""

    @classmethod
    def named(cls, cursor: Cursor, name: str) -> "Relation":
        schema, _, name = name.rpartition(".")
        first_on_path = "SELECT s::text FROM unnest(current_schemas(false)) s WHERE s <> 'headrace' LIMIT 1"
        return cls(cursor, schema or one(cursor, first_on_path) or "public", name)

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"

    @property
    def sql(self) -> Identifier:
        return Identifier(self.stand_in or self.schema, self.name)

    def oid(self) -> int | None:
        self.cursor.execute(
            "SELECT c.oid, relkind FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
            " WHERE nspname = %s AND relname = %s",
            self.sql.strings,
        )
        oid, kind = self.cursor.fetchone() or (None, "r")
        if kind != "r":
            raise HeadraceError(f"{self} exists, and is not a plain table.", "Choose another name.")
        return oid

    def columns(self) -> dict[str, str]:
        """Each column's type, in the table's order, without generated columns."""
        self.cursor.execute(
            "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute"
            " WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum",
            [self.oid()],
        )
        return dict(self.cursor.fetchall())

    def is_nullable(self, column: str) -> bool:
        query = "SELECT NOT attnotnull FROM pg_attribute WHERE attrelid = %s AND attname = %s"
        return one(self.cursor, query, [self.oid(), column])

    def is_ours(self, ledger: Ledger) -> bool:
        return ledger.owner is not None and (
            self.oid() == ledger.last_load.destination.get("oid") or "_part" in self.columns()
        )

    def adopted_text(self, ledger: Ledger) -> list[str]:
        """The text columns that the table had before Headrace first loaded it."""
        if self.is_ours(ledger):
            return ledger.last_load.destination.get("adopted_text", [])
        return [name for name, sql in self.columns().items() if sql.partition("(")[0] in ("text", "character varying")]

    def has_schema(self) -> bool:
        return bool(one(self.cursor, "SELECT true FROM pg_namespace WHERE nspname = %s", [self.schema]))

    def create_schema(self) -> None:
        """Create the schema if it is missing. Call this in a transaction, whose lock other pipelines wait for."""
        self.cursor.execute(
            "SELECT pg_advisory_xact_lock(hashtextextended('headrace schema ' || %s, 0))", [self.schema]
        )
        if not self.has_schema():
            self.cursor.execute(SQL("CREATE SCHEMA {}").format(Identifier(self.schema)))

    def in_stand_in_schema(self) -> "Relation":
        """This table in a throwaway schema, for a dry run. Creating the real schema would block other runs."""
        stand_in = f"headrace_dry_run_{secrets.token_hex(8)}"
        self.cursor.execute(SQL("CREATE SCHEMA {}").format(Identifier(stand_in)))
        return replace(self, stand_in=stand_in)

    def index(self, columns: tuple[str, ...], *, unique: bool = False) -> None:
        """Index these columns, unless an index starts with them."""
        exists = """
            SELECT true FROM pg_index WHERE indrelid = %s AND indisvalid AND indpred IS NULL AND %s::name[] = ARRAY(
                SELECT attname FROM unnest(indkey[:%s]) WITH ORDINALITY AS key (attnum, place)
                JOIN pg_attribute USING (attnum) WHERE attrelid = indrelid ORDER BY place)
        """
        if not one(self.cursor, exists, [self.oid(), list(columns), len(columns) - 1]):
            kind = SQL("UNIQUE INDEX {}").format(Identifier(f"{_KEY_INDEX}{self.oid()}")) if unique else SQL("INDEX")
            names = SQL(", ").join(map(Identifier, columns))
            self.cursor.execute(SQL("CREATE {} ON {} ({})").format(kind, self.sql, names))

    def drop_key_index(self) -> None:
        """Drop the unique index that a merge created, if there is one."""
        query = "SELECT indexrelid::regclass::text FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = %s"
        if index := one(self.cursor, query + " AND starts_with(relname, %s)", [self.oid(), _KEY_INDEX]):
            self.cursor.execute(SQL("DROP INDEX {}").format(SQL(index)))

    def is_empty(self) -> bool:
        return not one(self.cursor, SQL("SELECT true FROM ONLY {} LIMIT 1").format(self.sql))

    def count(self) -> int:
        return one(self.cursor, SQL("SELECT count(*) FROM ONLY {}").format(self.sql))
