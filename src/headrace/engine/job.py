"""One pipeline's run, from its lock to its record, with every restart.

lock > connect > open the source > list each stream > plan > Extract, Validate, Transform > commit > record
"""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

from headrace.clients.postgres.connection import Cursor
from headrace.contracts.context import Context, Options
from headrace.contracts.outcome import Outcome
from headrace.contracts.parts import NeedsEveryPart, PartsHeld
from headrace.contracts.streams import TableChanged
from headrace.engine import history
from headrace.engine.checkpoints.purge import purge_checkpoints
from headrace.engine.connection_limits import Limits
from headrace.engine.failures import combined, describe
from headrace.engine.interrupts import Interrupted, interruptible
from headrace.engine.target import Target
from headrace.engine.targets import Targets
from headrace.engine.turns import Turn
from headrace.engine.writing import commit_loads
from headrace.errors import HeadraceError, NoConnectionFree, TransientError
from headrace.pipeline.fingerprint import code_fingerprint
from headrace.pipeline.spec import Spec
from headrace.settings import redact
from headrace.system.imports import importing_meanwhile
from headrace.system.progress import Progress
from headrace.system.project import Project
from headrace.warehouse import runs
from headrace.warehouse.access import open_warehouse
from headrace.warehouse.ledger import LedgerMoved, read_parts

if TYPE_CHECKING:
    from headrace.engine.stages.flow import Flow
    from headrace.engine.stages.load import Load

_LONGEST_PAUSE_SECONDS = 60
_TRIES_AGAINST_OTHER_RUNS = 3
_ROWS_OF_A_LONG_SCAN = 750_000


@dataclass
class Job:
    spec: Spec
    project: Project
    options: Options
    progress: Progress
    run_stages: "Callable[[Flow], None]"
    """Runs the flow's stages as Luigi tasks, and raises their error."""
    even_if_not_due: bool
    workers: int | None
    """Sets the number of slots in a run that overlaps another. None if it needs no slots."""
    started: datetime = field(default_factory=lambda: datetime.now(UTC))

    def run(self) -> Outcome:
        """Raises nothing: a failure is reported in the outcome."""
        self._outcome = outcome = Outcome(self.spec.name, dry_run=self.options.dry_run)
        self._must_record = False
        self._turn = Turn(self.project, self.spec.owner, self.workers)
        with self._turn, ExitStack() as connected:
            cursor = None
            try:
                self._turn.lock()
                with interruptible(self.spec.timeout):
                    cursor = self._connect_with_retries(connected)
            except (Exception, Interrupted) as error:  # noqa: BLE001 - it must not stop the other pipelines
                describe(error, outcome)
            outcome.finish((datetime.now(UTC) - self.started).total_seconds())
            self.progress.clear()
            if self._must_record:
                history.record_end(self.project, self.spec.owner, outcome, self.started, cursor, connected.close)
        return outcome

    def _connect_with_retries(self, connected: ExitStack) -> Cursor:
        """Connect, and run if it is due. The attempt that succeeds leaves its connection open in `connected`."""
        outcome, source, failures = self._outcome, self.spec.source, 0
        limits = Limits(self.project, source.connection_name())
        while True:
            cursor = None
            try:
                with ExitStack() as stack:
                    stack.enter_context(limits.connecting())
                    cursor = stack.enter_context(open_warehouse(self.project))
                    outcome.never_connected = False
                    is_due = self._must_record or self.even_if_not_due
                    if is_due or history.is_due(cursor, self.spec, self.started, outcome):
                        self._start(cursor)
                    connected.push(stack.pop_all())
                    return cursor
            except TransientError as error:
                if outcome.changed:
                    raise
                # Behind a pooler any transaction can be refused, and to start again would repeat a `Records` call.
                can_start_again = cursor is None or source.can_list_again
                if isinstance(error, NoConnectionFree) and can_start_again and limits.may_wait(error):
                    self._wait_for_a_connection(limits, error)
                    continue
                if failures == self.spec.retries:
                    raise
                outcome.reset()
                self.progress.show(f"will try again after: {redact(error.problem)}")
                time.sleep(min(2**failures, _LONGEST_PAUSE_SECONDS))
                failures += 1

    def _wait_for_a_connection(self, limits: Limits, refusal: NoConnectionFree) -> None:
        self._turn.take_slot()  # limits how many of cron's runs can pile up here
        self._outcome.reset()
        self._outcome.never_connected = not self._must_record
        self.progress.show(f"waiting for a connection: {redact(refusal.problem)}")
        try:
            limits.wait()
        except Interrupted as interrupted:
            raise Interrupted(f"{interrupted} It was waiting for a connection. {refusal.problem}") from None

    def _start(self, cursor: Cursor) -> None:
        spec, outcome = self.spec, self._outcome
        self._turn.take_slot()
        self._must_record = not self.options.dry_run
        context = Context(
            self.project, spec.owner, spec.mode(), self.progress, self.options, cursor, outcome.notes, outcome.guards
        )
        address = spec.into.address(context)
        if self._must_record:
            runs.record_start(cursor, spec.owner, address, self.started)
        with self._turn.timed(), code_fingerprint(spec, context.mode, self.project.root) as code:
            purge_checkpoints(context, spec.source.column_rules())
            self._update(context, address, code)

    def _update(self, context: Context, address: str, code: str) -> None:
        """Open the source and load it. It is opened again if a ledger has moved, or a restart needs a new snapshot."""
        self._read_in_full: set[str] = set()
        self._held: defaultdict[str, dict[str, HeadraceError]] = defaultdict(dict)  # by stream and part
        self._outdated: set[str] = set()
        moves = 0
        for attempt in count():
            with closing(self.spec.source.open(context)) as session:
                targets = Targets(session, self.spec, context, address, code, frozenset(self._outdated), attempt)
                try:
                    targets.check()
                    if targets.are_unchanged and not self.options.force and not self._read_in_full:
                        return
                    self._list(context, targets)
                    if self._plan_and_load(context, targets):
                        self._finish(targets)
                        return
                except TableChanged as restart:
                    if not targets.needs_new_snapshot(restart):
                        raise
                    self._outdated.add(restart.stream)
                except LedgerMoved:
                    if (moves := moves + 1) == _TRIES_AGAINST_OTHER_RUNS:
                        raise
                    self._held.clear()
                finally:
                    self._outcome.rows = targets.rows
            self._outcome.reset()

    def _reads_in_full(self, stream: str) -> bool:
        return self.options.for_table(stream).force or stream in self._read_in_full

    def _list(self, context: Context, targets: Targets) -> None:
        """List the parts of the streams whose fingerprints have changed."""
        self.progress.show("looking for changes")
        wanted = [each for each in targets.all if not each.error]
        parts_of = read_parts(context.cursor, [each.ledger for each in wanted])  # no open snapshot may wait for this
        outdated: list[TableChanged] = []
        with importing_meanwhile(_worth_importing(self.spec, wanted)):
            targets.session.begin()
            for target in wanted:
                try:
                    with targets.holding(target):
                        if target.may_have_changed() or self._reads_in_full(target.name):
                            target.list_parts(parts_of)
                            if target.listing.errors and not target.context.mode.parts_are_independent:
                                raise combined(target.listing.errors)
                            targets.listed.append(target)
                except TableChanged as restart:  # one new snapshot serves them all
                    outdated.append(restart)
        if outdated:
            self._outdated.update(each.stream for each in outdated)
            raise outdated[0]

    def _plan_and_load(self, context: Context, targets: Targets) -> bool:
        """Plan again, with more parts or fewer, until a load goes through. False if the snapshot ends before that."""
        notes, guards = context.notes.copy(), context.guards.copy()  # from the listings, which are not repeated
        while True:
            try:
                for target in targets.loadable:
                    target.make_plan(every_part=self._reads_in_full(target.name), held=self._held[target.name])
                self._load(context, targets)
                return True
            except NeedsEveryPart as restart:
                assert not self._reads_in_full(restart.stream)
                self._read_in_full.add(restart.stream)
                self._held[restart.stream].clear()  # they may fit the new types
            except PartsHeld as restart:
                [target] = (each for each in targets.listed if each.name == restart.stream)
                if not target.context.mode.parts_are_independent:
                    raise combined(list(restart.errors.values())) from None
                self._held[target.name] |= {target.plan.names[part]: error for part, error in restart.errors.items()}
            if not targets.session.can_read:
                return False
            self._outcome.reset(notes, guards)

    def _load(self, context: Context, targets: Targets) -> None:
        """Pass the streams that have rows to change through the stages, and commit them all."""
        loads: Sequence[Load] = []
        if changing := [each for each in targets.loadable if each.plan.has_rows_to_change]:
            from headrace.engine.stages.choice import flow_of

            with flow_of(changing, targets, partial(commit_loads, context, targets)) as flow:
                try:
                    self.run_stages(flow)
                finally:
                    loads = [each for each in flow.loads if not each.target.error]
                    self._outcome.add([each.outcome for each in loads])
        else:
            targets.session.release()
            list(commit_loads(context, targets, []))
        self._outcome.tables = targets.outcomes([each.outcome for each in loads])

    def _finish(self, targets: Targets) -> None:
        """Tell the streams of the commit, and then fail if any part or table was left out."""
        targets.finish()
        listed = targets.loadable
        errors = [error for each in listed for error in (*each.listing.errors, *self._held[each.name].values())]
        if errors := errors + targets.errors:
            exists = self._outcome.changed or all(each.ledger.owner and not each.plan.starts_over for each in listed)
            self._outcome.only_held = exists and not any(each.listing.faults for each in listed)
            raise combined(errors)


def _worth_importing(spec: Spec, targets: Sequence[Target]) -> list[str]:
    """The modules to import while a database is scanned: all on a first load, and the stages during a long scan."""
    scanned = [each for each in targets if each.stream.info.parts_are_slices]
    is_first = any(each.condition == "missing" or not each.ledger.owner for each in scanned)
    if not is_first and sum(each.ledger.rows or 0 for each in scanned) < _ROWS_OF_A_LONG_SCAN:
        return []
    modules = ["headrace.engine.stages.choice", "headrace.destinations.postgres.together"]
    if spec.functions or spec.columns:
        modules.append("headrace.engine.stages.batch_flow")
    return modules + ["headrace.frames.transformer"] * bool(is_first and spec.functions)
