"""Rows that have a label in place of data: balances, the headings of sections, and the notes below a table."""

import re
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from headrace.arrow.batches import flat
from headrace.sources.files.formats.grid.block import Cells
from headrace.sources.files.formats.grid.cells import BALANCE, NOTE, GridRow, is_name, kind
from headrace.sources.files.formats.grid.header import Header
from headrace.sources.files.formats.grid.totals import says_total

MOST_NOTES = 24
_ACCOUNT = re.compile(r"equity|adjustment|offset")
"""Words in the name of an account, as in `Opening Balance Equity`."""
_AVERAGE = re.compile(r"(?i)(?:average|mean|median):?")


def is_balance(row: GridRow, header: Header) -> bool:
    """Whether the row has `Opening balance` or the like for its date or id, or its first value in such a column."""
    at, label = row.first
    if header.key is None or (at != header.key and ("date" in map(kind, row.cells) or _ACCOUNT.search(label))):
        return False  # a data row that lacks its id
    return bool(BALANCE.match(label)) or (at > header.key and any(map(BALANCE.match, header.names[at : at + 1])))


def is_heading(row: GridRow, header: Header) -> bool:
    """Whether the row is a section's heading: it has words in place of its date or id, and nothing else."""
    at, label = row.first
    return header.key is not None and at <= header.key and row.filled == 1 and _is_words(label)


def keyless_rows(block: Cells, header: Header) -> list[GridRow]:
    """A quick search for the rows that may be balances or headings."""
    if header.key is None or not (lines := block.with_words(header.key, or_nulls=True)):
        return []
    columns = block.cells.take(np.searchsorted(block.lines, lines)).columns
    is_filled = np.array([column.is_valid().to_numpy() for column in columns])
    is_alone = is_filled[: header.key + 1].any(0) & (is_filled.sum(0) == 1)
    is_under_balance = np.isin(is_filled.argmax(0), [at for at, name in enumerate(header.names) if BALANCE.match(name)])
    says_balance = pc.match_substring_regex(flat(pc.coalesce(*columns)), BALANCE.pattern).fill_null(False)
    return block.rows(np.array(lines)[is_alone | is_under_balance | np.asarray(says_balance)])


def notes_above(line: float, block: Cells, header: Header) -> list[GridRow]:
    """The notes between the last data row and `line`: the remarks there, from the first that is clearly a note."""
    notes, remarks = list[GridRow](), list[GridRow]()
    titles = set(map(_undated, header.titles))
    for row, above in pairwise(block.beside(line, -MOST_NOTES) if len(header.names) > 1 else ()):
        is_ragged = row.line in block.ragged
        is_title = row.is_rule or _undated(row) in titles or (np.isfinite(line) and _is_sentence(row))
        is_plain = is_title or (is_ragged and says_total(row)) or _is_note(row, above, header)
        is_total = says_total(row) and row.follows_blank(above) and not is_ragged
        if is_total or not (is_plain or is_ragged or _is_remark(row, header)):
            break
        remarks.append(row)
        notes = remarks.copy() if is_plain else notes
    return [row for row in notes if row.line in block.ragged or not is_balance(row, header)]


def _is_remark(row: GridRow, header: Header) -> bool:
    """Whether the row has only words in its first column, or a label that ends in a colon or replaces a number."""
    at, label = row.first
    may_be_id = label.isalpha() and row.filled == len(header.names) > 2  # as `guest` in a full row
    replaces_figure = at in header.figures and _is_words(label) and not may_be_id
    return is_name(label) and (label.endswith(":") or replaces_figure or len(row.words) == 1)


def _is_note(row: GridRow, above: GridRow, header: Header) -> bool:
    """Whether the row starts like a note, as `Source:`, or is a remark beyond a name after a blank line or a total."""
    if row.cell(0)[:1] == above.cell(0)[:1] == "#" or (row.is_labelled and above.is_labelled):
        return False  # in a table of tags, or of labels and their values
    if is_balance(row, header) or (row.filled == 1 and NOTE.match(row.cell(0))):
        return True
    if not _is_remark(row, header):
        return says_total(above) and bool(_AVERAGE.fullmatch(row.cell(0)))
    if says_total(above) and not says_total(row) and " " in " ".join(row.words):
        return True
    return row.follows_blank(above) and (row.filled > 1 or 0 in header.figures or row.is_labelled or _is_sentence(row))


def _is_words(label: str) -> bool:
    """Whether the label is words, and not a code such as `A4`."""
    return is_name(label) and (" " in label or label.isalpha())


def _is_sentence(row: GridRow) -> bool:
    return row.filled == 1 and len(row.cell(0).split()) > 3


def _undated(row: GridRow) -> str:
    return re.sub(r"\d+", "", " ".join(row.words))
