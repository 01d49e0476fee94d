"""Many small files with one header, as one batch.

Detecting a file's dialect, header and totals takes far longer than reading a few rows. So a plainly regular file skips
detection. Any other file takes the usual path, which must give the same rows.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from headrace.contracts.streams import Heading, Rows
from headrace.sources.files.formats.delimited.values import as_table
from headrace.sources.files.formats.grid.cells import form, is_value
from headrace.sources.files.formats.grid.rows import text_schema
from headrace.sources.files.formats.grid.totals import mentions_total
from headrace.sources.files.options import FileOptions

_MOST_BYTES = 8 << 10
_SUFFIXES = (".csv", ".tsv", ".txt")
_CELLS_AT_ONCE = 100_000
_NAME = r"[^\W\d](?:[\w .()%-]{0,80}[\w.)%])?"
_HEADER = re.compile(rf"{_NAME}([,;|\t]){_NAME}(?:\1{_NAME}){{0,199}}")


class _Shape(NamedTuple):
    delimiter: str
    schema: pa.Schema
    body: re.Pattern[str]
    heading: Heading
    words: frozenset[str]


class SmallFiles:
    def __init__(self, options: FileOptions) -> None:
        self._options = options
        self._shape: _Shape | None = None
        self._rows: list[list[str]] = []
        self._parts: list[int] = []
        self._lines: list[int] = []
        self._ready: list[Rows] = []

    def add(self, path: Path, name: str, size: int, part: int) -> bool:
        """Add a file's rows to the batch. Returns False if the file must take the usual path."""
        options = self._options
        has_options = options.record or options.encoding or options.starts_at or options.widths
        if has_options or options.header is False or size > _MOST_BYTES or not name.lower().endswith(_SUFFIXES):
            return False
        with path.open("rb", buffering=0) as file:
            data = file.read(size + 1)
        header, _, body = data.decode("utf-8-sig", "replace").replace("\r\n", "\n").partition("\n")
        shape = _shape(header, options.delimiter)
        if len(data) != size or not shape or not shape.body.fullmatch(body) or mentions_total(data[len(header) :]):
            return False
        rows = [line.split(shape.delimiter) for line in body[:-1].split("\n")]
        if not any(map(is_value, rows[0])):  # the row may hold units, or the header may be data
            return False
        has_names = not shape.words.isdisjoint(cell.strip().lower() for row in rows for cell in row[:2])
        if has_names or len({row[0][0].isalpha() for row in rows}) > 1:  # a second header, or a balance
            return False
        if shape is not self._shape or len(self._rows) * len(shape.schema) > _CELLS_AT_ONCE:
            self._finish_batch()
        self._shape = shape
        self._rows += rows
        self._parts += [part] * len(rows)
        self._lines += range(2, len(rows) + 2)
        return True

    def batches(self, *, finish: bool) -> Iterator[Rows]:
        """The full batches or, with `finish`, all the rows that were added."""
        if finish:
            self._finish_batch()
        while self._ready:
            yield self._ready.pop(0)

    def _finish_batch(self) -> None:
        if self._shape and self._rows:
            schema = self._shape.schema
            data = pa.Table.from_arrays(as_table(self._rows, len(schema)).columns, schema=schema)
            self._ready.append(Rows(data, pa.array(self._parts), pa.array(self._lines), self._shape.heading))
            self._rows, self._parts, self._lines = [], [], []


@lru_cache(maxsize=64)
def _shape(header: str, named_delimiter: str | None) -> _Shape | None:
    """For a header of plain words: lines with as many values, none quoted, and the first two of them filled."""
    found = _HEADER.fullmatch(header)
    if not found or named_delimiter not in (None, found[1]):
        return None
    names, between = header.split(found[1]), re.escape(found[1])
    if any(map(form, names)):
        return None
    value = rf"""(?!')[^{between}"\\\0-\x1f\ufeff\ufffd]*+"""
    filled = rf"(?![\s{between}]){value}"
    line = rf"{filled}{between}{filled}(?:{between}{value}){{{len(names) - 2}}}\n"
    schema = text_schema(tuple(names), (found[1],) * len(names))
    words = frozenset(map(str.lower, names))
    return _Shape(found[1], schema, re.compile(f"(?:{line})+"), Heading(names, {}, []), words)
