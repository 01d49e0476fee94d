"""The declaration of a database source."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace

from headrace.clients.postgres.address import Address, setting_name
from headrace.contracts.column_rules import ColumnRules, key_digest
from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger
from headrace.contracts.modes import Mode
from headrace.contracts.parts import digest
from headrace.contracts.streams import Session, StreamInfo
from headrace.declarations import as_names
from headrace.errors import UsageError
from headrace.settings import not_set
from headrace.sources.base import Source
from headrace.sources.database.column_choice import ColumnChoice
from headrace.sources.database.postgres.session import PostgresSession
from headrace.sources.database.request import Request
from headrace.sources.database.sample import sample_address
from headrace.sources.database.table_choice import SourceTable, TableChoice, state_of
from headrace.sources.samples import allow_sample
from headrace.warehouse.access import WAREHOUSE, warehouse_address


@dataclass(frozen=True)
class Database(Source):
    """A table, a view, a query or many tables: `Database("orders")`, `Database(query="SELECT ...", connection="crm")`,
    `Database(tables="public.*", skip="audit_*", exclude="staff.password")`.

    The URL is in `SOURCE_URL`, or in `CRM_URL` for the connection "crm". The connection "warehouse" is the warehouse
    itself. While that setting is unset, the SQL file `sample` creates sample data in the embedded warehouse's schema
    `sample`.
    """

    table: str | None = None
    _: KW_ONLY
    query: str | None = None
    tables: str | Sequence[str] = field(default=(), repr=False)
    skip: str | Sequence[str] = field(default=(), repr=False)
    connection: str = "source"
    exclude: str | Sequence[str] = ()
    include: str | Sequence[str] = field(default=(), repr=False)
    hash: str | Sequence[str] = field(default=(), repr=False)
    sample: str | None = None

    runs_user_code = False

    def __post_init__(self) -> None:
        self._freeze_column_rules()
        for name in ("tables", "skip"):
            object.__setattr__(self, name, as_names(getattr(self, name)))
            if not all(isinstance(each, str) and each for each in getattr(self, name)):
                raise UsageError(f"`{name}` takes a pattern or a list of them.", 'Write it like "public.*".')
        if (self.table is not None) + (self.query is not None) + bool(self.tables) != 1:
            raise UsageError(
                "Database takes a table, a query or `tables`.",
                'Write Database("orders"), Database(query="...") or Database(tables="public.*").',
            )
        if self.skip and not self.tables:
            raise UsageError("`skip` belongs to `tables`.", 'Write Database(tables="public.*", skip="audit_*").')
        for name in (each for names in self.column_rules() for each in names if self.tables and "." not in each):
            raise UsageError(
                f"With `tables`, a column is named with its table, and {name!r} is not.",
                f'Write "people.{name}", or "*.{name}" for every table. To choose tables, use `tables` and `skip`.',
            )
        if self.table and self.table.lower().split()[0] in ("select", "with") and " " in self.table:
            raise UsageError("Database was given a query in place of a table.", 'Write Database(query="...").')
        if not self.connection.isidentifier():
            raise UsageError(
                "`connection` is a name, not a URL, so that no password is in the code.",
                'Write connection="crm", and set CRM_URL in .env.',
            )

    @property
    def has_several_tables(self) -> bool:
        return bool(self.tables)

    def fingerprint(self) -> str:
        """With `tables`, each table's own listing shows which of its columns are read, so the others stay loaded."""
        if self.tables and self.is_built_in:
            return digest(self.connection, self.sample, bool(self.hash) and key_digest())
        return super().fingerprint()

    def rules_for(self, ledger: Ledger) -> ColumnRules:
        if not self.column_rules().options or not (state := state_of(ledger)):
            return ColumnRules() if self.tables else self.column_rules()
        table = SourceTable(*state["names"][-1])._replace(identity=state["identity"])
        return ColumnChoice(
            self.column_rules(), table, state["columns"], state, is_one_of_several=bool(self.tables)
        ).rules

    def require_mode(self, mode: Mode) -> None:
        if mode.parts_are_independent:
            raise UsageError(
                "A database cannot be loaded in `append`.", 'Use mode="mirror", or "merge" to keep deleted rows.'
            )

    def connection_name(self) -> str:
        return self.connection

    def has_outgrown_sample(self) -> bool:
        return bool(self.sample and Address.of(self.connection))

    def open(self, context: Context) -> Session:
        is_warehouse = self.connection == "warehouse"
        address = warehouse_address(context.project) if is_warehouse else Address.of(self.connection)
        info = StreamInfo(parts_are_slices=True, drops_excluded=True)
        if address is None:
            if self.sample is None:
                raise not_set(setting_name(self.connection))
            info = replace(info, sample_for=setting_name(self.connection))
            allow_sample(info.sample_for)
            address = sample_address(context, self.sample)
        choice = TableChoice(tuple(self.tables), tuple(self.skip)) if self.tables else None
        request = Request(info, address, self.table, self.query, choice, self.column_rules())
        if not address.is_postgres:
            from headrace.sources.database.sqlalchemy import SqlAlchemySession

            return SqlAlchemySession(request, context)
        return PostgresSession(request, WAREHOUSE if is_warehouse else "the source database", context)
