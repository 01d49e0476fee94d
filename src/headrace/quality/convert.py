"""Applying a Reading to a column's text."""

import json
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import text_bounds
from headrace.arrow.types import sql_type, text_field
from headrace.contracts.sql_types import base_type
from headrace.quality.dates import read_times
from headrace.quality.null_words import usual_nulls, without
from headrace.quality.numbers import read_decimals, read_floats, read_integers
from headrace.quality.reading import Reading

_KINDS = {
    "smallint": "integer",
    "integer": "integer",
    "bigint": "integer",
    "numeric": "decimal",
    "real": "float",
    "double precision": "float",
    "timestamp without time zone": "timestamp",
    "timestamp with time zone": "instant",
    "jsonb": "json",
    "character varying": "text",
}
ESCAPED_NUL = r"(?:^|[^\\])(?:\\\\)*\\u0000"
_TEXT_TYPES = {"decimal": "numeric", "json": "jsonb"}


class Converted(NamedTuple):
    values: pa.Array
    misfits: pa.Array | None
    """Which values did not fit, and are NULL in `values`. None when all did."""
    gaps: pa.Array | None = None
    """Which values were null words, such as N/A. None when none was."""

    @property
    def misfit_count(self) -> int:
        return 0 if self.misfits is None else self.misfits.true_count


def convert(text: pa.Array, reading: Reading) -> Converted:
    if reading.kind == "text":
        return Converted(text, None)
    text = trimmed(text)
    gaps = usual_nulls(text) if reading.takes_null_words else None
    text = without(text, gaps)
    values = _READERS[reading.kind](text, reading)
    misfits = None if values.null_count == text.null_count else pc.and_(text.is_valid(), values.is_null())
    return Converted(values, misfits, gaps)


def misfits_of(text: pa.Array, reading: Reading) -> pa.Array:
    misfits = convert(text, reading).misfits if len(text) else None
    return text[:0] if misfits is None else text.filter(misfits)


def real_values(text: pa.Array) -> pa.Array:
    """The values trimmed, with NULL for blanks and null words, which say nothing of the column's type."""
    text = trimmed(text)
    return without(text, usual_nulls(text))


def field_of(name: str, values: pa.Array, reading: Reading) -> pa.Field:
    if pa.types.is_string(values.type) and reading.kind in _TEXT_TYPES:
        return text_field(name, _TEXT_TYPES[reading.kind])
    return pa.field(name, values.type)


def kind_of(field: pa.Field) -> str:
    """The kind of Reading that matches a typed column, or else its PostgreSQL type."""
    sql = base_type(sql_type(field))
    return _KINDS.get(sql, sql)


def trimmed(text: pa.Array) -> pa.Array:
    """The values without surrounding spaces, and NULL for blank ones."""
    if _is_trim(text):
        return text
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.equal(text, ""), pa.scalar(None, pa.string()), text)


def _is_trim(text: pa.Array) -> bool:
    """Whether no value needs trimming, by its first and last byte. This is much cheaper than trimming."""
    if text.null_count == len(text):
        return True
    bounds = text_bounds(text)
    starts, ends = bounds[:-1], bounds[1:]
    if text.null_count:
        valid = text.is_valid().to_numpy(zero_copy_only=False)
        starts, ends = starts[valid], ends[valid]
    if (starts == ends).any():
        return False
    signed = np.frombuffer(text.buffers()[2], np.int8)  # so that bytes outside ASCII are below the space too
    return bool(min(signed.take(starts).min(), signed.take(ends - 1).min()) > ord(" "))


def _read_booleans(text: pa.Array, reading: Reading) -> pa.Array:
    words = {"true": True, "false": False, "yes": True, "no": False}
    if reading.declared:
        words |= {"t": True, "f": False, "y": True, "n": False, "1": True, "0": False, "on": True, "off": False}
    return pa.array(list(words.values())).take(pc.index_in(pc.ascii_lower(text), pa.array(list(words))))


def _read_json(text: pa.Array, _: Reading) -> pa.Array:
    return pa.array([value if value and _is_json(value) else None for value in text.to_pylist()], pa.string())


def _is_json(text: str) -> bool:
    """Whether PostgreSQL takes it as jsonb, which holds no NaN, NUL or half surrogate."""
    try:
        value = json.loads(text, parse_constant=int, parse_int=str)
        if "\\u" in text:
            json.dumps(value, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return False
    return "\\u0000" not in text or not re.search(ESCAPED_NUL, text)


_READERS: dict[str, Callable[[pa.Array, Reading], pa.Array]] = {
    "integer": read_integers,
    "decimal": read_decimals,
    "float": read_floats,
    "boolean": _read_booleans,
    "date": read_times,
    "timestamp": read_times,
    "instant": read_times,
    "json": _read_json,
}
