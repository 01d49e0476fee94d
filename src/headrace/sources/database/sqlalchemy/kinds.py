"""Converting a driver's Python values to Arrow. A column gets the first kind that holds all its values unchanged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyarrow as pa

from headrace.arrow import types
from headrace.arrow.values import plain_text, to_json

_NULL = type(None)


@dataclass(frozen=True)
class Kind:
    type: pa.DataType
    classes: tuple[type, ...]
    """The Python classes that this kind accepts."""
    prepare: Callable[[Any], Any] | None = None
    """Converts a value for Arrow, or raises ValueError."""
    sql: str = ""
    from_text: bool = False
    """Whether it also takes ISO text, as SQLite keeps its dates."""
    name: str = ""
    """For a kind that values can decide, what the ledger calls it."""

    def field(self, name: str) -> pa.Field:
        return types.text_field(name, self.sql) if self.sql else pa.field(name, self.type)

    def array(self, values: Sequence[Any]) -> pa.Array | None:
        """The values as an array, or None if one does not fit."""
        found = set(map(type, values)) - {_NULL}
        try:
            if self.from_text and found == {str}:
                return pa.array(values, pa.string()).cast(self.type)
            if object not in self.classes and not found <= set(self.classes):
                return None
            if self.prepare:
                values = [None if value is None else self.prepare(value) for value in values]
            return pa.array(values, self.type)
        except (ValueError, OverflowError):
            return None


def _naive(value: datetime | time) -> datetime | time:
    if value.tzinfo:
        raise ValueError
    return value


def _zoned(value: datetime) -> datetime:
    if not value.tzinfo:
        raise ValueError
    return value


def _boolean(value: int) -> bool:
    if value not in (0, 1):
        raise ValueError
    return bool(value)


def _number(value: float | Decimal) -> str:
    """A number as text. A float gets the shortest text that parses back to the same float."""
    return plain_text(Decimal(repr(value)) if isinstance(value, float) else value)


def _text(value: object) -> str:
    return "\\x" + value.hex() if isinstance(value, bytes) else plain_text(value)


def _bits(value: bytes) -> str:
    return str(int.from_bytes(value))


def _hashed_text(value: object) -> str:
    """The float 7.0 is written as the integer 7 is, so that their digests join."""
    if isinstance(value, float):
        return _number(value).removesuffix(".0")
    return to_json(value) if isinstance(value, dict | list) else _text(value)


def numeric(precision: int | None = None, scale: int | None = None) -> Kind:
    sql = "numeric" if precision is None or scale is None else f"numeric({precision},{scale})"
    return Kind(pa.string(), (int, float, Decimal), _number, sql, name=sql)


BOOLEAN = Kind(pa.bool_(), (bool, int), _boolean)
INTEGER = Kind(pa.int64(), (int,), name="integer")
REAL = Kind(pa.float32(), (float,))
DOUBLE = Kind(pa.float64(), (float,), name="double")
DATE = Kind(pa.date32(), (date,), from_text=True, name="date")
TIMESTAMP = Kind(types.TIMESTAMP, (datetime,), _naive, from_text=True, name="timestamp")
INSTANT = Kind(types.TIMESTAMP_UTC, (datetime,), _zoned, from_text=True, name="instant")
TIME = Kind(pa.time64("us"), (time,), _naive, name="time")
INTERVAL = Kind(pa.duration("us"), (timedelta,), name="interval")
BYTES = Kind(pa.binary(), (bytes, bytearray), name="bytes")
TEXT = Kind(pa.string(), (str,), name="text")
ANY_AS_TEXT = Kind(pa.string(), (object,), _text, name="any")
NO_VALUES = Kind(pa.null(), (), name="null")

BITS = Kind(pa.int64(), (bytes,), int.from_bytes)
LONG_BITS = Kind(pa.string(), (bytes,), _bits, "numeric(20,0)")

_FALLBACKS = (
    NO_VALUES,
    TEXT,
    Kind(pa.bool_(), (bool,), name="boolean"),
    INTEGER,
    DOUBLE,
    numeric(),
    DATE,
    TIMESTAMP,
    INSTANT,
    TIME,
    INTERVAL,
    BYTES,
    Kind(pa.string(), (UUID,), str, "uuid", name="uuid"),
    Kind(pa.string(), (dict, list), to_json, "jsonb", name="json"),
    ANY_AS_TEXT,
)
BY_VALUES = {kind.name: kind for kind in _FALLBACKS}
"""The fallback kinds, for a column with no declared type, or with values that its type does not hold."""


def to_hash(declared: Sequence[Kind]) -> Kind:
    """The kind of a column that will be hashed. A value's text must not depend on the column's other values."""
    return (
        Kind(pa.string(), (bytes,), _bits)
        if BITS in declared or LONG_BITS in declared
        else Kind(pa.string(), (object,), _hashed_text)
    )
