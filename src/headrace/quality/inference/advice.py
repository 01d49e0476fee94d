"""Suggesting the options that would parse a column's rejected values, ready to paste."""

import json
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from headrace.contracts.options import option
from headrace.contracts.spelling import EXCEL
from headrace.quality.convert import convert, misfits_of, trimmed
from headrace.quality.inference.choose import Question
from headrace.quality.inference.date_formats import formats_for
from headrace.quality.inference.evidence import Advice, Evidence
from headrace.quality.reading import NUMBERS, PERCENT, TIMES, Reading

MOST_WORDS = 5
DASHES = r"[-–—]+"
_MOST_VALUES = 1000
_PLACEHOLDER = rf"(?i)^(?:{DASHES}|[.?]|#?n[/.]?a\.?|nan|nat|none|nil|\(?null\)?|\\n)$"
_DAY_NUMBER = r"^\d{5}(?:[.,]\d+)?$"


def for_rejects(evidence: Evidence, question: Question, reading: Reading) -> tuple[Advice, ...]:
    """The advice to add to the reject reasons of the values that `reading` cannot parse."""
    misfits = distinct(misfits_of(text, reading) for text in evidence.texts())
    advice = []
    if words := placeholders(misfits):
        advice.append(Advice(_PLACEHOLDER, f"if it means no value, say {null_option(question, words)}"))
    if reading.kind in NUMBERS and reading.sign != PERCENT and len(_matching(misfits, r"\d\s?%$")):
        advice.append(Advice(r"\d\s?%$", "for percentages, declare it as Percent()"))
    if reading.kind not in TIMES:
        return tuple(advice)
    if not reading.day_numbers and len(_matching(misfits, _DAY_NUMBER)):
        # The source has one date_format, but it combines with the format of a column.
        way = f'format="{EXCEL}" on the column' if question.spelling.date_format and not question.own_format else ""
        way = way or format_option(replace(question, own_format=False), [EXCEL])
        advice.append(Advice(_DAY_NUMBER, f"if it is Excel's number for a day, say {way}"))
    if len(unread := _matching(misfits, r"\d\D+\d+\D+\d|[A-Za-z]{3}\D+\d+\D+\d|\d\W?[A-Za-z]{3,}\W?\d")):
        read = distinct(text.filter(convert(text, reading).values.is_valid()) for text in evidence.texts())
        named, formats = question.spelling.date_format, formats_for(unread, read)
        steps = [f'it does not fit the format "{named}"'] if named else []
        if formats and named not in formats:
            steps.append(f"say {format_option(question, formats)}")
        if steps:
            advice.append(Advice(r"\d", ", so ".join(steps)))
    return tuple(advice)


def placeholders(values: pa.Array) -> list[str]:
    """The values that are common placeholders for null, such as `-`, NA and None."""
    return list(_matching(values, _PLACEHOLDER).to_pylist())


def null_option(question: Question, words: Iterable[str]) -> str:
    """The `null` option to suggest: its current words, and `words`."""
    every = [*question.spelling.null, *sorted(words)]
    flags = " ".join(f"--null {shlex.quote(word)}" for word in every)
    return f"null={json.dumps(every, ensure_ascii=False)} ({flags})"


def format_option(question: Question, formats: Sequence[str]) -> str:
    """The format option to suggest: the column's own if it has one, since that overrides the source's."""
    if question.own_format:
        return " or ".join(f"format={json.dumps(each, ensure_ascii=False)}" for each in formats) + " on the column"
    return " or ".join(option("date_format", each) for each in formats)


def distinct(chunks: Iterable[pa.Array]) -> pa.Array:
    """The distinct values, trimmed. If there are very many, a sample from the whole column."""
    kept = pa.array([], pa.string())
    for text in chunks:
        new = _thinned(pc.unique(trimmed(text)).drop_null())
        kept = _thinned(pc.unique(pa.concat_arrays([kept, new])))
    return kept


def _thinned(values: pa.Array) -> pa.Array:
    return values[:: len(values) // _MOST_VALUES + 1]


def _matching(text: pa.Array, pattern: str) -> pa.Array:
    return text.filter(pc.match_substring_regex(text, pattern))
