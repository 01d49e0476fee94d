"""Finding the header in the first rows of a grid, be it a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from headrace.basics.errors import HeadraceError
from headrace.sources.files.formats.limits import MAX_COLUMNS

_MAX_TITLE_ROWS = 60
_NUMBER = re.compile(r"[-+(]?[$€£¥₹]? ?\.?\d[\d.,' ]*(?:[eE][-+]?\d+)? ?[$€£%]?\)?")
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}(?:[ T]\d.*)?")
_YEAR = re.compile(r"(?:19|20)\d\d")


class GridRow(NamedTuple):
    line: int
    cells: list[str]
    broken: bool = False

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())


class Header(NamedTuple):
    names: list[str]
    """A row with a value beyond these is ragged."""
    first_line: int
    """Of the header, or of the data when there is none."""
    is_present: bool
    notes: list[str]


def is_value(cell: str) -> bool:
    """Whether a cell holds a number or a date. A year may well be a column's name."""
    return _kind(cell) in ("number", "date")


def _kind(cell: str) -> str:
    cell = cell.strip()
    if not cell:
        return ""
    return (
        "year"
        if _YEAR.fullmatch(cell)
        else "date"
        if _DATE.fullmatch(cell)
        else "number"
        if _NUMBER.fullmatch(cell)
        else "text"
    )


def find_header(grid: Sequence[GridRow], header: bool | None) -> Header:
    """`header` is the user's word on whether the first row is one."""
    rows = [row for row in grid if row.filled]
    if not rows:
        raise HeadraceError("it is empty.", "If it is still being written, a later run will load it.")
    start = _below_title(rows) if header is None else 0
    top, below = rows[start], rows[start + 1 :]
    if top.broken:
        raise HeadraceError(f"line {top.line}, its header, has a quote that is not closed.", "Mend that line.")
    notes = []
    if start:
        lines = f"line {rows[0].line} was" if start == 1 else f"lines {rows[0].line} to {rows[start - 1].line} were"
        notes.append(f"{lines} taken for a title, and line {top.line} for the header.")
    is_present = header if header is not None else not _is_data(top, below)
    if not is_present and header is None:
        notes.append(
            f"line {top.line} looks like data, so there is no header. If it is one, say header=True (--header)."
        )
    names = top.cells if is_present else [""] * _most_common([len(row.cells) for row in rows[start:]])
    data = below if is_present else rows[start:]
    # Separators at the end of each line make columns with no name and no values.
    while names and not names[-1].strip() and not _mostly_filled(data, len(names) - 1, is_present):
        names = names[:-1]
    if len(names) > MAX_COLUMNS:
        raise HeadraceError(f"it has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}.", "Split it by columns.")
    return Header([name.strip() for name in names], top.line, is_present, notes)


def _mostly_filled(rows: Sequence[GridRow], column: int, has_header: bool) -> bool:
    filled = sum(1 for row in rows if len(row.cells) > column and row.cells[column].strip())
    return filled * 2 > len(rows) if has_header else filled > 0


def _most_common(values: list[int]) -> int:
    return Counter(values).most_common(1)[0][0]


def _below_title(rows: Sequence[GridRow]) -> int:
    """The last row that could be a header and has only titles above it."""
    length = _most_common([len(row.cells) for row in rows[len(rows) // 3 :]])
    start = 0
    for place, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        if row.filled < 2 or sum(map(is_value, row.cells)) * 2 >= row.filled:
            continue
        all_names = not any(map(is_value, row.cells))
        after_gap = place > 0 and row.line > rows[place - 1].line + 1
        over_values = place + 1 < len(rows) and any(map(is_value, rows[place + 1].cells))
        titles = (
            (above.filled * 2 <= row.filled and (all_names or after_gap or above.filled == 1 < row.filled - 1))
            or (all_names and after_gap and above.filled < row.filled)
            or (all_names and over_values and len(above.cells) != len(row.cells) == length)
            for above in rows[:place]
        )
        if place and all(titles):
            start = place
    return start


def _is_data(top: GridRow, below: Sequence[GridRow]) -> bool:
    """Whether the top row has numbers or dates in just the columns in which the rows below have them."""
    kinds = [_kind(cell) for cell in top.cells]
    if not any(kind in ("number", "date") for kind in kinds) or not below:
        return False
    counting = [cell.strip() for cell in top.cells if _kind(cell) == "number"]
    if (
        len(counting) > 2
        and all(map(str.isdigit, counting))
        and all(int(b) == int(a) + 1 for a, b in pairwise(counting))
    ):
        return kinds[0] == "number" and counting[0] != "0"  # months or questions by number, or the columns of pandas
    for column, kind in enumerate(kinds):
        seen = Counter(_kind(row.cells[column]) for row in below[:50] if len(row.cells) > column)
        del seen[""]
        usual = seen.most_common(1)[0][0] if seen else ""
        if kind and usual not in ("", "text") and {kind, usual} != {"year", "number"} and kind != usual:
            return False
    return True
