"""The declaration of a ClickHouse table."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger
from headrace.destinations.base import Applied, Change, Condition, Destination, Prepared
from headrace.destinations.clickhouse.relation import Relation, is_foreign_comment
from headrace.destinations.clickhouse.server import SETTING, Server
from headrace.destinations.clickhouse.session import open_session
from headrace.errors import HeadraceError, UsageError, require_choice


@dataclass(frozen=True)
class ClickHouseTable(Destination):
    """A table in ClickHouse: `ClickHouseTable("trades")`, `ClickHouseTable("market.prices", mode="mirror")`.

    `CLICKHOUSE_URL` names the server. While it is unset, the engine runs in process, on `data/clickhouse`.
    """

    name: str
    _: KW_ONLY
    mode: Literal["append", "mirror"] | None = None

    replaces_parts = previews = True

    def __post_init__(self) -> None:
        pieces = self.name.split(".") if isinstance(self.name, str) else []
        if len(pieces) not in (1, 2) or not all(pieces):
            raise UsageError(f"A table cannot be named {self.name!r}.", "Write table or database.table.")
        if self.mode is not None:
            require_choice("The mode of a ClickHouseTable", self.mode, ["append", "mirror"])

    def address(self, context: Context) -> str:
        server = Server.configured()
        database, _, name = self.name.rpartition(".")
        database = database or (server and server.database) or "default"
        return f"{database}.{name} in {server or 'the embedded ClickHouse'}"

    def condition(self, context: Context, ledger: Ledger) -> Condition:
        with open_session(context.project) as session:
            relation = Relation.named(session, self.name)
            if relation.is_in(ledger):
                return "edited" if context.mode.equals_source and relation.was_edited(ledger) else "intact"
            comment = relation.comment()
        # Query the warehouse only after closing the session: a load may hold a pool's last connection while it waits
        # for the embedded ClickHouse.
        if not context.options.adopt and is_foreign_comment(comment, context.cursor, ledger):
            context.guard(
                f"Headrace did not create the ClickHouse table {relation}.",
                "Choose another name or, to let this pipeline take it over, run once with --adopt.",
            )
        return "missing"

    def text_columns(self, context: Context, ledger: Ledger) -> set[str]:
        from headrace.destinations.clickhouse.columns import foreign_text_columns

        with open_session(context.project) as session:
            return foreign_text_columns(Relation.named(session, self.name))

    @contextmanager
    def prepare(self, change: Change) -> Iterator[Prepared]:
        from headrace.destinations.clickhouse.load import TableLoad

        if change.stream.sample_for and Server.configured():
            raise HeadraceError(
                "The source is a sample, and samples never reach a configured ClickHouse.",
                f"Set the source's setting in .env, or unset {SETTING}.",
            )
        with open_session(change.context.project) as session:
            yield from TableLoad(change, Relation.named(session, self.name)).prepared()

    def apply(self, change: Change) -> Applied:
        return change.prepared.write()
