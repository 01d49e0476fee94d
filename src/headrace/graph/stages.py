"""The four stages as Luigi tasks, each with its checkpoint as its target."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import luigi

from headrace.engine.checkpoints.folder import StageFolder
from headrace.engine.stages.flow import Flow
from headrace.engine.stages.load import EXTRACT, LOAD, TRANSFORM, VALIDATE
from headrace.errors import TransientError
from headrace.graph.forceable import ForceableTask
from headrace.graph.run import Run
from headrace.graph.scheduler import build, show_under
from headrace.settings import redact, setting_digests


@dataclass(eq=False, repr=False)  # Luigi takes the repr of a task's arguments each time that it looks one up
class _Change:
    """A flow's stages run in one process, with the source's snapshot and the lock."""

    flow: Flow
    on_failure: Callable[[BaseException], None]


class _ChangeParameter(luigi.Parameter):
    def serialize(self, change: _Change) -> str:
        return change.flow.checkpoints[LOAD].path.name

    def _warn_on_wrong_param_type(self, name: str, value: object) -> None:
        pass


class CheckpointTarget(luigi.LocalTarget):
    def __init__(self, checkpoint: StageFolder) -> None:
        super().__init__(str(checkpoint.path))
        self.checkpoint = checkpoint

    def exists(self) -> bool:
        """Which settings a function reads is known only once it has run, so they are not in the checkpoint's name."""
        if not self.checkpoint.is_sound():
            return False
        settings = self.checkpoint.facts.get("settings", {})
        return settings == setting_digests(settings)


class Stage(ForceableTask):
    change = _ChangeParameter()

    place: ClassVar[int]
    follows: ClassVar["type[Stage] | None"] = None

    @classmethod
    def of(cls, change: _Change) -> "Stage":
        """The task, named like `orders.Extract`."""
        stage: Any = cls
        return _named(stage, change.flow.context.owner.name)(change=change, force=change.flow.is_forced(cls.place))

    def requires(self) -> "Stage | list[Stage]":
        return self.follows.of(self.change) if self.follows else []

    def output(self) -> CheckpointTarget:
        return CheckpointTarget(self.change.flow.checkpoints[self.place])

    def run(self) -> None:
        self.change.flow.write(self.place)

    def on_failure(self, exception: BaseException) -> str:
        self.change.on_failure(exception)
        return redact(str(exception))


@cache
def _named(stage: Any, namespace: str) -> Any:
    return type(stage)(stage.__name__, (stage,), {"task_namespace": namespace})


class Extract(Stage):
    place = EXTRACT


class Validate(Stage):
    place, follows = VALIDATE, Extract


class Transform(Stage):
    place, follows = TRANSFORM, Validate


class Load(Stage):
    place, follows = LOAD, Transform

    def run(self) -> None:
        self.change.flow.load()


def run_stages(flow: Flow, run: Run, parent: str) -> None:
    """Run the flow's stages, and raise the first error. `parent` is the id of the pipeline's task."""
    errors: list[BaseException] = []
    change = _Change(flow, errors.append)
    last, project = Load.of(change), flow.context.project
    show_under(run, project, parent, last)
    try:
        succeeded = build([last], run, project, workers=1)
    finally:
        vars(change).clear()  # Luigi keeps every task, and with it each flow would stay in a long-lived process
    if errors:
        raise errors[0]
    if not succeeded:
        raise TransientError("A checkpoint was removed during the run.", "The next run will make it again.")
