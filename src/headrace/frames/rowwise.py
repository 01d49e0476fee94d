"""Catching a function that is wrongly marked `@rowwise`, by its results on a sample and on that sample's pieces."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import as_text, joined
from headrace.arrow.types import sql_type
from headrace.contracts.sql_types import base_type
from headrace.errors import HeadraceError

_SAMPLE_ROWS = 100
_REPEATS = 5
_Differences = dict[str, tuple[list[Any], list[Any]]]
"""By column, its sorted values from the whole sample and from the pieces."""


def require_rowwise(what: str, apply: Callable[[pa.Table], pa.Table], batch: pa.Table) -> None:
    """Raise if results depend on other rows. `apply` runs the function on rows of `batch`, and `what` names it."""

    def results_of(groups: list[np.ndarray]) -> Iterator[tuple[np.ndarray, pa.Table]]:
        for rows in filter(len, groups):
            with suppress(HeadraceError):  # a failure on this subset proves nothing
                yield rows, apply(batch.take(rows))

    def differences() -> _Differences:
        pieces = list(results_of(_pieces(batch)))
        sample = np.sort(np.concatenate([np.zeros(0, int), *(rows for rows, _ in pieces)]))
        for _, whole in results_of([np.tile(sample, 2)]):  # each row twice, to detect deduplication
            with suppress(HeadraceError):  # incompatible types are reported when they are stored
                return _differences(joined([whole, *2 * [result for _, result in pieces]]), len(whole))
        return {}

    found = differences()
    for _ in range(_REPEATS):  # the clock and random numbers differ from call to call
        if found:
            found = {name: values for name, values in differences().items() if found.get(name) == values}
    for name, (together, apart) in found.items():
        raise _error(what, name, together, apart)


def _pieces(batch: pa.Table) -> list[np.ndarray]:
    """The row groups to test: rows from all over the batch, and separately their successors, which often share a key.

    The first row is a group by itself. Each column's first null is kept apart from the values that could fill it.
    """
    gaps = [pc.index(each.is_null(), True).as_py() for each in batch.columns if 0 < each.null_count < len(each)]
    spread = np.setdiff1d(np.linspace(0, len(batch) - 1, min(len(batch), _SAMPLE_ROWS // 2)).astype(int), gaps)
    following = np.setdiff1d(spread + 1, [*gaps, *spread, len(batch)])
    return [np.unique(gaps).astype(int), spread[:1], spread[1:], following]


def _differences(results: pa.Table, rows_of_whole: int) -> _Differences:
    found = {}
    for field, column in zip(results.schema, results.columns, strict=True):
        values = as_text(column)
        if is_fraction := base_type(sql_type(field)) in ("real", "double precision", "numeric"):
            values = values.cast(pa.float64())
        together = values[:rows_of_whole].drop_null().sort().to_pylist()
        apart = values[rows_of_whole:].drop_null().sort().to_pylist()
        # The last digits of a model's floats depend on the size of its batch, and JSON may hold such floats.
        if len(together) != len(apart):
            is_same = False
        elif is_fraction:
            is_same = np.allclose(together, apart, rtol=1e-4, atol=1e-6, equal_nan=True)
        else:
            is_same = together == apart or sql_type(field) == "jsonb"
        if not is_same:
            found[field.name] = (list(map(str, together)), list(map(str, apart)))
    return found


def _error(what: str, name: str, together: list[str], apart: list[str]) -> HeadraceError:
    if sorted(each.replace(".0", "") for each in together) == sorted(each.replace(".0", "") for each in apart):
        return HeadraceError(
            f"{what} spells a whole number in {name} as 3.0 if its batch has a gap, and as 3 if not.",
            'Convert the number with .astype("Int64") before it becomes text.',
        )
    return HeadraceError(
        f"{what} is marked @rowwise, but a row's result depends on other rows:"
        f" {name} is not the same for a sample as for that sample's pieces.",
        "Remove @rowwise, so that it gets the whole data set. A table in `append` takes no such function: use"
        ' mode="mirror" or, to keep one row for each key, "merge".',
    )
