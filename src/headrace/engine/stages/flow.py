"""The work of a change's stages. On a long change the later ones begin on the first batches of the earlier ones.

Extract reads in a thread of its own, so nothing slows it, and Load's COPY runs in another. The user's functions stay
in the calling thread. Whatever began early counts only if those first batches spoke for all. If not, it is done again.
"""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from headrace.arrow.batches import columns_of
from headrace.engine.checkpoints.checkpoint import Checkpoint, schema_to_text
from headrace.engine.checkpoints.running_stage import CheckpointPreview, RunningStage, SchemaKey
from headrace.engine.plan import Plan
from headrace.engine.stages.early_load import EarlyLoad
from headrace.engine.stages.extract import extract
from headrace.engine.stages.load import load
from headrace.engine.stages.transform import transform
from headrace.engine.stages.validate import validate

BATCHES_OF_A_LONG_CHANGE = 2


def _frame_types(schemas: list[pa.Schema]) -> object:
    return schema_to_text(columns_of(schemas))


_SCHEMA_KEYS: dict[int, SchemaKey] = {1: len, 2: _frame_types}
"""By a stage's place, what it takes from the schemas that it gets. For Validate, any new one counts."""


class Flow:
    def __init__(self, plan: Plan, checkpoints: Sequence[Checkpoint]) -> None:
        """`checkpoints` are those of Extract, Validate and Transform."""
        self._plan = plan
        self._checkpoints = checkpoints
        self._running: dict[int, RunningStage] = {}
        self._early_load: EarlyLoad | None = None

    def write(self, checkpoint: Checkpoint) -> None:
        """Work until this checkpoint is in place, or raise what stops its stage."""
        place = self._checkpoints.index(checkpoint)
        if place:
            self._recall_excluded()
        if place not in self._running or self._running[place].is_void:
            self._drop_from(place)
            self._begin(place)
        running = self._running[place]
        for later in sorted(self._running, reverse=True):  # each takes its batches from the one before it
            self._running[later].work_until(lambda: running.is_over)
        if running.error:
            raise running.error

    def load(self) -> None:
        self._recall_excluded()
        if not self._early_load or not self._early_load.commit():
            list(load(self._plan, *self._checkpoints))

    def close(self) -> None:
        self._drop_from(0)

    def _recall_excluded(self) -> None:
        """The other names that Extract found for the excluded columns, perhaps in an earlier run."""
        self._plan.excluded.add(self._checkpoints[0].facts.get("excluded", ()))

    def _begin(self, place: int) -> None:
        running = self._add(place, self._checkpoints[place - 1] if place else None)
        running.work_until(lambda: running.batches >= BATCHES_OF_A_LONG_CHANGE)
        spec = self._plan.spec
        if running.is_over or spec.needs_whole_data or (not place and spec.source.runs_user_code):
            return
        if not place:
            running.go_on_in_a_thread()
        outputs = list(self._checkpoints[:place])
        for later in range(place + 1, len(self._checkpoints)):
            outputs.append(CheckpointPreview(running, _SCHEMA_KEYS[later]))
            running = self._add(later, outputs[-1])
        if spec.into.transactional and not self._plan.context.options.dry_run:
            raw, validated = outputs
            self._early_load = EarlyLoad(self._plan, raw, validated, running)
            self._early_load.begin()  # only now, so that an interrupt always finds it to close

    def _add(self, place: int, source: Checkpoint | None) -> RunningStage:
        stage = partial(extract, self._plan)
        if source:
            stage = partial(validate if place == 1 else transform, self._plan, source)
        self._running[place] = RunningStage(self._checkpoints[place], stage, source)
        return self._running[place]

    def _drop_from(self, place: int) -> None:
        for later in sorted(self._running, reverse=True):
            if later >= place:
                self._running.pop(later).drop()
        if self._early_load:
            self._early_load.close()
            self._early_load = None
