"""The work of the stages. On a long change the later ones begin on the first batches of the earlier ones.

Extract reads in a thread of its own, so nothing slows it, and Load's COPY runs in another. The user's functions stay
in the calling thread. Work that began early is done again if a later batch changes the schema.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from urllib.parse import quote

import pyarrow as pa

from headrace.arrow.batches import columns_of
from headrace.contracts.parts import digest, in_stream
from headrace.contracts.streams import Session
from headrace.engine.checkpoints.checkpoint import Checkpoint, Steps, schema_to_text
from headrace.engine.checkpoints.purge import STAGE_FOLDERS
from headrace.engine.checkpoints.running_stage import CheckpointPreview, RunningStage, SchemaKey
from headrace.engine.stages.early_load import EarlyLoad
from headrace.engine.stages.extract import extract
from headrace.engine.stages.load import Load
from headrace.engine.stages.transform import transform
from headrace.engine.stages.validate import validate
from headrace.engine.work import Work
from headrace.pipeline.fingerprint import FORMAT

EXTRACT, VALIDATE, TRANSFORM, LOAD = range(4)
BATCHES_OF_A_LONG_CHANGE = 2


def _frame_types(schemas: list[pa.Schema]) -> object:
    return schema_to_text(columns_of(schemas))


_SCHEMA_KEYS: dict[int, SchemaKey] = {VALIDATE: len, TRANSFORM: _frame_types}
"""What each stage depends on in its input's schemas. For Validate, any new schema is a change."""


class Flow:
    """Extract, Validate and Transform for each stream, and one Load for all."""

    def __init__(self, session: Session, loads: Sequence[Load], commit: Callable[[], Steps]) -> None:
        self._session, self._commit = session, commit
        self.streams = [StreamFlow(load, commit if len(loads) == 1 else None) for load in loads]

    def write(self, stream: "StreamFlow", stage: int) -> None:
        """Work until that stage's checkpoint is in place, or raise its error."""
        if stage != EXTRACT:
            for each in self.streams:  # so that the snapshot ends before any function runs
                if each.load.work.context.options.force or not each.checkpoints[EXTRACT].is_sound():
                    each.write(EXTRACT)
            self._session.release()
        stream.write(stage)

    def load(self) -> None:
        self._session.release()
        if not (early := self.streams[0].early_load) or not early.commit():
            for each in self.streams:
                each.load.take(*each.checkpoints[:LOAD])
            list(self._commit())
        for each in self.streams:
            with suppress(OSError), each.checkpoints[LOAD].writer() as out:  # a full disk must not undo the commit
                out.facts.update(asdict(each.load.outcome))

    def close(self) -> None:
        for each in self.streams:
            each.drop_from(EXTRACT)


class StreamFlow:
    def __init__(self, load: Load, commit: Callable[[], Steps] | None) -> None:
        """With `commit`, the load may begin early too."""
        self.load, self._work, self._commit = load, load.work, commit
        context, keys = load.work.context, _checkpoint_names(load.work)
        below = [context.folder_name, *[quote(load.name, safe="") + ".stream"] * bool(load.name)]
        self.checkpoints = [
            Checkpoint(context.project.folder(folder, *below) / key)
            for folder, key in zip(STAGE_FOLDERS, keys, strict=True)
        ]
        self._running: dict[int, RunningStage] = {}
        self.early_load: EarlyLoad | None = None

    def write(self, stage: int) -> None:
        with in_stream(self.load.name):
            if stage not in self._running or self._running[stage].is_invalid:
                self.drop_from(stage)
                self._begin(stage)
            running = self._running[stage]
            for later in sorted(self._running, reverse=True):  # each takes its batches from the one before it
                self._running[later].work_until(lambda: running.is_over)
            if running.error:
                raise running.error

    def _begin(self, stage: int) -> None:
        work = self._work
        running = self._add(stage, self.checkpoints[stage - 1] if stage else None)
        running.work_until(lambda: running.batches >= BATCHES_OF_A_LONG_CHANGE)
        is_serial = work.recipe.needs_whole_data or (stage == EXTRACT and work.recipe.source.runs_user_code)
        if running.is_over or is_serial or not self._commit:
            return
        if stage == EXTRACT:
            running.continue_in_thread()
        outputs = list(self.checkpoints[:stage])
        for later in range(stage + 1, LOAD):
            outputs.append(CheckpointPreview(running, _SCHEMA_KEYS[later]))
            running = self._add(later, outputs[-1])
        if self.load.into.transactional and not work.context.options.dry_run:
            raw, validated = outputs
            self.early_load = EarlyLoad(self.load, raw, validated, running, self._commit())
            self.early_load.begin()  # only now, so that an interrupt always finds it to close

    def _add(self, stage: int, source: Checkpoint | None) -> RunningStage:
        steps = partial(extract, self._work)
        if source:
            steps = partial(validate if stage == VALIDATE else transform, self._work, source)
        self._running[stage] = RunningStage(self.checkpoints[stage], steps, source)
        return self._running[stage]

    def drop_from(self, stage: int) -> None:
        for later in sorted(self._running, reverse=True):
            if later >= stage:
                self._running.pop(later).drop()
        if self.early_load:
            self.early_load.close()
            self.early_load = None


def _checkpoint_names(work: Work) -> list[str]:
    """Each is a digest of its stage's input, so one that exists is never stale.

    Extract's leaves out the code, where the source runs none, so that a fixed transform does not read it again.
    """
    plan, source = work.plan, work.recipe.source
    parts = "\n".join(f"{part.id} {part.fingerprint} {part.name}" for part in plan.read)
    raw = digest(FORMAT, parts, source.fingerprint(), source.runs_user_code and plan.code, plan.earlier.names)
    state = (plan.ledger.generation, plan.is_complete, plan.starts_over, work.context.options.dry_run)
    return [raw, *[digest(raw, plan.code, state)] * 3]
