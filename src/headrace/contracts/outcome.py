"""What one run did for one pipeline."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from headrace.settings import redact

SAMPLE_ROWS = 5

State = Literal["loaded", "unchanged", "not due", "failed", "locked", "skipped"]


@dataclass
class Outcome:
    """`read = passed + rejected`. The transform turned the `passed` rows into `transformed` rows."""

    pipeline: str
    state: State = "unchanged"
    read: int = 0
    rejected: int = 0
    passed: int = 0
    transformed: int = 0
    added: int = 0
    removed: int = 0
    updated: int = 0
    rows: int | None = None
    """The rows that the destination holds afterwards."""
    seconds: float = 0.0
    error: str = ""
    way_on: str = ""
    effect: str = ""
    """After a failure: whether the destination changed."""
    changed: bool = False
    """Whether a load was committed. A failed run in `append` may have loaded some parts."""
    only_held: bool = False
    """It failed only because some parts or tables are held. The destination has all the others."""
    never_connected: bool = False
    """It ended while it waited for its first connection, so it has left no record in the warehouse."""
    complete: bool = False
    """Whether every part was read, so that the profile describes the whole source."""
    dry_run: bool = False
    notes: list[str] = field(default_factory=list)
    guards: list[str] = field(default_factory=list)
    """In a dry run, the guards that would stop the real one."""
    reasons: dict[str, int] = field(default_factory=dict)
    """Rejected rows by rule."""
    nulled: dict[str, int] = field(default_factory=dict)
    """Values that became NULL, by rule."""
    profile: list[dict[str, Any]] = field(default_factory=list)
    """For each validated column: name, type, rows, missing, and min and max where they apply."""
    samples: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """In a dry run, a few of the rows that would be "added", "removed", "updated" and "rejected"."""
    tables: list["Outcome"] = field(default_factory=list)
    """Of a source with several tables, those that changed, are held or have notes. Each is named like `app.orders`."""

    def __post_init__(self) -> None:
        self.tables = [Outcome(**each) if isinstance(each, dict) else each for each in self.tables]  # as JSON has them

    def reset(self, notes: Sequence[str] = (), guards: Sequence[str] = ()) -> None:
        """Discard an abandoned attempt, but for these notes and guards. Their lists are shared with the context."""
        self.notes[:], self.guards[:] = notes, guards
        new = Outcome(self.pipeline, rows=self.rows, dry_run=self.dry_run, notes=self.notes, guards=self.guards)
        vars(self).update(vars(new))

    def add(self, streams: Sequence["Outcome"]) -> None:
        """Sum up the outcomes of the streams that were read."""
        for name in ("read", "rejected", "passed", "transformed", "added", "removed", "updated"):
            setattr(self, name, sum(getattr(each, name) for each in streams))
        self.reasons = dict(sum((Counter(each.reasons) for each in streams), Counter[str]()).most_common())
        self.nulled = dict(sum((Counter(each.nulled) for each in streams), Counter[str]()))
        for each in streams:
            self.state, self.changed, self.effect = each.state, each.changed, self.effect or each.effect
            if each.pipeline == self.pipeline:
                self.complete, self.profile, self.samples = each.complete, each.profile, each.samples

    def finish(self, seconds: float) -> None:
        if self.guards and self.is_usable:
            self.state, self.only_held, self.error = "failed", False, self.error or "A guard would stop this run."
        self.seconds = seconds
        for each in (self, *self.tables):
            each.notes = [redact(note) for note in each.notes]

    @property
    def rows_differ(self) -> bool:
        return bool(self.added or self.removed or self.updated)

    @property
    def ok(self) -> bool:
        return self.state in ("loaded", "unchanged", "not due")

    @property
    def is_usable(self) -> bool:
        """Whether what comes after it may run."""
        return self.ok or self.only_held
