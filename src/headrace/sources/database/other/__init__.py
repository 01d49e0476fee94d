"""Databases other than PostgreSQL, through SQLAlchemy."""

from headrace.sources.database.other.reader import OtherReader

__all__ = ["OtherReader"]
