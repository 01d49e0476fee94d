"""How a pipeline and each of its tables are doing, from the warehouse's records and its declaration."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

from headrace.clients.postgres.connection import Cursor
from headrace.contracts.ledger import Ledger, Owner
from headrace.destinations.postgres.edits import rows_now
from headrace.engine.held_tables import own_error
from headrace.engine.history import is_stale
from headrace.engine.turns import lock_path
from headrace.pipeline.schedule import Schedule
from headrace.pipeline.spec import Spec
from headrace.system.locks import is_locked
from headrace.system.project import Project
from headrace.warehouse import overview, runs
from headrace.warehouse.last_read import last_read
from headrace.warehouse.ledger import ledgers_of

State = Literal["ok", "running", "never run", "stale", "skipped", "failed", "held", "left"]
"""The last two are of one table of several."""


@dataclass
class Health:
    """Of a pipeline, or of one `table` of its several."""

    owner: Owner
    spec: Spec | None
    """None for a table that `headrace load` fills, and outside a project."""
    table: str = ""
    state: State = "never run"
    stale: bool = False
    problem: str = ""
    way_on: str = ""
    last_success: datetime | None = None
    last_change: datetime | None = None
    next_due: datetime | None = None
    destination: str | None = None
    """None before the first load."""
    ledger: Ledger | None = None
    """A pipeline of several tables has none of its own."""
    tables: list["Health"] = field(default_factory=list)
    """By name, with those that have left the source and are still in the warehouse."""
    rejects: Counter[str] = field(default_factory=Counter)
    """The rows that are set aside now, by reason."""
    older_parts: int = 0
    """Parts whose rows were built by earlier code, since they had left the source when it changed."""

    @property
    def name(self) -> str:
        return f"{self.owner.name}.{self.table}" if self.table else self.owner.name

    @property
    def has_tables(self) -> bool:
        return bool(self.tables or (self.spec and self.spec.source.has_several_tables and not self.table))

    @property
    def in_source(self) -> list["Health"]:
        """The tables that the pipeline's own figures count."""
        return [each for each in self.tables if each.state != "left"]

    @property
    def held(self) -> list["Health"]:
        return [each for each in self.tables if each.state == "held"]

    @property
    def left(self) -> list["Health"]:
        return [each for each in self.tables if each.state == "left"]

    @property
    def own_problem(self) -> str:
        """The `problem`, without what the held tables say themselves."""
        return own_error(self.problem, {each.name: each.problem for each in self.held})

    @property
    def ledgers(self) -> list[Ledger]:
        return [each.ledger for each in (self, *self.in_source) if each.ledger]

    @property
    def rows(self) -> int | None:
        counts = [each.rows for each in self.ledgers if each.rows is not None]
        return sum(counts) if counts else None

    @property
    def rejected(self) -> int:
        return sum(self.rejects.values())

    @property
    def needs_attention(self) -> bool:
        return self.state in ("failed", "skipped", "stale", "held")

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
    loaded = _of_ledgers(cursor, health, ledgers_of(cursor, owner, status.destination or ""))
    if loaded and not loaded[0].table:
        [only] = loaded
        health.ledger, health.destination = only.ledger, only.destination
    else:
        health.tables = _tables(cursor, health, loaded, status, was_cut_off)
        health.destination = status.destination if loaded else None
    for each in health.in_source if health.tables else loaded:
        health.rejects += each.rejects
        health.older_parts += each.older_parts
    return health


def _of_ledgers(cursor: Cursor, pipeline: Health, ledgers: Sequence[Ledger]) -> list[Health]:
    """What each destination holds. The number of queries does not grow with theirs, unless they were edited."""
    rejects, older_parts = overview.reject_counts(cursor, ledgers), overview.parts_of_older_code(cursor, ledgers)
    return [
        Health(
            pipeline.owner,
            pipeline.spec,
            ledger.stream,
            last_change=ledger.changed_at,
            destination=ledger.destination,
            ledger=replace(ledger, rows=rows),
            rejects=rejects[ledger.id],
            older_parts=older_parts[ledger.id],
        )
        for ledger, rows in zip(ledgers, rows_now(cursor, ledgers), strict=True)
    ]


def _tables(
    cursor: Cursor, pipeline: Health, loaded: Sequence[Health], status: runs.RunStatus, was_cut_off: bool
) -> list[Health]:
    """A table that is not behind is doing as its pipeline would without the held ones."""
    read = last_read(cursor, pipeline.owner)
    held = {address: each for address, each in read.behind.items() if each.error}
    error = own_error(status.error, {f"{pipeline.name}.{each.stream}": each.error for each in held.values()})
    existing = overview.existing_tables(cursor, [each.ledger for each in loaded if each.ledger])
    by_address = {address: Health(pipeline.owner, pipeline.spec) for address in held}  # some have never loaded
    by_address |= {str(each.destination): each for each in loaded}
    tables = []
    for address, table in by_address.items():
        behind = read.behind.get(address)
        table.table = behind.stream if behind else table.table
        table.last_success = behind.as_of if behind else read.at
        own = status._replace(error=error, last_success=table.last_success)
        if behind and not behind.error:
            table.state = "left"
        else:
            table.stale, table.next_due = is_stale(pipeline.spec, own), pipeline.next_due
            table.state, table.problem, table.way_on = (
                ("held", behind.error, behind.way_on) if behind else _state_of(own, was_cut_off, table.stale)
            )
        if table.state != "left" or table.destination in existing:
            tables.append(table)
    return sorted(tables, key=lambda each: each.table)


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
