"""Arrow to pandas and back, with no value changed on the way."""

from decimal import Decimal
from typing import Any

import pandas as pd
import pyarrow as pa

from headrace.basics.batches import flat, table_of
from headrace.basics.decimals import USUAL_WHOLE_DIGITS, to_decimal
from headrace.basics.errors import HeadraceError
from headrace.basics.pandas_corrections import MAX_DIGITS
from headrace.basics.types import is_numeric_text, tag
from headrace.basics.values import Column, from_arrow, from_python

ROW = "_row"
"""The name of a frame's index, which numbers its rows. pandas drops the name when it renumbers them."""


def to_frame(data: pa.Table) -> pd.DataFrame:
    index = pd.RangeIndex(len(data), name=ROW)
    columns = {field.name: _to_series(field, flat(data[field.name]), index) for field in data.schema}
    return pd.DataFrame(columns, index=index, copy=False)


def _to_series(field: pa.Field, values: pa.Array, index: pd.Index) -> pd.Series:
    min_scale = int(tag(field, "scale") or 0)
    if is_numeric_text(field):
        decimals = to_decimal(values, min_scale=min_scale, max_digits=MAX_DIGITS)
        if decimals is None:
            return pd.Series([text and Decimal(text) for text in values.to_pylist()], index, dtype=object)
        values = decimals
    if pa.types.is_decimal(values.type):
        # A product needs the digits of both its factors, and Arrow refuses one past its type's limit.
        whole, scale = values.type.precision - values.type.scale, max(values.type.scale, min_scale)
        values = values.cast(pa.decimal256(min(max(whole, USUAL_WHOLE_DIGITS) + scale, MAX_DIGITS), scale))
    if pa.types.is_string(values.type) or pa.types.is_null(values.type):
        return pd.Series(pd.arrays.ArrowStringArray(values.cast(pa.large_string())), index, copy=False)
    return pd.Series(pd.arrays.ArrowExtensionArray(values), index, copy=False)


def from_frame(frame: pd.DataFrame) -> pa.Table:
    """The frame's columns, after any index that holds data, such as the keys of a `groupby`."""
    frame = frame.set_axis([_label(name) for name in frame.columns], axis="columns")
    for place in reversed(range(frame.index.nlevels)):
        keys = frame.index.get_level_values(place)
        name = "index" if keys.name is None else _label(keys.name)
        if name == ROW or (keys.name is None and (pd.api.types.is_integer_dtype(keys) or keys.empty)):
            continue
        if name in frame.columns:
            if keys.equals(pd.Index(frame[name])):
                continue
            name = f"{name}_key"
        frame.insert(0, name, keys)
    return table_of(from_series(name, series) for name, series in frame.items() if name != ROW)


def _label(name: Any) -> str:
    return "_".join(str(level) for level in name if level != "") if isinstance(name, tuple) else str(name)


def from_series(name: str, series: pd.Series) -> Column:
    if series.dtype == object:
        gaps = series.isna()
        values = [
            None if gap and not isinstance(value, Decimal) else value for value, gap in zip(series, gaps, strict=True)
        ]
        return from_python(name, values)
    if isinstance(series.dtype, pd.PeriodDtype | pd.IntervalDtype) or (
        isinstance(series.dtype, pd.CategoricalDtype) and isinstance(series.cat.categories.dtype, pd.IntervalDtype)
    ):
        series = series.astype("string")
    if series.dtype == "float64" and series.isna().all():
        return from_arrow(name, pa.nulls(len(series)))  # what pandas gives when it has no value to take a type from
    try:
        values = pa.array(series)
    except (pa.ArrowException, TypeError):
        raise HeadraceError(
            f"The column {name} has the type {series.dtype}, which cannot be stored.", "Convert it."
        ) from None
    return from_arrow(name, values)
