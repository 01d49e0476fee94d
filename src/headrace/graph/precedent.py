"""How earlier loads read each column, and how far that binds this one."""

from collections.abc import Mapping
from typing import TypeAlias

from headrace.basics.parts import NeedsEveryPart
from headrace.graph.plan import Plan
from headrace.quality.reading import Reading

Readings: TypeAlias = Mapping[str, Reading | None]


class Precedent:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._stored = {name: Reading(*values) if values else None for name, values in plan.earlier.readings.items()}

    @property
    def must_agree(self) -> bool:
        """Some parts of one set of rows speak for all only if they are read as the others were."""
        return self._plan.is_one_set and not self._plan.is_complete

    @property
    def binding(self) -> Readings:
        """The readings that this load must keep to."""
        plan, stored = self._plan, self._stored
        if plan.is_one_set:
            declared = plan.spec.columns.keys() & stored.keys()
            return {} if plan.is_complete else {name: stored[name] for name in declared}
        if plan.earlier.code == plan.code:
            return stored
        # New code may name the format for want of which a column stayed text.
        return {
            name: None if reading and reading.kind == "text" and plan.is_complete else reading
            for name, reading in stored.items()
            if name not in plan.excluded
        }

    def after(self, readings: Readings) -> Readings:
        """What the next load must know, given this one's `readings`. Raises if they had to agree, and do not."""
        stored = self._stored
        if not self.must_agree:
            return readings or stored
        if self._plan.spec.source.is_database:  # it has its columns even when only deletions leave no row to read
            readings = {**stored, **readings}
        if readings.keys() != stored.keys() or not all(_agrees(readings[name], stored[name]) for name in stored):
            raise NeedsEveryPart
        return stored


def _agrees(new: Reading | None, old: Reading | None) -> bool:
    if not new or not old:
        return new == old
    shows_no_style = not new.style and (new.kind, old.style) not in (("decimal", ","), ("float", ","))
    return new.kind == old.kind and (shows_no_style or (new.style, new.sign) == (old.style, old.sign))
