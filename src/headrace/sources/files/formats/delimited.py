"""Delimited text: CSV and its relatives."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from headrace.basics.errors import HeadraceError
from headrace.basics.parts import Reject
from headrace.sources.base import Job, Note, Piece
from headrace.sources.files.formats.archives import Content
from headrace.sources.files.formats.dialect import SAMPLE_ROWS, Dialect, find_dialect
from headrace.sources.files.formats.framing import Block, blocks
from headrace.sources.files.formats.grid import grid_rows
from headrace.sources.files.formats.header import Header, find_header
from headrace.sources.files.formats.text import utf8_chunks, wrong_encoding
from headrace.sources.files.options import FileOptions

_SAMPLE_BYTES = 128 << 10
_LINE_END = re.compile(rb"\r\n|\n|\r")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\r\n]')


class Layout(NamedTuple):
    dialect: Dialect
    header: Header
    width: int
    """How many values most rows have, counting empty ones at the end."""
    quotes_all: bool
    """Then `""` is how the file writes a gap. Otherwise it is empty text, as in PostgreSQL."""


def read(content: Content, options: FileOptions, part: int) -> Iterator[Piece | Job]:
    chunks = utf8_chunks(content, options.encoding)
    first = next(chunks, b"")
    layout = find_layout(first, options)
    yield from map(Note, layout.header.notes)
    line = layout.header.first_line
    above = next(islice(_LINE_END.finditer(first), line - 2, None)).end() if line > 1 else 0
    for block in blocks(chain([first[above:]], chunks), layout.dialect, line):
        yield partial(_parse, block._replace(data=pa.py_buffer(block.data)), layout, part)


def find_layout(start: bytes, options: FileOptions) -> Layout:
    """From the first bytes of a file."""
    end = _LINE_END.search(start, _SAMPLE_BYTES)
    sample = start[: end.end() if end else None].decode(errors="replace")
    if sample.count("\0") > 8 and sample.count("\0") * 50 > len(sample):
        raise HeadraceError("it is not text.", 'If it is UTF-16 with no byte-order mark, say encoding="utf-16-le".')
    delimiter = options.delimiter
    if hint := _EXCEL_HINT.match(sample):
        delimiter, sample = delimiter or hint[1], sample[hint.end() - 1 :]
    dialect = find_dialect(sample, delimiter)
    grid = list(islice(dialect.rows(sample), SAMPLE_ROWS))
    header = find_header(grid, options.header)
    widths = Counter(
        len(row.cells) for row in grid if row.line >= header.first_line and len(row.cells) >= len(header.names)
    )
    top = next(islice(re.finditer(r"[^\r\n]*(?:\r\n|\n|\r|$)", sample), header.first_line - 1, None))[0]
    quotes_all = top.count(dialect.quote) >= 2 * len(header.names)
    return Layout(dialect, header, widths.most_common(1)[0][0], quotes_all)


def _parse(block: Block, layout: Layout, part: int) -> list[Piece]:
    names = layout.header.names
    _require_utf8(block)
    cells, lines, odd = _split(block, layout)
    rejects = [
        Reject(part, line, "a quote is not closed, or is misplaced", text.decode()) for line, text in block.broken
    ]
    mended = {}
    for line, values in odd.items():
        if len(values) >= len(names) and not any(map(str.strip, values[len(names) :])):
            mended[line] = [value or None for value in values[: len(names)]] + [None] * (layout.width - len(names))
        elif any(map(str.strip, values)):
            rejects.append(Reject(part, line, f"the row has {len(values)} values, and the header {len(names)}", values))
    for reject in rejects:
        if reject.line == block.unfinished_line and (reject.line not in odd or len(reject.original) < len(names)):
            raise HeadraceError(
                f"it is cut short, in line {reject.line}.",
                "If it is still being written, a later run will load it. If it is whole, end it with a line break.",
            )
    if mended:
        extra = pa.table(
            [pa.array(column, pa.string()) for column in zip(*mended.values(), strict=True)], cells.column_names
        )
        lines = np.concatenate([lines, list(mended)])
        order = np.argsort(lines, kind="stable")
        cells, lines = pa.concat_tables([cells, extra]).take(order), lines[order]
    if layout.header.is_present and len(lines) and lines[0] == layout.header.first_line:
        cells, lines = cells[1:], lines[1:]
    return [*grid_rows(cells, pa.array(lines), names, part, layout.dialect.delimiter), *rejects]


def _split(block: Block, layout: Layout) -> tuple[pa.Table, np.ndarray, dict[int, list[str]]]:
    """The rows of the usual width and their lines, and the values of every other row by its line."""
    dialect = layout.dialect
    columns = dict.fromkeys(map(str, range(layout.width)), pa.string())
    if not len(block.lines):
        return pa.schema(columns).empty_table(), block.lines, {}
    odd: dict[int, str] = {}

    def set_aside(row: csv.InvalidRow) -> str:
        odd[row.number - 1] = row.text
        return "skip"

    cells = csv.read_csv(
        pa.BufferReader(block.data),
        csv.ReadOptions(column_names=list(columns), use_threads=False, block_size=len(block.data) + 1),
        csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=dialect.quote,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        csv.ConvertOptions(
            column_types=columns,
            check_utf8=False,
            null_values=["", " "] if block.padded else [""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=layout.quotes_all,
        ),
    )
    if block.padded:
        cells = pa.table([cells[0], *(pc.ascii_ltrim(column, " ") for column in cells.columns[1:])], list(columns))
    standard = dialect._replace(backslash=False, padded=block.padded)
    values = {int(block.lines[row]): next(standard.rows(text + "\n")).cells for row, text in odd.items()}
    return cells, np.delete(block.lines, list(odd)), values


def _require_utf8(block: Block) -> None:
    offsets = pa.py_buffer(np.array([0, len(block.data)], np.int32))
    try:
        pa.StringArray.from_buffers(1, offsets, block.data).validate(full=True)
        suspects = block.broken
    except pa.ArrowInvalid:
        suspects = [(int(block.lines[0]), bytes(block.data))]
    for line, text in suspects:
        try:
            text.decode()
        except UnicodeDecodeError as error:
            raise wrong_encoding(error, line) from None
