"""Tables in the warehouse."""

from headrace.destinations.postgres.schema import Schema
from headrace.destinations.postgres.table import Table

__all__ = ["Schema", "Table"]
