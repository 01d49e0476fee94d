"""A file as a destination."""

from headrace.destinations.export.declaration import Export

__all__ = ["Export"]
