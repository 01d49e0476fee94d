"""One call of the user's function, saved as a file: Arrow streams one after another, as each has its own columns."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
from xxhash import xxh3_128

from headrace.basics.batches import even_batches, table_of
from headrace.basics.declarations import as_names
from headrace.basics.errors import HeadraceError
from headrace.basics.functions import user_code
from headrace.basics.names import Exclusion
from headrace.basics.values import from_arrow, from_records
from headrace.warehouse.context import Context

_DICTS_AT_ONCE = 10_000


@dataclass(frozen=True)
class Call:
    function: Callable[[], Any]
    name: str
    exclude: str | Sequence[str]
    context: Context

    def save(self, path: Path) -> tuple[str, int]:
        """Call the function, and write what it gives. Returns the hash of that, and the number of rows."""
        hasher, rows = xxh3_128(), 0
        with path.open("wb") as file:
            for table in even_batches(self._tables()):
                sink = pa.BufferOutputStream()
                with pa.ipc.new_stream(sink, table.schema) as stream:
                    stream.write_table(table)
                content = sink.getvalue()
                hasher.update(content)
                file.write(content)
                self.context.progress.show(f"calling {self.name}, {(rows := rows + len(table)):,} rows")
        return hasher.hexdigest(), rows

    def _tables(self) -> Iterator[pa.Table]:
        """An excluded column is emptied, not dropped, so that a misspelt name is still noticed."""
        exclusion = Exclusion(as_names(self.exclude))
        with user_code(self.name):
            result = self.function()
            if result is None and self.context.mode == "append":
                return
            for table in tables_of(result, self.name):
                for place, name in enumerate(table.column_names):
                    if name in exclusion:
                        table = table.set_column(place, name, pa.nulls(len(table)))
                yield table


def saved_tables(path: Path) -> Iterator[pa.Table]:
    with pa.OSFile(str(path)) as file:
        while file.tell() < file.size():
            yield pa.ipc.open_stream(file).read_all()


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
