"""Which operations on exact numbers stay exact or whole, and which are left to plain pandas."""

import operator
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype, is_list_like

from headrace.frames import arithmetic
from headrace.frames.arithmetic import Operator
from headrace.frames.numbers import (
    BOOLEAN,
    FLOAT,
    FLOAT_DIGITS,
    MIXED,
    WHOLE,
    Numbers,
    common_type,
    decimal_type,
    infer_numbers,
)
from headrace.frames.plain import plain, unboxed

COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
UFUNCS_OF_OPERATORS = (
    *(np.add, np.subtract, np.multiply, np.divide, np.floor_divide, np.remainder, np.power, np.divmod),
    *(np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.negative, np.positive, np.absolute),
)
_LOGICAL = (operator.and_, operator.or_, operator.xor)
_DIVISIONS = (operator.truediv, operator.floordiv, operator.mod)
_EXTREMES = (np.maximum, np.minimum, np.fmax, np.fmin)
_ROUNDINGS = (np.floor, np.ceil, np.trunc, np.rint, np.sign)


def operate(op: Operator, own: Numbers, other: Any, *, reflected: bool) -> Any:
    """Apply a binary operator. The result is Numbers, or a plain pandas or NumPy array."""
    other = unboxed(other[()] if isinstance(other, np.ndarray) else other)
    if isinstance(other, np.ndarray) and other.ndim > 1:
        return op(other, plain(own)) if reflected else op(plain(own), other)
    if (isinstance(other, Numbers) or is_list_like(other)) and len(other) != len(own):
        raise ValueError(f"Lengths must match: {len(own)} and {len(other)}")
    if own.type == BOOLEAN and (op in _LOGICAL or op in COMPARISONS):
        return _by_pandas(op, own.floats == 1 if op in _LOGICAL else own, other, reflected)
    operands = exact_operands([own, other])
    if operands is None or (own.type == BOOLEAN and _is_boolean(other)):
        return _by_pandas(op, own, other, reflected)
    mine, theirs = operands
    if op in COMPARISONS:
        return op(mine.floats, other) if isinstance(other, float) else arithmetic.compare(op, mine, theirs)
    left, right = (theirs, mine) if reflected else (mine, theirs)
    if op in arithmetic.EXACT_OPERATORS:
        return arithmetic.calculate(op, left, right)
    if left.is_whole and right.is_whole and op is not operator.truediv:
        return _on_integers(op, [left, right])
    if op in _LOGICAL:
        return _by_pandas(op, own, other, reflected)
    with np.errstate(all="ignore"):
        floats = op(left.floats, right.floats)
    is_decimal = op in _DIVISIONS and (left.is_decimal or right.is_decimal)
    return Numbers(common_type(left.type, right.type), floats) if is_decimal else floats


def apply_ufunc(ufunc: np.ufunc, inputs: Sequence[Any]) -> Any:
    first = next(each for each in inputs if isinstance(each, Numbers))
    operands = exact_operands(inputs)
    if operands is not None and first.type != BOOLEAN:
        if ufunc in _EXTREMES:
            length = len(first)
            both = Numbers.concat([each.take(np.arange(length) % max(len(each), 1)) for each in operands])
            return arithmetic.chosen(lambda floats: ufunc(floats[:length], floats[length:]), both)
        if ufunc in _ROUNDINGS and first.is_whole and ufunc is not np.sign:
            return first.copy()
        if ufunc in _ROUNDINGS:
            return Numbers.of(ufunc(first.floats) + 0.0, WHOLE if first.is_whole else decimal_type(0))
        if all(each.is_whole for each in operands) and "l" * ufunc.nin + "->l" in ufunc.types:
            return _on_integers(ufunc, operands)
    return ufunc(*(each.floats if isinstance(each, Numbers) and each.is_whole else _plain(each) for each in inputs))


def exact_operands(values: Sequence[Any]) -> list[Numbers] | None:
    """The values as integers or decimals. None if one is not a number, or if there are floats and no decimal column.

    Beside decimals, floats count as decimals, because pandas also makes floats of whole numbers that have a null.
    """
    has_decimals = any(isinstance(each, Numbers) and each.is_decimal for each in values)
    operands = []
    for value in values:
        numbers = _as_written(value) if has_decimals and isinstance(value, float) else _as_numbers(value)
        if numbers is None or numbers.type == MIXED:
            return None
        if numbers.type == BOOLEAN:
            numbers = Numbers(WHOLE, numbers.floats)
        elif pa.types.is_floating(numbers.type):
            if not has_decimals:
                return None
            numbers = Numbers(decimal_type(0), numbers.floats)
        operands.append(numbers)
    return operands


def _as_written(value: float) -> Numbers:
    """1.1 is the decimal 1.1. A float with all its digits in use, such as a third or a mean, stays a float."""
    written = Decimal(repr(float(value))).normalize()
    is_short = written.is_finite() and len(written.as_tuple().digits) <= FLOAT_DIGITS
    return infer_numbers([written]) if is_short else Numbers(FLOAT, np.array([value]))


def _as_numbers(value: Any) -> Numbers | None:
    if isinstance(value, Numbers):
        return value
    if value is pd.NA or (isinstance(value, float) and np.isnan(value)):
        return Numbers(WHOLE, np.array([np.nan]))
    if getattr(getattr(value, "dtype", None), "kind", "O") == "f":
        return Numbers(FLOAT, pd.Series(value, dtype=np.float64).to_numpy())
    values = value if is_list_like(value) else [value]
    if value is None or infer_dtype(values) not in ("integer", "boolean", "decimal", "empty"):
        return None
    numbers = infer_numbers(values)
    return Numbers(WHOLE, numbers.floats) if numbers.gaps.all() else numbers


def _is_boolean(value: Any) -> bool:
    return value.type == BOOLEAN if isinstance(value, Numbers) else np.asarray(value).dtype == bool


def _on_integers(op: Any, operands: Sequence[Numbers]) -> Numbers:
    """Apply `op` to the rows without nulls, so that a null does not turn the others into floats."""
    present = ~np.logical_or.reduce(np.broadcast_arrays(*(each.gaps for each in operands)))
    places = np.flatnonzero(present)
    values = op(*(pd.Series(plain(each.take(places % max(len(each), 1)))) for each in operands))
    return Numbers.of(values.to_numpy(), WHOLE).take(np.where(present, np.cumsum(present) - 1, -1))


def _by_pandas(op: Operator, own: Any, other: Any, reflected: bool) -> Any:
    values, other = _plain(own), _plain(other)
    column = pd.Series(values, dtype=values.dtype, copy=False)
    return unboxed(op(other, column) if reflected else op(column, other))


def _plain(value: Any) -> Any:
    if isinstance(value, Numbers):
        return plain(value)
    return float(value) if isinstance(value, Decimal) else value
