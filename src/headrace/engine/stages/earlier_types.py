"""The column types that this load must keep: those of earlier loads, and the destination's text columns."""

from collections.abc import Mapping
from functools import cached_property
from typing import TypeAlias

import pyarrow as pa

from headrace.arrow.types import tag
from headrace.contracts.parts import NeedsEveryPart
from headrace.contracts.spelling import Spelling
from headrace.engine.checkpoints.checkpoint import Checkpoint
from headrace.engine.stages.extract import excluded_columns
from headrace.engine.work import Work
from headrace.quality.reading import GAP_WORDS, TEXT, Reading

Readings: TypeAlias = Mapping[str, Reading | None]


class EarlierTypes:
    def __init__(self, work: Work, raw: Checkpoint) -> None:
        self._work = work
        self._excluded = excluded_columns(work, raw)
        fields = [field for schema in raw.schemas for field in schema]
        self._names = {field.name for field in fields if not pa.types.is_null(field.type)}
        self.untyped = {field.name for field in fields if tag(field, "untyped") is not None}.difference(
            work.recipe.columns
        )
        """The columns whose types are inferred from their text."""
        self._stored = {
            name: Reading(*values) if values else None for name, values in work.plan.earlier.readings.items()
        }
        self._hashed = set(raw.facts.get("hashed", ()))

    @property
    def must_agree(self) -> bool:
        """When only some parts of one set of rows are read, they must get the types that the others got."""
        return self._work.plan.is_one_set and not self._work.plan.is_complete

    def binding(self) -> Readings:
        """The readings that this load must use. A text column stays as written, unless a function needs types."""
        as_text = () if self._work.recipe.functions else self.untyped & self.text_columns
        return {**self._of_earlier_loads(), **dict.fromkeys(as_text, TEXT)}

    @cached_property
    def text_columns(self) -> set[str]:
        """The destination's, apart from those to which the pipeline or the source gives a type."""
        work = self._work
        wanted = work.text_columns if self.untyped else ()
        return set(wanted).difference(work.recipe.columns, self._names - self.untyped)

    def _of_earlier_loads(self) -> Readings:
        work, stored = self._work, self._stored
        if work.plan.is_one_set:
            declared = work.recipe.columns.keys() & stored.keys()
            return {} if work.plan.is_complete else {name: stored[name] for name in declared}
        if work.plan.earlier.code == work.plan.code:
            return stored
        may_get_a_type = self._text_may_get_a_type()
        return {
            name: None if reading and reading.kind == "text" and may_get_a_type else reading
            for name, reading in stored.items()
            if name not in self._excluded and name not in self._hashed
        }

    def _text_may_get_a_type(self) -> bool:
        """After a change of code. If stored rows stay text, a type only reformats new ones, so it must be asked for."""
        work, recipe = self._work, self._work.recipe
        replaces_all = work.plan.mode.parts_are_independent and work.plan.known.keys() <= {
            part.name for part in work.plan.read
        }
        is_asked_for = bool(recipe.functions) or recipe.source.spelling() != Spelling()
        return work.plan.is_complete and (replaces_all or is_asked_for)

    def after(self, readings: Readings) -> Readings:
        """What the next load must know, given this one's `readings`. Raises if they had to agree, and do not."""
        stored = self._stored
        work = self._work
        were_words = any(stored.get(name) == GAP_WORDS and reading == TEXT for name, reading in readings.items())
        if were_words and work.plan.mode.parts_are_independent and work.plan.unchanged:
            raise NeedsEveryPart  # earlier files' N/A was text after all, and not NULL
        if not self.must_agree:
            return readings or stored
        if work.stream.info.parts_are_slices:  # it has its columns even when only deletions leave no row to read
            readings = {**stored, **readings}
        if readings.keys() != stored.keys() or not all(_agrees(readings[name], stored[name]) for name in stored):
            raise NeedsEveryPart
        return stored


def _agrees(new: Reading | None, old: Reading | None) -> bool:
    new, old = (None if reading == GAP_WORDS else reading for reading in (new, old))
    if not new or not old:
        return new == old
    shows_no_style = not new.style and (new.kind, old.style) not in (("decimal", ","), ("float", ","))
    return new.kind == old.kind and (shows_no_style or (new.style, new.sign) == (old.style, old.sign))
