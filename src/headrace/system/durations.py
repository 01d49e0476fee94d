"""Lengths of time as people write them."""

import re
from datetime import timedelta

from headrace.errors import UsageError

Duration = str | float | timedelta

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}
_SPELLINGS = {
    spelling: length
    for unit, length in _SECONDS.items()
    for spelling in (unit, unit + "s", unit[0], unit[:3], unit[:3] + "s")
}


def seconds(value: Duration, what: str) -> float:
    """The seconds in `"15m"`, `"2 hours"`, `"day"`, a timedelta or a number of seconds."""
    length = 0.0
    if isinstance(value, timedelta):
        length = value.total_seconds()
    elif isinstance(value, int | float):
        length = value
    elif found := re.fullmatch(r"(\d+(?:\.\d+)?)?\s*([a-z]+)", str(value).strip().lower()):
        length = float(found[1] or 1) * _SPELLINGS.get(found[2], 0)
    if length <= 0:
        raise UsageError(f"{what} cannot be {value!r}.", 'Write it like "30s", "15m", "2h" or "1d".')
    return length
