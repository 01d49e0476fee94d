"""The history of runs: whether a pipeline is due or stale, and recording how a job ended."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from headrace.clients.postgres.connection import Cursor, explained
from headrace.contracts.ledger import Owner
from headrace.contracts.outcome import Outcome
from headrace.engine.connection_limits import BRIEF_SECONDS, open_when_free
from headrace.engine.interrupts import Interrupted, interruptible, stopping
from headrace.errors import HeadraceError
from headrace.pipeline.spec import Spec
from headrace.system.project import Project
from headrace.warehouse import runs
from headrace.warehouse.access import WAREHOUSE
from headrace.warehouse.ledger import ledgers_of


def is_due(cursor: Cursor, spec: Spec, now: datetime, outcome: Outcome) -> bool:
    """If it is not, `outcome` gets the state that its last run left."""
    status = runs.status(cursor, spec.owner)
    if not status or not status.last_attempt or status.running:
        return True
    due = spec.schedule.next_after(status.last_attempt)
    if due <= now or status.last_attempt > now:
        return True
    is_real = spec.source.has_outgrown_sample() and not status.error
    if is_real and any(each.last_load.sample for each in ledgers_of(cursor, spec.owner, status.destination or "")):
        return True  # the real source has not had its first run
    if status.waiting:
        runs.record_waiting(cursor, spec.owner, "")
    outcome.state = "failed" if status.error else "not due"
    outcome.error, outcome.way_on = status.error, status.way_on
    outcome.only_held = bool(status.error) and runs.only_held(cursor, spec.owner)
    outcome.notes.append(f"It is due at {due.astimezone():%Y-%m-%d %H:%M}. Name it on the command line to run it now.")
    return False


def is_stale(spec: Spec | None, status: runs.RunStatus | None) -> bool:
    """Whether its last good run is further back than `stale_after`. A run that finds no change is a good one."""
    if not spec or not spec.stale_after or not status:
        return False
    return datetime.now(UTC) - (status.last_success or status.first_attempt) > timedelta(seconds=spec.stale_after)


def record_end(
    project: Project,
    owner: Owner,
    outcome: Outcome,
    started: datetime,
    cursor: Cursor | None,
    disconnect: Callable[[], None],
) -> None:
    """On the run's connection, or else on a new one. If that fails too, the run counts as interrupted."""

    def record(cursor: Cursor) -> None:
        if outcome.state == "locked":
            runs.record_waiting(cursor, owner, "")
        else:
            runs.record_end(cursor, owner, outcome, started)

    with suppress(HeadraceError), explained(WAREHOUSE):
        if cursor:
            record(cursor)
            return
    disconnect()
    timeout = BRIEF_SECONDS if stopping.is_set() else None
    with suppress(HeadraceError, OSError, Interrupted), interruptible(None), open_when_free(project, timeout) as new:
        record(new)
