"""Exact numbers as the plain NumPy values that pandas and the user's code work on."""

from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from headrace.frames.numbers import BOOLEAN, MIXED, Numbers


def plain(numbers: Numbers) -> np.ndarray:
    """What `read_csv` would give. It may share memory with `numbers`."""
    if numbers.type == MIXED or (numbers.type == BOOLEAN and numbers.has_gaps):
        return scalars(numbers)
    if numbers.type == BOOLEAN:
        return numbers.floats == 1
    if not numbers.is_whole or numbers.has_gaps:
        return numbers.floats
    if numbers.exact is None:
        return numbers.floats.astype(np.int64)
    return pd.Series(numbers.objects()).infer_objects().to_numpy()


def scalars(numbers: Numbers, gap: Any = np.nan) -> np.ndarray:
    """The values as Python objects. Decimals are floats, and integers are ints even beside a null."""
    objects = numbers.floats.astype(object) if numbers.is_decimal else numbers.objects()
    if numbers.type == MIXED:
        objects = np.fromiter((float(each) if isinstance(each, Decimal) else each for each in objects), object)
    objects[numbers.gaps] = gap
    return objects


def keys(numbers: Numbers) -> np.ndarray:
    """Values that are equal only where the numbers are."""
    if numbers.exact is None:
        return numbers.floats
    objects, is_long = numbers.floats.astype(object), numbers.is_long
    objects[is_long] = [
        float(each) if isinstance(each, Decimal) and Decimal(repr(float(each))) == each else each
        for each in numbers.exact[is_long]
    ]
    return objects


def as_plain(numbers: Numbers, dtype: Any) -> Any:
    """`astype`, for any dtype of pandas' own."""
    is_text = dtype.kind in "US" or isinstance(dtype, pd.StringDtype)
    if isinstance(dtype, pd.StringDtype) and numbers.is_whole and numbers.exact is None:
        return pd.array(pa.array(numbers.floats, from_pandas=True).cast(pa.int64()).cast(pa.string()), dtype)
    if isinstance(dtype, pd.ArrowDtype) and pa.types.is_decimal(dtype.pyarrow_dtype):
        return pd.array(pa.array(numbers.objects()).cast(dtype.pyarrow_dtype), dtype)
    if is_text:
        values = keys(numbers) if numbers.is_decimal else scalars(numbers)
    elif numbers.is_whole and numbers.exact is not None and not isinstance(dtype, np.dtype):
        values = scalars(numbers)
    else:
        values = plain(numbers)
    if isinstance(dtype, np.dtype) and (is_text or dtype.kind == "f"):
        return values.astype(dtype)
    return unboxed(pd.Series(values, dtype=values.dtype).astype(dtype))


def unboxed(values: Any) -> Any:
    """A Series or an Index as its array: NumPy's own, where it has one."""
    if isinstance(values, pd.Series | pd.Index):
        values = values.array
    return values.to_numpy(copy=True) if type(values) is pd.arrays.NumpyExtensionArray else values
