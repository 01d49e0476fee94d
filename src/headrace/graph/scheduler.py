"""Running Luigi tasks on a scheduler of their own, with a copy of each update for the project's luigid."""

import json
import logging
import math
import os
import secrets
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import luigi
from luigi.scheduler import Scheduler
from luigi.worker import Worker

from headrace.contracts.parts import digest
from headrace.graph.dashboard import dashboard_port
from headrace.graph.run import Run, give_run
from headrace.settings import redact
from headrace.system.project import Project

OnFailure = Callable[[str, str], bool]
"""Takes a failed task's id and the reason. Returns whether the tasks that require it run all the same."""

_TIMEOUT_SECONDS = 0.5
_PING_SECONDS = 1


class _Dashboard:
    """luigid only displays the run. As the scheduler it could stall a run, and would hold a killed run's tasks."""

    def __init__(self, port: int | None, run_id: str) -> None:
        self._port, self._run_id = port, run_id

    def tell(self, method: str, **values: Any) -> Any:
        """Returns luigid's answer, or None. One that fails to answer is not asked again."""
        if self._port is None:
            return None
        from http.client import HTTPConnection, HTTPException
        from urllib.parse import urlencode

        connection = HTTPConnection("127.0.0.1", self._port, timeout=_TIMEOUT_SECONDS)
        try:
            body = urlencode(
                {"data": json.dumps({key: _public(key, values[key], self._run_id) for key in values}, default=str)}
            )
            connection.request("POST", f"/api/{method}", body, {"Content-Type": "application/x-www-form-urlencoded"})
            return json.load(connection.getresponse())["response"]
        except (OSError, HTTPException, ValueError):
            self._port = None
            return None
        finally:
            connection.close()


def _public(key: str, value: Any, run_id: str) -> Any:
    """A field of a message to luigid, without passwords."""
    if not value:
        return value
    match key:
        case "task_id":  # a plain task's id quotes its parameters
            is_plain = not value.endswith(run_id)
            return f"task_{digest(value)}" if is_plain else value
        case "deps" | "new_deps":
            return [_public("task_id", each, run_id) for each in value]
        case "params":
            return {name: redact(f"{name}={each}").partition("=")[2] for name, each in value.items()}
        case "expl":
            return json.dumps(redact(str(json.loads(value))))
        case "status_message" | "tracking_url":
            return redact(value)
    return value


@lru_cache(maxsize=1)
def _dashboard(project: Project, run_id: str) -> _Dashboard:
    return _Dashboard(dashboard_port(project), run_id)


class _ShownScheduler(Scheduler):
    def __init__(self, dashboard: _Dashboard, on_failure: OnFailure) -> None:
        # By default a task that failed is run again after 15 minutes, so a long run might never end.
        super().__init__(prune_on_get_work=True, record_task_history=False, retry_delay=math.inf)
        self._dashboard = dashboard
        self._on_failure = on_failure

    def add_task(self, **values: Any) -> Any:
        self._dashboard.tell("add_task", **values)
        if values.get("status") == "FAILED":
            reason = str(json.loads(values.get("expl") or '""'))
            if self._on_failure(values["task_id"], reason):
                values["status"] = "DONE"
        return super().add_task(**values)

    def get_work(self, **values: Any) -> Any:
        work = super().get_work(**values)
        if work["task_id"]:
            self._dashboard.tell("add_task", task_id=work["task_id"], worker=values["worker"], status="RUNNING")
        return work

    def ping(self, **values: Any) -> Any:
        self._dashboard.tell("ping", **values)
        return super().ping(**values)

    def set_task_status_message(self, task_id: str, status_message: str) -> None:
        self._dashboard.tell("set_task_status_message", task_id=task_id, status_message=status_message)

    def set_task_progress_percentage(self, task_id: str, progress_percentage: float) -> None:
        self._dashboard.tell("set_task_progress_percentage", task_id=task_id, progress_percentage=progress_percentage)


def build(
    tasks: Iterable[luigi.Task], run: Run, project: Project, workers: int, on_failure: OnFailure = lambda *_: False
) -> bool:
    """Run the tasks, in their order, and what they require, as part of `run`. Returns whether none failed."""
    logger = logging.getLogger("luigi-interface")
    was_disabled, logger.disabled = logger.disabled, True  # it would print tracebacks, and any password in them
    options = {"no_install_shutdown_handler": True, "keep_alive": False, "timeout": 0, "force_multiprocessing": False}
    try:
        scheduler = _ShownScheduler(_dashboard(project, run.id), on_failure)
        name = f"headrace {os.getpid()} {secrets.token_hex(4)}"
        worker = Worker(scheduler, worker_id=name, worker_processes=workers, **options)
        give_run(worker, run)
        with worker if workers > 1 else _in_this_process(worker, scheduler, name):
            added = [worker.add(task) for task in tasks]
            return worker.run() and all(added)
    finally:
        logger.disabled = was_disabled


@contextmanager
def _in_this_process(worker: Worker, scheduler: Scheduler, name: str) -> Iterator[None]:
    """In place of `with worker`, whose pinging thread takes a lock that is held for ever in a forked process."""
    is_over = threading.Event()

    def ping() -> None:
        while not is_over.wait(_PING_SECONDS):
            scheduler.ping(worker=name)

    thread = threading.Thread(target=ping, daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()
        worker._task_result_queue.close()  # or its thread and pipes stay until a garbage collection


def show_under(run: Run, project: Project, parent: str, task: luigi.Task) -> None:
    """Hang `task` under the running task `parent`, in luigid. With --local-scheduler it knows no such parent."""
    dashboard = _dashboard(project, run.id)
    if "displayName" in (dashboard.tell("fetch_error", task_id=parent) or ()):
        dashboard.tell(
            "add_task", task_id=parent, worker="headrace", status="RUNNING", new_deps=[task.task_id], runnable=False
        )
