"""A project as a whole: its settings, its folders, and which of its pipelines a command reaches."""

import json
import shutil
import textwrap

import pytest

from headrace import Database
from support.examples import run_script
from support.postgres import PASSWORD

TWO = """
    class First(Pipeline):
        name = "early"
        source, into = Files("a.csv"), Table("a")

    class Second(Pipeline):
        source, into, after = Files("b.csv"), Table("b"), [First]
"""


def outcomes(project, *arguments):
    return {each["pipeline"]: each for each in json.loads(project.cli("run", "--json", *arguments).stdout)["pipelines"]}


@pytest.fixture
def two(project):
    project.declare(TWO)
    project.write("a.csv", "id\n1\n")
    project.write("b.csv", "id\n2\n")
    assert project.cli("run").returncode == 0
    return project


def test_both_databases_may_be_set_in_five_pieces(project, warehouse, source, monkeypatch):
    source.execute("CREATE TABLE s AS SELECT 7 AS id")
    for url, prefix, database in (("WAREHOUSE_URL", "LOCAL_DB", warehouse), ("SOURCE_URL", "DB", source)):
        monkeypatch.delenv(url)
        values = (database.name, "postgres", PASSWORD, "127.0.0.1", database.server.port)
        for piece, value in zip(("NAME", "USER", "PASSWORD", "HOST", "PORT"), values, strict=True):
            monkeypatch.setenv(f"{prefix}_{piece}", str(value))
    project.load(Database("s"))
    assert warehouse.texts("t") == [("7",)]


def test_a_named_connection_has_a_setting_of_its_own(project, warehouse, source, monkeypatch):
    source.execute("CREATE TABLE people AS SELECT 7 AS id")
    assert "CRM_URL is not set" in project.run(Database("people", connection="crm")).error
    monkeypatch.setenv("CRM_URL", source.url)
    project.load(Database("people", connection="crm"))
    assert warehouse.texts("t") == [("7",)]


def test_force_applies_to_the_named_pipelines_alone(two):
    for names, read in ((["second"], {"early": 0, "second": 1}), ([], {"early": 1, "second": 1})):
        assert {name: each["read"] for name, each in outcomes(two, *names, "--force").items()} == read


def test_allow_shrink_applies_to_the_named_pipelines_alone(two, warehouse):
    two.write("a.csv", "id\n")
    assert outcomes(two, "second", "--allow-shrink")["early"]["state"] == "failed"
    assert warehouse.texts("a") == [("1",)]
    assert outcomes(two, "early", "--allow-shrink")["early"]["removed"] == 1


def test_a_pipeline_takes_force_as_any_forceable_task_does(two, warehouse):
    code = (two.root / "etl_pipeline.py").read_text()
    build = "import luigi; luigi.build([First(force=True)], local_scheduler=True)"
    two.write("etl_pipeline.py", code.replace("headrace.main()", build))
    run_script(two)
    assert warehouse.column("SELECT outcome->'read' FROM headrace.runs WHERE pipeline = 'early'") == [1, 1]


def test_deleting_the_checkpoints_costs_the_embedded_warehouse_nothing(embedded_project):
    project = embedded_project
    project.declare("class T(Pipeline):\n    source, into = Files('t.csv'), Table('t')\n")
    project.write("t.csv", "id\n1\n")
    assert outcomes(project)["t"]["added"] == 1
    for stage in ("raw", "validated", "transformed", "loaded"):
        shutil.rmtree(project.root / "data" / stage)
    assert outcomes(project)["t"]["state"] == "unchanged"
    assert project.cli("sql", "SELECT id FROM t").stdout == "id\n1\n"


@pytest.mark.parametrize(
    ("setting", "value", "module"),
    [("ALERT_URL", "json://127.0.0.1:1", "apprise"), ("DASK_SCHEDULER_ADDRESS", "tcp://127.0.0.1:1", "distributed")],
)
def test_an_extra_is_needed_only_once_it_is_used(project, setting, value, module):
    project.declare(f"import sys\nsys.modules[{module!r}] = None\n" + textwrap.dedent(TWO))
    project.write("a.csv", "id\n1\n")
    project.write("b.csv", "id\n2\n")
    assert project.cli("run").returncode == 0
    project.write("a.csv", "id\n3\n")
    (project.root / "b.csv").unlink()
    assert f"-m pip install '{module}'" in project.cli("run", env={setting: value}).stderr
