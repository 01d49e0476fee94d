"""Telling the user why a column did not get the type that they may expect."""

import re
from collections.abc import Collection, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from headrace.basics.batches import LINE, PART, as_text
from headrace.basics.errors import HeadraceError
from headrace.basics.parts import PartsHeld
from headrace.quality.choose import Ambiguous, Question
from headrace.quality.convert import convert, trimmed
from headrace.quality.dates import TWO_DIGIT_YEAR
from headrace.quality.evidence import Decision, Evidence, is_plainly_text
from headrace.quality.reading import NUMBERS, TEXT, Reading


def in_doubt(evidence: Evidence, question: Question, doubt: Ambiguous, parts: Collection[int]) -> Decision:
    """Text with a note or, if the column must have a type, an error for those of `parts` that hold the example."""
    if doubt.reading.kind in NUMBERS:
        problem = f"its values do not show the decimal mark of {doubt.example!r}"
        way_on = 'Name it with decimal="," or decimal="." (--decimal).'
    elif re.match(TWO_DIGIT_YEAR, doubt.example):
        problem = f"if {doubt.example!r} is a date, its year has two digits"
        way_on = _name_the_format(doubt.example, "%y")
    else:
        problem = f"its values do not show whether {doubt.example!r} has the day or the month first"
        way_on = _name_the_format(doubt.example, "%Y")
    name = evidence.name
    if question.strict:
        return Decision(TEXT, note=f"{name} stays text: {problem}. {way_on}")
    holding = (
        batch[PART].filter(pc.equal(trimmed(as_text(batch[name])), doubt.example)) for batch in evidence.batches()
    )
    holders = {part for ids in holding for part in pc.unique(ids).to_pylist() if part in parts}
    problem = f"the column {name} is ambiguous: {problem}."
    raise PartsHeld({part: HeadraceError(f"{evidence.part_names[part]}: {problem}", way_on) for part in holders})


def _name_the_format(example: str, year: str) -> str:
    mark = next((mark for mark in "/.-" if mark in example), "/")
    month = "%b" if re.match(r"\d+.[A-Za-z]", example) else "%m"
    clock = {1: " %H:%M", 2: " %H:%M:%S"}.get(example.count(":"), "") if year == "%y" else ""
    is_month_first = re.match(r"\d+\D(?:1[3-9]|[23]\d)\D", example)
    format_ = mark.join([month, "%d", year] if is_month_first else ["%d", month, year]) + clock
    return f'Name the format, as with date_format="{format_}" (--date-format), or format= on the column.'


def short_years(sample: pa.Array) -> Ambiguous | None:
    """The doubt about a column of dates such as 01/02/03."""
    values = [value.strip() for value in sample[:20].to_pylist()]
    return Ambiguous(Reading("date"), values[0]) if all(re.match(TWO_DIGIT_YEAR, value) for value in values) else None


def why_text(evidence: Evidence, question: Question, sample: pa.Array, batches: Iterable[pa.Table]) -> str:
    """A note on a column whose `sample` is mostly numbers or dates. It names the first other value."""
    head = sample[:20].to_pylist()
    if sum(map(is_plainly_text, head)) * 2 > len(head) or not (likely := _mostly(sample, question)):
        return ""
    for batch in batches:
        text = as_text(batch[evidence.name])
        if (misfits := convert(text, likely).misfits) is not None:
            row = pc.index(misfits, True).as_py()
            value, line = text[row].as_py(), batch[LINE][row].as_py()
            if re.fullmatch(r"\s*0\d+\s*", value):  # a code, which is meant to be text
                return ""
            place = evidence.part_names.get(batch[PART][row].as_py(), "") + (f", line {line}" if line else "")
            return (
                f"{evidence.name} stays text because of {value[:40]!r} ({place})."
                " To set such values aside, declare the column's type."
            )
    return f"{evidence.name} stays text: it mixes currencies, or kinds of values. To load it anyway, declare its type."


def _mostly(text: pa.Array, question: Question) -> Reading | None:
    """A reading that at least half of the values fit."""
    wide = (each for each in question.candidates() if each.kind in ("decimal", "timestamp", "instant") and each.style)
    return next((each for each in wide if convert(text, each).misfit_count * 2 <= len(text)), None)
