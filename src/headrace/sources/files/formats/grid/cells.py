"""Classifying a cell's text, to tell headers from data. Columns get their types later, from every value."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from headrace.contracts.names import snake_case

_KINDS = re.compile(
    r"\s*(?:(?P<year>(?:19|20)\d\d)|(?P<date>(?:\d{1,4}[-/.]\d{1,2}[-/.]|\d\d?[- ][A-Za-z]{3}[- ])\d{2,4}(?:[ T]\d.*)?)"
    r"|(?P<number>[-+(]?[$€£¥₹]? ?\.?\d[\d.,' ]*+(?:[eE][-+]?\d+)? ?[$€£%]?\)?))\s*"
)
_NEVER_A_NAME = re.compile(
    r"(?i)(?P<email>[^\s@]+@[^\s@]+\.[a-z]{2,})|(?P<url>https?://\S+)|(?P<time>\d\d?:\d\d(?::[\d.]+)?(?: ?[ap]m)?)"
    r"|(?P<hash>(?=.*\d)[\da-f]{8}[\da-f-]{16,})|(?P<phone>[+(]*\d[\d() -]{8,}\d)"
)
_USUAL_NAME = re.compile(
    r"(?:^|_)(?:id|key|code|\w*name|title|label|type|kind|class|category|group|status|value|field|column|word|text"
    r"|description|comment|note|remark|item|product|user|customer|city|state|country|region|address|e?mail"
    r"|source|target|from|to|first|last|person|owner|author|student|role|team|department|company|brand|sku|tag|term"
    r"|definition|meaning|question|answer|subject|topic|language|town|colou?r|size|parent)s?(?:_|$)"
)
_NO_VALUE = re.compile(r"(?i)\W*(?:n\W?a|nan|null|none|nil|unknown|missing|[a-z](?=\))|\\n)?\W*")
BALANCE = re.compile(
    r"(?i)^\s*(?:(?:opening|closing|beginning|starting|ending) balance|balance (?:brought|carried) forward"
    r"|total (?:debits|credits|deposits|withdrawals)|kontostand|anfangssaldo|endsaldo)"
)
NOTE = re.compile(
    r"(?i)(?:sources?|notes?|quelle|total \w+)\s*:|[*#©]+ ?[\w-]+(?: |$)|```|\x1a|page \d+ of"
    r"|(?:generated|exported|printed|created) (?:on|at|by)\b|end of (?:file|report|data)|\(?\d+ (?:rows?|records?)\b"
)
_RULE = re.compile(r"[:=+*-]{3,}|")
BLANKS = " \t\r\n\xa0\ufeff"
"""Characters to strip. The last is the byte-order mark, which concatenated files have in the middle."""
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
        """Whether any cell is a number, a date or a year."""
        return any(map(_KINDS.fullmatch, self.cells))

    @property
    def has_values(self) -> bool:
        """Whether any cell is a number or a date, not counting years."""
        return any(map(is_value, self.cells))

    @property
    def is_rule(self) -> bool:
        """Whether the row is a printed line of dashes or stars."""
        return all(_RULE.fullmatch(cell.strip()) for cell in self.cells)

    @property
    def is_labelled(self) -> bool:
        """Whether the row is a label and its value, as `Account:,Plus`, unlike the header `Name:,Age:`."""
        return self.cell(0).endswith(":") and not self.cell(1).endswith(":")

    @property
    def could_be_header(self) -> bool:
        return not (self.has_values or self.is_labelled or self.is_rule)

    @property
    def words(self) -> tuple[str, ...]:
        """The cells in lower case, up to the last that is filled."""
        return tuple("\0".join(cell.strip(BLANKS) for cell in self.cells).lower().rstrip("\0").split("\0"))

    @property
    def first(self) -> tuple[int, str]:
        """The column of its first non-empty cell, and that cell in lower case."""
        return next(((at, word) for at, word in enumerate(self.words) if word), (0, ""))

    def follows_blank(self, above: "GridRow") -> bool:
        between = self.line - above.line - 1
        return between > 0 and between > len(re.findall(r"\r\n?|\n", " ".join(above.cells)))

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


def is_name(cell: str) -> bool:
    """Whether a cell could name a column: it is not a number, a date or a null marker."""
    return cell.strip() in ("#", "%") or not (is_value(cell) or _NO_VALUE.fullmatch(cell))


def is_usual_name(cell: str) -> bool:
    """Whether it has a word that headers often have, such as `id` or `city`."""
    return bool(_USUAL_NAME.search(snake_case(cell)))


def form(cell: str) -> object:
    """A key that is equal for two emails, times or codes such as `INV-001` of one pattern. None for other text."""
    if not _DIGIT_OR_ADDRESS.search(cell) or _KINDS.fullmatch(cell := cell.strip()):
        return None
    if found := _NEVER_A_NAME.fullmatch(cell):
        return found.lastgroup
    return (found[1], len(cell)) if (found := _CODE.fullmatch(cell)) else None


def figure_columns(rows: Sequence[GridRow]) -> list[int]:
    """The columns in which most of the filled cells are numbers or dates."""
    kinds = ([kind(row.cell(at)) for row in rows] for at in range(max((len(row.cells) for row in rows), default=0)))
    return [at for at, each in enumerate(kinds) if each.count("text") * 2 < len(each) - each.count("")]


def until_blank(rows: Sequence[GridRow]) -> Sequence[GridRow]:
    """The rows up to a blank line, after which another table may start. One below the first row does not count."""
    return rows[: next((at for at in range(2, len(rows)) if rows[at].follows_blank(rows[at - 1])), None)]
