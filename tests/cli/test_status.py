import json
import re

import pytest

from support.postgres import PASSWORD, free_port
from support.project import Folder, wait_until


@pytest.fixture
def orders(project):
    project.write("orders.csv", "id,amount\n1,5\n2,many\n3,7\n")
    project.declare("""
        class Orders(Pipeline):
            source = Files("orders.csv")
            columns = {"amount": Money()}
            into = Table("orders")
            stale_after = "1h"
    """)
    return project


def status(project):
    result = project.cli("status", "--json")
    document = json.loads(result.stdout)
    assert document["status"] == result.returncode
    return result.returncode, {each["pipeline"]: each for each in document["pipelines"]}


def test_a_good_pipeline_shows_its_rows_and_rejects(orders):
    assert status(orders)[1]["orders"]["state"] == "never run"
    orders.cli("run")
    result = orders.cli("status")
    assert result.returncode == 0
    header, line = result.stdout.splitlines()
    assert re.split(r"  +", header) == ["pipeline", "state", "last good run", "last change", "rows", "rejects"]
    assert re.fullmatch(r"orders +ok +(just now|\d+ seconds ago) +(just now|\d+ seconds ago) +2 +1", line)


def test_a_failure_shows_with_its_way_on_until_it_is_fixed(orders):
    orders.cli("run")
    content = (orders.root / "orders.csv").read_text()
    (orders.root / "orders.csv").unlink()
    orders.cli("run")
    result = orders.cli("status")
    assert result.returncode == 1
    assert "There is no file" in result.stdout
    assert "Put it there" in result.stdout
    orders.write("orders.csv", content)
    orders.cli("run")
    code, pipelines = status(orders)
    assert (code, pipelines["orders"]["error"], pipelines["orders"]["rows"]) == (0, "", 2)
    assert pipelines["orders"]["last_change"] < pipelines["orders"]["last_success"]


def test_a_load_that_alters_no_row_is_no_change(orders):
    orders.cli("run")
    before = status(orders)[1]["orders"]["last_change"]
    orders.cli("run", "--force")
    assert status(orders)[1]["orders"]["last_change"] == before is not None


def test_a_pipeline_with_no_recent_good_run_is_stale(orders, warehouse):
    orders.cli("run")
    warehouse.execute("UPDATE headrace.pipelines SET last_success = now() - interval '3 hours'")
    result = orders.cli("status")
    assert result.returncode == 1
    assert re.search(r"orders +stale +3 hours ago", result.stdout)


def test_a_run_is_running_while_it_lives_and_failed_once_it_is_killed(project):
    project.write("a.csv", "id\n1\n")
    project.declare("""
        import pathlib, time

        def stall(rows):
            pathlib.Path("began").touch()
            time.sleep(120)

        class A(Pipeline):
            source = Files("a.csv")
            transform = stall
            into = Table("a")
    """)
    run = project.start("run")
    try:
        wait_until((project.root / "began").exists)
        code, pipelines = status(project)
        assert (code, pipelines["a"]["state"]) == (0, "running")
    finally:
        run.kill()
        run.communicate()
    code, pipelines = status(project)
    assert (code, pipelines["a"]["state"]) == (1, "failed")
    assert "cut off" in pipelines["a"]["error"]


def test_parts_that_left_the_source_count_as_built_by_older_code(project):
    old = project.write("inbox/1.csv", "id\n1\n")
    project.write("inbox/2.csv", "id\n2\n")
    declaration = 'class A(Pipeline):\n    source = Files("inbox/*.csv")\n    into = Table("a")\n'
    project.declare(declaration)
    project.cli("run")
    old.unlink()
    project.declare(declaration + '    columns = {"id": Integer()}\n')
    project.cli("run")
    assert "Parts built by older code: 1." in project.cli("status").stdout


def test_tables_of_the_load_command_show_outside_a_project_until_they_are_dropped(tmp_path, warehouse):
    folder = Folder(tmp_path / "elsewhere")
    folder.write("a.csv", "id,name\n1,Ada\n2,Bo,extra\n3,Cy\n")
    folder.cli("load", "a.csv", "--into", "people")
    folder.cli("load", "missing.csv", "--into", "never_made")
    code, pipelines = status(folder)
    assert (code, list(pipelines), pipelines["people"]["rows"]) == (0, ["people"], 2)
    assert "a.csv,3," in folder.cli("rejects", "people").stdout
    assert folder.cli("report").returncode == 0
    assert "public.people" in (folder.root / "report.html").read_text()
    warehouse.execute("DROP TABLE people")
    assert folder.cli("status").stdout == "Nothing has been loaded yet.\n"


def test_a_warehouse_that_is_down_is_a_short_error(orders):
    url = f"postgresql://me:{PASSWORD}@127.0.0.1:{free_port()}/x"
    result = orders.cli("status", env={"WAREHOUSE_URL": url})
    assert result.returncode == 1
    assert result.stderr.startswith("Error: Cannot reach the warehouse")
    assert PASSWORD not in result.stderr
