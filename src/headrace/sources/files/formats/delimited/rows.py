"""A delimited file as rows and rejects. Its blocks are parsed in a thread, and then classified in order."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import flat, text_bytes
from headrace.contracts.parts import Reject
from headrace.contracts.streams import Deferred, Note, Piece, Unreadable
from headrace.sources.files.formats.content import Content, Description, cut_short
from headrace.sources.files.formats.delimited.framing import Block, blocks
from headrace.sources.files.formats.delimited.layout import LINE_END, Layout, find_layout
from headrace.sources.files.formats.delimited.values import as_table, split
from headrace.sources.files.formats.grid.block import Cells
from headrace.sources.files.formats.grid.cells import GridRow
from headrace.sources.files.formats.grid.rows import is_ragged, table_rows
from headrace.sources.files.formats.grid.start import from_start
from headrace.sources.files.formats.limits import MAX_RECORD_BYTES, record_too_long
from headrace.sources.files.formats.text import encoding_of, utf8_chunks, wrong_encoding
from headrace.sources.files.options import FileOptions
from headrace.system.threads import in_threads

_WORTH_A_THREAD_BYTES = 32 << 10
_BROKEN_QUOTE = "a quote is not closed, or is misplaced"


class _Parsed(NamedTuple):
    cells: Cells
    notes: list[Note]
    block: Block


def read(content: Content, options: FileOptions, part: int) -> Iterator[Piece | Deferred | Description]:
    chunks = utf8_chunks(content, options.encoding)
    first, skipped = (next(chunks, b""), 0) if options.starts_at is None else _skip_to_start(chunks, options)
    layout = find_layout(first, options)
    above = layout.header.first_line - 1
    first = first[next(islice(LINE_END.finditer(first), above - 1, None)).end() if above else 0 :]
    header = layout.header
    header = header._replace(top_line=header.top_line + skipped, first_line=header.first_line + skipped)
    layout = layout._replace(header=header)
    facts = {"format": "delimited text", "encoding": encoding_of(content, options.encoding)}
    yield Description(facts | layout.dialect.facts() | {"header_line": header.line})
    framed = blocks(chain([first], chunks), layout.dialect, header.first_line, content.is_growing)
    last: list[Block] = []

    def copied() -> Iterator[Block]:
        for block in framed:
            last[:] = [block]
            yield block._replace(data=pa.py_buffer(block.data))

    following = copied()
    start = list(islice(following, 1))
    if start and start[0].is_last:  # one job for a small file, so a folder is read in parallel
        job = partial(_pieces, start, layout, options, part, content.may_pause)
        yield from job() if len(first) < _WORTH_A_THREAD_BYTES else [job]
    else:
        yield from _pieces(chain(start, following), layout, options, part, content.may_pause)
    if last and last[0].is_last:
        yield Description({"line_end": layout.line_end, "last_line_ended": last[0].unfinished_line is None})


def _pieces(
    framed: Iterable[Block], layout: Layout, options: FileOptions, part: int, may_pause: bool
) -> Iterator[Piece]:
    notes: list[Note] = []
    broken: dict[int, bytes] = {}
    unfinished_line = None

    def cells() -> Iterator[Cells]:
        nonlocal unfinished_line
        jobs = (partial(_parse, block, layout) for block in framed)
        for parsed in (job() for job in jobs) if isinstance(framed, list) else in_threads(jobs, threads=1):
            notes.extend(parsed.notes)
            broken.update(parsed.block.broken)
            unfinished_line = parsed.block.unfinished_line
            yield parsed.cells

    count = len(layout.header.names)
    for piece in table_rows(cells(), layout.header, options, part, [layout.dialect.delimiter] * count):
        if isinstance(piece, Reject) and is_ragged(piece):
            if piece.line == unfinished_line and len(piece.original) < max(count, 2) and not may_pause:
                error = cut_short(f", in line {piece.line}", "If it is whole, end it with a line break.")
                yield Unreadable(part, error)
            if piece.line in broken:
                piece = piece._replace(reason=_BROKEN_QUOTE, original=broken.pop(piece.line).decode())
            elif len(piece.original) == 1 and layout.dialect.misfit:
                piece = piece._replace(reason=layout.dialect.misfit)
        yield piece
    yield from notes


def _skip_to_start(chunks: Iterator[bytes], options: FileOptions) -> tuple[bytes, int]:
    """The bytes from the line of `starts_at`, and how many lines came before. Those may have another dialect."""
    between = re.compile(re.escape(options.delimiter) if options.delimiter else r"[,;|\t#*~^\x01\x1f]|  +")
    lines: list[bytes] = []
    skipped = 0

    def rows() -> Iterator[GridRow]:
        nonlocal lines, skipped
        for chunk in chain(chunks, [b""]):
            kept = lines[-2:]  # a header may need the next line to be recognized, and the last may be partial
            skipped += len(lines) - len(kept)
            done, lines = max(0, len(kept) - 1), (b"".join(kept) + chunk).splitlines(keepends=True)
            if lines and len(lines[-1]) > MAX_RECORD_BYTES:
                raise record_too_long(skipped + len(lines))
            if isinstance(start := options.starts_at, int):
                done = max(done, start - skipped - 1)
            for place in range(done, len(lines) - bool(chunk)):
                text = lines[place].decode(errors="replace")
                cells = [text] if text.startswith("# ") else between.split(text)
                yield GridRow(skipped + place + 1, [cell.strip(" \"'\r\n") for cell in cells])

    line = next(from_start(rows(), options.starts_at)).line
    return b"".join(lines[line - skipped - 1 :]) + next(chunks, b""), line - 1


def _parse(block: Block, layout: Layout) -> _Parsed:
    header, count = layout.header, len(layout.header.names)
    _require_utf8(block)
    width = max(layout.width, count)
    cells, lines, odd = split(block, layout._replace(width=header.short_width or layout.width))
    for place in range(cells.num_columns, width):
        cells = cells.append_column(str(place), pa.nulls(len(cells), pa.string()))
    joined = _rows_merged_by_quotes(cells) if layout.dialect.delimiter == "\t" and count > 2 else []
    notes = [
        f"the quoted value in line {lines[place]} looks like several rows. If it is, remove its quotes."
        for place in joined[:1]
    ]
    ragged, fixed = {line: [text.decode()] for line, text in block.broken}, {}
    odd.pop(header.line or 0, None)
    for line, values in odd.items():
        if (len(values) >= count - header.spare or len(values) == header.short_width) and not any(
            map(str.strip, values[count:])
        ):
            fixed[line] = (values[:count] + [""] * width)[:width]
        elif any(map(str.strip, values)):
            ragged[line] = values
    if fixed:
        lines = np.concatenate([lines, list(fixed)])
        order = np.argsort(lines, kind="stable")
        cells, lines = pa.concat_tables([cells, as_table(list(fixed.values()), width)]).take(order), lines[order]
    if header.is_present and len(lines) and lines[0] == header.first_line:
        cells, lines = cells.slice(1), lines[1:]
    return _Parsed(Cells(cells, lines, ragged), list(map(Note, [*block.notes, *notes])), block)


def _rows_merged_by_quotes(cells: pa.Table) -> list[int]:
    """The rows in which two stray quotes may have merged several rows into one value, judging by its tabs."""
    places = set()
    for column in cells.columns:
        if ord("\n") in text_bytes(values := flat(column)):
            breaks, tabs = (pc.count_substring(values, mark).fill_null(0).to_numpy() for mark in "\n\t")
            places.update(np.flatnonzero((breaks > 0) & (tabs == breaks * (cells.num_columns - 1))).tolist())
    return sorted(places)


def _require_utf8(block: Block) -> None:
    offsets = pa.py_buffer(np.array([0, len(block.data)], np.int32))
    try:
        pa.StringArray.from_buffers(1, offsets, block.data).validate(full=True)
        suspects = block.broken
    except pa.ArrowInvalid:
        suspects = [(int(block.lines[0]), bytes(block.data).lstrip(b"\r\n"))]
    for line, text in suspects:
        try:
            text.decode()
        except UnicodeDecodeError as error:
            raise wrong_encoding(error, line) from None
