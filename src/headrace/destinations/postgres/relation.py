"""A table in the warehouse: its name, its schema, its columns and its indexes."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from psycopg2.errors import DependentObjectsStillExist, FeatureNotSupported, LockNotAvailable
from psycopg2.sql import SQL, Identifier

from headrace.clients.postgres.connection import Cursor, defer, flush, one
from headrace.contracts.ledger import Ledger
from headrace.destinations.postgres.facts import Facts, facts_of
from headrace.errors import HeadraceError, TransientError

DDL_LOCK_TIMEOUT = "3s"
"""How long DDL waits for a reader's lock. Later readers queue behind the DDL meanwhile."""
_KEY_INDEX = "headrace_key_"


@dataclass(eq=False)
class Relation:
    cursor: Cursor
    schema: str
    name: str
    stand_in: str = ""
    """In a dry run, the schema that takes the place of one that does not exist yet."""
    _facts: Facts | None = None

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

    @property
    def facts(self) -> Facts:
        """As they were when `describe` was last called, which DDL does not do."""
        if self._facts is None:
            describe([self])
        assert self._facts
        return self._facts

    def oid(self) -> int | None:
        if self.facts.kind not in (None, "r"):
            raise HeadraceError(f"{self} exists, and is not a plain table.", "Choose another name.")
        return self.facts.oid

    def columns(self) -> dict[str, str]:
        return dict(self.facts.columns)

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

    def create_schema(self) -> None:
        """Create the schema if it is missing. Call this in a transaction, whose lock other pipelines wait for."""
        defer(self.cursor, "SELECT pg_advisory_xact_lock(hashtextextended('headrace schema ' || %s, 0))", [self.schema])
        if not one(self.cursor, "SELECT true FROM pg_namespace WHERE nspname = %s", [self.schema]):
            defer(self.cursor, SQL("CREATE SCHEMA {}").format(Identifier(self.schema)))

    def move_to_stand_in_schema(self) -> None:
        """Use a throwaway schema, for a dry run. Creating the real schema would block other runs."""
        self.stand_in = f"headrace_dry_run_{secrets.token_hex(8)}"
        defer(self.cursor, SQL("CREATE SCHEMA {}").format(Identifier(self.stand_in)))

    def index(self, columns: tuple[str, ...], *, unique: bool = False) -> None:
        """Index these columns, unless an index starts with them."""
        if not any(tuple(each.columns[: len(columns)]) == columns for each in self.facts.indexes):
            kind = SQL("UNIQUE INDEX {}").format(Identifier(f"{_KEY_INDEX}{self.oid()}")) if unique else SQL("INDEX")
            names = SQL(", ").join(map(Identifier, columns))
            defer(self.cursor, SQL("CREATE {} ON {} ({})").format(kind, self.sql, names))
            if unique:
                describe([self])

    def drop_key_index(self) -> None:
        """Drop the unique index that a merge created, if there is one."""
        for index in self.facts.indexes:
            if index.name.startswith(_KEY_INDEX):
                defer(self.cursor, SQL("DROP INDEX {}").format(Identifier(self.schema, index.name)))
        describe([self])

    def is_empty(self) -> bool:
        return not one(self.cursor, SQL("SELECT true FROM ONLY {} LIMIT 1").format(self.sql))

    def count(self) -> int:
        return one(self.cursor, SQL("SELECT count(*) FROM ONLY {}").format(self.sql))


def describe(relations: Sequence[Relation]) -> None:
    """Renew the facts of these tables, in one round trip."""
    if relations:
        found = facts_of(relations[0].cursor, [each.sql.strings for each in relations])
        for relation, facts in zip(relations, found, strict=True):
            relation._facts = facts


@contextmanager
def altering(relation: Relation, what: str) -> Iterator[None]:
    """For DDL, which blocks readers until the commit. Its lock has a timeout, as readers queue behind it."""
    defer(relation.cursor, f"SET LOCAL lock_timeout = '{DDL_LOCK_TIMEOUT}'")
    try:
        yield
        flush(relation.cursor)
    except LockNotAvailable:
        raise TransientError(
            f"The {what} of {relation} must change, and a long query or an open transaction is using it.",
            "End that, or wait: the next run will try again.",
        ) from None
    except (DependentObjectsStillExist, FeatureNotSupported) as error:
        obstacle = (error.diag.message_detail or "").replace("rule _RETURN on ", "").replace("\n", "; ")
        raise HeadraceError(
            f"The {what} of {relation} must change, but {obstacle or error.diag.message_primary}.",
            "Drop that view or constraint, run again, and create it anew.",
        ) from None
