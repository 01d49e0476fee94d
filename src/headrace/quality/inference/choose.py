"""Choosing how to read a column, from the evidence of its values. What is ambiguous is never guessed."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from headrace.contracts.spelling import Spelling
from headrace.quality.convert import convert
from headrace.quality.dates import order_of
from headrace.quality.numbers import currency_signs
from headrace.quality.reading import ANY_SIGN, NUMBERS, TIMES, Reading

Chunks = Callable[[], Iterable[pa.Array]]
"""Returns a new iterator over a column's text each time it is called."""

_CLEAR_MAJORITY = 10


class Ambiguous(Exception):
    """Two styles fit equally well, and give `example` different values."""

    def __init__(self, reading: Reading, example: str) -> None:
        super().__init__(reading, example)
        self.reading = reading
        self.example = example


@dataclass(frozen=True)
class Question:
    """What is known about a column before its values are looked at."""

    kinds: tuple[str, ...]
    """The allowed kinds, narrowest first."""
    strict: bool
    """Every value must fit. Otherwise the reading that most values fit is chosen."""
    spelling: Spelling
    separator: str = ""
    """The file's delimiter. With commas, `1,250` is over a thousand. With semicolons, `1.250` may be."""
    earlier: Reading | None = None
    """How earlier loads read the column."""
    declared: bool = False
    zone: str = ""
    sign: str = ""
    """The unit sign of the declared type's numbers, such as %."""
    own_format: bool = False
    """The date format is the column's, not the source's."""

    @property
    def decimal(self) -> str | None:
        """The decimal mark, if it is known. The `decimal` option applies to text, not to a sheet's numeric cells."""
        return "." if self.separator == "plain" else self.spelling.decimal

    def candidates(self) -> Iterator[Reading]:
        """The readings to try, the likeliest first."""
        sign = self.sign or (self.earlier.sign if self.earlier and not self.declared else "") or ANY_SIGN
        preferred_style = self.preferred_style("decimal")
        points_may_group = preferred_style == "," or (preferred_style != "." and self.separator == ";")
        marks = [self.decimal] if self.decimal else [",", "."] if preferred_style == "," else [".", ","]
        for mark in marks:
            for kind in (kind for kind in self.kinds if kind in NUMBERS):
                if mark == marks[0] and not self.sign and (kind == "integer" or not points_may_group):
                    yield Reading(kind, "", "", self.declared)
                yield Reading(kind, mark, sign, self.declared)
        for kind in (kind for kind in self.kinds if kind not in NUMBERS):
            for style in self._orders() if kind in TIMES else [""]:
                yield Reading(kind, style, "", self.declared, self.zone, self.spelling.day_numbers)

    def _orders(self) -> list[str]:
        preferred_style = self.preferred_style("date")
        if self.spelling.date_format:
            return [self.spelling.date_format, "", *([preferred_style] if preferred_style else [])]
        return ["", *(["mdy", "dmy"] if preferred_style == "mdy" else ["dmy", "mdy"])]

    def preferred_style(self, kind: str) -> str:
        """The style that breaks a tie: the one that the user named, or else that of earlier loads."""
        earlier = self.earlier.style if self.earlier else ""
        if kind in NUMBERS:
            if not self.earlier or self.earlier.kind not in NUMBERS:
                earlier = ""
            elif self.earlier.kind != "integer":
                earlier = earlier or "."
            if self.separator == ",":  # suggests a point, and cancels earlier decimal commas
                earlier = "" if earlier == "," else "."
            return self.decimal or earlier
        return order_of(self.spelling.date_format or "") or (earlier if earlier in ("dmy", "mdy") else "")


def choose(question: Question, chunks: Chunks) -> tuple[Reading | None, int]:
    """The best reading and how many values do not fit it. None if the question is strict and no reading fits all."""
    best, fewest = None, 1 if question.strict else math.inf
    for reading in question.candidates():
        misfits = _misfits(reading, chunks, give_up_at=fewest)
        if misfits < fewest:
            best, fewest = reading, misfits
        if fewest == 0:
            break
    if best is None:
        return None, 0
    settled = _against_rival(question, best, chunks)
    if settled != best:
        best, fewest = settled, _misfits(settled, chunks, give_up_at=math.inf)
    if best.sign == ANY_SIGN and not best.declared:
        signs = sorted({sign for text in chunks() for sign in currency_signs(text)})
        if len(signs) > 1 and question.strict:
            return None, 0
        best = best._replace(sign=signs[0] if len(signs) == 1 else "")
    return best, int(fewest)


def _misfits(reading: Reading, chunks: Chunks, give_up_at: float) -> int:
    count = 0
    for number, text in enumerate(chunks()):
        if number == 0 and give_up_at == 1 and len(text) > 64 and convert(text[:8], reading).misfit_count:
            return 1
        count += convert(text, reading).misfit_count
        if count >= give_up_at:
            break
    return count


def _against_rival(question: Question, reading: Reading, chunks: Chunks) -> Reading:
    """Choose between `reading` and its rival style, by the values or the preferred style. Raises Ambiguous on a tie."""
    rival = reading.rival
    if rival is None or (question.decimal if reading.kind in NUMBERS else question.spelling.date_format):
        return reading
    for_reading = for_rival = in_doubt = 0
    example = ""
    for text in chunks():
        ours, theirs, doubtful = read_both_ways(text, reading, rival)
        for_reading += pc.and_(ours.is_valid(), theirs.is_null()).true_count
        for_rival += pc.and_(theirs.is_valid(), ours.is_null()).true_count
        in_doubt += len(doubtful)
        example = example or (doubtful[0].as_py() if len(doubtful) else "")
    preferred_style = question.preferred_style(reading.kind)
    if not in_doubt:
        return reading
    if for_reading > for_rival * _CLEAR_MAJORITY:
        breaks_preference = question.earlier and preferred_style == rival.style and reading.kind in TIMES
        # One mistyped date does not turn a whole file's days into months.
        return rival if breaks_preference and for_reading * _CLEAR_MAJORITY < in_doubt else reading
    if preferred_style == reading.style and for_reading >= for_rival:
        return reading
    raise Ambiguous(reading, example.strip())


class BothWays(NamedTuple):
    ours: pa.Array
    theirs: pa.Array
    doubtful: pa.Array
    """The texts that fit both readings, and mean something else in each."""


def read_both_ways(text: pa.Array, reading: Reading, rival: Reading) -> BothWays:
    ours, theirs = (_comparable(convert(text, each).values) for each in (reading, rival))
    return BothWays(ours, theirs, text.filter(pc.and_(pc.not_equal(ours, theirs), pc.equal(ours, ours))))


def _comparable(values: pa.Array) -> pa.Array:
    return values if pa.types.is_temporal(values.type) else values.cast(pa.float64(), safe=False)
