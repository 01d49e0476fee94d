"""Finding the row, or at least the part, that each row of a function's result came from."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import as_text, joined
from headrace.frames.convert import ROW
from headrace.frames.dtype import ExactDtype
from headrace.frames.numbers import Numbers, Origin

_CARRIED = "_carried"


def rows_by_marks(result: pd.DataFrame, given: pd.DataFrame) -> np.ndarray | None:
    """Each result row's input row, from a numeric column that the function left alone, or else from the index."""
    rows = _rows_by_index(result, len(given))
    origins = [each.origin for each in _exact_columns(given)]
    for numbers in _exact_columns(result):
        if numbers.origin is None or numbers.origin not in origins or (numbers.places < 0).any():
            continue
        if rows is not None and np.array_equal(rows, numbers.places):
            return rows
        if _tells_rows_apart(numbers, numbers.origin):
            return numbers.places
    return rows


def _tells_rows_apart(numbers: Numbers, origin: Origin) -> bool:
    """Whether the column's row numbers are reliable. `set_index`, for one, takes all equal values from the
    first row.
    """
    length = len(origin.values)
    has_each_row_once = (np.bincount(numbers.places, minlength=length) == 1).all()
    return has_each_row_once or pc.count_distinct(origin.values, mode="all").as_py() == length


def _rows_by_index(result: pd.DataFrame, length: int) -> np.ndarray | None:
    if ROW not in result.index.names:
        return None
    rows = result.index.get_level_values(ROW).to_numpy()
    return rows if rows.dtype == np.int64 and ((rows >= 0) & (rows < length)).all() else None


def _exact_columns(frame: pd.DataFrame) -> list[Numbers]:
    places = (place for place, dtype in enumerate(frame.dtypes) if isinstance(dtype, ExactDtype))
    return [frame.iloc[:, place].array.numbers for place in places]


def rows_by_extra_column(
    function: Callable[[pd.DataFrame], pd.DataFrame], result: pd.DataFrame, given: pd.DataFrame
) -> np.ndarray | None:
    """Trace rows by a second call with a column of row numbers, which most functions pass through."""
    try:
        marked = function(given.assign(**{_CARRIED: np.arange(len(given))}))
        if marked.drop(columns=_CARRIED).equals(result) and marked[_CARRIED].dtype == np.int64:
            return marked[_CARRIED].to_numpy()
    except Exception:  # noqa: BLE001  # it worked without the column, so another method traces its rows
        return None
    return None


def parts_by_halves(
    apply: Callable[[pa.Table], pa.Table], result: pa.Table, batch: pa.Table, parts: np.ndarray
) -> np.ndarray | None:
    """Each result row's part, by one call for each bit of a part's number. `parts` has each input row's part.

    None if equal rows of the result come from several parts.
    """
    ids, numbers = np.unique(parts, return_inverse=True)
    found = np.zeros(len(result), np.int64)
    for bit in range((len(ids) - 1).bit_length()):
        both = joined([result, apply(batch.filter((numbers >> bit) % 2 == 1))])
        cells = [as_text(column).fill_null("\0") for column in both.columns]
        codes = pc.binary_join_element_wise(*cells, "\0\0").dictionary_encode().indices.to_numpy()
        own, half = codes[: len(result)], codes[len(result) :]
        in_all, in_half = (np.bincount(each, minlength=len(codes)) for each in (own, half))
        if ((in_half > 0) & (in_half != in_all)).any():
            return None
        found |= (in_half[own] > 0) << bit
    return ids[found] if (found < len(ids)).all() else None
