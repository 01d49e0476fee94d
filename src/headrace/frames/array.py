"""A pandas array that is exact inside, and outside is the NumPy column that `read_csv` would give.

Its scalars, `__array__`, `map` and every operation that needs no exactness are those of that plain column.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.extensions import ExtensionArray, no_default
from pandas.api.indexers import check_array_indexer
from pandas.api.types import is_integer, is_list_like, pandas_dtype

from headrace.frames import aggregates, arithmetic, operators
from headrace.frames.callers import SETTING_NUMPY_VALUES, is_called_by
from headrace.frames.dtype import ExactDtype
from headrace.frames.numbers import BOOLEAN, FLOAT, MIXED, WHOLE, Numbers
from headrace.frames.plain import as_plain, keys, plain, scalars, unboxed
from headrace.frames.storing import to_column

_NUMPY_METHODS = {"argsort", "clip", "cumsum", "flatten", "nonzero", "reshape"}
_REDUCTIONS = {"all", "any", "max", "mean", "median", "min", "prod", "std", "sum", "var"}
_VALID_INDICES = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or boolean arrays"
    " are valid indices"
)


def _operator(op: arithmetic.Operator, *, reflected: bool = False) -> Callable[["ExactArray", Any], Any]:
    def method(self: "ExactArray", other: Any) -> Any:
        if isinstance(other, pd.Series | pd.DataFrame | pd.Index):
            return NotImplemented
        return self._operate(op, other.numbers if isinstance(other, ExactArray) else other, reflected)

    return method


class ExactArray(ExtensionArray):
    __pandas_priority__ = ExtensionArray.__pandas_priority__ + 1
    __array_priority__ = 1000
    _dtype_class: ClassVar[type[ExactDtype]] = ExactDtype

    def __init__(self, numbers: Numbers) -> None:
        self.numbers = numbers

    def _boxed(self, result: Any) -> Any:
        if isinstance(result, tuple):
            return tuple(map(self._boxed, result))
        return type(self)(result) if isinstance(result, Numbers) else result

    # What pandas requires of every array

    @classmethod
    def _from_sequence(cls, scalars: Any, *, dtype: Any = None, copy: bool = False) -> Self:
        values = unboxed(scalars)
        if isinstance(values, ExactArray):
            return cls(values.numbers.copy() if copy else values.numbers)
        return cls(Numbers.of(values, dtype.numbers.type if isinstance(dtype, ExactDtype) else WHOLE))

    @classmethod
    def _from_factorized(cls, values: np.ndarray, original: Self) -> Self:
        """Take the values from `original`, so that they keep their type and their digits."""
        first = original.unique()
        return first.take(pd.Index(keys(first.numbers)).get_indexer(values), allow_fill=True)

    @classmethod
    def _concat_same_type(cls, to_concat: Sequence[Self]) -> Self:
        return cls(Numbers.concat([each.numbers for each in to_concat]))

    @property
    def dtype(self) -> ExactDtype:
        return self._dtype_class(self.numbers)

    @property
    def nbytes(self) -> int:
        return 8 * len(self)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple) and len(key) == 2 and any(each is ... for each in key):
            key = key[1] if key[0] is ... else key[0]
        if is_integer(key):
            return self._scalar(key)
        if isinstance(key, tuple) and any(each is np.newaxis for each in key):
            return np.asarray(self)[key]
        if key is ... or (isinstance(key, slice) and key == slice(None)):
            view = type(self)(self.numbers)
        elif isinstance(key, slice):
            view = type(self)(self.numbers.take(np.arange(*key.indices(len(self)))))
        else:
            key = check_array_indexer(self, key)
            if not isinstance(key, np.ndarray):
                raise IndexError(_VALID_INDICES)
            return self.take(np.flatnonzero(key) if key.dtype == bool else key)
        view._readonly = self._readonly
        return view

    def _scalar(self, place: int) -> Any:
        numbers = self.numbers
        value = numbers.floats[place]
        if value != value:
            return self.dtype.na_value
        if numbers.is_decimal or pa.types.is_floating(numbers.type):
            return value
        if numbers.exact is not None and (exact := numbers.exact[place]) is not None:
            return float(exact) if isinstance(exact, Decimal) else exact
        return np.int64(value) if numbers.is_whole else np.bool_(value)

    def __iter__(self) -> Iterator[Any]:
        return iter(scalars(self.numbers, self.dtype.na_value).tolist())

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._readonly:
            raise ValueError("Cannot modify read-only array")
        key = check_array_indexer(self, key[0] if isinstance(key, tuple) and len(key) == 1 else key)
        is_scalar = not is_list_like(value)
        if is_integer(key) and not is_scalar:
            raise ValueError("setting an array element with a sequence.")
        values = unboxed([value] if is_scalar else value)
        new = Numbers.of(values.numbers if isinstance(values, ExactArray) else values, self.numbers.type)
        self.numbers.put(key, new, is_scalar=is_scalar)

    def isna(self) -> np.ndarray:
        return self.numbers.gaps

    @property
    def _hasna(self) -> bool:
        """Whether there are nulls. False when assigned to a float column, where pandas would refuse even NaN."""
        return self.numbers.has_gaps and not (self.dtype.kind == "f" and is_called_by(SETTING_NUMPY_VALUES))

    def copy(self) -> Self:
        return type(self)(self.numbers.copy())

    def take(self, indices: Any, *, allow_fill: bool = False, fill_value: Any = None) -> Self:
        places = np.array(indices, np.intp)
        if allow_fill and (places < -1).any():
            raise ValueError("With allow_fill, no index may be less than -1.")
        if ((places >= len(self)) | (places < (-1 if allow_fill else -len(self)))).any():
            raise IndexError(f"cannot do a non-empty take that is out of bounds for {len(self)} values")
        if not allow_fill:
            places[places < 0] += len(self)
        taken = type(self)(self.numbers.take(places))
        if allow_fill and not pd.isna(fill_value) and (places < 0).any():
            taken[places < 0] = fill_value
        return taken

    # Conversions

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("Unable to avoid copy while creating an array as requested.")
        if dtype is not None:
            return np.asarray(self.astype(dtype))
        is_long_integer = self.numbers.is_whole and self.numbers.exact is not None and self.numbers.has_gaps
        return scalars(self.numbers) if is_long_integer else plain(self.numbers).copy()

    def __arrow_array__(self, type: pa.DataType | None = None) -> pa.Array:
        values = to_column("", self.numbers)[1]
        return values if type is None else values.cast(type)

    def to_numpy(self, dtype: Any = None, copy: bool = False, na_value: Any = no_default) -> np.ndarray:
        filled = self if na_value is no_default or not self.numbers.has_gaps else self.fillna(na_value)
        values = np.array(filled, dtype)
        if na_value is not no_default and pd.isna(na_value) and not isinstance(na_value, float) and self._hasna:
            values = np.where(self.isna(), na_value, filled.astype(object))
        return values

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        dtype = pandas_dtype(dtype)
        if isinstance(dtype, ExactDtype):
            return self if dtype == self.dtype and not copy else dtype.construct_array_type()(self.numbers.copy())
        if isinstance(dtype, pd.CategoricalDtype):
            return pd.Categorical(self, dtype=dtype)
        if dtype == np.dtype(object):
            return scalars(self.numbers, self.dtype.na_value)
        return as_plain(self.numbers, dtype)

    @property
    def _data(self) -> np.ndarray:
        """The plain values, for `to_timedelta`, which treats any numeric extension array as a masked array."""
        return plain(self.numbers)

    @property
    def _mask(self) -> np.ndarray:
        return self.isna()

    def _values_for_json(self) -> np.ndarray:
        return scalars(self.numbers)

    def _formatter(self, boxed: bool = False) -> Callable[[Any], str]:
        return lambda value: "NaN" if isinstance(value, float) and np.isnan(value) else str(value)

    def __getattr__(self, name: str) -> Any:
        """NumPy's methods, for `column.values`, and those behind `.str`, for a column that was given text."""
        if name.startswith("_str_"):
            return getattr(pd.arrays.NumpyExtensionArray(scalars(self.numbers)), name)
        if name in _REDUCTIONS:
            return partial(self._reduce_as_numpy, name)
        if name in _NUMPY_METHODS:
            return getattr(np.asarray(self), name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    # Sorting and matching

    def _values_for_argsort(self) -> np.ndarray:
        if self.numbers.exact is None:
            return self.numbers.floats
        codes = pd.factorize(keys(self.numbers), sort=True)[0]
        return np.where(codes < 0, np.nan, codes)

    def _values_for_factorize(self) -> tuple[np.ndarray, Any]:
        return keys(self.numbers), np.nan

    def unique(self) -> Self:
        return self[~self.duplicated()]

    def duplicated(self, keep: Any = "first") -> np.ndarray:
        return pd.Series(keys(self.numbers), copy=False).duplicated(keep).to_numpy(copy=True)

    def value_counts(self, dropna: bool = True) -> pd.Series:
        codes, uniques = self.factorize(use_na_sentinel=dropna)
        return pd.Series(np.bincount(codes[codes >= 0], minlength=len(uniques)), pd.Index(uniques), name="count")

    def _mode(self, dropna: bool = True) -> Self:
        counts = self.value_counts(dropna)
        return counts.index[counts == counts.max()].sort_values().array

    def isin(self, values: Any) -> np.ndarray:
        wanted = [float(each) if isinstance(each, Decimal) else each for each in values]
        own = self.numbers.floats if self.numbers.exact is None or self.numbers.is_decimal else scalars(self.numbers)
        return pd.Series(own, copy=False).isin(wanted).to_numpy(copy=True)

    def searchsorted(self, value: Any, side: Any = "left", sorter: Any = None) -> Any:
        return np.asarray(self).searchsorted(np.asarray(value)[()], side, sorter)

    # Filling and mapping

    def fillna(self, value: Any, limit: int | None = None, copy: bool = True) -> Self:
        if self.numbers.type == BOOLEAN and is_integer(value) and value in (0, 1):
            value = bool(value)  # `frame.fillna(0)` must not turn a boolean column into text
        return super().fillna(value, limit, copy)

    def shift(self, periods: int = 1, fill_value: Any = None) -> Self:
        places = np.arange(len(self)) - periods
        places[(places < 0) | (places >= len(self))] = -1
        return self.take(places, allow_fill=True, fill_value=fill_value)

    def interpolate(self, *, axis: int, copy: bool, **how: Any) -> Self:
        filled = pd.array(self.numbers.floats, np.dtype(float)).interpolate(axis=0, copy=True, **how).to_numpy()
        result, gaps = self.copy() if copy else self, self.isna()
        result[gaps] = filled[gaps]
        return result

    def map(self, mapper: Any, na_action: Any = None) -> Any:
        values = pd.Series(scalars(self.numbers, self.dtype.na_value), dtype=object, copy=False)
        if not callable(mapper):
            return unboxed(values.map(mapper, na_action))
        gap = self.dtype.na_value
        results = (each if na_action and each is gap else mapper(each) for each in values)
        return self._inferred(np.fromiter(results, object, len(values)))

    def _cast_pointwise_result(self, values: Any) -> Any:
        """Infer the array for the results of a function that was applied to each group."""
        result = self._inferred(np.fromiter(values, object, len(values)))
        if self.numbers.is_decimal and result.dtype == float:
            return type(self)(Numbers.of(result, self.numbers.type))
        return result

    def _inferred(self, objects: np.ndarray) -> Any:
        """Infer a dtype as pandas would, except that integers stay integers beside a null."""
        if pd.api.types.infer_dtype(objects, skipna=True) in ("integer", "integer-na"):
            return type(self)(Numbers.of(objects, WHOLE))
        return unboxed(pd.Series(objects, copy=False).infer_objects())

    # Arithmetic

    def _operate(self, op: arithmetic.Operator, other: Any, reflected: bool) -> Any:
        return self._boxed(operators.operate(op, self.numbers, other, reflected=reflected))

    __add__, __radd__ = _operator(operator.add), _operator(operator.add, reflected=True)
    __sub__, __rsub__ = _operator(operator.sub), _operator(operator.sub, reflected=True)
    __mul__, __rmul__ = _operator(operator.mul), _operator(operator.mul, reflected=True)
    __truediv__, __rtruediv__ = _operator(operator.truediv), _operator(operator.truediv, reflected=True)
    __floordiv__, __rfloordiv__ = _operator(operator.floordiv), _operator(operator.floordiv, reflected=True)
    __mod__, __rmod__ = _operator(operator.mod), _operator(operator.mod, reflected=True)
    __pow__, __rpow__ = _operator(operator.pow), _operator(operator.pow, reflected=True)
    __and__, __rand__ = _operator(operator.and_), _operator(operator.and_, reflected=True)
    __or__, __ror__ = _operator(operator.or_), _operator(operator.or_, reflected=True)
    __xor__, __rxor__ = _operator(operator.xor), _operator(operator.xor, reflected=True)
    __eq__, __ne__ = _operator(operator.eq), _operator(operator.ne)
    __lt__, __le__ = _operator(operator.lt), _operator(operator.le)
    __gt__, __ge__ = _operator(operator.gt), _operator(operator.ge)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __neg__(self) -> Any:
        if self.numbers.type == BOOLEAN:
            return ~self
        return self._boxed(arithmetic.change_sign(operator.neg, self.numbers))

    def __pos__(self) -> Self:
        return self.copy()

    def __abs__(self) -> Any:
        return self._boxed(arithmetic.change_sign(abs, self.numbers))

    def __invert__(self) -> Any:
        if self.numbers.type == BOOLEAN:
            return self.numbers.floats != 1
        return -self - 1 if self.numbers.is_whole else ~plain(self.numbers)

    def round(self, decimals: int = 0, *_: Any, **__: Any) -> Any:
        if self.numbers.is_whole or self.numbers.is_decimal:
            return self._boxed(arithmetic.rounded(self.numbers, decimals))
        if self.numbers.type in (BOOLEAN, MIXED):
            return self.copy()
        return self._boxed(Numbers(FLOAT, self.numbers.floats.round(decimals)))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        is_boxed = any(isinstance(each, pd.Series | pd.DataFrame | pd.Index) for each in inputs)
        if method != "__call__" or options or is_boxed or ufunc in operators.UFUNCS_OF_OPERATORS:
            return super().__array_ufunc__(ufunc, method, *inputs, **options)
        given = [each.numbers if isinstance(each, ExactArray) else each for each in inputs]
        return self._boxed(operators.apply_ufunc(ufunc, given))

    # Aggregates

    def _reduce(self, name: str, *, skipna: bool = True, keepdims: bool = False, **how: Any) -> Any:
        if name == "count":
            result = np.array([self.count()])
        else:
            result = aggregates.reduce(self.numbers, name, skipna=skipna, **how)
        if not keepdims:
            return self._boxed(result)[0]
        is_floats = isinstance(result, np.ndarray) and result.dtype == float
        return self._boxed(Numbers(FLOAT, result) if is_floats else result)

    def _reduce_as_numpy(self, name: str, axis: Any = None, dtype: Any = None, out: Any = None, **how: Any) -> Any:
        return self._reduce(name, **{"skipna": False, **how})

    def _accumulate(self, name: str, *, skipna: bool = True, **how: Any) -> Any:
        return self._boxed(aggregates.accumulate(self.numbers, name, skipna=skipna))

    def _groupby_op(self, *, how: str, **grouping: Any) -> Any:
        if how in ("first", "last"):
            return super()._groupby_op(how=how, **grouping)
        return self._boxed(aggregates.by_group(self.numbers, how, **grouping))

    def _quantile(self, qs: np.ndarray, interpolation: str) -> Any:
        values = pd.Series(self.numbers.floats).quantile(qs, interpolation).to_numpy(copy=True)
        return self._boxed(Numbers(self.numbers.type if self.numbers.is_decimal else FLOAT, values))


ExactDtype.array_type = ExactArray
