"""The stages of tables that no function touches: one that passes through, or any number of a source's several.

Extract reads the small tables first. Once there is enough to load, Load begins in a thread and follows it.
"""

import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager

from headrace.contracts.parts import digest
from headrace.contracts.streams import Session
from headrace.engine.checkpoints.copy_spool import Abandoned
from headrace.engine.checkpoints.folder import StageFolder, Steps
from headrace.engine.checkpoints.purge import STAGE_FOLDERS
from headrace.engine.stages.copy_load import CopyLoad
from headrace.engine.stages.flow import Flow
from headrace.engine.stages.load import EXTRACT, LOAD, Load
from headrace.engine.target import Target

_BYTES_OF_A_LONG_CHANGE = 1 << 20
_ALL = "all tables"
"""Beside each table's own checkpoints, one that lists them. No table has a space in its name."""


class TablesFlow(Flow):
    def __init__(
        self,
        session: Session,
        loads: Sequence[Load],
        commit: Callable[[], Steps],
        holding: Callable[[Target], AbstractContextManager[None]],
    ) -> None:
        """The `loads` are read in their order. `holding` decides whether an error stops only one of them."""
        context, first = loads[0].work.context, loads[0]
        checkpoints = [*first.checkpoints, StageFolder(first.loaded)]
        if first.name:
            name = digest([each.loaded.name for each in loads])
            checkpoints = [
                StageFolder(context.project.folder(at, context.folder_name, _ALL) / name) for at in STAGE_FOLDERS
            ]
        super().__init__(session, loads, commit, checkpoints)
        self._holding = holding
        self._copied = [each for each in loads if isinstance(each, CopyLoad)]
        self._bytes = 0
        self._thread = ThreadPoolExecutor(1)
        self._early: tuple[Steps, Future[None]] | None = None

    def is_forced(self, stage: int) -> bool:
        """Of several tables, Extract itself skips those whose checkpoints are there."""
        return bool(self.loads[0].name) or super().is_forced(stage)

    def write(self, stage: int) -> None:
        if stage == EXTRACT:
            for copied in self._copied:  # now, as this takes long, and a read leaves a lock until the next one
                copied.spool.folder.is_sound()
            for load in (each for each in self.loads if not isinstance(each, CopyLoad)):  # whole, before Load begins
                self._run(load, *range(LOAD))
        for load in self._copied:
            load.on_chunk = self._on_chunk
            self._run(load, stage)
        self._session.release()
        if self.loads[0].name:
            self._remove_others(stage)
            self.checkpoints[stage].write(self._summary())

    def _run(self, load: Load, *stages: int) -> None:
        if not load.target.error:
            with self._holding(load.target):
                for stage in stages:
                    load.run_stage(stage)

    def _on_chunk(self, size: int) -> None:
        self._bytes += size
        self.context.progress.show(f"reading, {self._bytes >> 20:,} MB")
        if not self._early and self._bytes >= _BYTES_OF_A_LONG_CHANGE and not self.context.options.dry_run:
            steps = self._commit()
            self._early = steps, self._thread.submit(next, steps)

    def _remove_others(self, stage: int) -> None:
        """Keep only this change, or the checkpoints would grow to a copy of the database."""
        kept = {each.checkpoints[stage].path.parent for each in self.loads} | {self.checkpoints[stage].path.parent}
        for folder in set(self.checkpoints[stage].path.parents[1].iterdir()) - kept:
            shutil.rmtree(folder, ignore_errors=True)

    def _summary(self) -> dict[str, object]:
        if not self.loads[0].name:
            return super()._summary()
        return {"tables": [each.name for each in self.loads if not each.target.error]}

    def _finish_early_load(self) -> bool:
        if not self._early:
            for load in self._copied:
                if not load.target.error:
                    load.spool.reuse()  # an earlier run may have done Extract
            return False
        steps, applying = self._early
        applying.result()
        list(steps)
        return True

    def close(self) -> None:
        for load in self._copied:
            load.spool.abandon(Abandoned())
        self._thread.shutdown()
        if self._early:
            self._early[0].close()
