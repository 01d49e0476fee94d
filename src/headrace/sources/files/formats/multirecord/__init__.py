"""Files of mixed record types. A record's first field is its type, and it belongs to the last parent above it."""

from headrace.sources.files.formats.multirecord.rows import read

__all__ = ["read"]
