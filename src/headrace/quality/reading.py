"""One way to read a column's text."""

from typing import NamedTuple

NUMBERS = ("integer", "decimal", "float")
TIMES = ("date", "timestamp", "instant")
ANY_SIGN = "*"
PERCENT = "%"
WIDENS_TO = {"integer": ("integer", "decimal"), "date": ("date", "timestamp")}
POINT_SEPARATORS = (",", "plain")
"""The `untyped` tags of files whose numbers are taken to have a point. With "plain" they are known to."""

_RIVALS = {".": ",", ",": ".", "dmy": "mdy", "mdy": "dmy"}
_EXPECTED = {
    "integer": "a whole number",
    "decimal": "a number",
    "float": "a number",
    "boolean": "true or false",
    "date": "a date",
    "timestamp": "a date and time without a zone",
    "instant": "a date and time with a zone",
    "json": "JSON",
}


class Reading(NamedTuple):
    kind: str
    """"text", "boolean", "json", or one of NUMBERS and TIMES. An "instant" is a timestamp with a zone."""
    style: str = ""
    """The decimal mark, the order "dmy" or "mdy", or a format for strptime. Empty for the plain spellings."""
    sign: str = ""
    """The currency sign that numbers may have, or PERCENT."""
    declared: bool = False
    """Whether the user declared the type, so that `007`, `+5` and `y` are accepted too."""
    zone: str = ""
    """The time zone of times that have none."""
    day_numbers: bool = False
    """Whether a number is read as Excel's day number."""

    @property
    def takes_null_words(self) -> bool:
        """Whether words such as N/A are null. Beside an undeclared `yes` and `no` they may be a third answer."""
        return self.kind in (*NUMBERS, *TIMES) or (self.kind == "boolean" and self.declared)

    @property
    def rival(self) -> "Reading | None":
        """The other style, which may give the same text another value."""
        if self.style not in _RIVALS:
            return None
        return self._replace(kind="decimal" if self.kind in NUMBERS else self.kind, style=_RIVALS[self.style])

    @property
    def expected(self) -> str:
        return "a percentage" if self.sign == PERCENT else _EXPECTED[self.kind]


TEXT = Reading("text")
GAP_WORDS = Reading("gap words")
"""Stored for a column that has no type yet, as it has held nothing but words such as N/A."""
