"""Finding the header in the first rows of a grid, be it a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from headrace.basics.errors import HeadraceError
from headrace.sources.files.formats.limits import MAX_CELLS, require_few_columns

SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 60
_KINDS = re.compile(
    r"\s*(?:(?P<year>(?:19|20)\d\d)|(?P<date>\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}(?:[ T]\d.*)?)"
    r"|(?P<number>[-+(]?[$€£¥₹]? ?\.?\d[\d.,' ]*+(?:[eE][-+]?\d+)? ?[$€£%]?\)?))\s*"
)
_NEVER_A_NAME = re.compile(
    r"(?i)(?P<email>[^\s@]+@[^\s@]+\.[a-z]{2,})|(?P<url>https?://\S+)|(?P<time>\d\d?:\d\d(?::[\d.]+)?(?: ?[ap]m)?)"
    r"|(?P<hash>(?=.*\d)[\da-f]{8}[\da-f-]{16,})|(?P<phone>[+(]*\d[\d() -]{8,}\d)"
)
_CODE = re.compile(r"(\D{1,8})\d{3,}")
_UNIT = re.compile(
    r"(?i)[\[(].{0,20}[\])]|[:=+-]{3,}|[%$€£¥₹]|°[cf]?|(?:[kmcµn]?[gmlsw]|[km]?wh|[khm]?(?:pa|hz)|h|min|sec|mi|ft|in|lbs?"
    r"|oz|pcs|units?|count|days|years|hours|percent|usd|eur|gbp|chf|ppm|mph|deg ?[cf]?)[23²³]?(?:/\w{1,4})?"
)


class GridRow(NamedTuple):
    line: int
    cells: list[str]
    broken: bool = False

    @property
    def filled(self) -> int:
        return sum(map(bool, map(str.strip, self.cells)))


class Header(NamedTuple):
    names: list[str]
    """A row with a value beyond these is ragged."""
    first_line: int
    """Of the header, or of the data when there is none."""
    is_present: bool
    notes: list[str]
    units_line: int | None = None
    """A line below the header that is part of it."""

    @property
    def line(self) -> int | None:
        return self.first_line if self.is_present else None


def is_value(cell: str) -> bool:
    """Whether a cell holds a number or a date. A year may well be a column's name."""
    return _kind(cell) in ("number", "date")


def is_number(cell: str) -> bool:
    return _kind(cell) in ("number", "year")


def _kind(cell: str) -> str:
    found = _KINDS.fullmatch(cell)
    return (found.lastgroup or "") if found else "text" if cell.strip() else ""


def find_header(grid: Sequence[GridRow], header: bool | None) -> Header:
    """`header` is the user's word on whether the first row is one."""
    require_few_columns(max((len(row.cells) for row in grid[:2]), default=0), MAX_CELLS)
    rows = [row for row in grid if any(map(str.strip, row.cells))]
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
    if is_present and header is None and (name := _name_among_values(top, below)):
        notes.append(
            f"line {top.line} was taken for the header, though {name!r} is also a value below it."
            " If it is data, say header=False (--no-header)."
        )
    names = top.cells if is_present else [""] * _most_common([len(row.cells) for row in rows[start:]])
    data = below if is_present else rows[start:]
    # Separators at the end of each line make columns with no name and no values.
    count = len(names)
    while count > 1 and not names[count - 1].strip() and not _mostly_filled(data, count - 1, is_present):
        count -= 1
    require_few_columns(count)
    units_line = below[0].line if is_present and len(below) > 1 and _holds_units(below[0], below[1]) else None
    return Header([name.strip() for name in names[:count]], top.line, is_present, notes, units_line)


def _holds_units(row: GridRow, below: GridRow) -> bool:
    """`kg` or `[EUR]` above a number, and no value in the whole row. Or the dashes under a printed header."""
    cells = [cell.strip() for cell in row.cells]
    if any(map(_KINDS.fullmatch, cells)):
        return False
    pairs = list(zip(cells, below.cells, strict=False))
    if any(_kind(under) == "text" and cell.strip("-") and not _UNIT.fullmatch(cell) for cell, under in pairs):
        return False  # a name beside marks for withheld figures, as in `Ohio,(D),(D)`
    over_numbers = [cell for cell, under in pairs if cell and is_number(under)]
    if over_numbers:
        return sum(bool(_UNIT.fullmatch(cell)) for cell in over_numbers) * 2 >= len(over_numbers) and (
            sum(bool(_UNIT.fullmatch(cell)) or cell in ("", "-") for cell in cells) * 2 >= len(cells)
        )
    return all(re.fullmatch(r"[:=+-]{3,}|", cell) for cell in cells)


def _mostly_filled(rows: Sequence[GridRow], column: int, has_header: bool) -> bool:
    filled = sum(1 for row in rows if len(row.cells) > column and row.cells[column].strip())
    return filled * 2 > len(rows) if has_header else filled > 0


def _most_common(values: list[int]) -> int:
    return max(dict.fromkeys(values), key=values.count)


def _below_title(rows: Sequence[GridRow]) -> int:
    """The last row that could be a header and has only titles above it."""
    if comments := _comments(rows):
        return comments
    length = _most_common([len(row.cells) for row in rows[len(rows) // 3 :]])
    if len(rows[0].cells) == length == rows[0].filled:  # as full as any row, which in the usual file is the header
        return int(len(rows) > 2 and _is_caption(*rows[:3]))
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
        if place and all(titles) and (all_names or after_gap or not _is_data(row, rows[place + 1 :])):
            start = place
    return start


def _comments(rows: Sequence[GridRow]) -> int:
    """How many lines that start with `#` stand above a row of names. A header may start so too, as `# of items`."""
    count = next((place for place, row in enumerate(rows) if not row.cells[0].startswith("#")), 0)
    if not 0 < count < len(rows) - 1:
        return 0
    last, names, below = rows[count - 1 : count + 2]
    if names.filled < len(below.cells) or any(map(_KINDS.fullmatch, names.cells)):
        return 0
    is_prose = any(cell.startswith(" ") for cell in last.cells[1:]) and any(map(is_value, below.cells))
    return count if is_prose or len(last.cells) != len(names.cells) else 0


def _name_among_values(top: GridRow, below: Sequence[GridRow]) -> str:
    """In a table of nothing but text, the one sign that the top row may be data."""
    if not below or any(map(_KINDS.fullmatch, below[0].cells)):
        return ""
    rows = (row.cells for row in below if row.cells[-1] != top.cells[-1] or row.cells[0] != top.cells[0])
    return next(
        (name for cells in rows for name, cell in zip(top.cells, cells, strict=False) if name == cell != ""), ""
    )


def _form(cell: str) -> object:
    """What an address, a time or a code such as `INV-001` shares with others of its kind. None for other text."""
    if found := _NEVER_A_NAME.fullmatch(cell := cell.strip()):
        return None if _KINDS.fullmatch(cell) else found.lastgroup
    return (found[1], len(cell)) if (found := _CODE.fullmatch(cell)) and not _KINDS.fullmatch(cell) else None


def _is_like_those_below(top: GridRow, below: Sequence[GridRow]) -> bool:
    """Whether some cell has the form of all those below it, and none is a word above numbers or dates."""
    alike = False
    for column, cell in enumerate(top.cells if any(map(_form, top.cells)) else ()):
        under = [row.cells[column] for row in below[:50] if len(row.cells) > column and row.cells[column].strip()]
        if under and _kind(cell) == "text" and not _form(cell) and all(map(_KINDS.fullmatch, under)):
            return False
        alike = alike or (_form(cell) is not None and set(map(_form, under)) == {_form(cell)})
    return alike


def _is_caption(top: GridRow, second: GridRow, third: GridRow) -> bool:
    """Whether a row as wide as the table is a title all the same: it stands apart, above a row of names."""
    if second.line == top.line + 1 or third.line > second.line + 1 or any(map(_KINDS.fullmatch, second.cells)):
        return False
    if len(top.cells) == 1:
        return is_value(third.cells[0]) or len(top.cells[0].split()) > len(second.cells[0].split()) + 2
    return second.filled == top.filled and any(is_value(cell) or ": " in cell for cell in top.cells)


def _is_data(top: GridRow, below: Sequence[GridRow]) -> bool:
    """Whether the top row has numbers, dates or codes in just the columns in which the rows below have them."""
    if _is_like_those_below(top, below):
        return True
    kinds = [_kind(cell) for cell in top.cells]
    if not any(kind in ("number", "date") for kind in kinds):
        return False
    if not below:
        return True
    counting = [cell.strip() for cell in top.cells if _kind(cell) == "number"]
    if (
        len(counting) > 2
        and all(map(str.isdigit, counting))
        and all(int(b) == int(a) + 1 for a, b in pairwise(counting))
    ):
        return kinds[0] == "number" and counting[0] != "0"  # months or questions by number, or the columns of pandas
    agrees = False
    for column, kind in enumerate(kinds):
        seen = Counter(_kind(row.cells[column]) for row in below[:50] if len(row.cells) > column)
        del seen[""]
        usual = seen.most_common(1)[0][0] if seen else ""
        if kind and usual not in ("", "text") and {kind, usual} != {"year", "number"} and kind != usual:
            return False
        agrees = agrees or (kind in ("number", "date") and bool(seen[kind] + seen["year"]))
    return agrees
