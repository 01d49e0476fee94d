"""One pipeline's run, from its lock to its record, with every restart.

lock > connect > open the source > list each stream > plan > Extract, Validate, Transform > commit > record
"""

import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from headrace.clients.postgres.connection import Cursor
from headrace.contracts.context import Context, Options
from headrace.contracts.outcome import Outcome
from headrace.contracts.parts import NeedsEveryPart, PartsHeld, in_stream
from headrace.contracts.streams import Session
from headrace.engine import history
from headrace.engine.checkpoints.purge import purge_checkpoints
from headrace.engine.commit import Commit, committing
from headrace.engine.connection_limits import Limits
from headrace.engine.failures import combined, describe
from headrace.engine.interrupts import Interrupted, interruptible
from headrace.engine.plan import Selection
from headrace.engine.target import Target
from headrace.engine.turns import Turn
from headrace.errors import HeadraceError, NoConnectionFree, TransientError
from headrace.pipeline.fingerprint import code_fingerprint
from headrace.pipeline.spec import Spec
from headrace.settings import redact
from headrace.system.imports import importing_meanwhile
from headrace.system.progress import Progress
from headrace.system.project import Project
from headrace.warehouse import runs
from headrace.warehouse.access import open_warehouse
from headrace.warehouse.ledger import LedgerMoved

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
    """Has the flow's stages run in their order, as Luigi's tasks, and raises what stops them."""
    even_if_not_due: bool
    workers: int | None
    """Sets the number of slots in a run that overlaps another. None if it needs no slots."""
    started: datetime = field(default_factory=lambda: datetime.now(UTC))

    def run(self) -> Outcome:
        """Whatever goes wrong is in the outcome."""
        self._outcome = outcome = Outcome(self.spec.name, dry_run=self.options.dry_run)
        self._must_record = False
        self._turn = Turn(self.project, self.spec.owner, self.workers)
        with self._turn, ExitStack() as connected:
            cursor = None
            try:
                self._turn.lock()
                with interruptible(self.spec.timeout):
                    cursor = self._connect_and_update(connected)
            except (Exception, Interrupted) as error:  # noqa: BLE001 - whatever it is, it is this pipeline's alone
                describe(error, outcome)
            outcome.finish((datetime.now(UTC) - self.started).total_seconds())
            self.progress.clear()
            if self._must_record:
                history.record_end(self.project, self.spec.owner, outcome, self.started, cursor, connected.close)
        return outcome

    def _connect_and_update(self, connected: ExitStack) -> Cursor:
        """Starts again after a fault that may pass. A try that succeeds leaves its connection in `connected`."""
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
                        self._begin(cursor)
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
        self._turn.take_slot()  # or each tick of cron would add to those that wait
        self._outcome.reset()
        self._outcome.never_connected = not self._must_record
        self.progress.show(f"waiting for a connection: {redact(refusal.problem)}")
        try:
            limits.wait()
        except Interrupted as interrupted:
            raise Interrupted(f"{interrupted} It was waiting for a connection. {refusal.problem}") from None

    def _begin(self, cursor: Cursor) -> None:
        spec, outcome = self.spec, self._outcome
        self._turn.take_slot()
        self._must_record = not self.options.dry_run
        context = Context(
            self.project, spec.owner, spec.mode(), self.progress, self.options, cursor, outcome.notes, outcome.guards
        )
        address = spec.into.address(context)
        if self._must_record:
            runs.record_start(cursor, spec.owner, address, self.started)
        with self._turn.timed():
            purge_checkpoints(context, spec.source.excluded_names())
            self._update(context, address, code_fingerprint(spec, context.mode, self.project.root))

    def _update(self, context: Context, address: str, code: str) -> None:
        """Starts again, with another selection of parts or newer ledgers, until a load goes through.

        It keeps the session and its listings for that, unless the session has already ended its snapshot.
        """
        outcome, moves = self._outcome, 0
        selections: defaultdict[str, Selection] = defaultdict(lambda: Selection(every_part=self.options.force))
        held: list[HeadraceError] = []
        session = None
        with ExitStack() as opened:
            while True:
                try:
                    if session is None:
                        session = opened.enter_context(closing(self.spec.source.open(context)))
                        targets = [Target.of(stream, self.spec, context, address, code) for stream in session.streams()]
                        outcome.rows = _rows(each.rows for each in targets)
                        listed = self._list(targets, selections)
                        notes, guards = outcome.notes.copy(), outcome.guards.copy()
                    commits = [Commit(each, each.plan(selections[each.name])) for each in listed]
                    self._load(context, session, commits)
                    outcome.rows = _rows(each.rows for each in targets)
                    break
                except NeedsEveryPart as restart:
                    assert not selections[restart.stream].every_part
                    selections[restart.stream] = replace(selections[restart.stream], every_part=True)
                except PartsHeld as restart:
                    held += restart.errors.values()
                    if not next(
                        each for each in listed if each.name == restart.stream
                    ).context.mode.parts_are_independent:
                        raise combined(held) from None
                    selection = selections[restart.stream]
                    selections[restart.stream] = replace(selection, held=selection.held.union(restart.errors))
                except LedgerMoved:
                    if (moves := moves + 1) == _TRIES_AGAINST_OTHER_RUNS:
                        raise
                    session = None
                outcome.reset()
                if session and session.can_read:
                    outcome.notes += notes  # the listings made them, and only once
                    outcome.guards += guards
                else:
                    opened.close()
                    session, held = None, []
                    selections.update({name: replace(each, held=frozenset()) for name, each in selections.items()})
            for commit in commits if not self.options.dry_run else ():
                commit.target.stream.committed([*commit.parts, *commit.plan.unchanged])
        if errors := [*(error for each in listed for error in each.listing.errors), *held]:
            exists = outcome.changed or all(each.plan.ledger.owner and not each.plan.starts_over for each in commits)
            outcome.only_held = exists and not any(each.listing.faults for each in listed)
            raise combined(errors)

    def _list(self, targets: Sequence[Target], selections: defaultdict[str, Selection]) -> list[Target]:
        """The streams whose stamps do not show that they are unchanged, each with its listing."""
        self.progress.show("looking for changes")
        targets = [each for each in targets if each.may_have_changed() or selections[each.name].every_part]
        for target in targets:  # first, so that no open snapshot waits for the warehouse
            target.read_parts()
        with importing_meanwhile(self._worth_importing(targets)):
            for target in targets:
                target.list_parts()
                if target.listing.errors and not target.context.mode.parts_are_independent:
                    raise combined(target.listing.errors)
        return targets

    def _worth_importing(self, targets: Sequence[Target]) -> list[str]:
        """What a server's scan leaves time to import: all on a first load, and the stages while the scan is long."""
        scanned = [each for each in targets if each.stream.info.parts_are_slices]
        is_first = any(each.condition == "missing" or not each.ledger.owner for each in scanned)
        if not is_first and sum(each.ledger.rows or 0 for each in scanned) < _ROWS_OF_A_LONG_SCAN:
            return []
        return [
            "headrace.engine.stages.flow",
            *["headrace.frames.transformer"] * bool(is_first and self.spec.functions),
        ]

    def _load(self, context: Context, session: Session, commits: Sequence[Commit]) -> None:
        """Pass the streams that have rows to change through the stages, and commit them all."""
        if not (changing := [each for each in commits if each.plan.has_rows_to_change]):
            session.release()
            list(self._commit(context, commits, []))
            return
        from headrace.engine.cluster import workers_for
        from headrace.engine.stages.flow import Flow
        from headrace.engine.stages.load import Load

        with workers_for(self.spec, self.project.root) as workers:
            loads = [Load(each, each.target.work(each.plan, workers)) for each in changing]
            flow = Flow(session, loads, lambda: self._commit(context, commits, loads))
            try:
                with closing(flow):
                    self.run_stages(flow)
            finally:
                self._outcome.add([load.outcome() for load in loads])

    def _commit(
        self, context: Context, commits: Sequence[Commit], loads: "Sequence[Load]"
    ) -> Generator[None, None, None]:
        """One transaction for the rows, rejects and ledgers of all streams.

        It pauses once, between writing the rows and recording them, as it may begin before the last batch is made.
        """
        for load in loads:
            load.begin()
        if recorded := [each for each in commits if each.plan.changes_ledger]:
            with committing(context, [each.plan.ledger for each in recorded]) as generation:
                for load in loads:
                    with in_stream(load.name):
                        load.write()
                yield
                for load in loads:
                    with in_stream(load.name):
                        load.record(generation)
                for commit in recorded:
                    if not commit.plan.has_rows_to_change:
                        commit.record(generation)
        for load in loads:
            load.finish()
        for commit in commits:
            if not commit.plan.changes_ledger:
                commit.keep_stamp()


def _rows(counts: Iterable[int | None]) -> int | None:
    known = [each for each in counts if each is not None]
    return sum(known) if known else None
