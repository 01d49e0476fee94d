"""What the user says about how a source writes numbers, dates and gaps."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

from headrace.errors import UsageError, require_choice

EXCEL = "excel"
"""The date format for Excel's day numbers, such as 47932."""


@dataclass(frozen=True)
class Spelling:
    decimal: str | None = None
    date_format: str | None = None
    null: tuple[str, ...] = ()
    day_numbers: bool = False
    """The date format was EXCEL. Dates that are written out are still read as without a format."""

    def __post_init__(self) -> None:
        if self.date_format == EXCEL:
            object.__setattr__(self, "date_format", None)
            object.__setattr__(self, "day_numbers", True)
        if self.decimal is not None:
            require_choice("The decimal mark", self.decimal, [".", ","])
        if self.date_format is not None and not is_date_format(self.date_format):
            raise UsageError(
                f"The date format {self.date_format!r} is not valid, or has no year.",
                'Use the codes of strptime, like "%d/%m/%Y", or "excel" for day numbers.',
            )


def is_date_format(date_format: str) -> bool:
    """Whether strptime takes it, and it has a year."""
    try:
        return datetime.strptime(datetime(2031, 3, 25, tzinfo=UTC).strftime(date_format), date_format).year == 2031
    except (ValueError, re.error):
        return False
