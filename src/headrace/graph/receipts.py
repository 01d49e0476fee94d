"""Each pipeline leaves a receipt for the run, from which the summary and the exit status are made."""

import json
import shutil
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from headrace.contracts.outcome import Outcome
from headrace.system.project import Project

_KEEP_SECONDS = 7 * 86_400


class Receipts:
    def __init__(self, project: Project, run_id: str) -> None:
        self._project = project
        self._folder = project.root / "data" / "runs" / run_id

    def path(self, name: str) -> Path:
        return self._folder / f"{name.encode().hex()}.json"

    def read(self, name: str) -> Outcome | None:
        with suppress(OSError, ValueError):
            return Outcome(**json.loads(self.path(name).read_bytes()))
        return _in_this_process.get(self.path(name))

    def write(self, outcome: Outcome) -> None:
        path = self.path(outcome.pipeline)
        _in_this_process[path] = outcome
        with suppress(OSError):  # on a full disk; Luigi still reports a failure
            self._project.folder("runs", self._folder.name)
            path.write_text(json.dumps(asdict(outcome)))

    def discard(self) -> None:
        """Remove this run's, and old ones of runs that were killed."""
        shutil.rmtree(self._folder, ignore_errors=True)
        for path in [each for each in _in_this_process if each.parent == self._folder]:
            del _in_this_process[path]
        with suppress(OSError):
            for folder in self._folder.parent.iterdir():
                if folder.stat().st_mtime < time.time() - _KEEP_SECONDS:
                    shutil.rmtree(folder, ignore_errors=True)


_in_this_process: dict[Path, Outcome] = {}
