"""What a `Database` asks of the session that reads it."""

from typing import NamedTuple

from headrace.clients.postgres.address import Address
from headrace.contracts.column_rules import ColumnRules
from headrace.contracts.streams import StreamInfo
from headrace.sources.database.table_choice import TableChoice


class Request(NamedTuple):
    """It has one of `table`, `query` and `tables`."""

    info: StreamInfo
    """What all its streams have in common."""
    address: Address
    table: str | None
    query: str | None
    tables: TableChoice | None
    rules: ColumnRules
