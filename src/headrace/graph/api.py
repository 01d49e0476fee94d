"""`headrace.run`: pipelines from a notebook, a service or a test."""

import threading

from headrace.contracts.context import Options
from headrace.contracts.outcome import Outcome
from headrace.engine.interrupts import reraising_signal
from headrace.errors import UsageError
from headrace.graph.pipeline import Pipeline
from headrace.graph.runner import run_pipelines
from headrace.graph.script import note_start
from headrace.settings import project_settings
from headrace.warehouse.access import require_valid_settings

_one_at_a_time = threading.RLock()
"""A project's settings are in the environment while it runs."""


def run(*pipelines: type[Pipeline], force: bool = False, dry_run: bool = False) -> list[Outcome]:
    """Run these pipelines now, in this process, after those that they come `after`. Gives the outcome of each.

    A pipeline that fails raises nothing:

        [orders] = headrace.run(Orders)
        print(orders.added if orders.ok else orders.error)
    """
    note_start()
    if not pipelines or not all(
        isinstance(each, type) and issubclass(each, Pipeline) and each.spec for each in pipelines
    ):
        raise UsageError("run takes pipelines that have a `source` and an `into`.", "Write headrace.run(Orders).")
    project, *others = {each._project() for each in pipelines}
    if others:
        raise UsageError("These pipelines belong to several projects.", "Call headrace.run once for each project.")
    with reraising_signal(), _one_at_a_time, project_settings(project.root):
        require_valid_settings()
        return run_pipelines(pipelines, project, Options(force, dry_run), named=True, workers=1)
