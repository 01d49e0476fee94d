"""A column's values, as the evidence for its type, and what is decided from them."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from headrace.arrow.batches import LINE, PART, as_text, flat
from headrace.quality.convert import real_values
from headrace.quality.null_words import without_named_nulls
from headrace.quality.reading import TIMES, Reading

Batches = Callable[[], Iterable[pa.Table]]

SAMPLE_ROWS = 500
_WORDS = re.compile(r"[a-z]+")
_WORD_IN_A_VALUE = re.compile(
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun).*"
    r"|[etz]|[ap]m(?:z|utc|gmt)?|utc|gmt|(?:st|nd|rd|th).*|true|false|yes|no|nan|inf|infinity"
)
_SHAPES = {
    re.compile(r"\d+[-/]\d+[-/]\d"): TIMES,
    re.compile(r"-?\d+\.(?:\d\d?|\d{4,})$"): ("decimal", "float"),
    re.compile(r"[A-Za-z]+$"): ("boolean", "float"),
}


class Advice(NamedTuple):
    """A suggested fix, added to the reason of each rejected value that matches `pattern`."""

    pattern: str
    text: str


@dataclass(frozen=True)
class Decision:
    reading: Reading | None
    """None for a column that has no value, and no type from elsewhere."""
    as_is: bool = False
    """Whether the column keeps the source's type."""
    by_part: Mapping[int, Reading] = field(default_factory=dict)
    """The readings of the files that format the column differently."""
    final: bool = True
    """False if only the first values were sampled. The decision then holds while every value fits."""
    note: str = ""
    advice: tuple[Advice, ...] = ()
    suggested_type: str = ""
    """The type to declare for a column that stays text, such as "Percent"."""


@dataclass(frozen=True)
class Evidence:
    name: str
    all_batches: Batches
    part_names: Mapping[int, str]
    null: Sequence[str]

    def batches(self) -> Iterator[pa.Table]:
        """This column, with each value's part and line."""
        columns = (batch.select([self.name, PART, LINE]) for batch in self.all_batches() if _has(batch, self.name))
        return (without_named_nulls(column, self.null) for column in columns)

    def texts(self) -> Iterator[pa.Array]:
        return (as_text(batch[self.name]) for batch in self.batches())


def first_values(batches: Batches, names: Collection[str], null: Sequence[str]) -> dict[str, pa.Table]:
    """The first rows in which each column has a value, from one pass that usually ends in the first batch."""
    samples: dict[str, pa.Table] = {}
    wanted = set(names)
    for batch in batches() if wanted else ():
        for name in wanted.intersection(batch.schema.names):
            if batch[name].null_count == len(batch):
                continue
            column = without_named_nulls(batch.select([name, PART, LINE]), null)
            for rows in (column[:SAMPLE_ROWS], column):
                values = flat(rows[name])
                present = (real_values(values) if pa.types.is_string(values.type) else values).is_valid()
                if present.true_count:
                    samples[name] = rows.filter(present)[:SAMPLE_ROWS] if present.false_count else rows
                    wanted.remove(name)
                    break
        if not wanted:
            break
    return samples


def is_plainly_text(value: str) -> bool:
    """Whether the value has a word that no number, date or boolean has. Far cheaper than trying each reading."""
    if len(value) > 80:
        value = value.strip()[:80]
    has_sign = any(not letter.isascii() or letter == "$" for letter in value)  # as in US$ 5
    words = _WORDS.findall(value.lower())
    return not all(_WORD_IN_A_VALUE.fullmatch(word) or (has_sign and len(word) <= 2) for word in words)


def possible_kinds(values: Sequence[str], kinds: Sequence[str]) -> tuple[str, ...]:
    """The `kinds` that a quick check of an undeclared column's values does not rule out."""
    if any(map(is_plainly_text, values)):
        return ()
    only = next((only for shape, only in _SHAPES.items() if any(map(shape.match, values))), kinds)
    return tuple(kind for kind in kinds if kind in only)


def _has(batch: pa.Table, name: str) -> bool:
    return batch.schema.get_field_index(name) >= 0
