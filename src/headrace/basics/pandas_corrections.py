"""Where pandas' Arrow-backed columns would give a wrong value in silence, make them give the right one or an error.

Importing this module applies the corrections. Each has a test in tests/test_frames.py.
"""

import math
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from functools import wraps
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.arrays import ArrowExtensionArray, ArrowStringArray
from pandas.core.arrays.arrow.array import ARROW_ARITHMETIC_FUNCS

MAX_DIGITS = 76
_EXTRA_PLACES = 16
"""For a mean or a quotient of decimals."""


def _corrects(name: str) -> Callable[[Callable[..., Any]], None]:
    """The function replaces this method, and gets the original as its first argument."""

    def install(correction: Callable[..., Any]) -> None:
        original = getattr(ArrowExtensionArray, name)
        setattr(
            ArrowExtensionArray, name, wraps(original)(lambda *args, **kwargs: correction(original, *args, **kwargs))
        )

    return install


def _is_decimal(values: Any) -> bool:
    return isinstance(values, ArrowExtensionArray) and pa.types.is_decimal(values._pa_array.type)


def _is_text(values: Any) -> bool:
    """As a frame gets it. pandas' own default, `str`, stays as it is."""
    return isinstance(values, ArrowStringArray) and values.dtype.na_value is pd.NA


def _as_written(number: Any) -> Any:
    """The float 19.99 as the decimal 19.99."""
    is_plain = isinstance(number, float) and (number == 0 or 1e-9 < abs(number) < 1e15)
    return Decimal(repr(float(number))) if is_plain else number


def _on_equal_terms(left: Any, right: Any) -> tuple[Any, Any]:
    """Arrow turns a decimal into a float that is not the nearest one, so that 19.99 is more than 19.99."""
    right = _as_written(right) if _is_decimal(left) else right

    def nearest(values: Any, other: Any) -> Any:
        is_float = isinstance(other, float) or getattr(getattr(other, "dtype", None), "kind", "") == "f"
        if _is_decimal(values) and is_float:
            return ArrowExtensionArray(values._pa_array.cast(pa.string()).cast(pa.float64()))
        return values

    return nearest(left, right), nearest(right, left)


def _with_more_places(values: Any) -> Any:
    if not _is_decimal(values):
        return values
    type_ = values._pa_array.type
    extra = min(_EXTRA_PLACES, MAX_DIGITS - type_.precision)
    return ArrowExtensionArray(values._pa_array.cast(pa.decimal256(type_.precision + extra, type_.scale + extra)))


@_corrects("_cmp_method")
def _compare(original: Callable[..., Any], values: Any, other: Any, op: Any) -> Any:
    """pandas takes a date for unequal to every timestamp, and both for unequal to every text."""
    type_ = values._pa_array.type
    if pa.types.is_date(type_) or pa.types.is_timestamp(type_):
        if isinstance(other, str | date) and other is not pd.NaT:
            other = pd.Timestamp(other)
            if zone := getattr(type_, "tz", None):
                other = other if other.tz else other.tz_localize(zone)
        values, other = _as_timestamps(values), _as_timestamps(other)
    return original(*_on_equal_terms(values, other), op)


def _as_timestamps(values: Any) -> Any:
    if not isinstance(values, ArrowExtensionArray) or not pa.types.is_date(values._pa_array.type):
        return values
    limit = 2**63 // 86_400_000_000 - 1  # infinite dates lie beyond every timestamp
    days = pc.max_element_wise(
        pc.min_element_wise(values._pa_array.cast(pa.int32()), limit, skip_nulls=False), -limit, skip_nulls=False
    )
    return ArrowExtensionArray(pc.multiply(days, 86_400_000_000).cast(pa.timestamp("us")))


@_corrects("_arith_method")
def _calculate(original: Callable[..., Any], values: Any, other: Any, op: Any) -> Any:
    if op.__name__ in ("mul", "rmul") and (_is_text(values) or _is_text(other)):
        raise TypeError("this would repeat text, not multiply a number. Declare the column's type in `columns`")
    if op.__name__ == "pow" and _is_decimal(values) and isinstance(other, float):
        other = np.full(len(values), other)
    values, other = _on_equal_terms(values, other)
    if op.__name__ == "truediv" and isinstance(other, Decimal):
        values = _with_more_places(values)  # or the quotient is cut off after four
    return original(values, other, op)


@_corrects("_validate_setitem_value")
def _store(original: Callable[..., Any], values: Any, value: Any) -> Any:
    """`fillna(2.5)` would put 2 into a column of integers."""
    is_fraction = isinstance(value, float | Decimal) and math.isfinite(value) and value != int(value)
    if is_fraction and pa.types.is_integer(values._pa_array.type):
        raise TypeError(f'{value} does not fit a column of whole numbers. Convert it first, with .astype("Float64")')
    return original(values, _as_written(value) if _is_decimal(values) else value)


@_corrects("_reduce")
def _reduce(original: Callable[..., Any], values: Any, name: str, **options: Any) -> Any:
    """A mean of decimals would be rounded to their own scale."""
    return original(_with_more_places(values) if name == "mean" else values, name, **options)


@_corrects("_groupby_op")
def _aggregate(original: Callable[..., Any], values: Any, *, how: str, **options: Any) -> Any:
    return original(_with_more_places(values) if how == "mean" else values, how=how, **options)


@_corrects("_dt_strftime")
def _spell(original: Callable[..., Any], values: Any, format: str) -> Any:
    """Arrow's `%S` has six places, and it has no `%f`."""
    if not pa.types.is_timestamp(type_ := values._pa_array.type):
        return original(values, format)
    if "%f" in format:
        return ArrowExtensionArray(pa.array(values._to_datetimearray().strftime(format), pa.string(), from_pandas=True))
    seconds = pc.floor_temporal(values._pa_array.cast(pa.timestamp(type_.unit)), unit="second")
    return original(ArrowExtensionArray(seconds.cast(pa.timestamp("s", type_.tz))), format)


# pandas refuses `%`, though Arrow has the same operation as Python's.
if ARROW_ARITHMETIC_FUNCS["mod"] is NotImplemented:
    ARROW_ARITHMETIC_FUNCS.update(mod=pc.modulo_checked, rmod=lambda right, left: pc.modulo_checked(left, right))
