"""What the four stage tasks do for one change of a pipeline."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict

from headrace.contracts.streams import Session
from headrace.engine.checkpoints.folder import StageFolder, Steps
from headrace.engine.stages.load import EXTRACT, LOAD, Load


class Flow(ABC):
    def __init__(
        self, session: Session, loads: Sequence[Load], commit: Callable[[], Steps], checkpoints: Sequence[StageFolder]
    ) -> None:
        self._session, self.loads, self._commit = session, loads, commit
        self.checkpoints = checkpoints
        """One for each stage."""
        self.context = loads[0].work.context

    def is_forced(self, stage: int) -> bool:
        """Whether the stage runs even if its checkpoint is there. Only the warehouse knows whether Load has run."""
        return stage == LOAD or (stage == EXTRACT and self.context.options.force)

    @abstractmethod
    def write(self, stage: int) -> None:
        """Work until the checkpoint of that stage before Load is in place, or raise its error."""

    def load(self) -> None:
        self._session.release()
        if not self._finish_early_load():
            list(self._commit())
        with suppress(OSError):  # a full disk must not undo the commit
            self.checkpoints[LOAD].write(self._summary())

    def _summary(self) -> dict[str, object]:
        return asdict(self.loads[0].outcome)

    @abstractmethod
    def _finish_early_load(self) -> bool:
        """Commit a load that began before the other stages ended. False if there is none, or it must be done again."""

    @abstractmethod
    def close(self) -> None:
        """Stop any work that is still going on, and roll back."""
