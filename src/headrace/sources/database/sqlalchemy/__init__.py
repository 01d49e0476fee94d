"""Databases other than PostgreSQL, through SQLAlchemy."""

from headrace.sources.database.sqlalchemy.session import SqlAlchemySession

__all__ = ["SqlAlchemySession"]
