"""Telling the user why a column did not get the type that they may expect."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import LINE, PART, as_text, flat, runs_of
from headrace.contracts.options import option
from headrace.contracts.parts import PartsHeld
from headrace.errors import HeadraceError
from headrace.quality.convert import convert, misfits_of, real_values
from headrace.quality.dates import TWO_DIGIT_YEAR, order_of
from headrace.quality.inference.advice import DASHES, MOST_WORDS, distinct, format_option, null_option, placeholders
from headrace.quality.inference.choose import Ambiguous, Question, read_both_ways
from headrace.quality.inference.date_formats import count_read, formats_for
from headrace.quality.inference.evidence import SAMPLE_ROWS, Decision, Evidence, is_plainly_text
from headrace.quality.numbers import NO_PERCENT_SIGN
from headrace.quality.reading import NUMBERS, PERCENT, TEXT, TIMES, Reading

_WORD = re.compile(r"\D{1,20}")


def in_doubt(evidence: Evidence, question: Question, doubt: Ambiguous, parts: Collection[int]) -> Decision:
    """Handle an ambiguous column: text with a note or, if it must have a type, an error for each ambiguous part.

    All such `parts` are held at once, since each error restarts the stages.
    """
    way_on = _advice_for(doubt, evidence, question)
    if question.strict:
        return Decision(TEXT, note=f"{evidence.name} stays text: {_problem(doubt.reading, doubt.example)}. {way_on}")
    errors = {}
    for batch in evidence.batches():
        text = as_text(batch[evidence.name])
        for part, start, stop in runs_of(flat(batch[PART])):
            if part in parts and part not in errors and (example := _example(doubt.reading, text[start:stop])):
                problem, place = _problem(doubt.reading, example), evidence.part_names[part]
                errors[part] = HeadraceError(f"{place}: the column {evidence.name} is ambiguous: {problem}.", way_on)
    raise PartsHeld(errors)


def _example(reading: Reading, text: pa.Array) -> str:
    """A value that is ambiguous under `reading`, or "". A reading with no rival stands for two-digit years."""
    if reading.rival:
        doubtful = read_both_ways(text, reading, reading.rival).doubtful
        return doubtful[0].as_py().strip() if len(doubtful) else ""
    present = real_values(text).drop_null()
    doubt = short_years(present) if len(present) else None
    return doubt.example if doubt else ""


def _problem(reading: Reading, example: str) -> str:
    if reading.kind in NUMBERS:
        return f"its values do not show the decimal mark of {example!r}"
    if not reading.rival:
        return f"if {example!r} is a date, its year has two digits"
    return f"its values do not show whether {example!r} has the day or the month first"


def _advice_for(doubt: Ambiguous, evidence: Evidence, question: Question) -> str:
    if doubt.reading.kind in NUMBERS:
        return f"Name it with {option('decimal', ',')} or {option('decimal', '.')}."
    if doubt.reading.rival:  # a format of the date alone gives the order, whatever time follows
        mark = next((mark for mark in "/.-" if mark in doubt.example[:3]), "/")
        return _name_the_format(question, [mark.join(["%d", "%m", "%Y"]), mark.join(["%m", "%d", "%Y"])])
    values = distinct(map(real_values, evidence.texts()))
    return _name_the_format(question, formats_for(values, values[:0])) + _on_placeholders(question, values)


def _name_the_format(question: Question, formats: list[str]) -> str:
    if not formats:
        return "Name its format with date_format, in the codes of strptime."
    own = " or ".join(f'format="{each}"' for each in formats)
    return f"Say {format_option(question, formats)}. For this column alone, declare it with {own}."


def _on_placeholders(question: Question, values: pa.Array) -> str:
    words = placeholders(values)
    return f" If {words[0]!r} means no value, also say {null_option(question, words)}." if words else ""


def short_years(sample: pa.Array) -> Ambiguous | None:
    """The ambiguity in a column of dates with two-digit years, such as 01/02/03, or None."""
    values = [value.strip() for value in sample[:20].to_pylist()]
    if all(re.match(TWO_DIGIT_YEAR, value) for value in values) and formats_for(pa.array(values), sample[:0]):
        return Ambiguous(Reading("date"), values[0])
    return None


def as_text_column(evidence: Evidence, question: Question, sample: pa.Array, batches: Iterable[pa.Table]) -> Decision:
    """Text, with a note if the `sample` is mostly numbers, dates or percentages. The note is about `batches`."""
    name, dashes = evidence.name, sample[:0]
    if _are_dashes(sample[:1]).true_count and not _are_dashes(sample).false_count:
        others = (text.filter(pc.invert(_are_dashes(text))) for text in map(real_values, evidence.texts()))
        dashes, sample = distinct([sample]), next(filter(len, others), sample[:0])[:SAMPLE_ROWS]
        batches = evidence.batches()
    if not len(sample):
        say = null_option(question, dashes.to_pylist())
        return Decision(TEXT, note=f"{name} stays text: it holds only dashes. If they mean no value, say {say}.")
    # Most rows may hold one word, so the distinct values are checked too.
    different = pc.unique(sample)
    for values in (sample, different) if len(different) < len(sample) else (sample,):
        head = values[:20].to_pylist()
        if sum(map(is_plainly_text, head)) * 2 > len(head) or not re.search(r"\d", "".join(head)):
            continue
        if likely := _mostly(values, question):
            return _with_odd_values(evidence, question, likely, batches, values)
        if note := _on_other_dates(evidence, question, values, least_share=0.5):
            return Decision(TEXT, note=note)
    return Decision(TEXT)


def _are_dashes(text: pa.Array) -> pa.Array:
    return pc.match_substring_regex(text, rf"^\s*{DASHES}\s*$")


def _mostly(text: pa.Array, question: Question) -> Reading | None:
    """The reading that most values fit, if at least half do."""
    if pc.match_substring(text, "%").true_count * 2 >= len(text):
        question = replace(question, kinds=("decimal",), declared=True, sign=PERCENT)
    wide = (each for each in question.candidates() if each.kind in ("decimal", "timestamp", "instant") and each.style)
    misfits = {each: convert(text, each).misfit_count for each in wide}
    return min((each for each in misfits if misfits[each] * 2 <= len(text)), key=misfits.__getitem__, default=None)


def _with_odd_values(
    evidence: Evidence, question: Question, likely: Reading, batches: Iterable[pa.Table], sample: pa.Array
) -> Decision:
    name, odd = evidence.name, _odd_values(evidence, likely, batches)
    declare = "declare it as Percent()" if likely.sign == PERCENT else "declare the column's type"
    if not odd and likely.sign == PERCENT:
        has_bare_numbers = pc.match_substring_regex(sample, NO_PERCENT_SIGN).true_count
        note = f"{name} stays text: its values are percentages. To read 4.5% as 0.045, {declare} in `columns`."
        return Decision(TEXT, note=note, suggested_type="" if has_bare_numbers else "Percent")
    if not odd:
        note = f"{name} stays text: it mixes currencies, or kinds of values. To load it anyway, declare its type."
        return Decision(TEXT, note=note)
    value = next((value for value in odd if not _WORD.fullmatch(value)), next(iter(odd)))
    if re.fullmatch(r"0\d+", value):  # a code, which is meant to be text
        return Decision(TEXT)
    may_be_a_date = likely.kind in TIMES and not _WORD.fullmatch(value)
    if may_be_a_date and (note := _on_other_dates(evidence, question, sample, least_share=1)):
        return Decision(TEXT, note=note)
    note = f"{name} stays text because of {value[:40]!r} ({odd[value]})."
    if _WORD.fullmatch(value) and len(odd) <= MOST_WORDS:
        note += f" If that means no value, say {null_option(question, odd)}"
        return Decision(TEXT, note=f"{note}{', and' if likely.sign == PERCENT else '. To set it aside,'} {declare}.")
    return Decision(TEXT, note=f"{note} To set such values aside, {declare}.")


def _odd_values(evidence: Evidence, likely: Reading, batches: Iterable[pa.Table]) -> dict[str, str]:
    """The values that do not fit, each with its first location. Stops once they are more than a few words."""
    odd: dict[str, str] = {}
    for batch in batches:
        text = as_text(batch[evidence.name])
        if (misfits := convert(text, likely).misfits) is None:
            continue
        for value in pc.unique(text.filter(misfits))[: 10 * MOST_WORDS].to_pylist():
            row = pc.index(text, value).as_py()
            part, line = batch[PART][row].as_py(), batch[LINE][row].as_py()
            odd.setdefault(value.strip(), evidence.part_names.get(part, "") + (f", line {line}" if line else ""))
            if len(odd) > MOST_WORDS or not _WORD.fullmatch(value.strip()):
                return odd
    return odd


def _on_other_dates(evidence: Evidence, question: Question, sample: pa.Array, least_share: float) -> str:
    """A note, if a format that was not named would read at least that share of the values."""
    head, named = real_values(sample[:20]), question.spelling.date_format
    if not any(count_read(head, format_) * 2 >= len(head) for format_ in formats_for(head, head[:0])):
        return ""
    values = distinct(map(real_values, evidence.texts()))
    gaps, values = _on_placeholders(question, values), values.filter(pc.match_substring_regex(values, r"\d"))
    formats = formats_for(values, values[:0])
    if not formats or named in formats or count_read(values, formats[0]) < len(values) * least_share:
        return ""
    example = (misfits_of(values, Reading("timestamp", named or order_of(formats[0]))) or values)[0].as_py()
    problem = f'does not fit the format "{named}"' if named else "needs a format, if it is a date"
    return f"{evidence.name} stays text: {example!r} {problem}. {_name_the_format(question, formats)}{gaps}"
