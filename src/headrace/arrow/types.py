"""Column types. A column is an Arrow field, tagged with a PostgreSQL type where Arrow's own says too little.

What Arrow cannot hold (arrays, ranges, JSON, a numeric of any length) travels as PostgreSQL's text under that tag.
Infinite dates and timestamps are the largest and the smallest values of their Arrow types.
"""

from collections.abc import Iterable

import pyarrow as pa

from headrace.contracts.sql_types import base_type, holds, numeric_size
from headrace.errors import HeadraceError

TIMESTAMP = pa.timestamp("us")
TIMESTAMP_UTC = pa.timestamp("us", "UTC")
INFINITY = {pa.date32(): 2**31 - 1, TIMESTAMP: 2**63 - 1, TIMESTAMP_UTC: 2**63 - 1}
MAX_DECIMAL_DIGITS = 38

SQL_TYPES = {
    pa.bool_(): "boolean",
    pa.int16(): "smallint",
    pa.int32(): "integer",
    pa.int64(): "bigint",
    pa.float32(): "real",
    pa.float64(): "double precision",
    pa.string(): "text",
    pa.binary(): "bytea",
    pa.date32(): "date",
    pa.time64("us"): "time without time zone",
    pa.duration("us"): "interval",
    TIMESTAMP: "timestamp without time zone",
    TIMESTAMP_UTC: "timestamp with time zone",
}


def tagged(field: pa.Field, **tags: str) -> pa.Field:
    """`field` with more tags.

    - `sql`: its PostgreSQL type.
    - `untyped`: its text is yet to be given a type. The value hints at the decimal mark: it is the file's
      separator, or "plain" for a sheet's own numbers. With "json", only dates are looked for.
    - `scale`: the least digits after the point that its decimals have in a frame.
    - `made`: what a function gave in one batch, where others may differ. "text" takes in values of any other type, as
      in a column of mixed kinds. "gaps" has no value, and gives way to any other type.
    - `header`: what the source calls it.
    """
    return field.with_metadata({**(field.metadata or {}), **{key.encode(): value for key, value in tags.items()}})


def tag(field: pa.Field, key: str) -> str | None:
    value = (field.metadata or {}).get(key.encode())
    return None if value is None else value.decode()


def text_field(name: str, sql: str) -> pa.Field:
    """A column of the PostgreSQL type `sql` that travels as text."""
    return tagged(pa.field(name, pa.string()), sql=sql)


def sql_type(field: pa.Field) -> str | None:
    """The column's type as PostgreSQL's `format_type` spells it. None while it has never held a value."""
    if pa.types.is_null(field.type):
        return None
    return tag(field, "sql") or ("numeric" if pa.types.is_decimal(field.type) else SQL_TYPES[field.type])


def is_numeric_text(field: pa.Field) -> bool:
    return pa.types.is_string(field.type) and base_type(tag(field, "sql")) == "numeric"


def fixed_scale(field: pa.Field) -> int | None:
    """The digits after the point that every value of a decimal column has, if its type tells."""
    if pa.types.is_decimal(field.type):
        return field.type.scale
    size = numeric_size(tag(field, "sql") or "")
    return max(0, size[1]) if size else None


def wider(first: pa.Field, second: pa.Field) -> pa.Field | None:
    """A field that holds the values of both, if there is one."""
    one, other = sql_type(first), sql_type(second)
    made = (tag(first, "made"), tag(second, "made"))
    if other is None or made[0] == "text" or (made[1] == "gaps" and one):
        return first
    if one is None or made[1] == "text" or made[0] == "gaps":
        return second
    if first.type == second.type and one == other:
        return first
    if one == other and pa.string() in (first.type, second.type):  # decimals, and text for a batch with a NaN
        return first if pa.types.is_string(first.type) else second
    if first.type == second.type:
        numeric = base_type(one) == base_type(other) == "numeric" and pa.types.is_string(first.type)
        return text_field(first.name, "numeric") if numeric else first.remove_metadata()
    if all(holds("numeric", sql) for sql in (one, other)) and "numeric" in (base_type(one), base_type(other)):
        return _wider_decimal(first.name, first.type, second.type)
    if holds(one, other):
        return first
    if holds(other, one):
        return second
    if {one, other} == {"bigint", "double precision"}:
        return pa.field(first.name, pa.float64())  # the cast refuses an integer that a float would round
    if {base_type(one), base_type(other)} in ({"numeric", "real"}, {"numeric", "double precision"}):
        return text_field(first.name, "numeric")  # a float counts as its shortest decimal text
    return None


def _wider_decimal(name: str, *types: pa.DataType) -> pa.Field:
    if not any(pa.types.is_string(type_) for type_ in types):
        sizes = [(type_.precision, type_.scale) if pa.types.is_decimal(type_) else (19, 0) for type_ in types]
        scale = max(scale for _, scale in sizes)
        precision = max(precision - scale for precision, scale in sizes) + scale
        if precision <= MAX_DECIMAL_DIGITS:
            return pa.field(name, pa.decimal128(precision, scale))
    return text_field(name, "numeric")


def unify(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """The columns of all `schemas`, matched by name, each with a type that holds all its values."""
    fields: dict[str, pa.Field] = {}
    for schema in schemas:
        for field in schema:
            seen = fields.get(field.name, field)
            both = seen if seen.equals(field, check_metadata=True) else wider(seen, field)
            if both is None:
                raise HeadraceError(
                    f"The column {field.name} is {sql_type(seen)} in some rows and {sql_type(field)} in others.",
                    "Give it one type: with astype() in the transform, or in `columns`.",
                )
            fields[field.name] = both
    return pa.schema(fields.values())
