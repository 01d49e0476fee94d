"""PostgreSQL's types, by the names that its `format_type` gives them."""

import re

_WIDER = {
    "smallint": {"integer", "bigint", "numeric", "real", "double precision"},
    "integer": {"bigint", "numeric", "double precision"},
    "bigint": {"numeric"},
    "real": {"double precision"},
    "date": {"timestamp without time zone"},
    "character varying": {"text"},
}


def base_type(sql: str | None) -> str:
    """`numeric(12,2)` as `numeric`."""
    return re.sub(r"\([-\d,]+\)", "", sql or "")


def numeric_size(sql: str) -> tuple[int, int] | None:
    """`numeric(12,2)` as its precision and its scale, which may be negative. None for any other type."""
    found = re.fullmatch(r"numeric\((\d+),(-?\d+)\)", sql)
    return (int(found[1]), int(found[2])) if found else None


def holds(wide: str, narrow: str | None) -> bool:
    """Whether every value of the type `narrow` is also a value of the type `wide`."""
    base = base_type(narrow)
    return narrow in (None, wide) or base == wide or wide in _WIDER.get(base, ())
