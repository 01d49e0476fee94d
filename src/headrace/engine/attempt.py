"""A pipeline's turn in a run: its lock, its schedule, its retries, and a truthful record of how it ended."""

import errno
import time
import traceback
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from headrace.clients.postgres.connection import Cursor, explained
from headrace.contracts.context import Context, Options
from headrace.contracts.outcome import Outcome
from headrace.engine.connection_limits import BRIEF_SECONDS, Limits, open_when_free
from headrace.engine.interrupts import Interrupted, interruptible, stopping
from headrace.engine.job import update
from headrace.engine.turns import Turn
from headrace.errors import BusyError, HeadraceError, NoConnectionFree, TransientError
from headrace.pipeline.spec import Spec
from headrace.settings import redact
from headrace.system.progress import Progress
from headrace.system.project import Project
from headrace.warehouse import runs
from headrace.warehouse.access import WAREHOUSE, open_warehouse
from headrace.warehouse.ledger import Ledger

_LONGEST_PAUSE_SECONDS = 60


@dataclass
class Attempt:
    spec: Spec
    project: Project
    options: Options
    progress: Progress
    task_id: str
    even_if_not_due: bool
    workers: int | None
    """Sets the number of slots in a run that overlaps another. None if it needs no slots."""
    started: datetime = field(default_factory=lambda: datetime.now(UTC))

    def run(self) -> Outcome:
        outcome = Outcome(self.spec.name, dry_run=self.options.dry_run)
        self._must_record = False
        self._cursor: Cursor | None = None
        self._turn = Turn(self.project, self.spec.owner, self.workers)
        with self._turn, ExitStack() as connected:
            try:
                self._turn.lock()
                with interruptible(self.spec.timeout):
                    self._with_retries(connected, outcome)
            except (Exception, Interrupted) as error:  # noqa: BLE001 - whatever it is, it is this pipeline's alone
                _describe(error, outcome)
            if outcome.guards and outcome.is_usable:
                outcome.state, outcome.only_held = "failed", False
                outcome.error = outcome.error or "A guard would stop this run."
            outcome.seconds = (datetime.now(UTC) - self.started).total_seconds()
            outcome.notes = [redact(note) for note in outcome.notes]
            self.progress.clear()
            if self._must_record:
                self._record(connected, outcome)
        return outcome

    def _with_retries(self, connected: ExitStack, outcome: Outcome) -> None:
        """A try that succeeds leaves its connection in `connected`. One that fails lets go of everything."""
        source, failures = self.spec.source, 0
        limits = Limits(self.project, getattr(source, "connection", None) if source.is_database else None)
        while True:
            cursor = None
            try:
                with ExitStack() as stack:
                    stack.enter_context(limits.connecting())
                    cursor = stack.enter_context(open_warehouse(self.project))
                    outcome.never_connected = False
                    if self._must_record or self._is_due(cursor, outcome):
                        self._update(cursor, outcome)
                    connected.push(stack.pop_all())
                    self._cursor = cursor
                return
            except TransientError as error:
                if outcome.changed:
                    raise
                # Behind a pooler any transaction can be refused, and to start again would repeat a `Records` call.
                can_start_again = cursor is None or source.can_list_again
                if isinstance(error, NoConnectionFree) and can_start_again and limits.may_wait(error):
                    self._wait(limits, error, outcome)
                    continue
                if failures == self.spec.retries:
                    raise
                outcome.reset()
                self.progress.show(f"will try again after: {redact(error.problem)}")
                time.sleep(min(2**failures, _LONGEST_PAUSE_SECONDS))
                failures += 1

    def _wait(self, limits: Limits, refusal: NoConnectionFree, outcome: Outcome) -> None:
        self._turn.take_slot()  # or each tick of cron would add to those that wait
        outcome.reset()
        outcome.never_connected = not self._must_record
        self.progress.show(f"waiting for a connection: {redact(refusal.problem)}")
        try:
            limits.wait()
        except Interrupted as interrupted:
            raise Interrupted(f"{interrupted} It was waiting for a connection. {refusal.problem}") from None

    def _is_due(self, cursor: Cursor, outcome: Outcome) -> bool:
        status = runs.status(cursor, self.spec.owner)
        if self.even_if_not_due or not status or not status.last_attempt or status.running:
            return True
        due = self.spec.schedule.next_after(status.last_attempt)
        if due <= self.started or status.last_attempt > self.started:
            return True
        is_real = self.spec.source.has_outgrown_sample() and not status.error
        if is_real and Ledger.read(cursor, status.destination or "").memory.sample:
            return True  # the real source has not had its first run
        if status.waiting:
            runs.record_waiting(cursor, self.spec.owner, "")
        outcome.state = "failed" if status.error else "not due"
        outcome.error, outcome.way_on = status.error, status.way_on
        outcome.only_held = bool(status.error) and runs.only_held(cursor, self.spec.owner)
        outcome.notes.append(
            f"It is due at {due.astimezone():%Y-%m-%d %H:%M}. Name it on the command line to run it now."
        )
        return False

    def _update(self, cursor: Cursor, outcome: Outcome) -> None:
        self._turn.take_slot()
        self._must_record = not self.options.dry_run
        context = Context(self.project, self.spec.owner, self.spec.mode(), cursor, outcome, self.progress, self.options)
        destination = self.spec.into.address(context)
        if self._must_record:
            runs.record_start(cursor, self.spec.owner, destination, self.started)
        with self._turn.timed():
            update(self.spec, context, destination, self.task_id)

    def _record(self, connected: ExitStack, outcome: Outcome) -> None:
        """On the run's connection, or else on a new one. If that fails too, the run counts as cut off."""
        with suppress(HeadraceError), explained(WAREHOUSE):
            if self._cursor:
                self._record_with(self._cursor, outcome)
                return
        connected.close()
        patience = BRIEF_SECONDS if stopping.is_set() else None
        with (
            suppress(HeadraceError, OSError, Interrupted),
            interruptible(None),
            open_when_free(self.project, patience) as cursor,
        ):
            self._record_with(cursor, outcome)

    def _record_with(self, cursor: Cursor, outcome: Outcome) -> None:
        if outcome.state == "locked":
            runs.record_waiting(cursor, self.spec.owner, "")
        else:
            runs.record_end(cursor, self.spec.owner, outcome, self.started)


def _describe(error: BaseException, outcome: Outcome) -> None:
    outcome.state = "locked" if isinstance(error, BusyError) else "failed"
    if isinstance(error, HeadraceError):
        problem, way_on = error.problem, error.way_on
    elif isinstance(error, Interrupted):
        # A stage that is cut off starts again, so the next run may get no further within the same timeout.
        problem = str(error)
        way_on = "Its next run takes it up." if stopping.is_set() else "If that happens again, raise `timeout`."
    elif isinstance(error, OSError) and error.errno:
        problem = f"{error.filename or 'A file under data/'}: {error.strerror}."
        way_on = "Free some disk space." if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Mend that, and run again."
    elif isinstance(error, MemoryError):
        problem, way_on = (
            "The run ran out of memory.",
            "Free some memory. A function that is marked @rowwise gets batches, and needs less.",
        )
    else:
        problem, way_on = "".join(traceback.format_exception(error)), "This is a fault in Headrace. Please report it."
    outcome.error, outcome.way_on = (_storable(redact(text.strip())) for text in (problem, way_on))
    if outcome.state == "failed" and not outcome.dry_run:
        outcome.effect = "What could be loaded was." if outcome.changed else outcome.effect or "Nothing was changed."


def _storable(text: str) -> str:
    return text.replace("\0", "␀").encode(errors="backslashreplace").decode()
