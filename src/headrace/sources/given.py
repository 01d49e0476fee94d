"""Rows as a user's own code gives them."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from headrace.basics.batches import table_of
from headrace.basics.errors import HeadraceError
from headrace.basics.values import from_arrow, from_records

_DICTS_AT_ONCE = 10_000


def tables_of(result: Any, giver: str) -> Iterator[pa.Table]:
    """The rows in a dict, a frame or an Arrow table, or in any iterable of those, a piece at a time."""
    dicts: list[Mapping[str, Any]] = []
    for item in _items(result, giver):
        is_row = isinstance(item, Mapping)
        if is_row:
            dicts.append(dict(item))  # a generator may fill the same dict again
        if dicts and (not is_row or len(dicts) == _DICTS_AT_ONCE):
            yield from filter(len, [from_records(dicts)])
            dicts = []
        if isinstance(item, pa.Table | pa.RecordBatch):
            yield table_of(map(from_arrow, item.column_names, item.columns))
        elif not is_row and len(item.columns):
            from headrace.basics.frames import from_frame

            yield from_frame(item)
    yield from filter(len, [from_records(dicts)])


def _items(result: Any, giver: str) -> Iterator[Any]:
    frame = getattr(sys.modules.get("pandas"), "DataFrame", Mapping)
    if isinstance(result, (Mapping, pa.Table, pa.RecordBatch, frame)):
        yield result
    elif isinstance(result, Iterable) and not isinstance(result, str | bytes):
        for item in result:
            if isinstance(item, dict):
                yield item
            else:
                yield from _items(item, giver)
    else:
        what = "None" if result is None else f"a value of the type {type(result).__name__}"
        raise HeadraceError(
            f"{giver} gave {what} where rows should be.",
            'Give a dict for each row, such as {"celsius": 21.5}, or a frame or an Arrow table.',
        )
