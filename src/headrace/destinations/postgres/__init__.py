"""A table in the warehouse."""

from headrace.destinations.postgres.table import Table

__all__ = ["Table"]
