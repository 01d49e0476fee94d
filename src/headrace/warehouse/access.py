"""Opening a project's warehouse."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from headrace.basics.project import Project
from headrace.warehouse.address import Address
from headrace.warehouse.connection import Cursor, connect, explained
from headrace.warehouse.embedded import Embedded
from headrace.warehouse.migrations import migrate

WAREHOUSE = "the warehouse"


def is_embedded() -> bool:
    return Address.of("warehouse") is None


def warehouse_address(project: Project) -> Address:
    """The configured warehouse, or else the embedded one, which is started if need be."""
    return Address.of("warehouse") or Embedded(project).start()


@contextmanager
def open_warehouse(project: Project) -> Iterator[Cursor]:
    """A cursor in autocommit, on a warehouse whose schema `headrace` is up to date."""
    with closing(connect(warehouse_address(project), WAREHOUSE)) as connection, explained(WAREHOUSE):
        cursor = connection.cursor()
        migrate(cursor)
        yield cursor


def require_valid_settings() -> None:
    """So that a malformed address is wrong usage, told once, and not a failure of each pipeline."""
    if address := Address.of("warehouse"):
        address.parameters()
