"""How many pipelines run at once, in which order, and what overlapping runs do."""

import json
import os
from contextlib import ExitStack

import pytest

from headrace.contracts.ledger import Owner
from headrace.engine.turns import Turn, lock_path, rank
from headrace.errors import BusyError
from headrace.system.project import Project
from support.project import wait_until

GATED = """
    import os, time

    class Gated(Source):
        def __init__(self, name):
            self.name = name

        def parts(self):
            with open("started", "a") as log:
                print(self.name, file=log)
            while self.name != "quick" and not os.path.exists("go"):
                time.sleep(0.02)
            return {}

        def read(self, names):
            return []

    for each in [*"abcdefg", "quick"]:
        class Each(Pipeline):
            name, source, into = each, Gated(each), Table(each)
"""


def took(project, name, seconds, ended=None):
    path = lock_path(Project(project.root), Owner(name))
    path.write_text(str(seconds))
    if ended:
        os.utime(path, (ended, ended))


def started(project):
    return (project.root / "started").read_text().split()


def states(output):
    return {each["pipeline"]: each["state"] for each in json.loads(output)["pipelines"]}


def test_quick_pipelines_start_first_and_slow_ones_take_turns(project):
    project.declare(GATED)
    project.write("go", "")
    for name, seconds, ended in [("a", 99, 30), ("b", 900, 20), ("c", 70, 10), ("e", 5, 40), ("quick", 0.1, 50)]:
        took(project, name, seconds, ended)
    result = project.cli("run", "--workers", "1", "--json")
    assert started(project) == ["quick", "e", "d", "f", "g", "c", "b", "a"]
    assert list(states(result.stdout)) == [*"abcdefg", "quick"]
    assert rank(Project(project.root), Owner("b")).within_seconds <= 10


def test_overlapping_runs_add_few_slow_pipelines_and_starve_no_quick_one(project, warehouse):
    project.declare(GATED)
    project.write("started", "")
    for name in "abcdefg":
        took(project, name, 600, ended=1)
    took(project, "quick", 0.1)
    runs = [project.start("run", "--json")]
    try:
        wait_until(lambda: len(started(project)) == 5)
        runs.append(project.start("run", "--json"))
        wait_until(lambda: len(started(project)) == 8)
        tick = project.cli("run", "--json")
        assert states(tick.stdout) == dict.fromkeys("abcdefg", "locked") | {"quick": "unchanged"}
        assert (tick.returncode, len(started(project)), started(project).count("quick")) == (75, 9, 3)
        connections = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'headrace' AND datname = %s"
        wait_until(lambda: warehouse.value(connections, [warehouse.name]) == 6)
    finally:
        project.write("go", "")
        for run in runs:
            run.communicate()
    assert set(started(project)) == {*"abcdefg", "quick"}


def test_each_kind_of_pipeline_leaves_slots_to_the_quicker_kinds(embedded_project):
    project, admitted = Project(embedded_project.root), []
    with ExitStack() as stack:
        for kind, seconds in (("slow", 600), ("new", None), ("quick", 0.1)):
            if seconds:
                took(embedded_project, kind, seconds)
            with pytest.raises(BusyError, match="as many pipelines going as may run"):
                for _ in range(100):
                    stack.enter_context(Turn(project, Owner(kind), 4)).take_slot()
                    admitted.append(kind)
        Turn(project, Owner("named"), None).take_slot()
    assert admitted == ["slow"] * 2 + ["new"] * 2 + ["quick"] * 4
