"""A Luigi task that can be made to run again."""

from pathlib import Path
from typing import Any

import luigi
from luigi.task import flatten

from headrace.graph.run import current_run, latest_run


class ForceableTask(luigi.Task):
    """With `force=True` it runs again, once, and so does every ForceableTask that follows it.

    Its outputs are local files. None is deleted beforehand, so one that is written atomically stays until the new
    one is in place.

        class Summary(ForceableTask):
            def output(self):
                return luigi.LocalTarget("summary.txt")

            def run(self):
                with self.output().open("w") as file:
                    file.write("...")

        luigi.build([Summary(force=True)], local_scheduler=True)
    """

    force = luigi.BoolParameter(default=False, positional=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._versions_before: dict[str, list[tuple[int, int] | None]] = {}
        """By the id of the run. Luigi keeps one instance for all the builds of a process."""

    @property
    def task_id(self) -> str:
        return f"{self._id_prefix()}_{self._parameters_hash}_{current_run().id}"

    @task_id.setter
    def task_id(self, luigis_id: str) -> None:
        """Keep only the hash. Luigi's id also quotes the parameters, and one may be a password."""
        self._parameters_hash = luigis_id.rpartition("_")[2]

    def __getstate__(self) -> object:
        """A worker that is spawned, and not forked, gets its run with its task."""
        return vars(self), current_run()

    def __setstate__(self, state: Any) -> None:
        attributes, run = state
        self.__dict__.update(attributes)
        latest_run.set(run)

    def __hash__(self) -> int:
        return hash((type(self), self._parameters_hash))

    def _id_prefix(self) -> str:
        return self.task_family

    def complete(self) -> bool:
        """Its outputs exist, are new if it is forced, and are no older than its inputs, which are complete too."""
        outputs = flatten(self.output())
        if self.force:
            versions = [_version(output) for output in outputs]
            at_start = self._versions_before.setdefault(current_run().id, versions)
            if any(now and now == before for now, before in zip(versions, at_start, strict=True)):
                return False
        if not outputs or not all(output.exists() for output in outputs):
            return False
        written, read = (
            [version[0] for version in map(_version, targets) if version]
            for targets in (outputs, flatten(self.input()))
        )
        if written and read and min(written) < max(read):
            return False
        return all(task.complete() for task in flatten(self.requires()))


def _version(target: luigi.Target) -> tuple[int, int] | None:
    """A local file's time and inode."""
    try:
        status = Path(target.path).stat()
    except (AttributeError, OSError):
        return None
    return status.st_mtime_ns, status.st_ino
