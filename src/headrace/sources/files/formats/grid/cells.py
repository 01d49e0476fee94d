"""What the text of a cell looks like. This only tells rows apart: columns get their types later, from every value."""

import re
from typing import NamedTuple

_KINDS = re.compile(
    r"\s*(?:(?P<year>(?:19|20)\d\d)|(?P<date>\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}(?:[ T]\d.*)?)"
    r"|(?P<number>[-+(]?[$€£¥₹]? ?\.?\d[\d.,' ]*+(?:[eE][-+]?\d+)? ?[$€£%]?\)?))\s*"
)
_NEVER_A_NAME = re.compile(
    r"(?i)(?P<email>[^\s@]+@[^\s@]+\.[a-z]{2,})|(?P<url>https?://\S+)|(?P<time>\d\d?:\d\d(?::[\d.]+)?(?: ?[ap]m)?)"
    r"|(?P<hash>(?=.*\d)[\da-f]{8}[\da-f-]{16,})|(?P<phone>[+(]*\d[\d() -]{8,}\d)"
)
_CODE = re.compile(r"(\D{1,8})\d{3,}")
_DIGIT_OR_ADDRESS = re.compile(r"[\d@/]")


class GridRow(NamedTuple):
    line: int
    cells: list[str]
    broken: bool = False

    @property
    def filled(self) -> int:
        return sum(map(bool, map(str.strip, self.cells)))

    @property
    def has_figures(self) -> bool:
        """Numbers, dates or years."""
        return any(map(_KINDS.fullmatch, self.cells))

    def cell(self, column: int) -> str:
        return self.cells[column].strip() if column < len(self.cells) else ""


def kind(cell: str) -> str:
    """One of "number", "year", "date" and "text". Empty for an empty cell."""
    found = _KINDS.fullmatch(cell)
    return (found.lastgroup or "") if found else "text" if cell.strip() else ""


def is_value(cell: str) -> bool:
    """Whether a cell holds a number or a date. A year may well be a column's name."""
    return kind(cell) in ("number", "date")


def is_number(cell: str) -> bool:
    return kind(cell) in ("number", "year")


def form(cell: str) -> object:
    """What an address, a time or a code such as `INV-001` shares with others of its kind. None for other text."""
    if not _DIGIT_OR_ADDRESS.search(cell) or _KINDS.fullmatch(cell := cell.strip()):
        return None
    if found := _NEVER_A_NAME.fullmatch(cell):
        return found.lastgroup
    return (found[1], len(cell)) if (found := _CODE.fullmatch(cell)) else None
