"""Converting the rows that a user's code returns to Arrow tables."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from headrace.arrow.batches import table_of
from headrace.arrow.values import from_arrow, from_records, to_json
from headrace.errors import HeadraceError

_DICTS_AT_ONCE = 10_000
_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")

Row = Mapping[str, Any]


def tables_of(result: Any, giver: str, set_aside: Callable[[Row], None] | None = None) -> Iterator[pa.Table]:
    """The rows in a dict, a frame or an Arrow table, or in any iterable of those, a piece at a time.

    `set_aside` gets the dicts with text that is not Unicode. Without it they are an error.
    """
    dicts: list[Row] = []
    for item in items_of(result, giver):
        is_row = isinstance(item, Mapping)
        if is_row:
            dicts.append(dict(item))  # a generator may fill the same dict again
        if dicts and (not is_row or len(dicts) == _DICTS_AT_ONCE):
            yield from filter(len, [_table(dicts, set_aside)])
            dicts = []
        if isinstance(item, pa.Table | pa.RecordBatch):
            yield table_of(map(from_arrow, item.column_names, item.columns))
        elif not is_row and len(item.columns):
            from headrace.frames.convert import from_frame

            yield from_frame(item)
    yield from filter(len, [_table(dicts, set_aside)])


def _table(dicts: list[Row], set_aside: Callable[[Row], None] | None) -> pa.Table:
    try:
        return from_records(dicts)
    except UnicodeEncodeError:
        if set_aside is None:
            raise
    sound = []
    for row in dicts:
        if _HALF_CHARACTER.search(to_json(row)):
            set_aside(row)
        else:
            sound.append(row)
    return from_records(sound)


def items_of(result: Any, giver: str) -> Iterator[Any]:
    """Each dict, frame and Arrow table in `result`, at any depth of nested iterables."""
    frame = getattr(sys.modules.get("pandas"), "DataFrame", Mapping)
    if isinstance(result, (Mapping, pa.Table, pa.RecordBatch, frame)):
        yield result
    elif isinstance(result, Iterable) and not isinstance(result, str | bytes):
        for item in result:
            if isinstance(item, dict):
                yield item
            else:
                yield from items_of(item, giver)
    else:
        what = "None" if result is None else f"a value of the type {type(result).__name__}"
        raise HeadraceError(
            f"{giver} gave {what} where rows should be.",
            'Give a dict for each row, such as {"celsius": 21.5}, or a frame or an Arrow table.',
        )
