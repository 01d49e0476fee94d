"""What the catalog says of a table, and the trigger that tells when someone else writes to it."""

from dataclasses import dataclass

from psycopg2.sql import SQL, Identifier

from headrace.basics.errors import HeadraceError
from headrace.warehouse.connection import Cursor, one
from headrace.warehouse.ledger import Ledger

TRIGGER = "headrace_notes_edits"
_KEY_INDEX = "headrace_key_"


@dataclass(frozen=True)
class Relation:
    cursor: Cursor
    schema: str
    name: str

    @classmethod
    def named(cls, cursor: Cursor, name: str) -> "Relation":
        schema, _, name = name.rpartition(".")
        first_on_path = "SELECT s::text FROM unnest(current_schemas(false)) s WHERE s <> 'headrace' LIMIT 1"
        return cls(cursor, schema or one(cursor, first_on_path) or "public", name)

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"

    @property
    def sql(self) -> Identifier:
        return Identifier(self.schema, self.name)

    def oid(self) -> int | None:
        self.cursor.execute(
            "SELECT oid, relkind FROM pg_class WHERE oid = to_regclass(%s)", [self.sql.as_string(self.cursor)]
        )
        oid, kind = self.cursor.fetchone() or (None, "r")
        if kind != "r":
            raise HeadraceError(f"{self} exists, and is not a plain table.", "Choose another name.")
        return oid

    def columns(self) -> dict[str, str]:
        """Each column's type, in the table's order. Generated columns are not Headrace's to fill."""
        self.cursor.execute(
            "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute"
            " WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum",
            [self.oid()],
        )
        return dict(self.cursor.fetchall())

    def is_ours(self, ledger: Ledger) -> bool:
        return ledger.owner is not None and (
            self.oid() == ledger.memory.destination.get("oid") or "_part" in self.columns()
        )

    def adopted_text(self, ledger: Ledger) -> list[str]:
        """The text columns that it had before Headrace first loaded it."""
        if self.is_ours(ledger):
            return ledger.memory.destination.get("adopted_text", [])
        return [name for name, sql in self.columns().items() if sql.partition("(")[0] in ("text", "character varying")]

    def structure(self) -> str | None:
        """Changes with whatever can alter the rows unseen by the trigger: a restore, DDL, a pause of the trigger."""
        return one(
            self.cursor,
            """
            SELECT md5(concat_ws('|', oid, relfilenode,
                (SELECT array_agg((attnum, attname, atttypid, atttypmod) ORDER BY attnum) FROM pg_attribute
                 WHERE attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped),
                (SELECT (xmin, tgenabled) FROM pg_trigger WHERE tgrelid = pg_class.oid AND tgname = %s)))
            FROM pg_class WHERE oid = %s
            """,
            [TRIGGER, self.oid()],
        )

    def was_edited(self) -> bool:
        return one(self.cursor, "SELECT EXISTS (SELECT FROM headrace.edits WHERE relation = %s)", [self.oid()])

    def forget_edits(self) -> bool:
        """Returns whether there were any. One that is not yet committed stays on record for the next run."""
        self.cursor.execute("DELETE FROM headrace.edits WHERE relation = %s", [self.oid()])
        return self.cursor.rowcount > 0

    def start_loading(self) -> None:
        """Keep DDL out, and tell the trigger that this transaction's writes are Headrace's own."""
        self.cursor.execute(SQL("LOCK TABLE {} IN ROW EXCLUSIVE MODE").format(self.sql))
        self.cursor.execute("SELECT set_config('headrace.loading', %s, true)", [str(self.oid())])

    def watch(self) -> None:
        """Put the trigger in place, unless it is."""
        query = "SELECT tgenabled FROM pg_trigger WHERE tgrelid = %s AND tgname = %s"
        if one(self.cursor, query, [self.oid(), TRIGGER]) != "A":
            statement = """
                CREATE OR REPLACE TRIGGER {trigger} AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON {table}
                FOR EACH STATEMENT EXECUTE FUNCTION headrace.note_edit();
                ALTER TABLE {table} ENABLE ALWAYS TRIGGER {trigger}
            """
            self.cursor.execute(SQL(statement).format(trigger=Identifier(TRIGGER), table=self.sql))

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
        """The one that a merge made, if there is one."""
        query = "SELECT indexrelid::regclass::text FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = %s"
        if index := one(self.cursor, query + " AND starts_with(relname, %s)", [self.oid(), _KEY_INDEX]):
            self.cursor.execute(SQL("DROP INDEX {}").format(SQL(index)))

    def referenced_key(self) -> list[str]:
        """The columns that some other table's foreign key refers to, if any does."""
        query = """
            SELECT ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = confrelid AND attnum = ANY(confkey))
            FROM pg_constraint WHERE confrelid = %s ORDER BY oid LIMIT 1
        """
        return one(self.cursor, query, [self.oid()]) or []

    def is_empty(self) -> bool:
        return not one(self.cursor, SQL("SELECT true FROM ONLY {} LIMIT 1").format(self.sql))

    def count(self) -> int:
        return one(self.cursor, SQL("SELECT count(*) FROM ONLY {}").format(self.sql))
