"""Arrow to pandas' ordinary dtypes and back, with no value changed on the way."""

from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import as_integers, flat, table_of
from headrace.arrow.decimals import to_decimal
from headrace.arrow.types import INFINITY, TIMESTAMP, is_numeric_text, tag
from headrace.arrow.values import Column, from_arrow, from_python
from headrace.errors import HeadraceError
from headrace.frames.array import ExactArray
from headrace.frames.numbers import Numbers, Origin
from headrace.frames.storing import to_column

ROW = "_row"
"""The name of a frame's index, which numbers its rows. pandas drops the name when it renumbers them."""
DAY = 86_400_000_000
"""In microseconds."""

_TEXT = pd.StringDtype("pyarrow", na_value=np.nan)
_STORED_NAN = np.uint64(0x7FF8_0000_0000_0001)
"""The bits of a NaN that was a value in the source. pandas sees a null, but the bits distinguish it on the way back."""


def to_frame(data: pa.Table) -> pd.DataFrame:
    return frame_of({field.name: to_array(field, flat(data[field.name])) for field in data.schema}, len(data))


def to_arrow_frame(data: pa.Table) -> pd.DataFrame:
    """A frame for a destination, which only stores values: a decimal is a Decimal, and a date is a date."""

    def array(field: pa.Field, values: pa.Array) -> Any:
        if is_numeric_text(field):
            if (decimals := to_decimal(values)) is None:
                return np.array([text and Decimal(text) for text in values.to_pylist()], object)
            values = decimals
        if pa.types.is_string(values.type) or pa.types.is_null(values.type):
            return pd.arrays.ArrowStringArray(values.cast(pa.large_string()))
        return pd.arrays.ArrowExtensionArray(values)

    return pd.DataFrame({field.name: array(field, flat(data[field.name])) for field in data.schema}, copy=False)


def frame_of(arrays: dict[str, Any], length: int) -> pd.DataFrame:
    return pd.DataFrame(arrays, index=pd.RangeIndex(length, name=ROW), copy=False)


def is_exact(field: pa.Field) -> bool:
    """Whether NumPy has no dtype that holds its values and nulls as they are written."""
    is_number = pa.types.is_integer(field.type) or pa.types.is_decimal(field.type) or is_numeric_text(field)
    return is_number or field.type in (pa.bool_(), pa.float32())


def to_array(field: pa.Field, values: pa.Array) -> Any:
    if is_exact(field):
        return ExactArray(Numbers.of_origin(Origin(field, values)))
    if pa.types.is_string(field.type) or pa.types.is_null(field.type):
        return pd.arrays.ArrowStringArray(values.cast(pa.large_string()), dtype=_TEXT)
    if pa.types.is_date(field.type):
        values = as_timestamps(values)
    array = values.to_numpy(zero_copy_only=False, writable=True)
    if pa.types.is_floating(field.type) and (is_nan := pc.is_nan(values).fill_null(False)).true_count:
        array.view(np.uint64)[np.asarray(is_nan)] = _STORED_NAN
    return pd.array(array).tz_localize("UTC") if getattr(field.type, "tz", None) else array


def as_timestamps(dates: pa.Array) -> pa.Array:
    """A date that lies beyond every timestamp becomes an infinite one."""
    days, infinity = as_integers(dates).cast(pa.int64()), INFINITY[TIMESTAMP]
    is_far = pc.greater(pc.abs(days), infinity // DAY)
    return pc.if_else(is_far, pc.multiply(pc.sign(days), infinity), pc.multiply(days, DAY)).view(TIMESTAMP)


def from_frame(frame: pd.DataFrame) -> pa.Table:
    return table_of(from_series(name, series) for name, series in columns_of_frame(frame))


def columns_of_frame(frame: pd.DataFrame) -> list[tuple[str, pd.Series]]:
    """The frame's columns, after any index that holds data, such as the keys of a `groupby`."""
    columns = [(_label(name), series) for name, series in frame.items()]
    for place in reversed(range(frame.index.nlevels)):
        keys = frame.index.get_level_values(place)
        name = "index" if keys.name is None else _label(keys.name)
        if name == ROW or (keys.name is None and (pd.api.types.is_integer_dtype(keys) or keys.empty)):
            continue
        if (namesake := dict(columns).get(name)) is not None:
            if keys.equals(pd.Index(namesake)):
                continue
            name = f"{name}_key"
        columns.insert(0, (name, pd.Series(keys)))
    return [(name, series) for name, series in columns if name != ROW]


def _label(name: Any) -> str:
    return "_".join(str(level) for level in name if level != "") if isinstance(name, tuple) else str(name)


def from_series(name: str, series: pd.Series) -> Column:
    if isinstance(array := series.array, pd.arrays.ArrowStringArray):  # fast path for the commonest type
        return from_arrow(name, array.__arrow_array__())
    if isinstance(series.dtype, pd.CategoricalDtype):
        field, categories = from_series(name, pd.Series(series.cat.categories))
        return field, categories.take(pa.array(series.cat.codes.to_numpy(), mask=series.isna().to_numpy()))
    if isinstance(array, ExactArray):
        return to_column(name, array.numbers)
    if series.dtype == object:
        return _from_objects(name, python_values(series))
    if isinstance(series.dtype, pd.PeriodDtype | pd.IntervalDtype):
        series = series.astype("string")
    if series.dtype == np.float64:
        return from_arrow(name, _floats(series.to_numpy()))
    try:
        values = pa.array(series)
    except (pa.ArrowException, TypeError):
        raise HeadraceError(
            f"The column {name} has the type {series.dtype}, which cannot be stored.", "Convert it."
        ) from None
    return from_arrow(name, values)


def python_values(series: pd.Series) -> list[Any]:
    """The values as a list, with None for nulls. A Decimal's NaN is a value."""
    pairs = zip(series.tolist(), series.isna().tolist(), strict=True)
    return [None if gap and not isinstance(value, Decimal) else value for value, gap in pairs]


def _from_objects(name: str, objects: list[Any]) -> Column:
    """A column of objects. A null inside a list or a dict becomes JSON's null."""
    field, values = from_python(name, objects)
    if tag(field, "sql") == "jsonb" and pc.any(pc.match_substring_regex(values, '"(nan|NaT|<NA>)"')).as_py():
        return from_python(name, _with_none_for_gaps(objects))
    return field, values


def _with_none_for_gaps(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_none_for_gaps(item) for key, item in value.items()}
    if pd.api.types.is_list_like(value, allow_sets=False):
        return list(map(_with_none_for_gaps, value))
    return None if pd.isna(value) else value


def _floats(floats: np.ndarray) -> pa.Array:
    """Floats as Arrow. A column of only nulls gets the null type, since float is just pandas' default for it."""
    gaps = np.isnan(floats) & (np.ascontiguousarray(floats).view(np.uint64) != _STORED_NAN)
    return pa.nulls(len(floats)) if gaps.all() else pa.array(floats, mask=gaps)
