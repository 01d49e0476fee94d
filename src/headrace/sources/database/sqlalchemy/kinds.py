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


def numeric(precision: int | None = None, scale: int | None = None) -> Kind:
    sql = "numeric" if precision is None or scale is None else f"numeric({precision},{scale})"
    return Kind(pa.string(), (int, float, Decimal), _number, sql)


BOOLEAN = Kind(pa.bool_(), (bool, int), _boolean)
INTEGER = Kind(pa.int64(), (int,))
REAL = Kind(pa.float32(), (float,))
DOUBLE = Kind(pa.float64(), (float,))
DATE = Kind(pa.date32(), (date,), from_text=True)
TIMESTAMP = Kind(types.TIMESTAMP, (datetime,), _naive, from_text=True)
INSTANT = Kind(types.TIMESTAMP_UTC, (datetime,), _zoned, from_text=True)
TIME = Kind(pa.time64("us"), (time,), _naive)
INTERVAL = Kind(pa.duration("us"), (timedelta,))
BYTES = Kind(pa.binary(), (bytes, bytearray))
TEXT = Kind(pa.string(), (str,))
ANY_AS_TEXT = Kind(pa.string(), (object,), _text)

BITS = Kind(pa.int64(), (bytes,), int.from_bytes)
LONG_BITS = Kind(pa.string(), (bytes,), lambda bits: str(int.from_bytes(bits)), "numeric(20,0)")

BY_VALUES = (
    Kind(pa.null(), ()),
    TEXT,
    Kind(pa.bool_(), (bool,)),
    INTEGER,
    DOUBLE,
    numeric(),
    DATE,
    TIMESTAMP,
    INSTANT,
    TIME,
    INTERVAL,
    BYTES,
    Kind(pa.string(), (UUID,), str, "uuid"),
    Kind(pa.string(), (dict, list), to_json, "jsonb"),
    ANY_AS_TEXT,
)
"""The fallback kinds, for a column with no declared type, or with values that its type does not hold."""
