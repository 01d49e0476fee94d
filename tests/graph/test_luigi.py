import json
import os
import signal
import subprocess
import sys

import luigi
import pytest
import requests
from selenium.webdriver.support.wait import WebDriverWait

from headrace import ForceableTask
from support.browser import open_browser, show
from support.postgres import PASSWORD
from support.project import wait_until

GRAPH = """
    import os, pathlib, luigi, psycopg2

    class Fetch(luigi.Task):
        dsn = luigi.Parameter(default=os.environ["WAREHOUSE_URL"])
        password = luigi.Parameter(default="hunter2")

        def output(self):
            return luigi.LocalTarget("sales.csv")

        def run(self):
            if os.environ.get("BREAK"):
                raise RuntimeError("cannot reach " + self.dsn)
            pathlib.Path("sales.csv").write_text("id\\n1\\n2\\n")

    class Sales(Pipeline):
        source = Files("sales.csv")
        into = Table("sales")
        after = [Fetch]

    class Count(luigi.Task):
        def requires(self):
            return Sales()

        def output(self):
            return luigi.LocalTarget("count.txt")

        def run(self):
            cursor = psycopg2.connect(os.environ["WAREHOUSE_URL"]).cursor()
            cursor.execute("SELECT count(*) FROM sales")
            pathlib.Path("count.txt").write_text(str(cursor.fetchone()[0]))
"""


class Dashboard:
    def __init__(self, project):
        self.process = project.start("dashboard", "--port", "0")
        self.url = self.process.stdout.readline().split()[-1]
        self.port = self.url.split(":")[-1].strip("/")

    def ask(self, method, **values):
        return requests.get(f"{self.url}api/{method}", {"data": json.dumps(values)}, timeout=30).json()["response"]

    def tasks(self):
        return {task["name"]: task | {"id": id_} for id_, task in self.ask("task_list").items()}


@pytest.fixture
def dashboard(project):
    project.declare(GRAPH)
    dashboard = Dashboard(project)
    yield dashboard
    dashboard.process.kill()
    dashboard.process.communicate()


def run_luigi(project, *arguments):
    command = [sys.executable, "-m", "luigi", "--module", "etl_pipeline", *arguments]
    return subprocess.run(command, cwd=project.root, capture_output=True, text=True)


@pytest.mark.parametrize("workers", ["1", "2"])
def test_luigi_s_own_command_runs_plain_tasks_before_and_after_a_pipeline(project, workers):
    project.declare(GRAPH)
    result = run_luigi(project, "Count", "--local-scheduler", "--workers", workers)
    assert result.returncode == 0, result.stderr
    assert (project.root / "count.txt").read_text() == "2"


def test_luigi_s_own_command_fails_with_a_pipeline_unless_it_is_configured_otherwise(project):
    project.declare(GRAPH)
    project.write("sales.csv", "")
    assert run_luigi(project, "Sales", "--local-scheduler").returncode == 1
    project.write("luigi.cfg", "[retcode]\ntask_failed = 30\n")
    assert run_luigi(project, "Sales", "--local-scheduler").returncode == 30


def test_luigi_s_own_command_works_with_the_dashboard_run_after_run(project, dashboard, warehouse):
    for rows in ("id\n1\n", "id\n2\n"):
        project.write("sales.csv", rows)
        assert run_luigi(project, "Sales", "--scheduler-port", dashboard.port).returncode == 0
    assert warehouse.column("SELECT id FROM sales") == [2]
    graph = dashboard.ask("dep_graph", task_id=dashboard.tasks()["Sales"]["id"])
    assert "sales.Extract" in {task["name"] for task in graph.values()}


def test_each_build_in_one_process_is_a_new_run(project, dashboard, warehouse):
    script = f"""
import luigi, pathlib
from etl_pipeline import Count, Sales

class All(luigi.WrapperTask):
    def requires(self):
        return Sales()

class Yielding(luigi.Task):
    def run(self):
        yield Sales()

kept, local, central = Sales(), dict(local_scheduler=True), dict(scheduler_port={dashboard.port})
builds = [(Sales, 1, local), (Sales, 1, local), (lambda: kept, 2, local), (Count, 2, local), (All, 1, local)]
builds += [(Yielding, 2, local), (Sales, 1, central), (Sales, 1, central)]
for rows, (task, workers, scheduler) in enumerate(builds, 1):
    pathlib.Path("sales.csv").write_text("id\\n" + "1\\n" * rows)
    assert luigi.build([task()], workers=workers, **scheduler) and Sales().complete()
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=project.root, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert warehouse.column("SELECT outcome->'rows' FROM headrace.runs ORDER BY id") == list(range(1, 9))
    assert (project.root / "count.txt").read_text() == "4"


def test_the_dashboard_shows_a_held_file_as_its_own_pipeline_s_failure(project, dashboard):
    project.write("in/good.csv", "id\n1\n")
    project.write("in/bad.csv", b"id\n\xe9\n")
    project.declare("""
        class A(Pipeline):
            source, into = Files("in/*.csv"), Table("a")

        class B(Pipeline):
            source, into, after = Files("in/good.csv"), Table("b"), [A]
    """)
    assert project.cli("run").returncode == 1
    assert [dashboard.tasks()[name]["status"] for name in "AB"] == ["FAILED", "DONE"]


def test_the_dashboard_draws_the_stages_under_their_pipeline(project, dashboard):
    assert dashboard.url.startswith("http://127.0.0.1:")
    assert project.cli("run").returncode == 0
    tasks = dashboard.tasks()
    names = {"Sales", "Fetch", "sales.Extract", "sales.Validate", "sales.Transform", "sales.Load"}
    assert {name: task["status"] for name, task in tasks.items()} == dict.fromkeys(names, "DONE")
    with open_browser() as browser:
        page = f"static/visualiser/index.html#tab=graph&taskId={tasks['Sales']['id']}&hideDone=0&visType=svg"
        show(browser, dashboard.url + page)
        labels = WebDriverWait(browser, 30).until(lambda _: browser.find_elements("css selector", "svg text"))
        assert names <= {label.get_attribute("textContent") for label in labels}


def test_the_dashboard_shows_many_tables_as_one_pipeline_with_four_stages(project, dashboard, source):
    source.execute("CREATE TABLE a AS SELECT 1 id; CREATE TABLE b AS SELECT 2 id")
    project.declare("class App(Pipeline):\n    source = Database(tables='*')\n    into = Schema('app')")
    assert project.cli("run").returncode == 0
    statuses = sorted((task["name"], task["status"]) for task in dashboard.ask("graph").values())
    assert statuses == [(name, "DONE") for name in ("App", "app.Extract", "app.Load", "app.Transform", "app.Validate")]


def test_a_failed_plain_task_skips_its_pipeline_and_shows_without_passwords(project, dashboard):
    result = project.cli("run", env={"BREAK": "1"})
    assert result.returncode == 1
    assert "It comes after Fetch, which did not finish." in result.stderr
    failed = dashboard.tasks()["Fetch"]
    error = dashboard.ask("fetch_error", task_id=failed["id"])
    assert failed["status"] == "FAILED"
    assert "cannot reach postgresql://postgres:***@" in error["error"]
    shown = json.dumps([dashboard.ask("graph"), dashboard.tasks(), error]) + result.stdout + result.stderr
    assert PASSWORD not in shown
    assert "hunter2" not in json.dumps([dashboard.ask("graph"), error])
    assert "skipped" in project.cli("status").stdout


def test_the_dashboard_shows_progress_and_the_stage_that_failed(project, dashboard):
    project.write("a.csv", "id\n1\n")
    project.declare("""
        import os, time

        def slow(rows):
            time.sleep(1.1)
            while not os.path.exists("go"):
                time.sleep(0.02)
            return rows

        class A(Pipeline):
            source = Files("a.csv")
            checks = [check("slow", lambda rows: slow(rows)["id"] > 0)]
            transform = lambda rows: rows["nothing"]
            into = Table("a")
    """)
    run = project.start("run")
    wait_until(lambda: dashboard.tasks().get("a.Validate", {}).get("status") == "RUNNING")
    project.write("go", "")
    run.communicate()
    tasks = dashboard.tasks()
    assert [tasks[name]["status"] for name in ("a.Validate", "a.Transform", "A")] == ["DONE", "FAILED", "FAILED"]
    assert tasks["A"]["status_message"]
    assert "nothing" in dashboard.ask("fetch_error", task_id=tasks["A"]["id"])["error"]


@pytest.mark.parametrize("how", [signal.SIGSTOP, signal.SIGKILL], ids=["hung", "dead"])
def test_a_run_does_not_need_the_dashboard(project, dashboard, warehouse, how):
    dashboard.process.send_signal(how)
    result = project.cli("run")
    assert (result.returncode, result.stderr) == (0, "")
    assert warehouse.column("SELECT id FROM sales ORDER BY id") == [1, 2]


def test_a_second_dashboard_points_to_the_first(project, dashboard):
    assert project.cli("dashboard").stderr == f"Error: The dashboard is already up, at {dashboard.url}.\n"


class Step(ForceableTask):
    """The step with the number `forced` is forced."""

    folder = luigi.Parameter()
    number = luigi.IntParameter()
    forced = luigi.IntParameter(default=0)

    def requires(self):
        earlier = self.number - 1
        return [Step(self.folder, earlier, self.forced, force=earlier == self.forced)] if earlier else []

    def output(self):
        return luigi.LocalTarget(f"{self.folder}/{self.number}")

    def run(self):
        with self.output().open("w") as output, open(f"{self.folder}/calls", "a") as calls:  # noqa: PTH123
            calls.write(str(self.number))
            output.write("new")
            if os.environ.get("BREAK"):
                raise RuntimeError


def build(folder, forced=0, workers=1):
    (folder / "calls").write_text("")
    luigi.build([Step(str(folder), 3, forced)], local_scheduler=True, workers=workers, log_level="CRITICAL")
    return (folder / "calls").read_text()


@pytest.mark.parametrize("workers", [1, 2])
def test_a_forced_task_and_what_follows_it_run_again_once(tmp_path, workers):
    assert [build(tmp_path, forced, workers) for forced in (0, 0, 2, 2, 0)] == ["123", "", "23", "23", ""]


def test_a_forced_task_that_fails_keeps_its_last_output(tmp_path):
    build(tmp_path)
    (tmp_path / "1").write_text("old")
    os.environ["BREAK"] = "1"
    assert build(tmp_path, forced=1) == "1"
    assert (tmp_path / "1").read_text() == "old"
