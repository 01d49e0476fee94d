"""Which pipeline runs when: its lock, its place in a run's order, and the slots that overlapping runs share.

One run at a time is the leader, and needs no slots, so it reaches every pipeline. The others need a slot for each
pipeline, or every tick of cron would open more connections.
"""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from headrace.contracts.context import folder_name
from headrace.contracts.ledger import Owner
from headrace.errors import BusyError
from headrace.system.locks import locked
from headrace.system.project import Project

WORKERS = 4
_SLOTS_PER_WORKER = {1: 2, 10: 2, 60: 1, math.inf: 0.5}
"""By a pipeline's last duration in seconds. A slower pipeline may use fewer slots."""
_SECONDS_OF_A_NEW_PIPELINE = 30


class Rank(NamedTuple):
    """Sorts quick pipelines first, and among equals the one that has waited longest."""

    within_seconds: float
    ended: float


def lock_path(project: Project, owner: Owner) -> Path:
    return project.folder("locks") / f"{folder_name(owner)}.lock"


def rank(project: Project, owner: Owner) -> Rank:
    """The lock's file holds how long the pipeline took last time, so that this needs no connection."""
    try:
        path = lock_path(project, owner)
        seconds, ended = float(path.read_bytes()), path.stat().st_mtime
    except (OSError, ValueError):
        seconds, ended = _SECONDS_OF_A_NEW_PIPELINE, 0
    return Rank(min(limit for limit in _SLOTS_PER_WORKER if seconds <= limit), ended)


@contextmanager
def leading(project: Project) -> Iterator[bool]:
    """Yields whether this run is the leader."""
    with ExitStack() as stack:
        leads = False
        with suppress(OSError):
            stack.enter_context(locked(project.folder("locks", "slots") / "lead", wait=False))
            leads = True
        yield leads


class Turn(ExitStack):
    """What a pipeline holds while it runs. With `workers` None it needs no slot."""

    def __init__(self, project: Project, owner: Owner, workers: int | None) -> None:
        super().__init__()
        self._project = project
        self._owner = owner
        self._workers = workers
        self._has_slot = False

    def lock(self) -> None:
        for pause in (0.05, 0):  # `status` holds the lock for an instant, to see whether anyone else does
            if self._take(lock_path(self._project, self._owner)):
                return
            time.sleep(pause)
        raise BusyError("Another run holds this pipeline.")

    def take_slot(self) -> None:
        if self._has_slot or not self._workers:
            return
        slots = math.ceil(self._workers * _SLOTS_PER_WORKER[rank(self._project, self._owner).within_seconds])
        folder = self._project.folder("locks", "slots")
        # From the highest down, since slow pipelines can use only the lowest.
        self._has_slot = any(self._take(folder / str(slot)) for slot in reversed(range(slots)))
        if not self._has_slot:
            raise BusyError(
                "Other runs have as many pipelines going as may run at once.",
                "It stays due. Name it on the command line to run it now.",
            )

    @contextmanager
    def timed(self) -> Iterator[None]:
        """The block's duration sets the pipeline's next rank."""
        started = time.monotonic()
        try:
            yield
        finally:
            with suppress(OSError):
                lock_path(self._project, self._owner).write_text(f"{time.monotonic() - started:.3f}")

    def _take(self, path: Path) -> bool:
        try:
            self.enter_context(locked(path, wait=False))
        except BlockingIOError:
            return False
        return True
