"""Finding further headers: another table's, which ends this table, or its own, repeated on a new page."""

from itertools import pairwise

import numpy as np

from headrace.sources.files.formats.grid.block import Cells
from headrace.sources.files.formats.grid.cells import NOTE, GridRow, figure_columns, is_name, is_usual_name, kind
from headrace.sources.files.formats.grid.header import Header
from headrace.sources.files.options import FileOptions

_MOST_TITLES = 6
_MOST_SUSPECTS = 300
"""The most candidates of one kind in a block. More blank lines are just spacing, and more words are values."""


def headers_in(block: Cells, before: Cells | None, header: Header, options: FileOptions) -> tuple[list[int], list[int]]:
    """The lines that repeat the header, and those of other headers, which may include the last row of `before`."""
    if len(header.names) < 2:
        return [], []
    last = before.all_lines[-1:].tolist() if before else []
    both = before + block if before else block
    rows = both.rows(last + _suspects(block, header, last[0] if last else header.first_line))
    repeats = [row.line for row in rows[len(last) :] if row.words in header.rows]
    others = (row for row in rows if row.words not in header.rows)
    return repeats, [row.line for row in others if is_header(row, both, header, options)]


def is_header(row: GridRow, block: Cells, header: Header, options: FileOptions) -> bool:
    """Whether `row` is another table's header: it has the header's names in other columns, or two of these hold.

    It follows a blank line or a note. It has a name of the header, or mostly usual names. It does not fit the columns.
    """
    names, own = [word for word in row.words if word], [name.lower() for name in header.names]
    if not row.could_be_header or len(names) < 2 or len(set(names)) < len(names):
        return False
    shared = [at for at, word in enumerate(row.words) if word and word in own]
    if len(shared) * 2 > len(names) and any(own[at : at + 1] != [row.words[at]] for at in shared):
        return True
    is_one_table = options.header and options.starts_at is None
    if is_one_table or not all(map(is_name, names)) or not (below := next(block.beside(row.line, 1), None)):
        return False
    kinds = {kind(row.cell(at)) for at in header.figures or figure_columns([below]) if below.has_figures}
    if kinds == {"text"} and 0 in header.figures[:-1] and not options.header:
        return True  # no data row has words for its id and for all its numbers
    has_other_width = len(row.words) == len(below.words) and (row.line in block.ragged or len(row.words) > len(own))
    usual = [name for name in names if " " not in name and is_usual_name(name)]
    # The file may be double-spaced.
    has_names = bool(shared or len(usual) * 2 > len(names)) and not below.follows_blank(row)
    return sum([_stands_apart(row, block), has_names, has_other_width or kinds - {""} == {"text"}]) > 1


def _stands_apart(row: GridRow, block: Cells) -> bool:
    """Whether only titles lie between the row and a blank line or a note above it."""
    for below, above in pairwise([row, *block.beside(row.line, -_MOST_TITLES - 1)]):
        if below.follows_blank(above) or NOTE.match(above.cell(0)):
            return True
        if above.filled > 1:
            break
    return False


def _suspects(block: Cells, header: Header, line_before: int) -> list[int]:
    """Candidate headers: lines that are ragged, closely follow a blank one, or have a header's name or a word for a
    number.
    """
    found, lines = set(block.ragged), block.all_lines
    has_gaps = len(lines) and lines[-1] - line_before > len(lines)
    gaps = np.flatnonzero(np.diff(lines, prepend=line_before) > 1) if has_gaps else ()
    for gap in gaps if len(gaps) <= _MOST_SUSPECTS else ():
        found.update(lines[gap : gap + _MOST_TITLES].tolist())
    names = {word for words in header.rows for word in words if word}
    others = block.with_words(0) if 0 in header.figures[:-1] else block.with_any(1, names)
    return sorted(found.union(block.with_any(0, names), others[:_MOST_SUSPECTS]))
