"""Files on disk, behind a URL or in a bucket."""

from headrace.sources.files.declaration import Files

__all__ = ["Files"]
