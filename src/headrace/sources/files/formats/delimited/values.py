"""Splitting a block of well-formed records into their values."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from headrace.arrow.batches import flat, text_bytes
from headrace.sources.files.formats.delimited.dialect import Dialect
from headrace.sources.files.formats.delimited.framing import Block
from headrace.sources.files.formats.delimited.layout import Layout
from headrace.sources.files.formats.delimited.rewriting import Rewriter
from headrace.sources.files.formats.limits import MAX_CELLS

_WORTH_ARROW_BYTES = 4 << 10
"""Arrow's reader hands each call to another thread, so Python's is faster for a smaller block."""

OddRows = dict[int, list[str]]


def split(block: Block, layout: Layout) -> tuple[pa.Table, np.ndarray, OddRows]:
    """The rows of the usual width and their lines, and the values of every other row by its line."""
    rewriter = (block.dialect or layout.dialect).rewriter
    dialect = (block.dialect or layout.dialect).plain._replace(backslash=False, padded=block.padded)
    data = block.data if len(block.lines) else b""
    # Python's reader does not distinguish `""` from an empty field.
    if len(data) < _WORTH_ARROW_BYTES and (not dialect.quote or dialect.quote * 2 not in str(data, "utf-8")):
        rows = [row.cells for row in dialect.rows(str(data, "utf-8")) if row.cells]
        odd = {place: row for place, row in enumerate(rows) if len(row) != layout.width}
        cells = as_table([row for row in rows if len(row) == layout.width], layout.width)
    else:
        cells, odd = _split_by_arrow(block, dialect, layout)
    if rewriter and rewriter.stand_ins:
        cells = pa.table([_restored(column, rewriter) for column in cells.columns], cells.column_names)
        odd = {place: list(map(rewriter.restored, values)) for place, values in odd.items()}
    by_line = {int(block.lines[place]): values for place, values in odd.items()}
    return cells, np.delete(block.lines, list(odd)) if odd else block.lines, by_line


def as_table(rows: Sequence[Sequence[str]], width: int) -> pa.Table:
    """A table of rows of `width` values, as `split` gives it. An empty value is null."""
    values = [tuple([value or None for value in row]) for row in rows]
    return pa.Table.from_batches([pa.RecordBatch.from_struct_array(pa.array(values, _row_type(width)))])


def _restored(column: pa.ChunkedArray, rewriter: Rewriter) -> pa.Array:
    values = flat(column)
    for stand_in, meaning in rewriter.stand_ins.items():
        if stand_in.encode()[0] in text_bytes(values):
            values = pc.replace_substring(values, stand_in, meaning)
    return values


def _split_by_arrow(block: Block, dialect: Dialect, layout: Layout) -> tuple[pa.Table, OddRows]:
    names = _row_type(layout.width).names
    odd: OddRows = {}

    def set_aside(row: csv.InvalidRow) -> str:
        is_endless = row.actual_columns > MAX_CELLS
        odd[row.number - 1] = [row.text] if is_endless else next(dialect.rows(row.text + "\n")).cells
        return "skip"

    cells = csv.read_csv(
        pa.BufferReader(block.data),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block.data) + 1),
        csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=dialect.quote or False,
            newlines_in_values=True,
            invalid_row_handler=set_aside,
        ),
        _as_text(layout.width, layout.quotes_all),
    )
    if block.padded:
        trimmed = [pc.ascii_trim(column, " ") for column in cells.columns]
        cells = pa.table([pc.if_else(pc.equal(column, ""), None, column) for column in trimmed], names)
    return cells, odd


@lru_cache(maxsize=64)
def _row_type(width: int) -> pa.StructType:
    return pa.struct((str(place), pa.string()) for place in range(width))


@lru_cache(maxsize=64)
def _as_text(width: int, quotes_all: bool) -> csv.ConvertOptions:
    return csv.ConvertOptions(
        column_types=pa.schema(_row_type(width)),
        check_utf8=False,
        null_values=[""],
        strings_can_be_null=True,
        quoted_strings_can_be_null=quotes_all,
    )
