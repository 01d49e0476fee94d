"""A ClickHouse table's metadata, and whether Headrace created it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

from headrace.clients.postgres.connection import Cursor, one
from headrace.contracts.ledger import Ledger
from headrace.contracts.parts import digest
from headrace.destinations.clickhouse.session import Session, identifier, literal
from headrace.errors import HeadraceError

TAG = "_headrace_part"
"""Each row's part, or 0 in a row that others wrote. ClickHouse has a `_part` of its own."""
TAG_DEFINITION = f"{TAG} Int64 MATERIALIZED 0"
"""The column is materialized, so `SELECT *` and other clients' inserts do not see it."""

_PLAIN_ENGINE = re.compile(r"(Replicated|Shared)?MergeTree\b(\(('([^'\\]|\\.)*'|[, ])*\))?")
_WAREHOUSE_IDENTITY = """
    SELECT concat_ws(' ', system_identifier, oid, 'headrace.ledgers'::regclass::oid)
    FROM pg_control_system(), pg_database WHERE datname = current_database()
"""


class Stored(NamedTuple):
    """A column of the table."""

    name: str
    type: str
    default_kind: str
    comment: str


@dataclass(frozen=True)
class Relation:
    session: Session
    database: str
    name: str

    @classmethod
    def named(cls, session: Session, name: str) -> "Relation":
        database, _, table = name.rpartition(".")
        return cls(session, database or session.one("SELECT currentDatabase()"), table)

    def __str__(self) -> str:
        return f"{self.database}.{self.name}"

    @property
    def sql(self) -> str:
        return f"{identifier(self.database)}.{identifier(self.name)}"

    def _described(self, values: str, catalog: str, rest: str = "") -> list[list[str]]:
        where = f"database = {literal(self.database)} AND table = {literal(self.name)}"
        return self.session.rows(f"SELECT {values} FROM system.{catalog} WHERE {where} {rest}")

    def _info(self, expression: str) -> str | None:
        return next((row[0] for row in self._described(expression, "tables")), None)

    def uuid(self) -> str | None:
        """The table's UUID, or None if there is no such table. In chdb's default database, it is its folder's name."""
        return self._info("if(notEmpty(uuid), toString(uuid), extract(data_paths[1], '([^/]+)/$'))")

    def comment(self) -> str | None:
        return self._info("comment")

    def columns(self) -> list[Stored]:
        return [Stored(*row) for row in self._described(", ".join(Stored._fields), "columns", "ORDER BY position")]

    def count(self, condition: str = "true") -> int:
        return self.session.one(f"SELECT count() FROM {self.sql} WHERE {condition}")

    def feeds_views(self) -> bool:
        return bool(self._info("length(dependencies_table)"))

    def expires_rows(self) -> bool:
        return " TTL " in (self._info("engine_full") or "")

    def versions(self) -> dict[str, str]:
        """For each partition, a number that every insert and mutation raises, and no merge does."""
        version = "partition_id, toString(max(greatest(max_block_number, data_version)))"
        return {row[0]: row[1] for row in self._described(version, "parts", "AND active AND rows > 0 GROUP BY 1")}

    def state(self) -> str:
        return digest(self.columns(), self.count(), self.versions())

    def is_in(self, ledger: Ledger) -> bool:
        """Whether this table has the UUID that the ledger records."""
        return self.uuid() == ledger.last_load.destination.get("uuid", "")

    def is_foreign(self, warehouse: Cursor, ledger: Ledger) -> bool:
        """Whether the table exists, and was created neither by a recorded load nor by a killed one since."""
        return not self.is_in(ledger) and is_foreign_comment(self.comment(), warehouse, ledger)

    def was_edited(self, ledger: Ledger) -> bool:
        return self.state() != ledger.last_load.destination.get("state")

    def plain_engine(self) -> str:
        """The ENGINE clause for an unreplicated table that can exchange partitions with this one."""
        engine = self._info("engine_full") or ""
        if not (found := _PLAIN_ENGINE.match(engine)):
            raise HeadraceError(
                f"The engine of {self} is {self._info('engine')}, and only a plain MergeTree keeps rows as they came.",
                "Load into a MergeTree table, and let a materialized view pass its rows on.",
            )
        return "MergeTree" + engine[found.end() :]

    def has_database(self) -> bool:
        return bool(self.session.one(f"EXISTS DATABASE {identifier(self.database)}"))

    def create_database(self) -> None:
        self.session.run(f"CREATE DATABASE IF NOT EXISTS {identifier(self.database)}")

    def create(self, definitions: list[str], warehouse: Cursor, ledger: Ledger) -> None:
        # The ledger survives a power cut, so the rows must too. On a server, durability is the administrator's choice.
        durable = "SETTINGS fsync_after_insert = 1, fsync_part_directory = 1" if self.session.is_embedded else ""
        self.session.run(
            f"CREATE TABLE {self.sql} ({', '.join(definitions)}) ENGINE = MergeTree ORDER BY tuple() {durable}"
            f" COMMENT {literal(_creation_comment(warehouse, ledger))}"
        )

    @contextmanager
    def scratch(self, *purposes: str) -> Iterator[list["Relation"]]:
        """Unused names for scratch tables in this table's database. The tables are dropped afterwards.

        Every run uses the same names. SYNC waits for any statement of a killed run that the server is still running.
        """
        tables = [Relation(self.session, self.database, f"_headrace_{word}_{digest(self.name)}") for word in purposes]

        def drop() -> None:
            for table in tables:
                self.session.run(f"DROP TABLE IF EXISTS {table.sql} SYNC")

        drop()
        try:
            yield tables
        finally:
            with suppress(Exception):  # the next load drops them, and this must not mask an earlier error
                drop()


def is_foreign_comment(comment: str | None, warehouse: Cursor, ledger: Ledger) -> bool:
    """Whether a table that is not in the ledger is someone else's, by its comment. Queries only the warehouse."""
    return comment is not None and comment != _creation_comment(warehouse, ledger)


def _creation_comment(warehouse: Cursor, ledger: Ledger) -> str:
    """The comment for a new table, which is unique to this warehouse and this generation of the ledger."""
    identity = one(warehouse, _WAREHOUSE_IDENTITY)
    return f"Created by Headrace, {digest(identity, ledger.destination, ledger.generation)}"
