"""Validating a change: decide the types, then pass every batch through the rules."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from headrace.arrow.batches import LINE, PART, as_text, data_of, data_schema, joined, table_of
from headrace.arrow.types import tag, unify
from headrace.contracts.names import snake_case
from headrace.contracts.spelling import Spelling
from headrace.errors import HeadraceError, nearest
from headrace.quality.checks import Check
from headrace.quality.columns import Column
from headrace.quality.convert import convert, field_of
from headrace.quality.inference.evidence import Decision
from headrace.quality.inference.survey import Survey
from headrace.quality.null_words import without_named_nulls
from headrace.quality.reading import GAP_WORDS, NUMBERS, TIMES, Reading
from headrace.quality.rules import Rules, Validated
from headrace.system.threads import Workers, in_threads


class TypesChanged(Exception):
    """A later value did not fit the type that the first rows suggested. The batches yielded so far are invalid."""


@dataclass
class Validator:
    raw: Callable[[], Iterator[pa.Table]]
    schemas: Sequence[pa.Schema]
    """The distinct schemas of the raw batches."""
    columns: Mapping[str, Column]
    checks: Sequence[Check]
    earlier: Mapping[str, Reading | None]
    """The columns of earlier loads, where their types must hold."""
    spelling: Spelling
    part_names: Mapping[int, str]
    keeps_originals: bool = False
    """Whether each result keeps the source's text of the rows that passed."""

    def __post_init__(self) -> None:
        self._fields: defaultdict[str, list[pa.Field]] = defaultdict(list)
        for schema in self.schemas:
            for field in data_schema(self._renamed(schema.empty_table()).schema):
                self._fields[field.name].append(field)
        for name, column in self.columns.items():
            if self.schemas and name not in self._fields and name not in self.earlier:
                raise HeadraceError(
                    f"The source has no column {' or '.join([name, *map(repr, column.source)])}.",
                    f"{nearest(name, self._fields)} Fix `columns`, or list its header in source=[...].",
                )
        typed = {name: reading for name, reading in self.earlier.items() if reading and reading != GAP_WORDS}
        self._survey = Survey(self._batches, self._fields, self.columns, typed, self.spelling, self.part_names)
        self.decisions: dict[str, Decision] = {}
        self._null_word_columns: set[str] = set()
        self._decide(self._fields, guess=True)

    def results(self, workers: Workers) -> Iterator[Validated]:
        """Each batch, validated. After TypesChanged, call it again."""
        rules = Rules(
            self.columns, dict(self.decisions), self.checks, self.schema, self.spelling.null, self.keeps_originals
        )
        converted = (partial(rules.convert, batch, is_first=not place) for place, batch in enumerate(self._batches()))
        if all(check.is_rowwise for check in self.checks):
            yield from self._verified(workers.run_then(converted, rules.check))
        elif pieces := list(self._verified(workers.run(converted))):
            yield rules.check(_as_one_batch(pieces))

    @property
    def changes_no_value(self) -> bool:
        """Whether a batch that loses no row comes out just as it went in."""
        by_batch = all(check.is_rowwise for check in self.checks)
        renames = any(column.source for column in self.columns.values())
        as_is = all(decision.as_is for decision in self.decisions.values())
        return by_batch and as_is and not renames and not self.spelling.null

    @property
    def readings(self) -> dict[str, Reading | None]:
        """What the next load must know of each column."""
        readings = dict(self.earlier)
        for name, decision in self.decisions.items():
            reading, before = decision.reading, readings.get(name)
            if reading and before and reading.kind == before.kind and not reading.style:
                reading = before  # these values did not show the style
            readings[name] = reading or (GAP_WORDS if name in self._null_word_columns else before)
        return readings

    @property
    def notes(self) -> dict[str, str]:
        """The notes, by column."""
        return {name: decision.note for name, decision in self.decisions.items() if decision.note}

    @property
    def suggested_types(self) -> dict[str, str]:
        """The types to suggest declaring, by column."""
        return {name: each.suggested_type for name, each in self.decisions.items() if each.suggested_type}

    @property
    def schema(self) -> pa.Schema:
        """Every column, with a type that suits it in a batch that has no value for it."""
        return pa.schema(self._empty_field(name, reading) for name, reading in self.readings.items())

    def _empty_field(self, name: str, reading: Reading | None) -> pa.Field:
        if name in self.decisions and self.decisions[name].as_is:
            return unify(pa.schema([field]) for field in self._fields[name])[0]
        if reading is None or reading.kind not in ("text", "boolean", "json", *NUMBERS, *TIMES):
            return pa.field(name, pa.null())
        return field_of(name, convert(pa.nulls(1, pa.string()), reading).values, reading)

    def _verified(self, results: Iterator[Validated]) -> Iterator[Validated]:
        for place, result in enumerate(results):
            doubted = {name: self.decisions[name] for name in result.misfit_columns if not self.decisions[name].final}
            before = {name: _effect(each) for name, each in self.decisions.items()} if doubted else {}
            self._decide(doubted, guess=False)
            if any(_effect(self.decisions[name]) != was for name, was in before.items()):
                if place:  # batches are lost, so fix every wrong guess at once
                    self._decide(self._wrong_guesses(), guess=False)
                raise TypesChanged
            self._null_word_columns |= result.null_word_columns
            yield result

    def _wrong_guesses(self) -> set[str]:
        """The columns whose guessed type fails on some value, from one pass over all columns."""
        guesses = {name: each.reading for name, each in self.decisions.items() if each.reading and not each.final}

        def misfitting(batch: pa.Table) -> list[str]:
            present = guesses.keys() & batch.schema.names
            batch = without_named_nulls(batch.select(list(present)), self.spelling.null)
            return [name for name in present if convert(as_text(batch[name]), guesses[name]).misfit_count]

        jobs = (partial(misfitting, batch) for batch in self._batches()) if guesses else ()
        return {name for names in in_threads(jobs, 1) for name in names}

    def _decide(self, names: Collection[str], *, guess: bool) -> None:
        if not names:
            return
        decide = self._survey.decide
        jobs = [partial(decide, name, guess=guess) for name in names]
        self.decisions.update(zip(names, list(in_threads(jobs)), strict=True))
        readings = {name: each.reading for name, each in self.decisions.items() if each.reading and not each.by_part}
        if any(reading.style == "," for reading in readings.values()):
            # Then `1.250` in another column may be over a thousand, whatever the separator.
            for name, reading in readings.items():
                if reading.style == "." or (reading.kind in ("decimal", "float") and not reading.style):
                    self.decisions[name] = decide(name, guess=False, commas=True)

    def _batches(self) -> Iterator[pa.Table]:
        return map(self._renamed, self.raw())

    def _renamed(self, batch: pa.Table) -> pa.Table:
        """With the declared name for each column that the source calls something else."""
        for name, column in self.columns.items():
            if not column.source:
                continue
            by_header = {tag(field, "header"): field.name for field in batch.schema}
            aliases = (by_header.get(header, snake_case(header)) for header in column.source)
            found = next((alias for alias in aliases if alias in batch.schema.names), name)
            if found != name:
                batch = batch.rename_columns([{found: name, name: f"{name}_2"}.get(n, n) for n in batch.schema.names])
        return batch


def _effect(decision: Decision) -> object:
    """What a decision does to the rows and their reasons."""
    return decision.reading, decision.by_part, decision.advice


def _as_one_batch(pieces: list[Validated]) -> Validated:
    """The whole data set as one batch, for a check that must see all of it."""

    def spelled(raw: pa.Table) -> pa.Table:
        text = ((field.with_type(pa.string()), as_text(raw[field.name])) for field in data_of(raw).schema)
        return table_of([*text, *((raw.field(name), raw[name]) for name in (PART, LINE))])

    originals = [piece.originals for piece in pieces if piece.originals is not None]
    if any(not raw.schema.equals(originals[0].schema) for raw in originals):
        originals = [spelled(raw) for raw in originals]
    whole = Validated(joined([piece.batch for piece in pieces]), joined(originals))
    for piece in pieces:
        whole.set_aside += piece.set_aside
        whole.nulled += piece.nulled
    return whole
