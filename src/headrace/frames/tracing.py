"""Finding the row, or at least the part, that each row of a function's result came from."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from headrace.basics.batches import as_text, joined
from headrace.frames.array import ExactArray
from headrace.frames.convert import ROW

_CARRIED = "_carried"


def rows_by_marks(result: pd.DataFrame, given: pd.DataFrame) -> np.ndarray | None:
    """From the index or, if the function renumbered it, from a column of numbers that it left alone."""
    if ROW in result.index.names and (index := result.index.get_level_values(ROW)).dtype == np.int64:
        rows = index.to_numpy()
        if not len(rows) or 0 <= rows.min() <= rows.max() < len(given):
            return rows
    origins = [each.array.numbers.origin for _, each in given.items() if isinstance(each.array, ExactArray)]
    for _, column in result.items():
        numbers = column.array.numbers if isinstance(column.array, ExactArray) else None
        if numbers is not None and numbers.origin in origins and (numbers.places >= 0).all():
            return numbers.places
    return None


def rows_by_extra_column(
    function: Callable[[pd.DataFrame], pd.DataFrame], result: pd.DataFrame, given: pd.DataFrame
) -> np.ndarray | None:
    """With a second call. A function that renumbers its rows mostly keeps a column that it does not know."""
    try:
        marked = function(given.assign(**{_CARRIED: np.arange(len(given))}))
        if marked.drop(columns=_CARRIED).equals(result) and marked[_CARRIED].dtype == np.int64:
            return marked[_CARRIED].to_numpy()
    except Exception:  # noqa: BLE001 - it worked without the column, so its rows are traced in another way
        return None
    return None


def parts_by_halves(
    apply: Callable[[pa.Table], pa.Table], result: pa.Table, batch: pa.Table, parts: np.ndarray
) -> np.ndarray | None:
    """With a call for each bit of a part's number, on the parts that have that bit. `parts` has each row's part.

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
