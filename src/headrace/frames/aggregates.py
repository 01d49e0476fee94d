"""Sums, extremes and statistics of exact numbers: of a whole column, cumulative, or by group."""

from typing import Any

import numpy as np
import pandas as pd

from headrace.frames import arithmetic
from headrace.frames.arithmetic import OnFloats
from headrace.frames.numbers import BOOLEAN, MIXED, Numbers
from headrace.frames.plain import scalars


def reduce(numbers: Numbers, name: str, **options: Any) -> Any:
    """Reduce a column to an array of one value."""

    def op(values: np.ndarray) -> np.ndarray:
        return np.array([getattr(pd.Series(values, copy=False), name)(**options)])

    return _aggregate(numbers, name, op, np.zeros(len(numbers), np.intp))


def accumulate(numbers: Numbers, name: str, *, skipna: bool) -> Any:
    return _aggregate(numbers, name, lambda values: getattr(pd.Series(values), name)(skipna=skipna).to_numpy())


def by_group(numbers: Numbers, how: str, **grouping: Any) -> Any:
    """`grouping` is what pandas gives to `ExtensionArray._groupby_op`."""
    if numbers.type == MIXED and how in ("any", "all"):
        numbers = Numbers(BOOLEAN, np.where(numbers.gaps, np.nan, numbers.objects().astype(bool)))
    if numbers.type == MIXED:
        raise NotImplementedError  # pandas then calls a function on each group

    def op(floats: np.ndarray) -> np.ndarray:
        result = pd.arrays.FloatingArray(floats, np.isnan(floats))._groupby_op(how=how, **grouping)
        if how in ("any", "all"):
            return np.asarray(result.fillna(how == "any"), bool)
        return result if isinstance(result, np.ndarray) else result.to_numpy(np.float64, na_value=np.nan)

    return _aggregate(numbers, how, op, grouping["ids"])


def _aggregate(numbers: Numbers, name: str, op: OnFloats, groups: np.ndarray | None = None) -> Any:
    if numbers.type == MIXED:
        return op(scalars(numbers))
    if name in ("min", "max", "cummin", "cummax"):
        return arithmetic.chosen(op, numbers)
    if numbers.is_whole or numbers.is_decimal or numbers.type == BOOLEAN:
        if name in ("sum", "cumsum"):
            return arithmetic.summed(op, numbers)
        if name == "prod" and groups is not None:
            return arithmetic.multiplied(op, numbers, groups)
    result = np.array(op(numbers.floats))
    if name == "cumprod" and numbers.is_whole:
        return Numbers.of(result, numbers.type)
    return Numbers(numbers.type, result) if numbers.is_decimal and name in ("mean", "median", "cumprod") else result
