"""Deciding each column's type: from its declaration, from earlier loads, and from all its values."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import as_text
from headrace.arrow.types import tag
from headrace.contracts.options import option
from headrace.contracts.spelling import Spelling
from headrace.quality.columns import Column
from headrace.quality.convert import convert, kind_of
from headrace.quality.inference.advice import for_rejects
from headrace.quality.inference.by_file import decide_by_file, each_value_fits_some, others_fit_more, separator_of
from headrace.quality.inference.choose import Ambiguous, Question, choose
from headrace.quality.inference.evidence import Batches, Decision, Evidence, first_values, possible_kinds
from headrace.quality.inference.explain import as_text_column, in_doubt, short_years
from headrace.quality.reading import NUMBERS, POINT_SEPARATORS, TEXT, TIMES, WIDENS_TO, Reading

_INFERRED = ("integer", "decimal", "boolean", *TIMES)
_READABLE = ("text", "json", "float", *_INFERRED)
_LABELS = re.compile(r"(?:^|_)(?:version|ver|ids|codes|(?:tele)?phone|tel|fax)(?:_(?:no|number|\d))?$")
_BOTH_MARKS = re.compile(r"\W{0,3}\d{1,3}(?:([.,])\d{3})+(?!\1)(?P<mark>[.,])\d+\W{0,3}")
_NO_LIST = r"[^\d,\s]|\d\s\d|,0|^\s*0,|,\d{4}|\d\d,\d\b|\d{3},\d\d\b"
"""Signs of a number rather than a list: a symbol, digit groups, a zero beside the comma, or unequal digits
around it.
"""


@dataclass
class Survey:
    batches: Batches
    fields: Mapping[str, Sequence[pa.Field]]
    """Each column's field in the batches that have it."""
    columns: Mapping[str, Column]
    earlier: Mapping[str, Reading]
    spelling: Spelling
    part_names: Mapping[int, str]

    def __post_init__(self) -> None:
        untyped = [name for name in self.fields if not self._by_types(name)]
        self._samples = first_values(self.batches, untyped, self.spelling.null)

    def decide(self, name: str, *, guess: bool, commas: bool = False) -> Decision:
        """Decide a column's type. With `guess`, a sample may suffice. `commas`: other columns have decimal commas."""
        if decision := self._by_types(name):
            return decision
        question = self._question(name, commas)
        evidence = Evidence(name, self.batches, self.part_names, self.spelling.null)
        if name not in self._samples:
            reading = None if question.strict else choose(question, list)[0]
            takes_all = reading is None or reading.takes_null_words
            return Decision(
                reading, advice=for_rejects(evidence, question, reading) if reading and not takes_all else ()
            )
        sample = as_text(self._samples[name][name])
        if set(TIMES) & set(question.kinds) and not question.spelling.date_format and (doubt := short_years(sample)):
            return in_doubt(evidence, question, doubt, self.part_names)
        decision = (guess and self._guess(evidence, question, sample)) or self._settle(evidence, question, sample)
        if question.strict and self._kinds(name) == {""} and _is_label(name, decision.reading):
            return Decision(TEXT)
        is_unusual = question.strict and question.separator == "," and not question.decimal
        if is_unusual and decision.reading and decision.reading.style == ",":
            if not self._commas_are_decimal(evidence):
                note = f"{name} stays text: its commas may separate lists. If not, say {option('decimal', ',')}."
                return Decision(TEXT, note=note)
            note = f"{name} was read with decimal commas. If its values are lists, say {option('decimal', '.')}."
            return replace(decision, note=note)
        return decision

    def _commas_are_decimal(self, evidence: Evidence) -> bool:
        """Whether `1,2` in a comma-separated file is a number and not a list. That needs a clear amount in
        some column.
        """
        if any(pc.any(pc.match_substring_regex(text, _NO_LIST)).as_py() for text in evidence.texts()):
            return True
        for rows in self._samples.values():
            text = as_text(rows[0])
            amounts = pc.match_substring_regex(text, r"^\s*\d+(?:,\d\d)?\s*$")
            numbers = pc.match_substring_regex(text, r"^\W{0,3}\d[\d. ]*(?:,\d\d?)?\W{0,3}$")
            commas = pc.match_substring(text, ",")
            shows_one = pc.and_(commas, pc.match_substring_regex(text, _NO_LIST)).true_count
            if (commas.true_count and not amounts.false_count) or (shows_one and not numbers.false_count):
                return True
        return False

    def _typed_fields(self, name: str) -> list[pa.Field]:
        return [field for field in self.fields[name] if not pa.types.is_null(field.type)]

    def _kinds(self, name: str) -> set[str]:
        """The kinds that the source gives the column. Text that is yet to be typed counts as ""."""
        return {"" if tag(field, "untyped") is not None else kind_of(field) for field in self._typed_fields(name)}

    def _by_types(self, name: str) -> Decision | None:
        """The decision that needs no look at the values, if there is one."""
        column, earlier, kinds = self.columns.get(name), self.earlier.get(name), self._kinds(name)
        wanted = column.kinds if column else (earlier.kind,) if earlier else tuple(kinds)
        if len(kinds) == 1 and (kind := min(kinds)) and kind in wanted and not (column and column.assumed_zone):
            return Decision(Reading(kind), as_is=True)
        is_from_json = all(tag(field, "untyped") in (None, "", "json") for field in self.fields[name])
        is_mixed_json = wanted == ("json",) and "json" in kinds and is_from_json
        if is_mixed_json or (not column and "json" in (wanted if earlier else kinds)):
            return Decision(Reading("json", "quote"))
        if wanted == ("text",) or (not column and not set(wanted) <= {"", *_READABLE}):
            return Decision(TEXT)
        return None

    def _separators(self, name: str) -> set[str]:
        return set(map(separator_of, self._typed_fields(name)))

    def _question(self, name: str, commas: bool) -> Question:
        column, earlier, kinds = self.columns.get(name), self.earlier.get(name), self._kinds(name)
        separators = self._separators(name)
        separator = min(separators) if len(separators) == 1 else ";" * (";" in separators)
        if commas and separator not in ("plain", "json"):
            separator = ";"
        spelling = column.spelling(self.spelling) if column else self.spelling
        if column:
            allowed = ("instant",) if column.assumed_zone else column.kinds
            allowed = (earlier.kind,) if earlier and earlier.kind in allowed else allowed
            own_format = column.spelling(Spelling()).date_format is not None
            zone = column.assumed_zone
            return Question(allowed, False, spelling, separator, earlier, True, zone, column.sign, own_format)
        if earlier:
            return Question(WIDENS_TO.get(earlier.kind, (earlier.kind,)), False, spelling, separator, earlier)
        allowed = TIMES if separator == "json" and kinds == {""} else _INFERRED
        if "float" in kinds:  # beside a Decimal or a string it is exact, as when they share a batch
            allowed = ("decimal", "float") if "decimal" in kinds or "" in separators else ("float", "decimal")
        return Question(allowed, True, spelling, separator)

    def _guess(self, evidence: Evidence, question: Question, sample: pa.Array) -> Decision | None:
        """A provisional decision from the sample, valid if every later value fits. None if all values must be read."""
        likely = question
        if question.strict and not (question.spelling.date_format or question.spelling.day_numbers):
            likely = replace(question, kinds=possible_kinds(sample[:8].to_pylist(), question.kinds))
        try:
            reading, misfits = choose(likely, lambda: [sample])
        except Ambiguous:
            return None
        if reading is None:
            if len(self.part_names) > 1 and each_value_fits_some(likely, [sample]):
                return None
            return as_text_column(evidence, question, sample, [self._samples[evidence.name]])
        if (
            misfits
            or _is_country_code_no(question, reading, [sample])
            or self._files_may_differ(evidence.name, reading)
        ):
            return None
        if rival := reading.rival:
            preferred_style = question.preferred_style(reading.kind)
            if preferred_style != reading.style and (preferred_style or not convert(sample, rival).misfit_count):
                return None
        return Decision(reading, final=False)

    def _files_may_differ(self, name: str, reading: Reading) -> bool:
        """Whether files may need different readings: `1.250` is not 1250 in a comma-separated file."""
        separators = self._separators(name)
        return reading.style == "," and len(separators) > 1 and not separators.isdisjoint(POINT_SEPARATORS)

    def _settle(self, evidence: Evidence, question: Question, sample: pa.Array) -> Decision:
        try:
            reading, misfits = choose(question, evidence.texts)
            doubt = None
        except Ambiguous as ambiguous:
            reading, misfits, doubt = None, 0, ambiguous
        if reading and _is_country_code_no(question, reading, evidence.texts()):
            return Decision(TEXT)
        advice = for_rejects(evidence, question, reading) if reading and misfits else ()
        if len(self.part_names) > 1:
            if reading is None:
                worth_trying = bool(doubt and not question.strict) or each_value_fits_some(question, evidence.texts())
            else:
                worth_trying = self._files_may_differ(evidence.name, reading) or bool(
                    misfits and others_fit_more(question, reading, evidence.texts())
                )
            if worth_trying and (apart := decide_by_file(evidence, question, reading)):
                return replace(apart, advice=advice)
        if doubt and doubt.reading.kind in NUMBERS and (mark := self._mark_in_other_columns()):
            decision = self._settle(
                evidence, replace(question, spelling=replace(question.spelling, decimal=mark)), sample
            )
            note = f"{evidence.name}: {doubt.example!r} was read with the decimal mark {mark!r} of the other columns."
            return replace(decision, note=note)
        if doubt:
            return in_doubt(evidence, question, doubt, self.part_names)
        if reading is None:
            return as_text_column(evidence, question, sample, evidence.batches())
        return Decision(reading, advice=advice)

    def _mark_in_other_columns(self) -> str | None:
        """The decimal mark that a value like `1.250,50` shows in any column of a single file."""
        if len(self.part_names) > 1:
            return None
        values = (value for name, rows in self._samples.items() for value in as_text(rows[name])[:50].to_pylist())
        marks = {found["mark"] for value in values if (found := _BOTH_MARKS.fullmatch(value))}
        return marks.pop() if len(marks) == 1 else None


def _is_label(name: str, reading: Reading | None) -> bool:
    """Whether the column's name shows that `3.9` is a version, `101,102` a list or `555.123.456` a phone number."""
    is_respelled = reading is not None and reading.kind in NUMBERS and (reading.kind, reading.style) != ("integer", "")
    return is_respelled and bool(_LABELS.search(name))


def _is_country_code_no(question: Question, reading: Reading, chunks: Iterable[pa.Array]) -> bool:
    """Whether a boolean column holds only `NO`, which is more likely a country code."""
    if not question.strict or reading.kind != "boolean":
        return False
    return all(pc.all(pc.equal(text, "NO"), min_count=0).as_py() for text in chunks)
