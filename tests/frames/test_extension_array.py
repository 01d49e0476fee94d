"""pandas' own tests of an extension array, on each kind of exact column."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.tests.extension import base
from pandas.tests.extension.conftest import *  # noqa: F403

from headrace.frames.convert import to_frame
from headrace.frames.nullable import to_nullable_frame

KINDS = {
    "decimal": (to_frame, lambda n: Decimal(n) + Decimal("0.25")),
    "whole": (to_frame, int),
    "in a check": (to_nullable_frame, lambda n: Decimal(n) + Decimal("0.25")),
}

EXCEPTIONS = {
    "test_EA_types": "The dtype is not registered by name, as Headrace changes nothing in pandas.",
    "test_from_dtype": "The dtype is not registered by name, as Headrace changes nothing in pandas.",
    "test_insert_invalid": "Any value may be put in, as `replace(0, 'none')` has no other way to widen the column.",
    "test_setitem_invalid": "Any value may be put in, as `replace(0, 'none')` has no other way to widen the column.",
    "test_map": "`map` gives what it gives on a plain column: NumPy's floats.",
    "test_value_counts_with_normalize": "Counts are NumPy's, also where a gap is pd.NA.",
}


@pytest.fixture(autouse=True)
def exceptions(request):
    if request.cls is TestExactArray and (reason := EXCEPTIONS.get(request.node.originalname)):
        request.applymarker(pytest.mark.xfail(reason=reason))


@pytest.fixture(params=KINDS)
def array_of(request):
    frame_of, value_of = KINDS[request.param]
    return lambda *numbers: frame_of(pa.table({"n": [n and value_of(n) for n in numbers]}))["n"].array.copy()


@pytest.fixture
def dtype(data):
    return data.dtype


@pytest.fixture
def data(array_of):
    return array_of(*range(1, 11))


@pytest.fixture
def data_for_twos(dtype):
    return pd.array([2] * 10, dtype)


@pytest.fixture
def data_missing(array_of):
    return array_of(None, 1)


@pytest.fixture
def data_for_sorting(array_of):
    return array_of(2, 3, 1)


@pytest.fixture
def data_missing_for_sorting(array_of):
    return array_of(2, None, 1)


@pytest.fixture
def data_for_grouping(array_of):
    return array_of(2, 2, None, None, 1, 1, 2, 3)


@pytest.fixture
def na_cmp():
    return lambda one, other: pd.isna(one) and pd.isna(other)


class TestExactArray(base.ExtensionTests):
    series_scalar_exc = frame_scalar_exc = series_array_exc = divmod_exc = None

    def _supports_reduction(self, ser, op_name):
        return True

    def _supports_accumulation(self, ser, op_name):
        return True

    def _cast_pointwise_result(self, op_name, obj, other, pointwise_result):
        """Powers, and the quotients of whole numbers, are plain floats."""
        result = self.get_op_from_name(op_name if op_name.startswith("_") else f"__{op_name}__")(obj, other)
        return pointwise_result.astype(np.ravel(result.dtypes)[0])


class TestNullableTimes(base.BaseComparisonOpsTests, base.BaseGetitemTests, base.BaseReshapingTests):
    """It adds only comparisons to pandas' own Arrow array."""

    @pytest.fixture
    def array_of(self):
        return lambda *days: to_nullable_frame(pa.table({"n": pa.array(days, pa.date32())}))["n"].array.copy()

    def _cast_pointwise_result(self, op_name, obj, other, pointwise_result):
        return pointwise_result.astype("bool[pyarrow]")

    @pytest.mark.xfail(reason="A slice of an Arrow array is no view.")
    def test_transpose(self, data):
        super().test_transpose(data)
