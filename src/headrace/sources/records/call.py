"""One call of the user's function, saved as a file of concatenated Arrow streams, since batches may differ
in schema.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from xxhash import xxh3_128

from headrace.arrow.batches import even_batches
from headrace.arrow.values import ipc_options, to_json
from headrace.contracts.context import Context
from headrace.contracts.functions import user_code
from headrace.contracts.names import Exclusion
from headrace.declarations import as_names
from headrace.errors import HeadraceError
from headrace.sources.python_rows import Row, items_of, tables_of

UNSTORABLE = pa.schema([("row", pa.string())], {"holds": "rows that cannot be stored, as JSON"})


class Saved(NamedTuple):
    fingerprint: str
    rows: int
    fault: HeadraceError | None
    """The error that the function raised after yielding these rows, if any."""


@dataclass(frozen=True)
class Call:
    function: Callable[[], Any]
    name: str
    exclude: str | Sequence[str]
    context: Context

    def save(self, path: Path) -> Saved:
        """Call the function, and write its rows to `path`."""
        hasher, rows, faults = xxh3_128(), 0, list[HeadraceError]()
        with path.open("wb") as file:
            for table in even_batches(self._tables(self._items(faults))):
                sink = pa.BufferOutputStream()
                with pa.ipc.new_stream(sink, table.schema, options=ipc_options(table)) as stream:
                    stream.write_table(table)
                content = sink.getvalue()
                hasher.update(content)
                file.write(content)
                self.context.progress.show(f"calling {self.name}, {(rows := rows + len(table)):,} rows")
        return Saved(hasher.hexdigest(), rows, next(iter(faults), None))

    def _items(self, faults: list[HeadraceError]) -> Iterator[Any]:
        """The function's items. An error ends them and goes to `faults`, so that the rows of a partial batch are saved
        too.
        """
        try:
            with user_code(self.name):
                result = self.function()
                if result is not None or not self.context.mode.keeps_every_row:
                    yield from items_of(result, self.name)
        except HeadraceError as fault:
            faults.append(fault)

    def _tables(self, items: Iterator[Any]) -> Iterator[pa.Table]:
        """The items as tables. An excluded column is nulled, not dropped, so that a misspelt name is still detected."""
        exclusion = Exclusion(as_names(self.exclude))
        unstorable: list[str] = []

        def set_aside(row: Row) -> None:
            kept = {key: value for key, value in row.items() if key not in exclusion}
            unstorable.append(json.dumps(json.loads(to_json(kept), parse_float=str)))

        with user_code(self.name):
            for table in tables_of(items, self.name, set_aside):
                for place, name in enumerate(table.column_names):
                    if name in exclusion:
                        table = table.set_column(place, name, pa.nulls(len(table)))
                yield table
        if unstorable:
            yield pa.table([unstorable], schema=UNSTORABLE)


def saved_tables(path: Path) -> Iterator[pa.Table]:
    with pa.OSFile(str(path)) as file:
        while file.tell() < file.size():
            yield pa.ipc.open_stream(file).read_all()
