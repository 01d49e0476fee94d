"""The dtype of a frame's exact numbers."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionDtype

from headrace.frames.callers import CHECKING_ASOF_KEYS, HASHING_MERGE_KEYS, JOINING_ASOF_KEYS, is_called_by
from headrace.frames.numbers import BOOLEAN, FLOAT, MIXED, Numbers

_NUMPY_NAMES = ("int64", "float64", "bool")


class ExactDtype(ExtensionDtype):
    """A dtype that poses as the one `read_csv` would give: integers are floats if the column has a null.

    All instances are equal, because a column may change its type in place, as when it is assigned a fraction.
    """

    name = "exact"
    array_type: ClassVar[Any]
    """ExactArray, which sets this where it is defined."""

    def __init__(self, numbers: Numbers | None = None) -> None:
        # pandas keeps a column's dtype while the column is edited, so the dtype follows the values.
        self.numbers = Numbers(FLOAT, np.empty(0)) if numbers is None else numbers

    @property
    def _looks_like(self) -> np.dtype:
        if self.numbers.type == MIXED:
            return np.dtype(object)
        if self.numbers.type == BOOLEAN:
            return np.dtype(bool)
        return np.dtype(np.int64 if self.numbers.is_whole and not self.numbers.has_gaps else np.float64)

    def __repr__(self) -> str:
        return self.name

    @property
    def type(self) -> Any:
        return str if self.numbers.type == MIXED else self._looks_like.type  # `.str` requires str

    @property
    def kind(self) -> str:
        return self._looks_like.kind

    @property
    def itemsize(self) -> int:
        return self._looks_like.itemsize

    @property
    def _is_numeric(self) -> bool:
        return self.numbers.type != MIXED

    @property
    def _is_boolean(self) -> bool:
        return self.numbers.type == BOOLEAN

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            return other == self.name or (other in _NUMPY_NAMES and other == self._looks_like)
        if isinstance(other, np.dtype):
            return is_called_by(JOINING_ASOF_KEYS) and other == self._looks_like
        return type(other) is type(self)

    def __ne__(self, other: object) -> bool:
        if isinstance(other, np.dtype) and is_called_by(CHECKING_ASOF_KEYS):
            return other != self._looks_like
        return not self == other

    def __hash__(self) -> int:
        return hash(self.name)

    def construct_array_type(self) -> Any:
        return self.array_type

    def _get_common_dtype(self, dtypes: Sequence[Any]) -> Any:
        others = [each for each in dtypes if not isinstance(each, ExactDtype)]
        if not all(each.kind in ("b" if self._is_boolean else "iuf") for each in others):
            return None
        if is_called_by(HASHING_MERGE_KEYS, depth=2):
            return np.dtype(np.float64 if all(each.kind == "f" for each in others) else object)
        return self


class NullableExactDtype(ExactDtype):
    """For checks. A null is `pd.NA`, and so is a comparison with one."""

    name = "Exact"
    na_value = pd.NA
