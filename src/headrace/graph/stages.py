"""The four stages as Luigi tasks, each with its checkpoint as its target."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import luigi

from headrace.engine.checkpoints.checkpoint import Checkpoint
from headrace.engine.stages.flow import EXTRACT, LOAD, TRANSFORM, VALIDATE, Flow, StreamFlow
from headrace.errors import TransientError
from headrace.graph.forceable import ForceableTask
from headrace.graph.run import Run
from headrace.graph.scheduler import build, show_under
from headrace.settings import redact, setting_digests


@dataclass(eq=False, repr=False)  # Luigi takes the repr of a task's arguments each time that it looks one up
class _Change:
    """One stream's share of a flow. Its stages run in one process, with the source's snapshot and the lock."""

    flow: Flow
    stream: StreamFlow
    on_failure: Callable[[BaseException], None]


class _ChangeParameter(luigi.Parameter):
    def serialize(self, change: _Change) -> str:
        return change.stream.checkpoints[LOAD].path.name

    def _warn_on_wrong_param_type(self, name: str, value: object) -> None:
        pass


class CheckpointTarget(luigi.LocalTarget):
    def __init__(self, checkpoint: Checkpoint) -> None:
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
        """The task, named like `orders.Extract`. Only Load is always forced: the warehouse alone knows if it ran."""
        load = change.stream.load
        names = [load.work.context.owner.name, *filter(None, [load.name if cls is not Load else ""])]
        force = cls is Load or (cls is Extract and load.work.context.options.force)
        stage: Any = cls
        return _named(stage, ".".join(names))(change=change, force=force)

    def requires(self) -> "Stage | list[Stage]":
        return self.follows.of(self.change) if self.follows else []

    def output(self) -> CheckpointTarget:
        return CheckpointTarget(self.change.stream.checkpoints[self.place])

    def run(self) -> None:
        self.change.flow.write(self.change.stream, self.place)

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
    place = LOAD
    changes: list[_Change]

    def requires(self) -> list[Stage]:
        return [Transform.of(change) for change in self.changes]

    def run(self) -> None:
        self.change.flow.load()


def run_stages(flow: Flow, run: Run, parent: str) -> None:
    """Run the flow's stages, and raise the first error. `parent` is the id of the pipeline's task."""
    errors: list[BaseException] = []
    changes = [_Change(flow, stream, errors.append) for stream in flow.streams]
    last, project = Load.of(changes[0]), flow.streams[0].load.work.context.project
    last.changes = changes
    show_under(run, project, parent, last)
    try:
        succeeded = build([last], run, project, workers=1)
    finally:
        for change in changes:  # Luigi keeps every task, and with it each flow would stay in a long-lived process
            vars(change).clear()
    if errors:
        raise errors[0]
    if not succeeded:
        raise TransientError("A checkpoint was removed during the run.", "The next run will make it again.")
