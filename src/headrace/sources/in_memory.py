"""Rows in memory, in place of a pipeline's source."""

from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from headrace.arrow.batches import as_text, table_of
from headrace.arrow.types import tag, tagged
from headrace.arrow.values import Column
from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger
from headrace.contracts.parts import Part
from headrace.contracts.spelling import Spelling
from headrace.contracts.streams import Listing, Reader, Rows, StreamInfo
from headrace.sources.base import Source
from headrace.sources.files import Files
from headrace.sources.python_rows import tables_of


class InMemory(Source, Reader):
    """A source of `data`, with the options of the source `own`. If that is `Files`, values are typed as a
    file's are.
    """

    info = StreamInfo()

    def __init__(self, data: Any, own: Source) -> None:
        self._data, self._own = data, own
        self.exclude, self.include, self.hash = own.column_rules()

    def spelling(self) -> Spelling:
        return self._own.spelling()

    def open(self, context: Context) -> Reader:
        return self

    def listing(self, ledger: Ledger, known: Mapping[str, Part]) -> Listing:
        return Listing([Part("data", "")])

    def read(self, parts: Any, *, remote: bool = False) -> Iterator[Any]:
        line = 1
        for table in tables_of(self._data, "preview's caller"):
            if isinstance(self._own, Files):
                table = table_of(map(_as_in_a_file, table.schema, table.columns))
            yield Rows(table, parts[0].id, pa.array(range(line, line := line + len(table)), pa.int64()))


def _as_in_a_file(field: pa.Field, values: pa.ChunkedArray) -> Column:
    if tag(field, "sql") == "jsonb" or pa.types.is_binary(field.type):
        return field, values
    is_text = pa.types.is_string(field.type) and not tag(field, "sql")
    return tagged(pa.field(field.name, pa.string()), untyped="," if is_text else "plain"), as_text(values)
