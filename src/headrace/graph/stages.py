"""The four stages as Luigi tasks. Each checkpoint is named for its input, so one that exists is never stale."""

from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from typing import Any, ClassVar

import luigi
import pyarrow as pa

from headrace.contracts.parts import digest
from headrace.engine.checkpoints.checkpoint import Checkpoint
from headrace.engine.plan import Plan
from headrace.engine.stages.flow import Flow
from headrace.errors import TransientError
from headrace.graph.forceable import ForceableTask
from headrace.graph.run import Run
from headrace.graph.scheduler import build, show_under
from headrace.pipeline.fingerprint import FORMAT
from headrace.settings import redact, setting_digests
from headrace.system.imports import hidden


@dataclass(eq=False, repr=False)  # Luigi spells out a task's arguments each time that it looks one up
class Work:
    """What the stages of one change share. They run in one process, with the source's snapshot and the lock."""

    plan: Plan
    error: BaseException | None = None

    @cached_property
    def input_key(self) -> str:
        """Without the code, where the source runs none, so that a mended transform does not read it again."""
        plan, source = self.plan, self.plan.spec.source
        parts = "\n".join(f"{part.id} {part.fingerprint} {part.name}" for part in plan.read)
        return digest(FORMAT, parts, source.fingerprint(), source.runs_user_code and plan.code, plan.earlier.names)

    @cached_property
    def key(self) -> str:
        plan = self.plan
        state = (plan.ledger.generation, plan.is_complete, plan.starts_over, plan.context.options.dry_run)
        return digest(self.input_key, plan.code, state)

    @cached_property
    def checkpoints(self) -> dict[str, Checkpoint]:
        context = self.plan.context
        keys = {Extract: self.input_key, Validate: self.key, Transform: self.key, Load: self.key}
        return {
            stage.folder: Checkpoint(context.project.folder(stage.folder, context.folder_name) / key)
            for stage, key in keys.items()
        }

    @cached_property
    def flow(self) -> Flow:
        return Flow(self.plan, [self.checkpoints[stage.folder] for stage in (Extract, Validate, Transform)])


class _WorkParameter(luigi.Parameter):
    def serialize(self, work: Work) -> str:
        return work.key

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
    change = _WorkParameter()

    folder: ClassVar[str]
    follows: ClassVar["type[Stage] | None"] = None

    @classmethod
    def of(cls, work: Work) -> "Stage":
        """The task, named like `orders.Extract`. Only Load is always forced: the warehouse alone knows if it ran."""
        force = cls is Load or (cls is Extract and work.plan.context.options.force)
        stage: Any = cls
        return _named(stage, work.plan.spec.name)(change=work, force=force)

    @property
    def checkpoint(self) -> Checkpoint:
        return self.change.checkpoints[self.folder]

    def requires(self) -> "Stage | list[Stage]":
        return self.follows.of(self.change) if self.follows else []

    def output(self) -> CheckpointTarget:
        return CheckpointTarget(self.checkpoint)

    def run(self) -> None:
        if self.follows:
            self.change.plan.reader.release()
        self.change.flow.write(self.checkpoint)

    def on_failure(self, exception: BaseException) -> str:
        self.change.error = exception
        return redact(str(exception))


@cache
def _named(stage: Any, pipeline: str) -> Any:
    return type(stage)(stage.__name__, (stage,), {"task_namespace": pipeline})


class Extract(Stage):
    folder = "raw"


class Validate(Stage):
    folder = "validated"
    follows = Extract


class Transform(Stage):
    folder = "transformed"
    follows = Validate


class Load(Stage):
    folder = "loaded"
    follows = Transform

    def run(self) -> None:
        self.change.plan.reader.release()
        self.change.flow.load()
        # The load is committed, and a full disk must not make it look failed.
        with suppress(OSError), self.checkpoint.writer() as out:
            out.facts.update(asdict(self.change.plan.context.outcome))


def run_stages(plan: Plan, parent: str) -> None:
    """Pass the plan through the stages, and raise what stopped them. `parent` is the id of the pipeline's task."""
    if Run.current().is_isolated and not plan.spec.runs_user_code:
        with hidden("pandas"):  # Arrow imports it at the first Python value that it sees, and tries only once
            pa.scalar(0)
    work = Work(plan)
    last = Load.of(work)
    show_under(plan.context.project, parent, last)
    with closing(work.flow):
        succeeded = build([last], plan.context.project, workers=1)
    error = work.error
    vars(work).clear()  # Luigi keeps every task, and with it each build's plan would stay in a long-lived process
    if error:
        raise error
    if not succeeded:
        raise TransientError("A checkpoint was removed during the run.", "The next run will make it again.")
