"""One run of a project's pipelines."""

import secrets
import sys
import traceback
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

from luigi.worker import Worker

from headrace.contracts.context import Options
from headrace.system.project import Project


@dataclass(frozen=True)
class Run:
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    """Part of every task's id, so that no scheduler takes a task for one that it has already seen."""
    project: Project | None = None
    """None when Luigi's own command, or `luigi.build`, started the run."""
    named: tuple[str, ...] = ()
    """The pipelines that run whether or not they are due."""
    tables: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By pipeline, its tables that were named. Without any, the whole pipeline was."""
    options: Options = field(default_factory=Options)
    workers: int | None = None
    """Sets the number of slots in a run that overlaps another. None if it needs no slots."""
    is_isolated: bool = False
    """Each pipeline has a process in which nothing runs after it."""

    def options_for(self, name: str) -> Options:
        """`--force` and the ways past the guards apply to the pipelines and tables that were named, if any were."""
        if self.project and self.named and name not in self.named:
            return replace(Options(), dry_run=self.options.dry_run)
        return replace(self.options, tables=self.tables.get(name, self.options.tables))


# Luigi makes and calls tasks with no argument for their run, so a task asks for that of the worker which is calling it.
_of_worker: WeakKeyDictionary[Worker, Run] = WeakKeyDictionary()
latest_run: ContextVar[Run] = ContextVar("latest_run")
"""For a task that no worker is calling: before or after a build, or in a spawned process."""


def give_run(worker: Worker, run: Run) -> None:
    _of_worker[worker] = run


def current_run() -> Run:
    """A worker that was given no run, as in `luigi.build`, begins a new one."""
    worker = _calling_worker()
    run = _of_worker.get(worker) if worker else latest_run.get(None)
    if run is None:
        latest_run.set(run := Run(named=tuple(sys.argv[1:])))
        if worker:
            give_run(worker, run)
    return run


def _calling_worker() -> Worker | None:
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code is Worker.add.__code__ or frame.f_code is Worker.run.__code__:
            return frame.f_locals["self"]
    return None
