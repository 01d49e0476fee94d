"""A pipeline's turn in a run: its lock, its schedule, its retries, and a truthful record of how it ended."""

import errno
import time
import traceback
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from headrace.basics.errors import BusyError, HeadraceError, TransientError
from headrace.basics.locks import locked
from headrace.basics.outcome import Outcome
from headrace.basics.progress import Progress
from headrace.basics.project import Project
from headrace.basics.settings import redact
from headrace.graph.interrupts import Interrupted, interruptible
from headrace.graph.spec import Spec
from headrace.graph.update import update
from headrace.warehouse import runs
from headrace.warehouse.access import open_warehouse
from headrace.warehouse.connection import Cursor
from headrace.warehouse.context import Context, Options, folder_name
from headrace.warehouse.ledger import Ledger, Owner

_LONGEST_PAUSE_SECONDS = 60


def lock_path(project: Project, owner: Owner) -> Path:
    return project.folder("locks") / f"{folder_name(owner)}.lock"


@dataclass
class Attempt:
    spec: Spec
    project: Project
    options: Options
    progress: Progress
    task_id: str
    even_if_not_due: bool
    started: datetime = field(default_factory=lambda: datetime.now(UTC))

    def run(self) -> Outcome:
        outcome = Outcome(self.spec.name, dry_run=self.options.dry_run)
        self._must_record = False
        with ExitStack() as stack:
            try:
                self._lock(stack)
                with interruptible(self.spec.timeout):
                    self._with_retries(outcome)
            except (Exception, Interrupted) as error:  # noqa: BLE001 - whatever it is, it is this pipeline's alone
                _describe(error, outcome)
            if outcome.guards and outcome.ok:
                outcome.state, outcome.error = "failed", "A guard would stop this run."
            outcome.seconds = (datetime.now(UTC) - self.started).total_seconds()
            outcome.notes = [redact(note) for note in outcome.notes]
            self.progress.clear()
            if self._must_record:
                self._record(outcome)
        return outcome

    def _lock(self, stack: ExitStack) -> None:
        for pause in (0.05, 0):  # `status` holds the lock for an instant, to see whether anyone else does
            with suppress(BlockingIOError):
                stack.enter_context(locked(lock_path(self.project, self.spec.owner), wait=False))
                return
            time.sleep(pause)
        raise BusyError("Another run holds this pipeline.")

    def _with_retries(self, outcome: Outcome) -> None:
        for failures in range(self.spec.retries + 1):
            try:
                with open_warehouse(self.project) as cursor:
                    if self._must_record or self._is_due(cursor, outcome):
                        self._update(cursor, outcome)
                return
            except TransientError as error:
                if failures == self.spec.retries or outcome.changed:
                    raise
                outcome.reset()
                self.progress.show(f"will try again after: {redact(error.problem)}")
                time.sleep(min(2**failures, _LONGEST_PAUSE_SECONDS))

    def _is_due(self, cursor: Cursor, outcome: Outcome) -> bool:
        standing = runs.standing(cursor, self.spec.owner)
        if self.even_if_not_due or not standing or not standing.last_attempt or standing.running:
            return True
        due = self.spec.schedule.next_after(standing.last_attempt)
        if due <= self.started or standing.last_attempt > self.started:
            return True
        is_real = self.spec.source.has_outgrown_sample() and not standing.error
        if is_real and Ledger.read(cursor, standing.destination or "").memory.sample:
            return True  # the real source has not had its first run
        if standing.waiting:
            runs.record_waiting(cursor, self.spec.owner, "")
        outcome.state = "failed" if standing.error else "not due"
        outcome.error, outcome.way_on = standing.error, standing.way_on
        outcome.notes.append(
            f"It is due at {due.astimezone():%Y-%m-%d %H:%M}. Name it on the command line to run it now."
        )
        return False

    def _update(self, cursor: Cursor, outcome: Outcome) -> None:
        self._must_record = not self.options.dry_run
        context = Context(self.project, self.spec.owner, self.spec.mode(), cursor, outcome, self.progress, self.options)
        destination = self.spec.into.address(context)
        if self._must_record:
            runs.record_start(cursor, self.spec.owner, destination, self.started)
        update(self.spec, context, destination, self.task_id)

    def _record(self, outcome: Outcome) -> None:
        """On a new connection, as the run's may have failed. If this fails too, the run counts as cut off."""
        with suppress(HeadraceError, OSError), open_warehouse(self.project) as cursor:
            if outcome.state == "locked":
                runs.record_waiting(cursor, self.spec.owner, "")
            else:
                runs.record_end(cursor, self.spec.owner, outcome, self.started)


def _describe(error: BaseException, outcome: Outcome) -> None:
    outcome.state = "locked" if isinstance(error, BusyError) else "failed"
    if isinstance(error, HeadraceError):
        problem, way_on = error.problem, error.way_on
    elif isinstance(error, Interrupted):
        problem, way_on = str(error), "The next run goes on from the last checkpoint."
    elif isinstance(error, OSError) and error.errno:
        problem = f"{error.filename or 'A file under data/'}: {error.strerror}."
        way_on = "Free some disk space." if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Mend that, and run again."
    elif isinstance(error, MemoryError):
        problem, way_on = (
            "The run ran out of memory.",
            "Mark functions @rowwise where they are, so that they get batches.",
        )
    else:
        problem, way_on = "".join(traceback.format_exception(error)), "This is a fault in Headrace. Please report it."
    outcome.error, outcome.way_on = (_storable(redact(text.strip())) for text in (problem, way_on))
    if outcome.state == "failed" and not outcome.dry_run:
        outcome.effect = "What could be loaded was." if outcome.changed else outcome.effect or "Nothing was changed."


def _storable(text: str) -> str:
    return text.replace("\0", "␀").encode(errors="backslashreplace").decode()
