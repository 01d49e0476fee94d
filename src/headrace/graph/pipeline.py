"""The task that users subclass."""

import atexit
import multiprocessing
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any, ClassVar

import luigi
from luigi.task import flatten

from headrace.contracts.names import snake_case
from headrace.contracts.outcome import Outcome
from headrace.destinations.base import Destination
from headrace.engine.interrupts import stopping
from headrace.engine.job import Job
from headrace.errors import HeadraceError, UsageError
from headrace.graph.discovery import namesakes, register
from headrace.graph.forceable import ForceableTask
from headrace.graph.receipts import Receipts
from headrace.graph.run import Run, current_run
from headrace.graph.script import note_start, prepare_script
from headrace.pipeline.fingerprint import note_imports
from headrace.pipeline.spec import Spec
from headrace.pipeline.typos import require_known_attributes
from headrace.quality.checks import Check
from headrace.quality.columns import Column
from headrace.settings import load_env, redact
from headrace.sources.base import Source
from headrace.system.durations import Duration
from headrace.system.imports import hidden
from headrace.system.progress import Progress
from headrace.system.project import Project

if TYPE_CHECKING:
    from headrace.engine.stages.flow import Flow

_CLASS_MAKERS = ("abc", "types", "luigi.task_register", __name__)


class Pipeline(ForceableTask):
    """Loads one data set into the warehouse. It is a Luigi task that is declared by its class attributes.

        class Orders(Pipeline):
            source = Files("inbox/orders-*.csv")
            columns = {"order_id": Text(required=True), "amount": Money()}
            into = Table("orders")

    A subclass with neither `source` nor `into` is a base for others.
    """

    name: ClassVar[str]
    """The class's name in snake_case, unless it is set."""
    source: ClassVar[Source | None] = None
    into: ClassVar[Destination | None] = None
    columns: ClassVar[Mapping[str, Column]] = {}
    checks: ClassVar[Sequence[Check]] = ()
    transform: ClassVar[Any] = None
    """A function from frame to frame. Type checkers would take a Callable for a method."""
    max_rejects: ClassVar[float] = 0.05
    """The share of a file's rows, or of the source's, that may be rejected before the load stops."""
    after: ClassVar[Sequence[Any]] = ()
    """Pipelines and Luigi tasks that must succeed first. A held file in `append` does not stop this one."""
    every: ClassVar[Duration | None] = None
    at: ClassVar[str | None] = None
    retries: ClassVar[int] = 0
    """How often the job is retried after a transient error, within the run."""
    timeout: ClassVar[Duration | None] = None
    stale_after: ClassVar[Duration | None] = None

    adhoc: ClassVar[bool] = False
    spec: ClassVar[Spec | None] = None
    _followed_in = ""
    """The id of the latest run in which another pipeline came after this one."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        callers = list(_callers())
        modules = [caller.f_globals.get("__name__", "") for caller in callers]
        if cls.__module__ in _CLASS_MAKERS:  # it was made by a call of `type`
            cls.__module__ = next(module for module in modules if module not in _CLASS_MAKERS)
        try:
            require_known_attributes(cls, Pipeline)
            if "name" not in vars(cls):
                cls.name = snake_case(cls.__name__)
            if not isinstance(cls.after, list | tuple) or not all(map(_is_task, cls.after)):
                raise UsageError("`after` must be a list of pipelines and Luigi tasks.", "Write after = [Orders].")
            if cls.source is not None or cls.into is not None:
                cls.spec = Spec.of(cls, modules)
                register(cls, callers[-1])
                note_imports(cls.spec, lambda: cls._project().root)
        except UsageError as error:
            raise UsageError(f"{cls.__name__}: {error.problem}", error.way_on) from None

    @classmethod
    def get_task_family(cls) -> str:
        """The class's name. Where several pipelines share that, it is followed by the pipeline's: `Shop.north`."""
        family = super().get_task_family()
        return f"{family}.{cls.name}" if any(each.name != cls.name for each in namesakes(cls)) else family

    @property
    def task_family(self) -> str:
        return self.get_task_family()

    def _id_prefix(self) -> str:
        """Luigi takes two tasks with one id for the same, and would run only one."""
        kind = type(self)
        return f"{self.task_family}_{namesakes(kind).index(kind)}" if self.spec else self.task_family

    def requires(self) -> list[luigi.Task]:
        tasks = [task() if isinstance(task, type) else task for task in self.after]
        # A plain task knows nothing of dry runs, and would do its real work.
        return [task for task in tasks if isinstance(task, Pipeline) or not current_run().options.dry_run]

    def output(self) -> luigi.LocalTarget:
        """This run's receipt, which holds the outcome as JSON."""
        return luigi.LocalTarget(str(self._receipts().path(self.name)))

    def complete(self) -> bool:
        note_start()
        outcome = self._receipts().read(self.name)
        return outcome is not None and outcome.is_usable

    def run(self) -> None:
        run = current_run()
        project = run.project or self._project()
        if self.spec is None:
            raise UsageError(f"{type(self).__name__} has no `source` and no `into`.")
        if stopping.is_set():
            outcome = Outcome(self.name, "skipped", error="The run was stopped before its turn.")
        else:
            load_env(project.root)
            options = run.options_for(self.name)
            options = replace(options, force=options.force or self.force)
            progress = Progress(self.name, getattr(self, "set_status_message", None))
            now = options.force or options.dry_run or not {self.name, self.task_family}.isdisjoint(run.named)
            outcome = Job(self.spec, project, options, progress, partial(self._run_stages, run), now, run.workers).run()
        self._receipts().write(outcome)
        if run.project is None and multiprocessing.parent_process() is None:  # a worker exits before the build ends
            atexit.register(self._receipts().discard)
        if run.project is None and outcome.is_usable:
            self._fail_if_last(run)
        elif not outcome.ok:
            raise _error_of(outcome)

    def _run_stages(self, run: Run, flow: "Flow") -> None:
        from headrace.graph.stages import run_stages

        if run.is_isolated and (pa := sys.modules.get("pyarrow")):
            pa.enable_signal_handlers(False)  # or Arrow starts a thread for each parse, only to listen for signals
            if self.spec and not self.spec.runs_user_code:
                with hidden("pandas"):  # Arrow imports it at the first Python value that it sees, and tries only once
                    pa.scalar(0)
        run_stages(flow, run, self.task_id)

    def _fail_if_last(self, run: Run) -> None:
        """Luigi's own scheduler runs nothing after a failed task, so held parts fail only a chain's last pipeline."""
        if self._followed_in == run.id:
            return
        for task in with_requirements([self]):
            outcome = self._receipts().read(task.name) if isinstance(task, Pipeline) else None
            if outcome and outcome.only_held:
                start = "" if task is self else f"{self.name} ran, but it comes after {task.name}, which failed: "
                raise _error_of(outcome, start)

    def on_failure(self, exception: BaseException) -> str:
        return redact(str(exception))

    def _receipts(self) -> Receipts:
        run = current_run()
        return Receipts(run.project or self._project(), run.id)

    @classmethod
    def _project(cls) -> Project:
        """The nearest at or above the file that declares it or, in a notebook, the working folder."""
        module = sys.modules.get(cls.__module__)
        # Python removes a script's `__file__` at its last line, and its threads or `python -i` may go on.
        file = getattr(module, "__file__", None) or getattr(getattr(module, "__loader__", None), "path", None)
        folder = Path(file).resolve().parent if file else Path.cwd()
        return Project.above(folder) or Project(folder)


def with_requirements(tasks: Iterable[luigi.Task]) -> list[luigi.Task]:
    """Each task once, after all that it requires."""
    found: dict[luigi.Task, None] = {}

    def add(task: luigi.Task) -> None:
        if task not in found:
            for required in flatten(task.requires()):
                add(required)
            found[task] = None

    for task in tasks:
        add(task)
    return list(found)


@Pipeline.event_handler(luigi.Event.DEPENDENCY_DISCOVERED)
def _note_follower(_: Pipeline, required: luigi.Task) -> None:
    if isinstance(required, Pipeline):
        required._followed_in = current_run().id


def _error_of(outcome: Outcome, start: str = "") -> HeadraceError:
    return HeadraceError(start + outcome.error, f"{outcome.way_on} {outcome.effect}".strip())


def _callers() -> Iterator[FrameType]:
    """The stack, down to the module that is being run: a function of one module may make another's pipeline."""
    for frame, _ in traceback.walk_stack(None):
        yield frame
        if frame.f_code.co_name == "<module>":
            return


def _is_task(task: object) -> bool:
    return isinstance(task, luigi.Task) or (isinstance(task, type) and issubclass(task, luigi.Task))


prepare_script()
