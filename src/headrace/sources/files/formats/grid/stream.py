"""The entry point for formats that give their rows one by one."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from headrace.contracts.streams import Piece
from headrace.sources.files.formats.content import Description
from headrace.sources.files.formats.grid.block import Cells
from headrace.sources.files.formats.grid.cells import GridRow
from headrace.sources.files.formats.grid.header import SAMPLE_ROWS, find_header
from headrace.sources.files.formats.grid.rows import table_rows
from headrace.sources.files.formats.grid.start import from_start
from headrace.sources.files.options import FileOptions

_CELLS_AT_ONCE = 200_000


def read_rows(
    rows: Iterable[GridRow], options: FileOptions, part: int, separator: str = ";"
) -> Iterator[Piece | Description]:
    """Rows of text, of any lengths, as a table. `separator` is the columns' `untyped` tag."""
    rows = from_start(rows, options.starts_at)
    sample = list(islice(rows, SAMPLE_ROWS))
    header = find_header(sample, options)
    yield Description({"header_line": header.line})
    rows = (row for row in chain(sample, rows) if row.line >= header.first_line + header.is_present)
    count = len(header.names)
    yield from table_rows(_blocks(rows, count), header, options, part, [separator] * count)


def _blocks(rows: Iterator[GridRow], count: int) -> Iterator[Cells]:
    while True:
        batch = list(islice(rows, _CELLS_AT_ONCE // count))
        places = range(max([count, *(len(row.cells) for row in batch)]))
        columns = {str(at): pa.array([row.cell(at) or None for row in batch], pa.string()) for at in places}
        yield Cells(pa.table(columns), np.array([row.line for row in batch], np.int64))
        if not batch:
            return
