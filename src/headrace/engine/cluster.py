"""Running a pipeline's jobs on a Dask cluster: the same functions, another executor."""

import importlib
import logging
import os
import pickle
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import tee
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from headrace.contracts.parts import digest
from headrace.errors import HeadraceError, TransientError
from headrace.pipeline.fingerprint import own_modules
from headrace.pipeline.spec import Spec
from headrace.settings import SettingWanted, sent_settings
from headrace.system.extras import import_extra
from headrace.system.threads import THREADS, Workers, in_order

T = TypeVar("T")
U = TypeVar("U")

SETTING = "DASK_SCHEDULER_ADDRESS"
_TIMEOUT_SECONDS = 20


@contextmanager
def workers_for(spec: Spec, root: Path) -> Iterator[Workers]:
    """The cluster that the setting names, or else this machine."""
    if not (address := os.environ.get(SETTING)):
        yield Workers(THREADS if spec.needs_whole_data else max(1, THREADS // 2))  # overlapping stages share cores
        return
    distributed = import_extra("distributed", "dask")
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TransientError(f"Cannot reach the Dask scheduler: {error}.", f"Check it, or unset {SETTING}.") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_TIMEOUT_SECONDS)
        except TimeoutError:
            raise TransientError("The Dask cluster has no workers.", f"Start one, or unset {SETTING}.") from None
        try:
            yield _Cluster(client, own_modules(spec, root), root)
        except (distributed.KilledWorker, distributed.CancelledError, distributed.comm.CommClosedError) as error:
            raise TransientError(f"The Dask cluster did not finish a job: {error}", "See its logs.") from None


class _Cluster(Workers):
    remote = True

    def __init__(self, client: Any, modules: Mapping[str, tuple[Path, bytes]], root: Path) -> None:
        self._client = client
        self._settings: dict[str, str | None] = {}
        self._cloudpickle = import_extra("cloudpickle", "dask")
        # Loaded modules are pickled by value, with the tables that they have read. Others are imported on the worker.
        for name in modules.keys() & sys.modules.keys():
            self._cloudpickle.register_pickle_by_value(sys.modules[name])
        self._files = {
            str(path.relative_to(root)): text for path, text in modules.values() if path.is_relative_to(root)
        }

    def run(self, jobs: Iterable[Callable[[], T]]) -> Iterator[T]:
        sent, waiting = tee(jobs)
        results = in_order(self._submit, sent, ahead=2 * sum(self._client.nthreads().values()))
        for result, job in zip(results, waiting, strict=True):
            while isinstance(result, _MissingSetting):
                self._settings[result.name] = os.environ.get(result.name)
                result = self._submit(job).result()
            yield result

    def run_then(self, jobs: Iterable[Callable[[], T]], step: Callable[[T], U]) -> Iterator[U]:
        return self.run(partial(_then, job, step) for job in jobs)

    def _submit(self, job: Callable[[], Any]) -> Any:
        """The job's data is in the task itself, so that the scheduler can repeat it when a worker dies."""
        try:
            payload = self._cloudpickle.dumps(job)
        except (TypeError, pickle.PicklingError) as error:
            raise HeadraceError(
                f"A function of this pipeline cannot be sent to the cluster: {error}.",
                "Open connections, files and locks inside the function, not beside it.",
            ) from None
        with warnings.catch_warnings(action="ignore"):  # Dask warns of large tasks
            return self._client.submit(_on_worker, self._files, dict(self._settings), payload, pure=False)


class _MissingSetting(NamedTuple):
    """In place of a result: the job must run again, with this setting."""

    name: str


def _then(job: Callable[[], T], step: Callable[[T], U]) -> U:
    return step(job())


def _on_worker(files: Mapping[str, bytes], settings: Mapping[str, str | None], payload: bytes) -> Any:
    with _installing:
        _install(files)
    token = sent_settings.set(settings)
    try:
        return pickle.loads(payload)()
    except SettingWanted as wanted:
        return _MissingSetting(*wanted.args)
    finally:
        sent_settings.reset(token)


_installing = threading.Lock()
_installed: dict[str, tempfile.TemporaryDirectory[str]] = {}


def _install(files: Mapping[str, bytes]) -> None:
    """Make this version of the project's modules the one that an import finds."""
    version = digest(files)
    if version not in _installed:
        _installed[version] = tempfile.TemporaryDirectory(prefix="headrace-code-")
        for name, text in files.items():
            path = Path(_installed[version].name, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text)
    folder, ours = _installed[version].name, tuple(each.name for each in _installed.values())
    if sys.path[0] != folder:
        tops = {Path(name).parts[0].removesuffix(".py") for name in files}
        for name in [name for name in sys.modules if name.partition(".")[0] in tops]:
            del sys.modules[name]
        sys.path[:] = [folder, *(entry for entry in sys.path if entry not in ours)]
        importlib.invalidate_caches()
