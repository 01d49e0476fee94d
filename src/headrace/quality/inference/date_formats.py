"""Finding the strptime formats that parse some dates. They are only suggested to the user, never applied."""

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from headrace.contracts.spelling import is_date_format
from headrace.quality.convert import convert
from headrace.quality.dates import order_of
from headrace.quality.reading import TIMES, Reading

_SHAPES_TRIED = 4
_TOKEN = re.compile(r"(?P<zone>(?<=:\d\d) ?(?:[-+]\d\d:?\d\d|Z)$)|[0-9]+|[A-Za-z]+|[^0-9A-Za-z]")
_MONTH = re.compile(r"(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec")
_WORDS = {
    r"(?i)mon|tue|wed|thu|fri|sat|sun": "%a",
    r"(?i)(?:mon|tues|wednes|thurs|fri|satur|sun)day": "%A",
    r"(?i)[ap]m": "%p",
    r"UTC|GMT": "%Z",
    r"T": "T",
}


def formats_for(unread: pa.Array, read: pa.Array) -> list[str]:
    """The formats that read the most of `unread`, and still all of `read`. One for each order, the day first."""
    shapes = pc.replace_substring_regex(unread, r"\d\d?|[A-Za-z]+", "x").to_pylist()
    examples = list(dict(zip(shapes, unread.to_pylist(), strict=True)).values())[:_SHAPES_TRIED]
    offers = dict.fromkeys(format_ for example in sorted(examples, key=len) for format_ in _formats_of(example))
    counts = {format_: count_read(unread, format_) for format_ in offers if count_read(read, format_) == len(read)}
    best = max(counts.values(), default=0)
    by_order: dict[str, str] = {}
    for format_ in (format_ for format_, count in counts.items() if count == best > 0):
        by_order.setdefault(order_of(format_) or ("ymd" if "%m" in format_ else "by name"), format_)
    return list(by_order.values())


def count_read(text: pa.Array, format_: str) -> int:
    """How many of the values the format parses, as timestamps with a zone or without, whichever fits more."""
    if not len(text):
        return 0
    return len(text) - min(convert(text, Reading(kind, format_)).misfit_count for kind in TIMES[1:])


def _formats_of(example: str) -> Iterator[str]:
    """Candidate formats. The first three numbers or month names are the date, and further numbers the time."""
    tokens = list(_TOKEN.finditer(example[:60]))
    codes = [token[0].replace("%", "%%") for token in tokens]
    fields = []
    for place, token in enumerate(tokens):
        if token["zone"]:
            codes[place] = " " * token[0].startswith(" ") + "%z"
        elif re.match(r"[0-9]", token[0]) or _MONTH.match(token[0]):
            fields.append(place)
        elif re.match(r"[A-Za-z]", token[0]):
            codes[place] = next((code for words, code in _WORDS.items() if re.fullmatch(words, token[0])), "")
    if re.search(r":\d\d (?:[A-Z]{3} )?\d{4}$", example):  # Tue Mar 25 14:30:00 2031
        fields.insert(2, fields.pop())
    date, clock = fields[:3], fields[3:]
    if "" in codes or len(date) < 3 or len(clock) not in (0, 2, 3, 4):
        return
    for place, code in zip(clock, ["%I" if "%p" in codes else "%H", "%M", "%S", "%f"], strict=False):
        codes[place] = code
    for order in ("dmy", "mdy", "ymd"):
        places = dict(zip(order, date, strict=True))
        codes[places["d"]] = "%d"
        codes[places["y"]] = "%Y" if len(tokens[places["y"]][0]) == 4 else "%y"
        for month in ("%b", "%B") if _MONTH.match(tokens[places["m"]][0]) else ("%m",):
            codes[places["m"]] = month
            if is_date_format(format_ := "".join(codes)):
                yield format_
