"""Databases other than PostgreSQL, through SQLAlchemy."""

from headrace.sources.database.sqlalchemy.reader import SqlAlchemyReader

__all__ = ["SqlAlchemyReader"]
