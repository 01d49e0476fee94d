"""One call of the user's function, saved as a file of concatenated Arrow streams, since batches may differ
in schema.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from xxhash import xxh3_128

from headrace.arrow.batches import even_batches, table_of
from headrace.arrow.masking import Masking, saved_field
from headrace.arrow.types import tag, tagged
from headrace.arrow.values import Column, ipc_options, to_json
from headrace.contracts.column_rules import ColumnRules
from headrace.contracts.context import Context
from headrace.contracts.functions import user_code
from headrace.contracts.names import column_names, distinct_headers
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
    rules: ColumnRules
    context: Context

    def save(self, path: Path) -> Saved:
        """Call the function, and write its rows to `path`."""
        hasher, rows, faults = xxh3_128(), 0, list[HeadraceError]()
        with path.open("wb") as file:
            for table in even_batches(self._tables(self._items(faults))):
                content = _serialized(table)
                hasher.update(content)
                file.write(content)
                self.context.progress.show(f"calling {self.name}, {(rows := rows + len(table)):,} rows")
        return Saved(hasher.hexdigest(), rows, next(iter(faults), None))

    def save_again(self, earlier: Path, path: Path) -> None:
        """Write an earlier call's rows to `path`, under today's rules."""
        masking = Masking(self.rules, keeps_keys=True)
        with path.open("wb") as file:
            for table in saved_tables(earlier):
                if table.schema.equals(UNSTORABLE, check_metadata=True):
                    table = _unstorable([masking.rejected(json.loads(row)) for row in table[0].to_pylist()])
                else:
                    table = self._masked(table, masking)
                file.write(_serialized(table))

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
        masking = Masking(self.rules, keeps_keys=True)
        unstorable: list[Any] = []

        def set_aside(row: Row) -> None:
            unstorable.append(masking.rejected(json.loads(to_json(row), parse_float=str)))

        with user_code(self.name):
            for table in tables_of(items, self.name, set_aside):
                yield self._masked(table, masking) if self.rules.options else table
        if unstorable:
            yield _unstorable(unstorable)

    def _masked(self, table: pa.Table, masking: Masking) -> pa.Table:
        """A dropped column stays as NULLs, so that a misspelt name is still detected."""
        headers = distinct_headers(table.column_names)
        columns: list[Column] = []
        for field, values, *labels in zip(table.schema, table.columns, headers, column_names(headers), strict=True):
            rule = masking.rule_for(field, [field.name, *labels])
            if rule.is_dropped:
                columns.append((tagged(pa.field(field.name, pa.null()), dropped="yes"), pa.nulls(len(table))))
                continue
            if tag(field, "dropped"):
                self.context.note(f"{field.name} is NULL in the calls that were saved while it was left out.")
                field = field.remove_metadata()
            columns.append((saved_field(field, rule), masking.values(field, values, rule)))
        return table_of(columns) if columns else table


def _unstorable(rows: list[Any]) -> pa.Table:
    return pa.table([list(map(json.dumps, rows))], schema=UNSTORABLE)


def _serialized(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=ipc_options(table)) as stream:
        stream.write_table(table)
    return sink.getvalue()


def saved_tables(path: Path) -> Iterator[pa.Table]:
    with pa.OSFile(str(path)) as file:
        while file.tell() < file.size():
            yield pa.ipc.open_stream(file).read_all()
