"""A function as a source."""

from headrace.sources.records.declaration import Records

__all__ = ["Records"]
