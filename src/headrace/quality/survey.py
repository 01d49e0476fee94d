"""Deciding each column's type: from its declaration, from earlier loads, and from all its values."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from headrace.basics.batches import LINE, PART, as_text, flat, runs_of
from headrace.basics.errors import HeadraceError
from headrace.basics.parts import PartsHeld
from headrace.basics.spelling import Spelling
from headrace.basics.types import tag
from headrace.quality.choose import Ambiguous, Question, choose
from headrace.quality.columns import Column
from headrace.quality.convert import convert, kind_of, trimmed
from headrace.quality.dates import TWO_DIGIT_YEAR
from headrace.quality.reading import ANY_SIGN, NUMBERS, TEXT, TIMES, Reading

Batches = Callable[[], Iterable[pa.Table]]

_INFERRED = ("integer", "decimal", "boolean", *TIMES)
_WIDENS_TO = {"integer": ("integer", "decimal"), "date": ("date", "timestamp")}
_READABLE = ("text", "json", "float", *_INFERRED)
_SAMPLE_ROWS = 500


@dataclass(frozen=True)
class Decision:
    reading: Reading | None
    """None for a column that has no value, and no type from elsewhere."""
    as_is: bool = False
    """The source's own type stays."""
    by_part: Mapping[int, Reading] = field(default_factory=dict)
    """For the files that spell the column their own way."""
    final: bool = True
    """False when only the first rows were looked at. It then stands for as long as every value fits."""
    note: str = ""


@dataclass(frozen=True)
class Survey:
    batches: Batches
    columns: Mapping[str, Column]
    earlier: Mapping[str, Reading]
    spelling: Spelling
    part_names: Mapping[int, str]

    def decide(self, name: str, fields: list[pa.Field], first: pa.Table | None, *, commas: bool = False) -> Decision:
        """The type of the column that has these `fields` in the batches.

        With `first`, the first batch, its first rows may do. `commas` says that other columns have decimal commas.
        """
        column, earlier = self.columns.get(name), self.earlier.get(name)
        fields = [each for each in fields if not pa.types.is_null(each.type)]
        kinds = {"" if tag(each, "untyped") is not None else kind_of(each) for each in fields}
        wanted = column.kinds if column else (earlier.kind,) if earlier else tuple(kinds)
        if len(kinds) == 1 and (kind := min(kinds)) and kind in wanted and not (column and column.assumed_zone):
            return Decision(Reading(kind), as_is=True)
        if not column and "json" in (wanted if earlier else kinds):
            return Decision(Reading("json", "quote"))
        if wanted == ("text",) or (not column and not set(wanted) <= {"", *_READABLE}):
            return Decision(TEXT)
        question = self._question(name, fields, kinds, commas)
        if first is not None and name in first.column_names and (guess := self._guess(name, question, first)):
            return guess
        return self._settle(name, question)

    def _question(self, name: str, fields: list[pa.Field], kinds: set[str], commas: bool) -> Question:
        column, earlier = self.columns.get(name), self.earlier.get(name)
        separators = {tag(each, "untyped") or "" for each in fields}
        separator = ";" if commas else min(separators) if len(separators) == 1 else ";" * (";" in separators)
        spelling = column.spelling(self.spelling) if column else self.spelling
        if kinds and kinds <= set(NUMBERS):
            spelling, separator = Spelling("."), ""
        if column:
            allowed = ("instant",) if column.assumed_zone else column.kinds
            allowed = (earlier.kind,) if earlier and earlier.kind in allowed else allowed
            return Question(allowed, False, spelling, separator, earlier, True, column.assumed_zone)
        if earlier:
            return Question(_WIDENS_TO.get(earlier.kind, (earlier.kind,)), False, spelling, separator, earlier)
        allowed = TIMES if separator == "json" and kinds == {""} else ("float",) if "float" in kinds else _INFERRED
        return Question(allowed, True, spelling, separator)

    def _guess(self, name: str, question: Question, first: pa.Table) -> Decision | None:
        head = first.select([name, PART, LINE]).slice(0, _SAMPLE_ROWS)
        text = as_text(head[name])
        if trimmed(text).null_count == len(text):
            return None
        try:
            reading, misfits = choose(question, lambda: [text])
        except Ambiguous:
            return None
        if reading is None:
            several_files = len(self.part_names) > 1 and _each_value_fits_some(question, [text])
            return None if several_files else Decision(TEXT, note=self._why_text(name, question, [head]))
        # A style is taken from the whole column, as later values may speak against it.
        return None if misfits or reading.rival or reading.kind == "boolean" else Decision(reading, final=False)

    def _settle(self, name: str, question: Question) -> Decision:
        def chunks() -> Iterator[pa.Array]:
            return (as_text(batch[name]) for batch in self._with(name))

        if question.strict:
            if all(trimmed(text).null_count == len(text) for text in chunks()):
                return Decision(None)
            if all(pc.all(pc.equal(text, "NO"), min_count=0).as_py() for text in chunks()):
                return Decision(TEXT)  # Norway
        try:
            reading, misfits = choose(question, chunks)
            doubt = None
        except Ambiguous as ambiguous:
            reading, misfits, doubt = None, 0, ambiguous
        if len(self.part_names) > 1 and (reading is None or misfits):
            worth_trying = (
                _each_value_fits_some(question, chunks()) if reading is None else _rescues(question, reading, chunks())
            )
            if (worth_trying or (not question.strict and doubt)) and (apart := self._by_part(name, question, reading)):
                return apart
        if doubt:
            return self._in_doubt(name, question, doubt, self.part_names)
        return Decision(reading) if reading else Decision(TEXT, note=self._why_text(name, question, self._with(name)))

    def _with(self, name: str) -> Iterator[pa.Table]:
        return (batch.select([name, PART, LINE]) for batch in self.batches() if name in batch.schema.names)

    def _by_part(self, name: str, question: Question, usual: Reading | None) -> Decision | None:
        """Files of one folder may come from different programs, each with its own spelling."""
        pieces: defaultdict[int, list[pa.Array]] = defaultdict(list)
        separators = {}
        for batch in self._with(name):
            for part, start, stop in runs_of(flat(batch[PART])):
                pieces[part].append(as_text(batch[name][start:stop]))
                separators[part] = tag(batch.schema.field(name), "untyped") or ""
        readings = {}
        for part, texts in pieces.items():
            if usual and not any(convert(text, usual).misfit_count for text in texts):
                readings[part] = usual
                continue
            try:
                reading, _ = choose(replace(question, separator=separators[part]), texts.copy)
            except Ambiguous as doubt:
                return self._in_doubt(name, question, doubt, [part])
            if reading is None:
                return None
            readings[part] = reading
        kinds = {reading.kind for reading in readings.values()}
        widest = max(readings.values(), key=lambda reading: question.kinds.index(reading.kind))
        signs = {reading.sign for reading in readings.values()} - {"", ANY_SIGN}
        if len(signs) > 1 or any(widest.kind not in _WIDENS_TO.get(kind, (kind,)) for kind in kinds):
            return None
        return Decision(
            widest, by_part={part: reading._replace(kind=widest.kind) for part, reading in readings.items()}
        )

    def _in_doubt(self, name: str, question: Question, doubt: Ambiguous, parts: Iterable[int]) -> Decision:
        if doubt.reading.kind in NUMBERS:
            problem = f"its values do not show the decimal mark of {doubt.example!r}"
            way_on = 'Name it with decimal="," or decimal="." (--decimal).'
        else:
            problem = f"its values do not show whether {doubt.example!r} has the day or the month first"
            mark = next((mark for mark in "/.-" if mark in doubt.example), "/")
            day_first = mark.join(["%d", "%m", "%Y"])
            way_on = f'Name the order, as with date_format="{day_first}" (--date-format), or format= on the column.'
        if question.strict:
            return Decision(TEXT, note=f"{name} stays text: {problem}. {way_on}")
        holders = {
            part
            for batch in self._with(name)
            for part in pc.unique(
                batch[PART].filter(pc.equal(trimmed(as_text(batch[name])), doubt.example))
            ).to_pylist()
        }
        raise PartsHeld(
            {
                part: HeadraceError(f"{self.part_names[part]}: the column {name} is ambiguous: {problem}.", way_on)
                for part in holders.intersection(parts)
            }
        )

    def _why_text(self, name: str, question: Question, batches: Iterable[pa.Table]) -> str:
        """A note on a column that looks like numbers or dates for the most part."""
        likely = None
        for batch in batches:
            text = as_text(batch[name])
            if likely is None:
                head = trimmed(text[:_SAMPLE_ROWS]).drop_null()
                if not len(head):
                    continue
                if pc.all(pc.match_substring_regex(head, TWO_DIGIT_YEAR)).as_py():
                    return (
                        f"{name} stays text: if {head[0].as_py()!r} is a date, its year has two digits."
                        ' Name its format, as with date_format="%d/%m/%y" (--date-format).'
                    )
                if pc.match_substring_regex(head, r"^.{0,12}\d").true_count * 2 <= len(head):
                    return ""
                likely = _mostly(head, question)
                if likely is None:
                    return ""
            if (misfits := convert(text, likely).misfits) is not None:
                row = pc.index(misfits, True).as_py()
                place = self.part_names.get(batch[PART][row].as_py(), "")
                if line := batch[LINE][row].as_py():
                    place += f", line {line}"
                return (
                    f"{name} stays text because of {text[row].as_py()[:40]!r} ({place})."
                    " To set such values aside, declare the column's type."
                )
        return ""


def _mostly(text: pa.Array, question: Question) -> Reading | None:
    """A reading that more than half of the values fit."""
    readings = (
        each for each in question.candidates() if each.kind in ("decimal", "timestamp", "instant") and each.style
    )
    return next((each for each in readings if convert(text, each).misfit_count * 2 < len(text)), None)


def _unread(question: Question, text: pa.Array) -> int:
    """How many values fit none of the candidates."""
    return len(reduce(_misfits_of, question.candidates(), text))


def _misfits_of(text: pa.Array, reading: Reading) -> pa.Array:
    misfits = convert(text, reading).misfits if len(text) else None
    return text[:0] if misfits is None else text.filter(misfits)


def _each_value_fits_some(question: Question, chunks: Iterable[pa.Array]) -> bool:
    return not any(_unread(question, piece) for text in chunks for piece in (text[:8], text))


def _rescues(question: Question, reading: Reading, chunks: Iterable[pa.Array]) -> bool:
    """Whether another candidate reads some value that `reading` does not."""
    return any(_unread(question, left) < len(left) for left in (_misfits_of(text, reading) for text in chunks))
