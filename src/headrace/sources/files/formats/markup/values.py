"""The values that a spreadsheet stores in markup, formatted like those from any other workbook."""

import math
import re
from datetime import datetime, timedelta

from headrace.sources.files.formats.excel.details import SHOWN_CODE, number_text

_DAY_ZERO = datetime(1899, 12, 30)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"(?i)(?<![\d.,])\d{{1,4}}([-/.]) ?\d\d?\1 ?\d|\d[-. ]+[^\W\d]{{3,}}[-. ]+\d|\b{_MONTH}\b|\d[年년]"
    r"|^\d{1,4}[-/]\d{1,4}$|^\d\d?-[^\W\d]{3,}|^[^\W\d]{3,}-\d\d$"
)


def exact_number(stored: str) -> str | None:
    """A stored number's text, or None if it is not a number. An integer keeps every digit."""
    if re.fullmatch(r"-?[1-9][0-9]*|0", stored):
        return stored
    try:
        number = float(stored)
    except ValueError:
        return None
    return number_text(number) if math.isfinite(number) and "_" not in stored else None


def stored_or_shown(stored: str, shown: str) -> tuple[str, bool]:
    """A cell's text, and whether it is an exact number. The display text shows whether it is a date or a code."""
    if (number := exact_number(stored)) is None:
        return shown, False
    if _DATE.search(shown):
        return _day(float(number), shown) or shown, False
    if ":" in shown or (
        SHOWN_CODE.fullmatch(shown) and number.isdecimal() and number.lstrip("0") in re.sub(r"\D", "", shown)
    ):
        return shown, False
    return number, True


def _day(number: float, shown: str) -> str | None:
    """A serial day number as a date. None unless it matches `shown`, since a workbook may count from 1904."""
    if not 61 <= number < 2_958_465:
        return None
    moment = _DAY_ZERO + timedelta(milliseconds=round(number * 86_400_000))
    numbers = set(map(int, re.findall(r"\d{1,4}", shown)))
    is_shown = moment.day in numbers and not numbers.isdisjoint((moment.year, moment.year % 100))
    return moment_text(moment.isoformat()) if is_shown else None


def moment_text(stored: str) -> str:
    """A date, time or timestamp from text like `2031-03-25T00:00:00.000`. A bare time is stored at the end of 1899."""
    day, _, clock = re.sub(r"\.0+$", "", stored).partition("T")
    if day in ("1899-12-30", "1899-12-31") and clock:
        return clock
    return day if clock in ("", "00:00:00") else f"{day} {clock}"
