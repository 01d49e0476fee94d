"""Counts, times and values as people read them."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

_UNITS = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def are_held(tables: Sequence[str], shown: int = 5) -> str:
    """A sentence that names the first few of these tables. Empty if there are none."""
    if len(tables) < 2:
        return "".join(f"{name} is held." for name in tables)
    more = f" and {len(tables) - shown:,} more" if len(tables) > shown else ""
    return f"{len(tables):,} tables are held: {', '.join(tables[:shown])}{more}."


def ago(moment: datetime | None) -> str:
    if moment is None:
        return "never"
    seconds = (datetime.now(UTC) - moment).total_seconds()
    unit = next((unit for unit, length in _UNITS.items() if seconds >= 2 * length), None)
    return f"{counted(int(seconds // _UNITS[unit]), unit)} ago" if unit else "just now"


def when(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M %Z}"


def shortened(text: str, length: int = 60) -> str:
    """The text on one line, cut to `length`."""
    text = " ".join(text.split())
    return text if len(text) <= length else text[: length - 1] + "…"


def values_of(row: object) -> str:
    """A row on one line. One that did not fit its header is a list of cells, or the line itself."""
    if isinstance(row, Mapping):
        return ", ".join(f"{name}={values_of(value)}" for name, value in row.items())
    if isinstance(row, list):
        return " | ".join(map(values_of, row))
    return "NULL" if row is None else shortened(str(row))
