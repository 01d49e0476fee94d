"""The declaration of a database source."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

from headrace.clients.postgres.address import Address, setting_name
from headrace.contracts.context import Context
from headrace.contracts.modes import Mode
from headrace.contracts.streams import Reader, StreamInfo
from headrace.errors import UsageError
from headrace.settings import not_set
from headrace.sources.base import Source
from headrace.sources.database.postgres.reader import PostgresReader
from headrace.sources.database.sample import sample_address
from headrace.sources.samples import allow_sample
from headrace.warehouse.access import WAREHOUSE, warehouse_address


@dataclass(frozen=True)
class Database(Source):
    """A table, a view or a query: `Database("orders")`, `Database(query="SELECT ...", connection="crm")`.

    The URL is in `SOURCE_URL`, or in `CRM_URL` for the connection "crm". The connection "warehouse" is the warehouse
    itself. While that setting is unset, the SQL file `sample` creates sample data in the embedded warehouse's schema
    `sample`.
    """

    table: str | None = None
    _: KW_ONLY
    query: str | None = None
    connection: str = "source"
    exclude: str | Sequence[str] = ()
    sample: str | None = None

    runs_user_code = False

    def __post_init__(self) -> None:
        if (self.table is None) == (self.query is None):
            raise UsageError("Database takes a table or a query.", 'Write Database("orders") or Database(query="...").')
        if self.table and self.table.lower().split()[0] in ("select", "with") and " " in self.table:
            raise UsageError("Database was given a query in place of a table.", 'Write Database(query="...").')
        if not self.connection.isidentifier():
            raise UsageError(
                "`connection` is a name, not a URL, so that no password is in the code.",
                'Write connection="crm", and set CRM_URL in .env.',
            )
        object.__setattr__(self, "exclude", self.excluded_names())

    def require_mode(self, mode: Mode) -> None:
        if mode.parts_are_independent:
            raise UsageError(
                "A database cannot be loaded in `append`.", 'Use mode="mirror", or "merge" to keep deleted rows.'
            )

    def connection_name(self) -> str:
        return self.connection

    def has_outgrown_sample(self) -> bool:
        return bool(self.sample and Address.of(self.connection))

    def open(self, context: Context) -> Reader:
        is_warehouse = self.connection == "warehouse"
        address = warehouse_address(context.project) if is_warehouse else Address.of(self.connection)
        info = StreamInfo(parts_are_slices=True, drops_excluded=True)
        if address is None:
            if self.sample is None:
                raise not_set(setting_name(self.connection))
            info = replace(info, sample_for=setting_name(self.connection))
            allow_sample(info.sample_for)
            address = sample_address(context, self.sample)
        if not address.is_postgres:
            from headrace.sources.database.sqlalchemy import SqlAlchemyReader

            return SqlAlchemyReader(info, address, self.table, self.query, tuple(self.exclude), context)
        what = WAREHOUSE if is_warehouse else "the source database"
        return PostgresReader(info, address, what, self.table, self.query, tuple(self.exclude), context)
