"""How a pipeline is doing, from the warehouse's records and its declaration."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

from headrace.clients.postgres.connection import Cursor
from headrace.contracts.ledger import Ledger, Owner
from headrace.destinations.postgres.edits import rows_now
from headrace.engine.history import is_stale
from headrace.engine.turns import lock_path
from headrace.pipeline.schedule import Schedule
from headrace.pipeline.spec import Spec
from headrace.system.locks import is_locked
from headrace.system.project import Project
from headrace.warehouse import overview, runs
from headrace.warehouse.ledger import ledgers_of

State = Literal["ok", "running", "never run", "stale", "skipped", "failed"]


@dataclass
class Health:
    owner: Owner
    spec: Spec | None
    """None for a table that `headrace load` fills, and outside a project."""
    state: State = "never run"
    stale: bool = False
    problem: str = ""
    way_on: str = ""
    last_success: datetime | None = None
    last_change: datetime | None = None
    next_due: datetime | None = None
    ledgers: list[Ledger] = field(default_factory=list)
    """One for each stream."""
    rejects: Counter[str] = field(default_factory=Counter)
    """The rows that are set aside now, by reason."""
    older_parts: int = 0
    """Parts whose rows were built by earlier code, since they had left the source when it changed."""

    @property
    def name(self) -> str:
        return self.owner.name

    @property
    def ledger(self) -> Ledger | None:
        """Of a pipeline that has just one."""
        return self.ledgers[0] if len(self.ledgers) == 1 else None

    @property
    def rows(self) -> int | None:
        counts = [each.rows for each in self.ledgers if each.rows is not None]
        return sum(counts) if counts else None

    @property
    def rejected(self) -> int:
        return sum(self.rejects.values())

    @property
    def needs_attention(self) -> bool:
        return self.state in ("failed", "skipped", "stale")

    @property
    def notes(self) -> list[str]:
        notes = []
        if any(each.last_load.sample for each in self.ledgers):
            notes.append("It holds sample data, as its source is not set.")
        if self.older_parts:
            notes.append(f"Parts built by older code: {self.older_parts:,}.")
        return notes


def survey(cursor: Cursor, project: Project, specs: Sequence[Spec] | None) -> list[Health]:
    """These pipelines, then the tables of `headrace load`. Without `specs`, all that the warehouse knows."""
    declared = {spec.owner: spec for spec in specs or ()}
    others = [owner for owner in overview.owners(cursor) if owner.adhoc or specs is None]
    return [_health(cursor, project, owner, declared.get(owner)) for owner in [*declared, *others]]


def _health(cursor: Cursor, project: Project, owner: Owner, spec: Spec | None) -> Health:
    health = Health(owner, spec)
    if not (status := runs.status(cursor, owner)):
        return health
    # A run records its end before it unlocks, so reading the status again rules out one that has just ended.
    was_cut_off = status.running and not is_locked(lock_path(project, owner)) and runs.status(cursor, owner) == status
    health.stale = is_stale(spec, status)
    health.state, health.problem, health.way_on = _state_of(status, was_cut_off, health.stale)
    health.last_success, health.last_change = status.last_success, status.last_change
    if spec and spec.schedule != Schedule() and status.last_attempt:
        health.next_due = spec.schedule.next_after(status.last_attempt)
    ledgers = ledgers_of(cursor, owner, status.destination or "")
    for ledger, rows in zip(ledgers, rows_now(cursor, ledgers), strict=True):
        health.ledgers.append(replace(ledger, rows=rows))
        health.rejects += Counter(overview.reject_counts(cursor, ledger.id))
        health.older_parts += overview.parts_of_older_code(cursor, ledger.id, ledger.last_load.code)
    return health


def _state_of(status: runs.RunStatus, was_cut_off: bool, stale: bool) -> tuple[State, str, str]:
    if was_cut_off:
        return "failed", "Its last run was cut off, unless it is going on elsewhere.", "The next run takes it up."
    if status.waiting:
        return "skipped", status.waiting, ""
    if status.error:
        return "failed", status.error, status.way_on
    if stale:
        way_on = "A run is going on, and may hang." if status.running else "Check that it runs: `headrace cron`."
        return "stale", "It has had no good run within its `stale_after`.", way_on
    return "running" if status.running else "ok" if status.last_success else "never run", "", ""
