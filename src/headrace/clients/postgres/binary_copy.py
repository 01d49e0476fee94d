"""PostgreSQL's binary COPY format."""

HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
TRAILER = b"\xff\xff"
TYPES = frozenset(
    {"boolean", "smallint", "integer", "bigint", "real", "double precision", "numeric", "bytea", "uuid"}
    | {"text", "character varying", "character", "bpchar", "json", "jsonb", "date"}
    | {"time without time zone", "timestamp without time zone", "timestamp with time zone"}
)
"""The types whose binary form means the same on every server. An interval's does not: version 17 added infinity."""
