"""Dates and times as people write them. The reader gives NULL for text that does not fit."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.types import TIMESTAMP, TIMESTAMP_UTC
from headrace.quality.reading import Reading

_TYPES = {"date": pa.date32(), "timestamp": TIMESTAMP, "instant": TIMESTAMP_UTC}
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], str(number), f"{number:02}")
} | {"sept": 9}

_YEAR, _MONTH, _NAME, _DAY = r"(?P<y>\d{4})", r"(?P<m>\d\d?)", r"(?P<m>[a-z]{3,9})\.?", r"(?P<d>\d\d?)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_ORDINAL = "(?:st|nd|rd|th)?"
_MARK = r"(?:[-/]|\. ?)"
_DAYS = [
    rf"{_YEAR}{_MARK}{_MONTH}{_MARK}{_DAY}\.?",
    rf"{_WEEKDAY}{_DAY}{_ORDINAL}\.?[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
    f"{_WEEKDAY}{_NAME}[- ]{_DAY}{_ORDINAL}(?:, ?|[- ]){_YEAR}",
    f"{_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}",
]
_ORDERED = {
    "dmy": [rf"{_DAY}{_MARK}{_MONTH}{_MARK}{_YEAR}\.?"],
    "mdy": [rf"{_MONTH}{_MARK}{_DAY}{_MARK}{_YEAR}\.?"],
}
_DIGITS_ONLY = _YEAR + r"(?P<m>\d\d)(?P<d>\d\d)"
_TIME = (
    r"(?:(?:t|,? +)(?P<H>\d\d?):(?P<M>\d\d)(?::(?P<S>\d\d)(?:[.,](?P<f>\d{1,6})(?P<finer>\d{0,6}))?)? ?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|gmt|[-+]\d\d(?::?\d\d)?)?)?"
)
TWO_DIGIT_YEAR = r"(?i)^\d\d?[-/.](?:\d\d?|[a-z]{3})[-/.]\d\d(?: \d\d?:\d\d.*)?$"
_CLOCK_CODES = re.compile(r"[ ,T]+%[HI][^dbByY]*$")
_EXCEL_DAYS = (61, 2_958_465)
"""From March 1900, as Excel has a 29 February in that year, to the end of 9999."""


def read_times(text: pa.Array, reading: Reading) -> pa.Array:
    if _takes_usual_spellings(reading):
        with suppress(pa.ArrowInvalid):
            text[:8].cast(_TYPES[reading.kind])  # a cast that fails is slow, so let it fail on a few values
            values = text.cast(_TYPES[reading.kind])
            if not pc.any(pc.starts_with(text, "0000")).as_py():  # PostgreSQL has no such year
                return values
    encoded = text.dictionary_encode()  # dates repeat
    return _read_spellings(encoded.dictionary, reading).take(encoded.indices)


def order_of(format_: str) -> str:
    """The order "dmy" or "mdy" of a format that begins with the day and the month as numbers."""
    if "%d" in format_ and "%m" in format_ and not format_.lower().startswith("%y"):
        return "dmy" if format_.index("%d") < format_.index("%m") else "mdy"
    return ""


def _takes_usual_spellings(reading: Reading) -> bool:
    """Whether the built-in formats apply too. Not with a year-first format, which may read 2031-03-02 otherwise."""
    return not re.match(r"[^dmb]*%Y", reading.style)


def _read_spellings(spellings: pa.Array, reading: Reading) -> pa.Array:
    has_format = "%" in reading.style
    values = pa.nulls(len(spellings), _TYPES[reading.kind])
    days = [*_ORDERED.get(order_of(reading.style) or reading.style, []), *_DAYS]
    days += [_DIGITS_ONLY] if reading.declared and not has_format else []
    lower = pc.ascii_lower(spellings)
    for day in days if _takes_usual_spellings(reading) else ():
        fields = pc.extract_regex(lower, f"^{day}{_TIME}$")
        if fields.null_count < len(fields):
            values = pc.coalesce(values, _from_fields(fields, reading))
        if not values.null_count:
            return values
    # Some programs leave out the time at midnight.
    for format_ in dict.fromkeys([reading.style, _CLOCK_CODES.sub("", reading.style)]) if has_format else ():
        unread = pc.if_else(values.is_null(), spellings, None).to_pylist()
        values = pc.coalesce(
            values, pa.array([text and _by_format(text, format_, reading) for text in unread], values.type)
        )
    return pc.coalesce(values, _from_day_numbers(spellings, reading)) if reading.day_numbers else values


def _from_day_numbers(text: pa.Array, reading: Reading) -> pa.Array:
    """Excel's day numbers as times: to the second, or to the millisecond if a number has enough digits."""
    numbers = pc.if_else(pc.match_substring_regex(text, r"^\d{1,7}(?:[.,]\d+)?$"), text, "0")
    days = pc.replace_substring(numbers, ",", ".").cast(pa.float64()).to_numpy()
    step = np.where(pc.match_substring_regex(numbers, r"[.,]\d{8}").to_numpy(zero_copy_only=False), 1000, 1_000_000)
    wall = np.datetime64("1899-12-30", "us") + np.rint(days * 86_400e6 / step).astype(np.int64) * step
    fits = (days >= _EXCEL_DAYS[0]) & (days < _EXCEL_DAYS[1] + 1)
    if reading.kind == "date":
        return pa.array(wall.astype("datetime64[D]"), pa.date32(), mask=~fits | (days % 1 != 0))
    times = pa.array(wall, TIMESTAMP, mask=~fits)
    if reading.kind == "timestamp":
        return times
    return _in_zone(times, reading.zone) if reading.zone else pa.nulls(len(text), TIMESTAMP_UTC)


def _from_fields(fields: pa.StructArray, reading: Reading) -> pa.Array:
    def text(name: str) -> pa.Array:
        return pc.struct_field(fields, name).fill_null("")

    def number(digits: pa.Array) -> np.ndarray:
        return pc.utf8_lpad(digits, 1, "0").cast(pa.int64()).to_numpy()

    def holds(values: pa.Array, wanted: str) -> np.ndarray:
        return pc.equal(values, wanted).to_numpy(zero_copy_only=False)

    year, day, hour, minute, second = (number(text(name)) for name in "ydHMS")
    spelled = pc.index_in(text("m"), pa.array(list(_MONTHS))).fill_null(len(_MONTHS)).to_numpy()
    month = np.array([*_MONTHS.values(), 0])[spelled]
    first = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = first.astype("datetime64[D]") + (day - 1)
    fits = (
        (year > 0) & (month > 0) & (days.astype("datetime64[M]") == first) & (hour < 24) & (minute < 60) & (second < 60)
    )

    twelve_hour = ~holds(text("half"), "")
    fits &= ~twelve_hour | (hour <= 12)
    hour = np.where(twelve_hour, hour % 12 + 12 * holds(text("half"), "pm"), hour)
    clock = ((hour * 60 + minute) * 60 + second) * 1_000_000 + number(pc.utf8_rpad(text("f"), 6, "0"))
    if not reading.declared:
        fits &= number(text("finer")) == 0
    zoned = ~holds(text("zone"), "")
    if reading.kind == "date":
        fits &= (clock == 0) & ~zoned if reading.declared else holds(text("H"), "")
        return pa.array(days, pa.date32(), mask=~fits)

    wall = days.astype("datetime64[us]") + clock
    if reading.kind == "timestamp":
        return pa.array(wall, TIMESTAMP, mask=~fits | zoned)
    offset = number(pc.utf8_rpad(pc.replace_substring_regex(text("zone"), r"\D", ""), 4, "0"))
    sign = np.where(holds(pc.utf8_slice_codeunits(text("zone"), 0, 1), "-"), -1, 1)
    fits &= (offset < 2400) & (offset % 100 < 60)
    instants = pa.array(
        wall - sign * (offset // 100 * 60 + offset % 100) * 60_000_000, TIMESTAMP_UTC, mask=~fits | ~zoned
    )
    return pc.coalesce(instants, _in_zone(pa.array(wall, mask=~fits), reading.zone)) if reading.zone else instants


def _in_zone(wall: pa.Array, zone: str) -> pa.Array:
    """Local times as instants. NULL for a time that a change of clocks skipped or repeated."""
    early, late = (pc.assume_timezone(wall, zone, ambiguous=end, nonexistent=end) for end in ("earliest", "latest"))
    return pc.if_else(pc.equal(early, late), early, None).cast(TIMESTAMP_UTC)


def _by_format(text: str, format_: str, reading: Reading) -> object:
    try:
        value = datetime.strptime(text, format_)
    except ValueError:
        return None
    if reading.kind == "date":
        return value.date() if value.time() == time() else None
    if reading.kind == "timestamp":
        return None if value.tzinfo else value
    if "%Z" in format_ and not value.tzinfo and re.search("UTC|GMT", text):  # strptime drops the name
        value = value.replace(tzinfo=UTC)
    if value.tzinfo or not reading.zone:
        return value if value.tzinfo else None
    early, late = (value.replace(tzinfo=ZoneInfo(reading.zone), fold=fold).astimezone(UTC) for fold in (0, 1))
    return early if early == late else None
