"""Tables and queries in a database."""

from headrace.sources.database.declaration import Database

__all__ = ["Database"]
