"""Whether a row at the top of a table holds names, units or data."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import mode

from headrace.sources.files.formats.grid.cells import GridRow, form, is_number, is_usual_name, is_value, kind

_COMPARED_ROWS = 50
_UNIT = re.compile(
    r"(?i)[\[(].{0,20}[\])]|[:=+-]{3,}|[%$€£¥₹]|°[cf]?|(?:[kmcµn]?[gmlsw]|[km]?wh|[khm]?(?:pa|hz)|h|min|sec|mi|ft|in|lbs?"
    r"|oz|pcs|units?|count|days|years|hours|percent|usd|eur|gbp|chf|ppm|mph|deg ?[cf]?)[23²³]?(?:/\w{1,4})?"
)


def is_data(top: GridRow, below: Sequence[GridRow]) -> bool:
    """Whether the first row is data, because it resembles the rows below it. Otherwise it is the header.

    It resembles them if it has a number, a date or a code where they have one, and nothing else where they have numbers
    or dates. If all rows are words, one of its words must recur twice in its column: once may be chance, as `English`
    in a glossary.
    """
    if not below or _counts_columns(top):
        return top.has_values and not below
    if not top.has_values and not any(map(form, top.cells)):
        return _is_all_words(top, below) and _blends_in(top, below) and _recurrences(top, below) > 1
    is_alike = False
    for column, cell in enumerate(top.cells):
        if not cell.strip() or not (shapes := list(map(_shape, _under(below, column)))):
            continue
        if mode(shapes) in ("number", "date") and _shape(cell) != mode(shapes):
            return False
        is_alike |= _shape(cell) in shapes if is_value(cell) else set(shapes) == {form(cell)}
    return is_alike


def may_be_data(top: GridRow, below: Sequence[GridRow]) -> bool:
    """Whether a header of words is indistinguishable from the words below it."""
    is_plain = all(len(cell) < 2 or is_usual_name(cell) for cell in top.cells)
    return not is_plain and _is_all_words(top, below) and (_blends_in(top, below) or _recurrences(top, below) > 0)


def holds_units(row: GridRow, below: GridRow) -> bool:
    """Whether the row is mostly units such as `kg` or `[EUR]`, with no other word above a word, or is a rule."""
    if row.has_figures or row.is_rule:
        return row.is_rule
    pairs = [(cell.strip(), under) for cell, under in zip(row.cells, below.cells, strict=False) if cell.strip(" -")]
    if any(kind(under) == "text" and not _UNIT.fullmatch(cell) for cell, under in pairs):
        return False  # a name beside markers for withheld numbers, as in `Ohio,(D),(D)`
    are_units = [bool(_UNIT.fullmatch(cell)) for cell, under in pairs if is_number(under)]
    return 0 < len(are_units) <= sum(are_units) * 2


def _shape(cell: str) -> object:
    return form(cell) or kind(cell).replace("year", "number")


def _under(below: Sequence[GridRow], column: int) -> list[str]:
    return [cell for row in below[:_COMPARED_ROWS] if (cell := row.cell(column))]


def _counts_columns(top: GridRow) -> bool:
    """Whether the row numbers the columns, as `shop,1,2,3` for months, or the `0,1,2` of pandas."""
    numbers = [cell.strip() for cell in top.cells if kind(cell) == "number"]
    if len(numbers) < 3 or not all(map(str.isdecimal, numbers)):
        return False
    counts = all(int(number) == int(numbers[0]) + place for place, number in enumerate(numbers))
    return counts and (numbers[0] == "0" or kind(top.cell(0)) != "number")


def _is_all_words(top: GridRow, below: Sequence[GridRow]) -> bool:
    columns = filter(None, (_under(below, column) for column in range(len(top.cells))))
    return bool(below) and not below[0].has_figures and all(mode(map(_shape, each)) == "text" for each in columns)


def _blends_in(top: GridRow, below: Sequence[GridRow]) -> bool:
    """Whether the row has no usual name, and each of its words has the letter case of some word below it."""

    def case(text: str) -> tuple[bool, ...]:
        return text.islower(), text.isupper(), text[0].isupper(), "_" in text

    words = [(column, word) for column, word in enumerate(map(str.strip, top.cells)) if word]
    return all(not is_usual_name(word) and case(word) in map(case, _under(below, column)) for column, word in words)


def _recurrences(top: GridRow, below: Sequence[GridRow]) -> int:
    """The most times that one of the row's words recurs in its column, ignoring repeats of the header."""
    last = len(top.cells) - 1
    rows = [row for row in below if (row.cell(0), row.cell(last)) != (top.cell(0), top.cell(last))]
    most = 0
    for column, name in enumerate(map(str.strip, top.cells)):
        counts = Counter(row.cell(column) for row in rows)
        if name and counts.keys() != {name, ""}:  # a form exports a ticked box as its name, and others as empty
            most = max(most, counts[name])
    return most
