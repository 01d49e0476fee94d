"""One run of a project's pipelines, as every worker process sees it."""

import json
import os
import secrets
import sys
import traceback
from dataclasses import asdict, dataclass, field, replace
from weakref import WeakKeyDictionary

from luigi.worker import Worker

from headrace.contracts.context import Options

_VARIABLE = "HEADRACE_RUN"


@dataclass(frozen=True)
class Run:
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    """Part of every task's id, so that no scheduler takes a task for one that it has already seen."""
    root: str | None = None
    """The project's folder. None when Luigi's own command started the run."""
    named: list[str] = field(default_factory=list)
    """The pipelines that run whether or not they are due."""
    options: Options = field(default_factory=Options)
    workers: int | None = None
    """Sets the number of slots in a run that overlaps another. None if it needs no slots."""
    is_isolated: bool = False
    """Each pipeline has a process in which nothing runs after it."""

    def begin(self) -> "Run":
        os.environ[_VARIABLE] = json.dumps(asdict(self))
        return self

    def add_worker(self, worker: Worker) -> None:
        _runs[worker] = self

    @staticmethod
    def current() -> "Run":
        """Each `luigi.build` is a new run. Outside one, as in a thread or a spawned worker, it is the latest."""
        if worker := _calling_worker():
            if worker not in _runs:
                _runs[worker] = Run(named=sys.argv[1:]).begin()
            return _runs[worker]
        if _VARIABLE not in os.environ:
            return Run(named=sys.argv[1:]).begin()
        values = json.loads(os.environ[_VARIABLE])
        return Run(**values | {"options": Options(**values["options"])})

    def options_for(self, name: str) -> Options:
        """`--force` and the ways past the guards apply to the pipelines that were named, if any were."""
        if self.root and self.named and name not in self.named:
            return replace(Options(), dry_run=self.options.dry_run)
        return self.options


_runs: WeakKeyDictionary[Worker, Run] = WeakKeyDictionary()


def _calling_worker() -> Worker | None:
    """Luigi tells a task neither of a build's start nor of its end, but each build has a worker of its own."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code is Worker.add.__code__ or frame.f_code is Worker.run.__code__:
            return frame.f_locals["self"]
    return None
