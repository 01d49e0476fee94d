"""Opening a project's warehouse."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from headrace.clients.postgres.address import Address
from headrace.clients.postgres.connection import Connection, Cursor, connect, explained, one
from headrace.system.project import Project
from headrace.warehouse.embedded import Embedded
from headrace.warehouse.migrations import migrate

WAREHOUSE = "the warehouse"
_SETTINGS = {
    # Some values are sent or compared as text, so their input and output formats must be fixed.
    "TimeZone": "UTC",
    "DateStyle": "ISO, YMD",
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "lc_monetary": "C",
    "xmloption": "content",
    "array_nulls": "on",
    "quote_all_identifiers": "off",
    # Building an index cannot be cut into short statements. A pipeline's `timeout` bounds its load instead.
    "statement_timeout": "0",
}


def is_embedded() -> bool:
    return Address.of("warehouse") is None


def warehouse_address(project: Project) -> Address:
    """The configured warehouse, or else the embedded one, which is started if need be."""
    return Address.of("warehouse") or Embedded(project).start()


def connect_to_warehouse(project: Project) -> Connection:
    """A connection that applies a load's settings in each of its transactions."""
    return connect(warehouse_address(project), WAREHOUSE, _SETTINGS)


@contextmanager
def open_warehouse(project: Project) -> Iterator[Cursor]:
    """A cursor in autocommit, on a warehouse whose schema `headrace` is up to date."""
    with closing(connect_to_warehouse(project)) as connection, explained(WAREHOUSE):
        cursor = connection.cursor()
        migrate(cursor)
        yield cursor


def money_digits(cursor: Cursor) -> int:
    """The digits after the point that `money` has for the warehouse's users. Call it outside a transaction."""
    return one(cursor, "SET LOCAL lc_monetary TO DEFAULT; SELECT scale(0::money::numeric)")


def require_valid_settings() -> None:
    """Check the warehouse's URL, so that a malformed one is one usage error and not a failure of each pipeline."""
    if address := Address.of("warehouse"):
        address.parameters()
