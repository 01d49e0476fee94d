"""Dates and times as people write them. The reader gives NULL for text that does not fit."""

from datetime import UTC, datetime, time
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace.basics.types import TIMESTAMP, TIMESTAMP_UTC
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
_DAYS = [
    f"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
    rf"{_WEEKDAY}{_DAY}{_ORDINAL}\.?[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
    f"{_WEEKDAY}{_NAME}[- ]{_DAY}{_ORDINAL}(?:, ?|[- ]){_YEAR}",
    f"{_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}",
]
_ORDERED = {"dmy": [f"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}"], "mdy": [f"{_MONTH}[-/.]{_DAY}[-/.]{_YEAR}"]}
_DIGITS_ONLY = _YEAR + r"(?P<m>\d\d)(?P<d>\d\d)"
_TIME = (
    r"(?:(?:t|,? +)(?P<H>\d\d?):(?P<M>\d\d)(?::(?P<S>\d\d)(?:[.,](?P<f>\d{1,6})(?P<finer>\d{0,6}))?)? ?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|gmt|[-+]\d\d(?::?\d\d)?)?)?"
)
TWO_DIGIT_YEAR = r"(?i)^\d\d?[-/.](?:\d\d?|[a-z]{3})[-/.]\d\d(?: \d\d?:\d\d.*)?$"


def read_times(text: pa.Array, reading: Reading) -> pa.Array:
    type_ = _TYPES[reading.kind]
    try:
        if "%" not in reading.style:
            text[:8].cast(type_)  # a cast that fails is slow, so let it fail on a few values
            values = text.cast(type_)
            if not pc.any(pc.starts_with(text, "0000")).as_py():  # PostgreSQL has no such year
                return values
    except pa.ArrowInvalid:
        pass
    encoded = text.dictionary_encode()  # dates repeat
    spellings = encoded.dictionary
    if "%" in reading.style:
        values = pa.array([_by_format(spelling, reading) for spelling in spellings.to_pylist()], type_)
        return values.take(encoded.indices)
    values = pa.nulls(len(spellings), type_)
    lower = pc.ascii_lower(spellings)
    for day in [*_ORDERED.get(reading.style, []), *_DAYS, *([_DIGITS_ONLY] if reading.declared else [])]:
        fields = pc.extract_regex(lower, f"^{day}{_TIME}$")
        if fields.null_count < len(fields):
            values = pc.coalesce(values, _from_fields(fields, reading))
        if not values.null_count:
            break
    return values.take(encoded.indices)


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
    """NULL for a time that a change of clocks skipped or repeated."""
    early, late = (pc.assume_timezone(wall, zone, ambiguous=end, nonexistent=end) for end in ("earliest", "latest"))
    return pc.if_else(pc.equal(early, late), early, None).cast(TIMESTAMP_UTC)


def _by_format(text: str, reading: Reading) -> object:
    try:
        value = datetime.strptime(text, reading.style)
    except ValueError:
        return None
    if reading.kind == "date":
        return value.date() if value.time() == time() else None
    if reading.kind == "timestamp":
        return None if value.tzinfo else value
    if value.tzinfo or not reading.zone:
        return value if value.tzinfo else None
    early, late = (value.replace(tzinfo=ZoneInfo(reading.zone), fold=fold).astimezone(UTC) for fold in (0, 1))
    return early if early == late else None
