"""The rows below a header, block by block, less those that are not data."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.types import tagged
from headrace.contracts.names import distinct_headers
from headrace.contracts.options import option
from headrace.contracts.parts import REPEATED_HEADER, SUBTOTAL, TITLE, TOTALS, Reject
from headrace.contracts.streams import Heading, Note, Piece, Rows
from headrace.errors import HeadraceError
from headrace.sources.files.formats.grid.block import Cells
from headrace.sources.files.formats.grid.cells import BLANKS
from headrace.sources.files.formats.grid.ends import headers_in, is_header
from headrace.sources.files.formats.grid.header import Header
from headrace.sources.files.formats.grid.notes import MOST_NOTES, is_balance, is_heading, keyless_rows, notes_above
from headrace.sources.files.formats.grid.totals import Totals
from headrace.sources.files.options import FileOptions

_MOST_TABLES = 10
_LARGE_BYTES = 1 << 20
_UNITS = "the row belongs to the header: it holds units, or a rule"
TO_KEEP = ': to load it, say totals="keep" (--totals keep)'


def table_rows(
    blocks: Iterable[Cells], header: Header, options: FileOptions, part: int, separators: Sequence[str]
) -> Iterator[Piece]:
    """Rows and rejects, as far as the table goes. `separators` are the columns' `untyped` tags."""
    yield from map(Note, header.notes)
    if header.top_line < header.first_line:
        yield Note(f"lines {header.top_line} to {header.first_line} were taken for one header.")
    totals = Totals(options.totals)
    schema = text_schema(tuple(header.names), tuple(separators))
    for block, reasons, end in _table(blocks, header, options):
        reasons = _misfits(block, header) | reasons
        data = block.without(reasons)
        if sums := totals.lines(data, is_last=end is not None):
            reasons |= dict.fromkeys(sums, SUBTOTAL)
            data = data.without(sums)
            if end and (not len(data.lines) or data.lines[-1] < sums[-1]):
                reasons[sums[-1]] = TOTALS
        yield _named(data, header, schema, part)
        for line, cells, _ in block.rows(sorted(reasons)):
            yield Reject(part, line, reasons[line], block.ragged.get(line) or [cell or None for cell in cells])
        if end and math.isfinite(end):
            yield Note(f"the table ends above line {end}, where another begins.")
    if totals.category and not options.totals:
        yield Note(
            f"line {totals.category} was loaded as data, though it looks like a total of the rows above it."
            ' To leave such rows out, say totals="reject" (--totals reject).'
        )


def _table(
    blocks: Iterable[Cells], header: Header, options: FileOptions
) -> Iterator[tuple[Cells, dict[int, str], float | None]]:
    """Each block, its reject reasons by line and, with the last block, the line at which the table ends."""
    reasons: dict[int, str] = {}
    held: Cells | None = None
    end = math.inf
    blocks = map(_without_empty_rows, blocks)
    for block in blocks:
        both = held + block if held else block
        repeats, others = headers_in(block, held, header, options)
        if others and options.starts_at is None:
            raise _several_tables(others, both, blocks, header, options)
        reasons |= _asides(block, header, options)
        for line in repeats:
            reasons |= {row.line: TITLE for row in notes_above(line, both, header)}
            reasons[line] = REPEATED_HEADER
        if header.has_units and not held:
            reasons |= dict.fromkeys(block.all_lines[:1].tolist(), _UNITS)
        if others:
            end = others[0]
            held = both.without(both.all_lines[both.all_lines >= end].tolist())
            break
        # A block waits for the next, which may show that its last rows are notes or titles.
        if held and (len(block.all_lines) > MOST_NOTES or block.cells.nbytes > _LARGE_BYTES):
            yield held, _within(held, reasons), None
            both = block
        held = both
    if held:
        yield held, _within(held, reasons) | _notes_below(held, end, header, options), end


def _several_tables(
    others: list[int], block: Cells, rest: Iterable[Cells], header: Header, options: FileOptions
) -> HeadraceError:
    """The error for a file of several tables. `others` are the headers in `block`, and `rest` may have more."""
    lines = [header.top_line, *others]
    vouched = replace(options, header=True, starts_at=None if header.line == 1 else header.line)
    stays_apart = any(is_header(row, block, header, vouched) for row in block.rows(others))
    way_to_one = f" If it is all one table, say {say}." if (say := _header_option(header)) and not stays_apart else ""
    for before, following in pairwise(chain([block], rest)):
        lines += (line for line in headers_in(following, before, header, options)[1] if line not in lines)
        if len(lines) > _MOST_TABLES:
            break
    del lines[_MOST_TABLES:]
    return HeadraceError(
        f"it has a second header, so it holds several tables, which start at lines {', '.join(map(str, lines))}.",
        f"Choose one with {' or '.join(option('starts_at', line) for line in lines)}.{way_to_one}",
    )


def _asides(block: Cells, header: Header, options: FileOptions) -> dict[int, str]:
    reasons = {}
    for row in keyless_rows(block, header) if options.totals != "keep" else ():
        if is_balance(row, header):
            reasons[row.line] = f"{SUBTOTAL} or a balance{TO_KEEP}"
        elif is_heading(row, header):
            reasons[row.line] = f"{TITLE} or a note{TO_KEEP}"
    return reasons


def _notes_below(block: Cells, end: float, header: Header, options: FileOptions) -> dict[int, str]:
    """The reject reasons for notes below the table. A summary, which has several values, follows the
    `totals` option.
    """
    reasons = {}
    for row in notes_above(end, block, header):
        is_summary = row.filled > 1 and row.line not in block.ragged and not row.is_rule
        if not (is_summary and options.totals == "keep"):
            reasons[row.line] = "the row is a note below the table" + TO_KEEP * is_summary
    return reasons


def _within(block: Cells, reasons: dict[int, str]) -> dict[int, str]:
    """Remove the block's lines from `reasons`, and return them."""
    lines = block.all_lines[np.isin(block.all_lines, list(reasons))].tolist() if reasons else []
    return {line: reasons.pop(line) for line in lines}


def _without_empty_rows(block: Cells) -> Cells:
    lines = block.where(0, lambda cells: pc.less(cells, "!").fill_null(True))
    if not lines:
        return block
    places = pa.array(np.searchsorted(block.lines, lines))
    for column in block.cells.columns:
        places = places.filter(pc.equal(pc.utf8_trim(column.take(places), BLANKS).fill_null(""), ""))
    return block.without(block.lines[places.to_numpy()].tolist())


def _misfits(block: Cells, header: Header) -> dict[int, str]:
    count = len(header.names)
    reasons = {
        line: f"the row has {len(values)} value{'s' * (len(values) > 1)}, and the header {count}"
        for line, values in block.ragged.items()
    }
    for column in range(count, block.cells.num_columns):
        if _holds_any(block.cells[column]):
            beyond = block.where(column, lambda cells: pc.not_equal(pc.utf8_trim(cells, BLANKS), "").fill_null(False))
            is_unnamed = column < count + header.unnamed - header.spare
            way_on = f": to load them, say {option}" if is_unnamed and (option := _header_option(header)) else ""
            reasons |= dict.fromkeys(beyond, f"the row has values beyond the last column of the header{way_on}")
    return reasons


def _header_option(header: Header) -> str:
    """The options that force this header. Empty unless it is one row."""
    if not header.is_present or header.top_line < header.first_line:
        return ""
    if header.line == 1:
        return "header=True (--header)"
    return f"starts_at={header.line}, header=True (--starts-at {header.line} --header)"


def is_ragged(reject: Reject) -> bool:
    return bool(re.match(r"the row has \d", reject.reason))


def _named(block: Cells, header: Header, schema: pa.Schema, part: int) -> Rows:
    """The block under the header's names, without unnamed, empty columns at its edges."""
    start, stop = 0, len(header.names)
    while header.is_present and start < stop - 1 and not (header.names[start] or _holds_any(block.cells[start])):
        start += 1
    while stop > max(start + 1, len(header.names) - header.spare) and not _holds_any(block.cells[stop - 1]):
        stop -= 1
    data = pa.Table.from_arrays(block.cells.columns[start:stop], schema=pa.schema(islice(schema, start, stop)))
    heading = Heading(header.names[start:stop], header.pieces, header.nearby)
    return Rows(data, part, pa.array(block.lines, pa.int64()), heading)


def _holds_any(column: pa.ChunkedArray) -> bool:
    return bool(column.null_count < len(column))


@lru_cache(maxsize=64)
def text_schema(names: tuple[str, ...], separators: tuple[str, ...]) -> pa.Schema:
    """A schema of text columns, tagged for type inference."""
    fields = zip(distinct_headers(names), separators, strict=False)
    return pa.schema(tagged(pa.field(name, pa.string()), untyped=separator) for name, separator in fields)
