"""Running pipelines side by side, and gathering what each did."""

import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from importlib import import_module

import luigi
from luigi.task import flatten
from luigi.task_register import Register

from headrace.contracts.context import Options
from headrace.contracts.outcome import Outcome, State
from headrace.engine.connection_limits import BRIEF_SECONDS, open_when_free
from headrace.engine.interrupts import Interrupted, forwarding_signals, interruptible, stopping
from headrace.engine.turns import WORKERS, Rank, leading, rank
from headrace.errors import HeadraceError
from headrace.graph.discovery import require_distinct_names
from headrace.graph.pipeline import Pipeline, with_requirements
from headrace.graph.receipts import Receipts
from headrace.graph.run import Run, latest_run
from headrace.graph.scheduler import build
from headrace.settings import redact
from headrace.system.project import Project
from headrace.warehouse.runs import record_waiting

_MANY_BUSY = 4
_RECENT_SECONDS = 150


def run_pipelines(
    pipelines: Sequence[type[Pipeline]],
    project: Project,
    options: Options,
    *,
    named: bool,
    tables: Mapping[str, tuple[str, ...]] | None = None,
    workers: int | None = None,
    then_exit: bool = False,
) -> list[Outcome]:
    """Run these pipelines and what they come `after`. With `named` they run whether or not they are due.

    `tables` has, by pipeline, the only tables that the `options` apply to.
    `then_exit` promises that this process does nothing with Arrow afterwards.
    """
    names = tuple(each.name for each in pipelines if named)
    run = Run(project=project, named=names, tables=tables or {}, options=options)
    latest_run.set(run)
    Register.clear_instance_cache()
    receipts = Receipts(project, run.id)
    tasks = with_requirements(pipeline() for pipeline in pipelines)
    ours = {task.task_id: task for task in _quick_first(tasks, project) if isinstance(task, Pipeline)}
    require_distinct_names(map(type, ours.values()))
    processes = workers or min(WORKERS, len(ours))
    run = replace(run, is_isolated=processes > 1 or (then_exit and len(tasks) == 1))
    if processes > 1 and sum(_is_busy(task, project) for task in ours.values()) >= _MANY_BUSY:
        for module in ("headrace.graph.stages", "headrace.engine.stages.batch_flow"):
            import_module(module)  # once, and not in each worker
    failures: dict[str, str] = {}

    def on_failure(task_id: str, reason: str) -> bool:
        failures[task_id] = reason
        return task_id in ours and ours[task_id].complete()

    try:
        with suppress(Interrupted), forwarding_signals(), nullcontext(True) if named else leading(project) as is_free:
            run = replace(run, workers=None if is_free else workers or WORKERS)
            build(ours.values(), run, project, processes, on_failure)
        outcomes: dict[luigi.Task, Outcome] = {}
        for task in tasks:
            outcome = receipts.read(task.name) if isinstance(task, Pipeline) else None
            if outcome := outcome or _without_receipt(task, outcomes, failures.get(task.task_id), options):
                outcomes[task] = outcome
    finally:
        receipts.discard()
    if options.dry_run:
        _note_what_was_not_loaded(outcomes)
    else:
        _record_skipped(project, outcomes)
    return list(outcomes.values())


def _is_busy(pipeline: Pipeline, project: Project) -> bool:
    """Whether it is likely to load rows, as it never has or has just done so."""
    try:
        return time.time() - (project.folder("loaded") / pipeline.name).stat().st_mtime < _RECENT_SECONDS
    except FileNotFoundError:
        return True


def _quick_first(tasks: Sequence[luigi.Task], project: Project) -> list[luigi.Task]:
    """Sort by the last duration, with no task before one that it requires. `tasks` must be in dependency order."""
    ranks: dict[luigi.Task, Rank] = {}
    for task in tasks:
        own = rank(project, task.spec.owner) if isinstance(task, Pipeline) and task.spec else Rank(0, 0)
        ranks[task] = max([own, *(ranks.get(each, own) for each in flatten(task.requires()))])
    return sorted(tasks, key=ranks.__getitem__)


def _without_receipt(
    task: luigi.Task, earlier: dict[luigi.Task, Outcome], failure: str | None, options: Options
) -> Outcome | None:
    """The outcome of a pipeline that did not get to write one, or of a plain task unless it is done."""
    name = task.name if isinstance(task, Pipeline) else task.task_family
    if failure is not None:
        return Outcome(name, "failed", error=redact(failure.strip()), dry_run=options.dry_run)
    if not isinstance(task, Pipeline) and task.complete():
        return None
    required = [earlier[each] for each in flatten(task.requires()) if each in earlier]
    if blockers := [outcome for outcome in required if not outcome.is_usable]:
        state: State = "locked" if all(outcome.state == "locked" for outcome in blockers) else "skipped"
        return Outcome(name, state, error=f"It comes after {blockers[0].pipeline}, which did not finish.")
    if stopping.is_set():
        return Outcome(name, "skipped", error="The run was stopped before its turn.")
    missing = ", ".join(str(getattr(output, "path", output)) for output in flatten(task.output()))
    return Outcome(name, "failed", error=redact(f"Its output is missing: {missing or 'it declares none'}."))


def _note_what_was_not_loaded(outcomes: dict[luigi.Task, Outcome]) -> None:
    for task, outcome in outcomes.items():
        for required in flatten(task.requires()):
            if (earlier := outcomes.get(required)) and earlier.state == "loaded":
                outcome.notes.append(f"It comes after {earlier.pipeline}, whose changes a dry run does not let it see.")


def _record_skipped(project: Project, outcomes: dict[luigi.Task, Outcome]) -> None:
    """Record the pipelines that were skipped or never got a connection. They stay due."""
    skipped = [
        (task.spec.owner, outcome.error)
        for task, outcome in outcomes.items()
        if (outcome.state == "skipped" or outcome.never_connected) and isinstance(task, Pipeline) and task.spec
    ]
    if not skipped or stopping.is_set():
        return
    has_given_up_waiting = any(outcome.never_connected for outcome in outcomes.values())
    with (
        suppress(HeadraceError, OSError, Interrupted),
        interruptible(None),
        open_when_free(project, BRIEF_SECONDS if has_given_up_waiting else None) as cursor,
    ):
        for owner, reason in skipped:
            record_waiting(cursor, owner, reason)
