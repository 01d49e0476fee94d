"""One attempt to bring a destination up to date: list the source, compare, and pass the difference on."""

from contextlib import closing

from headrace.contracts.context import Context
from headrace.contracts.parts import NeedsEveryPart, PartsHeld, digest
from headrace.engine.checkpoints.purge import purge_checkpoints
from headrace.engine.commit import committing, record
from headrace.engine.guards import guard_other_path, guard_owner, guard_whole_rows
from headrace.engine.plan import Plan
from headrace.errors import HeadraceError
from headrace.pipeline.fingerprint import code_fingerprint, settings_version
from headrace.pipeline.spec import Spec
from headrace.system.imports import importing_meanwhile
from headrace.warehouse.ledger import Ledger, LedgerMoved

_TRIES_AGAINST_OTHER_RUNS = 3
_ERRORS_SHOWN = 5
_ROWS_OF_A_LONG_SCAN = 750_000


def update(spec: Spec, context: Context, destination: str, task_id: str) -> None:
    """Fills in the context's outcome, or raises."""
    purge_checkpoints(context, spec.source.excluded_names())
    code = code_fingerprint(spec, context.mode, context.project.root)
    every_part, tries = context.options.force, 0
    while True:
        try:
            _update(spec, context, Ledger.read(context.cursor, destination), code, every_part, task_id)
            return
        except NeedsEveryPart:
            assert not every_part
            every_part = True
        except LedgerMoved:
            if (tries := tries + 1) == _TRIES_AGAINST_OTHER_RUNS:
                raise
        context.outcome.reset()


def _update(spec: Spec, context: Context, ledger: Ledger, code: str, every_part: bool, task_id: str) -> None:
    code = digest(code, settings_version(ledger.memory))
    condition = spec.into.condition(context, ledger)
    if condition != "missing":
        guard_owner(context, ledger)
        if condition == "intact":
            ledger = spec.into.recounted(context, ledger)
        context.outcome.rows = ledger.rows
    every_part = every_part or condition == "edited"
    context.progress.show("looking for changes")
    still_true = Ledger(context.cursor, ledger.destination) if condition == "missing" else ledger
    with closing(spec.source.open(context, still_true)) as reader:
        stamp = reader.stamp()
        stamp = stamp and digest(stamp, code)
        if stamp and stamp == ledger.stamp and not every_part and condition != "missing":
            return
        _ = ledger.parts, still_true.parts  # now, so that no open snapshot waits for the warehouse
        with importing_meanwhile(_worth_importing(spec, still_true)):
            listing = reader.listing()
        stamp = "" if listing.is_volatile else stamp
        plan = Plan(spec, context, ledger, reader, listing, code, stamp, condition, every_part)
        held = list(plan.listing.held.values())
        if held and context.mode != "append":
            raise _combined(held)
        guard_other_path(plan)
        guard_whole_rows(plan)
        plan = _load(plan, held, task_id)
        if not context.options.dry_run:
            reader.loaded([*plan.read, *plan.unchanged])
    if held:
        exists = context.outcome.changed or bool(ledger.owner and not plan.starts_over)
        context.outcome.only_held = exists and (spec.source.holds_single_parts or not plan.listing.held)
        raise _combined(held)


def _worth_importing(spec: Spec, ledger: Ledger) -> list[str]:
    """What a database's scan leaves time to import: all on a first load, and the stages while the scan is long."""
    if not spec.source.is_database or (ledger.owner and (ledger.rows or 0) < _ROWS_OF_A_LONG_SCAN):
        return []
    uses_pandas = not ledger.owner and (spec.transform or spec.checks)
    return ["headrace.graph.stages", *(["headrace.frames.transformer"] if uses_pandas else [])]


def _load(plan: Plan, held: list[HeadraceError], task_id: str) -> Plan:
    """Load what can be loaded, and add to `held` why the rest cannot. Returns the plan that went through."""
    outcome = plan.context.outcome
    notes, guards = outcome.notes.copy(), outcome.guards.copy()  # found before the stages, and so only once
    while plan.has_rows_to_change:
        from headrace.engine.cluster import workers_for
        from headrace.graph.stages import run_stages

        try:
            with workers_for(plan.spec, plan.context.project.root) as plan.workers:
                run_stages(plan, task_id)
            return plan
        except PartsHeld as parts:
            held += parts.errors.values()
            if plan.context.mode != "append":
                raise _combined(held) from None
            outcome.reset()
            outcome.notes, outcome.guards = notes.copy(), guards.copy()
            plan = plan.without(parts.errors.keys())
    plan.reader.release()
    if plan.touched or plan.forgotten:
        with committing(plan) as generation:
            record(plan, generation, plan.ledger.memory, plan.ledger.rows)
    elif plan.stamp and not held and not plan.context.options.dry_run:
        plan.ledger.write_stamp(plan.stamp)
    return plan


def _combined(errors: list[HeadraceError]) -> HeadraceError:
    if len(errors) == 1:
        return errors[0]
    more = [f"And {len(errors) - _ERRORS_SHOWN:,} more."] if len(errors) > _ERRORS_SHOWN else []
    shown = errors[:_ERRORS_SHOWN]
    kinds = {type(error) for error in errors}
    return (kinds.pop() if len(kinds) == 1 else HeadraceError)(
        "\n".join([error.problem for error in shown] + more), " ".join(dict.fromkeys(error.way_on for error in shown))
    )
