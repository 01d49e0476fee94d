"""Exact arithmetic on whole numbers and decimals. What is not exact, such as a quotient, is done in floats."""

import operator
from collections.abc import Callable
from decimal import ROUND_HALF_EVEN, Context, Decimal, localcontext
from typing import Any

import numpy as np

from headrace.frames.numbers import LIMIT, MAX_FLOAT_SCALE, UNROUNDED, WHOLE, Numbers, decimal_type

Operator = Callable[[Any, Any], Any]
OnFloats = Callable[[np.ndarray], np.ndarray]
"""An operation of pandas, such as a sum by group, on a column of floats with NaN for a null."""

EXACT_OPERATORS = (operator.add, operator.sub, operator.mul)
_LIMB = 10**6
"""Floats add up billions of numbers of this size exactly."""
_MOST_DIGITS_OF_A_PRODUCT = 76


def calculate(op: Operator, left: Numbers, right: Numbers) -> Numbers:
    """A sum, difference or product. Either side may be a single value."""
    scale = left.scale + right.scale if op is operator.mul else max(left.scale, right.scale)
    (one, one_fits), (other, other_fits) = left.units(), right.units()
    with np.errstate(all="ignore"):
        if op is not operator.mul:
            one, other = one * np.power(10.0, scale - left.scale), other * np.power(10.0, scale - right.scale)
            one_fits, other_fits = one_fits & (np.abs(one) < LIMIT), other_fits & (np.abs(other) < LIMIT)
        units = op(one, other)
        fits = one_fits & other_fits & (np.abs(units) < LIMIT) & (scale <= MAX_FLOAT_SCALE)
        # Adding 0.0 turns -0 into 0.
        floats = np.where(fits, units / np.power(10.0, scale) + 0.0, op(left.floats, right.floats))
    result = Numbers(decimal_type(scale) if left.is_decimal or right.is_decimal else WHOLE, floats)
    if not (fits | np.isnan(floats)).all():
        places = np.flatnonzero(~fits & left.is_exact() & right.is_exact())
        with localcontext(UNROUNDED):
            _set_exact(result, places, op(*(side.take(places % len(side)).objects() for side in (left, right))))
    return result


def divide_exactly(op: Operator, left: Numbers, right: Numbers) -> Numbers:
    """Exact `//` and `%`, in units of the last place. In floats, 0.25 % 0.05 is not 0."""
    scale = max(left.scale, right.scale)
    (one, one_fits), (other, other_fits) = (side.as_type(decimal_type(scale)).units() for side in (left, right))
    with np.errstate(all="ignore"):
        exact = op(one, other) / (10.0**scale if op is operator.mod else 1)
        return Numbers(decimal_type(scale), np.where(one_fits & other_fits, exact, op(left.floats, right.floats)))


def compare(op: Operator, left: Numbers, right: Numbers) -> np.ndarray:
    """Compare exactly. A null gives False, except for `!=`. `right` may be a single value."""
    result = op(left.floats, right.floats)
    if left.exact is not None or right.exact is not None:
        places = np.flatnonzero((left.floats == right.floats) & (left.is_long | right.is_long))
        result[places] = op(left.take(places).objects(), right.take(places % len(right)).objects())
    return result


def change_sign(op: Callable[[Any], Any], numbers: Numbers) -> Numbers:
    """For `-`, `+` and `abs`."""
    result, places = Numbers(numbers.type, op(numbers.floats) + 0.0), np.flatnonzero(numbers.is_long)
    with localcontext(UNROUNDED):
        _set_exact(result, places, op(numbers.take(places).objects()))
    return result


def rounded(numbers: Numbers, places: int) -> Numbers:
    """Round half to even, as pandas does."""
    if numbers.is_whole and places >= 0:
        return numbers.copy()
    units, fits = numbers.units()
    floats = np.round(numbers.floats, places)
    if places >= numbers.scale:
        floats = np.where(fits, numbers.floats, floats)
    elif numbers.scale - places <= MAX_FLOAT_SCALE:
        units = np.rint(units / 10.0 ** (numbers.scale - places))
        floats = np.where(fits, units / 10.0**places if places > 0 else units * 10.0**-places, floats)
    result = Numbers(numbers.type if numbers.is_whole else decimal_type(max(places, 0)), floats + 0.0)
    long = np.flatnonzero(np.isfinite(floats) & (numbers.is_long | ~result.fits()))
    step, kind = Decimal(1).scaleb(-places), int if numbers.is_whole else Decimal
    values = [Decimal(each).quantize(step, ROUND_HALF_EVEN, UNROUNDED) for each in numbers.take(long).objects()]
    _set_exact(result, long, list(map(kind, values)))
    return result


def summed(op: OnFloats, numbers: Numbers) -> Numbers:
    """An exact sum. `op` adds values up: all of them, by group, or cumulatively."""
    result = Numbers(numbers.type if numbers.is_decimal else WHOLE, np.array(op(numbers.floats), np.float64))
    (units, fits), gaps = numbers.units(), numbers.gaps
    if (fits | gaps).all() and np.nansum(np.abs(units)) < LIMIT and numbers.scale <= MAX_FLOAT_SCALE:
        result.floats = op(units) / 10.0**numbers.scale
        return result
    is_exact = numbers.is_exact()
    values = [Decimal(each) for each in numbers.take(np.flatnonzero(is_exact)).objects()]
    scale = max([numbers.scale, *(-int(each.as_tuple().exponent) for each in values)])
    integers = np.zeros(len(numbers), object)
    integers[is_exact] = [int(each.scaleb(scale, UNROUNDED)) for each in values]
    places = np.flatnonzero(op(np.where(gaps, np.nan, ~is_exact)) == 0)  # the sums that have only exact terms
    exact = [Decimal(each).scaleb(-scale, UNROUNDED) for each in _long_sums(op, integers, gaps, places)]
    _set_exact(result, places, exact if numbers.is_decimal else list(map(int, exact)))
    return result


def _long_sums(op: OnFloats, integers: np.ndarray, gaps: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The sums at `places` of integers of any length, added up six digits at a time."""
    signs, rest = np.sign(integers).astype(float), np.abs(integers)
    totals, weight = np.zeros(len(places), object), 1
    while rest.any():
        limbs = np.where(gaps, np.nan, signs * (rest % _LIMB).astype(float))
        totals += op(limbs)[places].astype(np.int64).astype(object) * weight
        rest, weight = rest // _LIMB, weight * _LIMB
    return totals


def multiplied(op: OnFloats, numbers: Numbers, groups: np.ndarray) -> Numbers:
    """`op` gives a product for each group. `groups` has each value's group, or -1."""
    result = Numbers(numbers.type if numbers.is_decimal else WHOLE, np.array(op(numbers.floats), np.float64))
    used = np.flatnonzero(~numbers.gaps & np.isfinite(np.append(result.floats, np.nan))[groups])
    products, context = [Decimal(1)] * len(result), Context(prec=_MOST_DIGITS_OF_A_PRODUCT, traps=[])
    for group, value in zip(groups[used].tolist(), numbers.take(used).objects(), strict=True):
        products[group] = context.multiply(products[group], Decimal(value))
    places = np.flatnonzero(np.isfinite(result.floats))
    _set_exact(result, places, [products[place] if numbers.is_decimal else int(products[place]) for place in places])
    is_beyond_floats = result.is_whole and np.isinf(result.floats).any()
    return result.as_type(decimal_type(0)) if is_beyond_floats else result


def chosen(op: OnFloats, numbers: Numbers) -> Numbers:
    """`op` picks among the values by their order, as `max` and `cummin` do."""
    if numbers.exact is None:
        return Numbers(numbers.type, np.array(op(numbers.floats), np.float64))
    present = np.flatnonzero(~numbers.gaps)
    order = present[np.argsort(numbers.take(present).objects(), kind="stable")]
    ranks = np.full(len(numbers), np.nan)
    ranks[order] = np.arange(len(order))
    picked = numbers.take(np.append(order, -1)[np.nan_to_num(op(ranks), nan=-1).astype(np.int64)])
    return Numbers(picked.type, picked.floats, picked.exact)


def _set_exact(result: Numbers, places: np.ndarray, values: Any) -> None:
    if len(places):
        result.exact = np.full(len(result), None)
        result.exact[places] = values
        result.floats[places] = [float(Decimal(each)) for each in values]
