"""The frames that checks get. A null is `pd.NA`, so that a comparison with one is unknown, as in SQL."""

import operator
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from headrace.arrow.batches import flat
from headrace.arrow.types import is_numeric_text
from headrace.frames.arithmetic import Operator, divide_exactly
from headrace.frames.array import ExactArray
from headrace.frames.convert import as_timestamps, frame_of
from headrace.frames.dtype import NullableExactDtype
from headrace.frames.numbers import Numbers, Origin
from headrace.frames.operators import COMPARISONS, exact_operands


class NullableExactArray(ExactArray):
    _dtype_class = NullableExactDtype

    def _boxed(self, result: Any) -> Any:
        is_floats = isinstance(result, np.ndarray) and result.dtype == float and result.ndim == 1
        return pd.array(result, "Float64") if is_floats else super()._boxed(result)

    def _operate(self, op: Operator, other: Any, reflected: bool) -> Any:
        if op in (operator.mod, operator.floordiv) and self.numbers.is_decimal:
            operands = exact_operands([other, self.numbers] if reflected else [self.numbers, other])
            if operands is not None:
                return self._boxed(divide_exactly(op, *operands))
        result = super()._operate(op, other, reflected)
        if op not in COMPARISONS:
            return result
        gaps = self.isna() | (other.gaps if isinstance(other, Numbers) else np.asarray(pd.isna(other)))
        return pd.arrays.BooleanArray(np.asarray(pd.array(result, "boolean").fillna(False), bool), gaps)


NullableExactDtype.array_type = NullableExactArray


class NullableTimes(pd.arrays.ArrowExtensionArray):
    """Timestamps that can be compared with dates and text, which pandas' own Arrow timestamps never equal."""

    def _cmp_method(self, other: Any, op: Operator) -> Any:
        if isinstance(other, str | date) and other is not pd.NaT and pa.types.is_timestamp(self.dtype.pyarrow_dtype):
            other, zone = pd.Timestamp(other), self.dtype.pyarrow_dtype.tz
            other = other.tz_localize(zone) if zone and not other.tz else other
        return super()._cmp_method(other, op)

    def isin(self, values: Any) -> Any:
        is_timestamp = pa.types.is_timestamp(self.dtype.pyarrow_dtype)
        return super().isin(pd.to_datetime(values, utc=bool(self.dtype.pyarrow_dtype.tz)) if is_timestamp else values)


def to_nullable_frame(data: pa.Table) -> pd.DataFrame:
    return frame_of({field.name: _to_array(field, flat(data[field.name])) for field in data.schema}, len(data))


def _to_array(field: pa.Field, values: pa.Array) -> Any:
    type_ = field.type
    if pa.types.is_decimal(type_) or is_numeric_text(field):
        return NullableExactArray(Numbers.of_origin(Origin(field, values)))
    if pa.types.is_string(type_) or pa.types.is_null(type_):
        return pd.arrays.ArrowStringArray(values.cast(pa.large_string()))
    if pa.types.is_date(type_) or pa.types.is_timestamp(type_):
        return NullableTimes(as_timestamps(values) if pa.types.is_date(type_) else values)
    if pa.types.is_integer(type_):
        return pd.Int64Dtype().__from_arrow__(values.cast(pa.int64()))
    if pa.types.is_floating(type_):
        return pd.arrays.FloatingArray(Origin(field, values).floats.copy(), np.array(values.is_null()))
    return pd.arrays.ArrowExtensionArray(values)
