"""ClickHouse's column types, and SQL that converts to them and checks that no value changed.

ClickHouse silently wraps, clamps and truncates values. So a value is converted from text and back to text, and it fits
only if both texts mean the same.
"""

import re
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.decimals import most_digits
from headrace.arrow.types import TIMESTAMP, TIMESTAMP_UTC, sql_type
from headrace.contracts.sql_types import base_type, numeric_size
from headrace.destinations.clickhouse.session import literal

TEXT = "String"
INSTANT = "DateTime64(6, 'UTC')"

NATIVE = {
    pa.bool_(): "Bool",
    pa.int16(): "Int16",
    pa.int32(): "Int32",
    pa.int64(): "Int64",
    pa.float32(): "Float32",
    pa.float64(): "Float64",
    pa.string(): TEXT,
}
"""Types that hold the same values on both sides."""
_TIMES = {pa.date32(): "Date32", TIMESTAMP: INSTANT, TIMESTAMP_UTC: INSTANT}
_NARROW_TO_WIDE = ("Int16", "Int32", "Int64", "Decimal", "Float32", "Float64", "Date32", "DateTime64")
_FAMILIES = {
    "number": re.compile(r"U?Int\d+|B?Float\d+|Decimal\(.*|Bool"),
    "time": re.compile(r"Date.*"),
    "text": re.compile(r"String|FixedString.*|Enum.*|UUID|IPv[46]|Time.*"),
}


def inner(type_: str) -> str:
    """`LowCardinality(Nullable(String))` as `String`."""
    found = re.fullmatch(r"(?:LowCardinality|Nullable)\((.*)\)", type_)
    return inner(found[1]) if found else type_


def is_nullable(type_: str) -> bool:
    return type_.startswith(("Nullable(", "LowCardinality(Nullable("))


def family(type_: str) -> str | None:
    """The type's family: "number", "time" or "text". None for types that Headrace cannot fill, such as arrays."""
    return next((name for name, pattern in _FAMILIES.items() if pattern.fullmatch(type_)), None)


def type_for(field: pa.Field, values: Iterable[pa.Array]) -> str | None:
    """The type that Headrace gives this column. None while it has never held a value.

    `values` are read only for numerics that are held as text, to find their precision and scale.
    """
    sql = sql_type(field)
    if sql is None:
        return None
    if pa.types.is_decimal(field.type):
        return _decimal(field.type.precision, field.type.scale)
    if (size := numeric_size(sql)) and size[1] >= 0:
        return _decimal(max(size), size[1])
    if base_type(sql) == "numeric":
        return _decimal_holding(values)
    return "UUID" if sql == "uuid" else (NATIVE | _TIMES).get(field.type, TEXT)


def _decimal(precision: int, scale: int) -> str:
    """A Decimal type with spare precision, so that a larger value later needs no ALTER."""
    return TEXT if precision > 76 else f"Decimal({38 if precision <= 38 else 76}, {scale})"


def _decimal_holding(values: Iterable[pa.Array]) -> str:
    whole = scale = 0
    for text in values:
        if pc.any(pc.match_substring_regex(text, "[^-.0-9]")).as_py():  # NaN or Infinity
            return TEXT
        whole, scale = map(max, (whole, scale), most_digits(text))
    return _decimal(whole + scale, scale)


def is_wider(wide: str, narrow: str) -> bool:
    """Whether a column of Headrace's type `narrow` may be widened to `wide`, if its values allow."""
    if family(wide) != family(narrow) or not _width(wide) or not _width(narrow):
        return False
    return _width(wide) > _width(narrow)


def _width(type_: str) -> tuple[int, ...]:
    name, _, sizes = type_.partition("(")
    if name not in _NARROW_TO_WIDE:
        return ()
    precision_and_scale = re.findall(r"\d+", sizes)
    return (_NARROW_TO_WIDE.index(name), *map(int, reversed(precision_and_scale)))


def cast(value: str, type_: str) -> str:
    return f"accurateCastOrNull({value}, {literal(type_)})"


def converted(text: str, type_: str, *, is_utc: bool) -> str:
    """SQL that converts `text` to `type_`. Unless `is_utc`, a time is read in the column's time zone."""
    plain = _normalized(text, type_)
    return cast(f"toDateTime64OrNull({plain}, 6, 'UTC')" if is_utc and _has_zone(type_) else plain, type_)


def means(value: str, type_: str, text: str, *, is_utc: bool = False) -> str:
    """SQL for whether `value`, of `type_`, equals the value that `text` stands for."""
    spelled = f"toString({value}, 'UTC')" if is_utc and _has_zone(type_) else f"toString({value})"
    return f"ifNull({_normalized(spelled, type_)} = {_normalized(text, type_)}, false)"


def _has_zone(type_: str) -> bool:
    return type_.startswith("DateTime")


def _normalized(text: str, type_: str) -> str:
    """SQL that normalizes a value's text, so that `1.50` and `15e-1` compare equal."""
    if family(type_) == "time":
        return _without(_without_trailing_zeros(_without(text, "Z$")), " 00:00:00$")
    if family(type_) == "number":
        written_out = f"toString(toDecimal256OrNull({text}, 38))"
        return (
            f"multiIf({text} = 'true', '1', {text} IN ('false', '-0'), '0',"
            f" NOT positionCaseInsensitive({text}, 'e'), {_without_trailing_zeros(text)},"
            f" toFloat64OrNull({written_out}) = toFloat64OrNull({text}), {written_out}, {text})"
        )
    return f"lower({text})" if type_ == "UUID" else text


def _without(text: str, pattern: str) -> str:
    return f"replaceRegexpOne({text}, {literal(pattern)}, '')"


def _without_trailing_zeros(text: str) -> str:
    return rf"if(position({text}, '.') AND endsWith({text}, '0'), {_without(text, '[.]?0+$')}, {text})"
