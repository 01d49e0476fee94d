"""The stages of one stream of batches. On a long change the later ones begin on the first batches of the earlier ones.

Extract reads in a thread of its own, so nothing slows it, and Load's COPY runs in another. The user's functions stay
in the calling thread. Work that began early is done again if a later batch changes the schema.
"""

from collections.abc import Callable
from functools import partial

import pyarrow as pa

from headrace.arrow.batches import columns_of
from headrace.contracts.streams import Session
from headrace.engine.checkpoints.checkpoint import Checkpoint, schema_to_text
from headrace.engine.checkpoints.folder import StageFolder, Steps
from headrace.engine.checkpoints.running_stage import CheckpointPreview, RunningStage, SchemaKey
from headrace.engine.stages.batch_load import BatchLoad
from headrace.engine.stages.early_load import EarlyLoad
from headrace.engine.stages.flow import Flow
from headrace.engine.stages.load import EXTRACT, LOAD, TRANSFORM, VALIDATE

BATCHES_OF_A_LONG_CHANGE = 2


def _frame_types(schemas: list[pa.Schema]) -> object:
    return schema_to_text(columns_of(schemas))


_SCHEMA_KEYS: dict[int, SchemaKey] = {VALIDATE: len, TRANSFORM: _frame_types}
"""What each stage depends on in its input's schemas. For Validate, any new schema is a change."""


class BatchFlow(Flow):
    def __init__(self, session: Session, load: BatchLoad, commit: Callable[[], Steps]) -> None:
        super().__init__(session, [load], commit, [*load.checkpoints, StageFolder(load.loaded)])
        self._load, self._work = load, load.work
        self._running: dict[int, RunningStage] = {}
        self._early_load: EarlyLoad | None = None

    def write(self, stage: int) -> None:
        if stage != EXTRACT:
            self._session.release()
        if stage not in self._running or self._running[stage].is_invalid:
            self._drop_from(stage)
            self._begin(stage)
        running = self._running[stage]
        for later in sorted(self._running, reverse=True):  # each takes its batches from the one before it
            self._running[later].work_until(lambda: running.is_over)
        if running.error:
            raise running.error

    def _begin(self, stage: int) -> None:
        work, checkpoints = self._work, self._load.checkpoints
        running = self._add(stage, checkpoints[stage - 1] if stage else None)
        running.work_until(lambda: running.batches >= BATCHES_OF_A_LONG_CHANGE)
        is_serial = work.recipe.needs_whole_data or (stage == EXTRACT and work.recipe.source.runs_user_code)
        if running.is_over or is_serial:
            return
        if stage == EXTRACT:
            running.continue_in_thread()
        outputs = list(checkpoints[:stage])
        for later in range(stage + 1, LOAD):
            outputs.append(CheckpointPreview(running, _SCHEMA_KEYS[later]))
            running = self._add(later, outputs[-1])
        if self._load.into.transactional and not work.context.options.dry_run:
            raw, validated = outputs
            self._early_load = EarlyLoad(self._load, raw, validated, running, self._commit())
            self._early_load.begin()  # only now, so that an interrupt always finds it to close

    def _add(self, stage: int, source: Checkpoint | None) -> RunningStage:
        steps = partial(self._load.steps, stage, source)
        self._running[stage] = RunningStage(self._load.checkpoints[stage], steps, source)
        return self._running[stage]

    def _finish_early_load(self) -> bool:
        if self._early_load and self._early_load.commit():
            return True
        self._load.take(*self._load.checkpoints)
        return False

    def close(self) -> None:
        self._drop_from(EXTRACT)

    def _drop_from(self, stage: int) -> None:
        for later in sorted(self._running, reverse=True):
            if later >= stage:
                self._running.pop(later).drop()
        if self._early_load:
            self._early_load.close()
            self._early_load = None
