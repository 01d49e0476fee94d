"""The dtype of a frame's exact numbers."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.extensions import ExtensionDtype

from headrace.frames.numbers import BOOLEAN, FLOAT, MIXED


class ExactDtype(ExtensionDtype):
    """It looks like the NumPy dtype that `read_csv` would give: whole numbers are floats if they have a gap.

    All are equal, because one column may change from one to another in place, as when it is given a fraction.
    """

    name = "exact"

    def __init__(self, stored: pa.DataType = FLOAT, has_gaps: bool = True) -> None:
        self.stored = stored
        is_int = pa.types.is_integer(stored) and not has_gaps
        self._looks_like = np.dtype({BOOLEAN: bool, MIXED: object}.get(stored, np.int64 if is_int else np.float64))

    def __repr__(self) -> str:
        return self.name

    @property
    def type(self) -> Any:
        return self._looks_like.type

    @property
    def kind(self) -> str:
        return self._looks_like.kind

    @property
    def itemsize(self) -> int:
        return self._looks_like.itemsize

    @property
    def _is_numeric(self) -> bool:
        return self.stored != MIXED

    @property
    def _is_boolean(self) -> bool:
        return self.stored == BOOLEAN

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) or (isinstance(other, str) and other == self.name)

    def __hash__(self) -> int:
        return hash(self.name)

    def construct_array_type(self) -> Any:
        from headrace.frames.array import ExactArray

        return ExactArray

    def _get_common_dtype(self, dtypes: Sequence[Any]) -> Any:
        others = [each for each in dtypes if not isinstance(each, ExactDtype)]
        if not all(each.kind in ("b" if self._is_boolean else "iuf") for each in others):
            return None
        # pandas can hash the keys of a merge only if their common dtype is its own, and it asks in no other way.
        if sys._getframe(2).f_globals["__name__"].endswith(".merge"):
            return np.dtype(np.float64 if all(each.kind == "f" for each in others) else object)
        return self


class NullableExactDtype(ExactDtype):
    """For checks. A gap is `pd.NA`, and so is a comparison with one."""

    name = "Exact"
    na_value = pd.NA

    def construct_array_type(self) -> Any:
        from headrace.frames.nullable import NullableExactArray

        return NullableExactArray
