"""Exact numbers as the Arrow column that is stored."""

from contextlib import suppress
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.decimals import USUAL_WHOLE_DIGITS
from headrace.arrow.types import is_numeric_text, text_field
from headrace.arrow.values import Column, from_python
from headrace.frames import arithmetic
from headrace.frames.numbers import BOOLEAN, FLOAT, FLOAT_DIGITS, MAX_FLOAT_SCALE, MIXED, WHOLE, Numbers, padded

_EXPONENT_OR_INFINITY = "[eE]|inf"


def to_column(name: str, numbers: Numbers) -> Column:
    origin = numbers.origin
    if origin and not numbers.is_edited:
        return origin.field.with_name(name), _original(numbers)
    if numbers.type == MIXED or (numbers.is_whole and numbers.exact is not None):
        return from_python(name, numbers.objects().tolist())
    if not numbers.is_decimal:
        values = _narrowest(pa.array(numbers.floats, from_pandas=True), numbers.type)
        return pa.field(name, values.type), values
    values = _decimals(numbers)
    if origin and is_numeric_text(origin.field):  # each value has its own scale, and may be NaN
        given = Numbers.of_origin(origin, numbers.rows)
        is_same = arithmetic.compare(np.equal, numbers, given) | (numbers.gaps & given.gaps)
        values = pc.if_else(is_same, _original(numbers), _text(numbers, values))
    return pa.field(name, values.type) if pa.types.is_decimal(values.type) else text_field(name, "numeric"), values


def _original(numbers: Numbers) -> pa.Array:
    assert numbers.origin
    values, rows = numbers.origin.values, numbers.rows
    return values if rows is None else values.take(pa.array(rows, mask=rows < 0))


def _narrowest(floats: pa.Array, type_: pa.DataType) -> pa.Array:
    """The values as `type_`, or as the widest type of its kind if one no longer fits."""
    if type_ == pa.float32():
        narrow = floats.cast(type_, safe=False)
        return narrow if narrow.cast(pa.string()).cast(FLOAT).equals(floats) else floats
    values = floats.cast(type_ if type_ in (BOOLEAN, FLOAT) else WHOLE)
    with suppress(pa.ArrowInvalid):
        return values.cast(type_)
    return values


def _decimals(numbers: Numbers) -> pa.Array:
    """Arrow's decimals if they all fit the column's scale, and otherwise text."""
    (units, fits), gaps = numbers.units(), numbers.gaps
    if numbers.scale > MAX_FLOAT_SCALE:
        return _text(numbers, None)
    low = np.where(fits, units, 0).astype(np.int64)
    type_ = pa.decimal128(max(USUAL_WHOLE_DIGITS + numbers.scale, FLOAT_DIGITS), numbers.scale)
    buffers = [pa.array(fits).buffers()[1], pa.py_buffer(np.column_stack([low, low >> 63]))]
    values = pa.Array.from_buffers(type_, len(numbers), buffers)
    return values if (fits | gaps).all() else _text(numbers, values)


def _text(numbers: Numbers, known: pa.Array | None) -> pa.Array:
    """The numbers in PostgreSQL's text format. `known` has the values that are already converted, and NULL
    for others.
    """
    floats = pa.array(numbers.floats, from_pandas=True).cast(pa.string())
    text = floats if known is None else pc.coalesce(known.cast(pa.string()), floats)
    needs_spelling = np.asarray(pc.match_substring_regex(text, _EXPONENT_OR_INFINITY).fill_null(False))
    needs_spelling = needs_spelling | numbers.is_long
    if known is None:
        needs_spelling |= ~numbers.gaps
    else:  # a large float may print with fewer places than the scale
        is_large = np.abs(numbers.floats) >= 10.0 ** (FLOAT_DIGITS - numbers.scale)
        needs_spelling |= np.asarray(known.is_null()) & is_large
    values = numbers.take(np.flatnonzero(needs_spelling)).objects()
    spelled = [format(padded(Decimal(each), numbers.scale), "f") for each in values]
    return pc.replace_with_mask(text, pa.array(needs_spelling), pa.array(spelled, pa.string()))
