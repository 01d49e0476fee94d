"""At a limit of connections, pipelines wait for each other, but not for other clients."""

import json
import os
import signal
import threading
from contextlib import ExitStack, closing

import pytest

from headrace import Database, Files, Records, Table
from headrace.cli.alerts import send_alerts
from headrace.contracts.ledger import Owner
from headrace.engine import connection_limits as limits
from headrace.engine.connection_limits import Limits, open_when_free
from headrace.errors import NoConnectionFree
from headrace.pipeline.spec import Spec
from headrace.sources.database.postgres import snapshot
from headrace.system.project import Project
from support.postgres import Db
from support.project import wait_until

SLOW = """
    for n in range(8):
        class Slow(Pipeline):
            name, into = f"t{n}", Table(f"t{n}")
            source = Database(query=f"SELECT {n} AS n FROM pg_sleep(0.05)")
"""


class Role:
    """It is the warehouse's, and the source's."""

    def __init__(self, warehouse):
        self.name, self._warehouse = f"guest_{warehouse.name}", warehouse
        warehouse.execute(f"CREATE ROLE {self.name} LOGIN; ALTER DATABASE {warehouse.name} OWNER TO {self.name}")
        self.url = os.environ["WAREHOUSE_URL"] = os.environ["SOURCE_URL"] = warehouse.server.url(
            warehouse.name, self.name
        )

    def limit(self, count):
        self._warehouse.execute(f"ALTER ROLE {self.name} CONNECTION LIMIT {count}")


@pytest.fixture
def role(warehouse):
    return Role(warehouse)


@pytest.fixture
def short_pauses(monkeypatch):
    monkeypatch.setattr(limits, "_FIRST_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(limits, "_LONGEST_PAUSE_SECONDS", 0.01)


@pytest.fixture
def sibling(project, role):
    """Another pipeline of the project has the role's only connection. Calling the result ends it."""
    role.limit(1)
    holding = open_when_free(Project(project.root))
    holding.__enter__()
    yield lambda: holding.__exit__(None, None, None)
    holding.__exit__(None, None, None)


def test_many_pipelines_load_on_the_few_connections_that_source_and_warehouse_share(project, warehouse, role):
    role.limit(3)
    project.declare(SLOW)
    result = project.cli("run")
    assert result.returncode == 0, result.stderr
    assert [warehouse.value(f"SELECT n FROM t{n}") for n in range(8)] == list(range(8))
    assert warehouse.rows("SELECT running, error, count(*) FROM headrace.pipelines GROUP BY 1, 2") == [(False, "", 8)]


def test_more_pipelines_than_a_pool_has_connections_load(project, warehouse, server):
    pooled = server.url(warehouse.name, pooler=server.pooler("default_pool_size = 2\nmax_client_conn = 5"))
    project.declare(SLOW)
    result = project.cli("run", env={"WAREHOUSE_URL": pooled, "SOURCE_URL": pooled})
    assert result.returncode == 0, result.stderr
    assert [warehouse.value(f"SELECT n FROM t{n}") for n in range(8)] == list(range(8))


@pytest.mark.parametrize("is_freed", [True, False])
def test_a_pipeline_that_queues_for_its_source_lets_go_of_the_warehouse(project, warehouse, monkeypatch, is_freed):
    warehouse.set(DateStyle="ISO")  # or the driver queues as it connects, to set that
    pooler = warehouse.server.pooler("pool_mode = session\ndefault_pool_size = 2")
    os.environ["WAREHOUSE_URL"] = warehouse.server.url(warehouse.name, pooler=pooler)
    monkeypatch.setattr(snapshot, "_SECONDS_IN_A_QUEUE", (0.2, 0.2))
    monkeypatch.setattr(limits, "_TRIES_IN_A_QUEUE", 20 if is_freed else 2)
    with ExitStack() as sibling:
        sibling.enter_context(open_when_free(Project(project.root)))

        def wait(_):
            with open_when_free(Project(project.root)):  # the pool's other connection
                if is_freed:
                    sibling.close()

        monkeypatch.setattr(Limits, "wait", wait)
        outcome = project.run(Database(query="SELECT 1 AS n", connection="warehouse"))
    assert (outcome.state, "pooler may be full" in outcome.error) == ("loaded" if is_freed else "failed", not is_freed)


def test_a_pipeline_outwaits_a_sibling_and_calls_its_function_once(project, warehouse, sibling, monkeypatch):
    waits, calls = [], []

    def wait(_):
        waits.append(1)
        if len(waits) >= 20:
            sibling()
            threading.Event().wait(0.1)

    monkeypatch.setattr(Limits, "wait", wait)
    project.load(Records(lambda: calls.append(1) or {"id": 1}), Table("t", mode="append"))
    assert (len(waits) >= 20, calls, warehouse.texts("t")) == (True, [1], [("1",)])


def test_a_refusal_after_the_call_does_not_call_the_function_again(project):
    def refuse(rows):
        raise NoConnectionFree("Error from the warehouse: too many clients already.")

    calls = []
    outcome = project.run(Records(lambda: calls.append(1) or {"id": 1}), Table("t", mode="mirror"), transform=refuse)
    assert (calls, "too many clients" in outcome.error) == ([1], True)


@pytest.mark.usefixtures("short_pauses")
def test_other_clients_at_the_limit_fail_the_pipeline_with_the_cause(project, role):
    role.limit(1)
    with closing(Db(role.url).connect()):
        outcome = project.run(Files("t.csv"))
    assert outcome.state == "failed"
    assert f'too many connections for role "{role.name}"' in outcome.error


@pytest.mark.usefixtures("short_pauses")
def test_a_sibling_that_uses_another_role_is_not_waited_for(project, warehouse, role):
    role.limit(0)
    os.environ["WAREHOUSE_URL"] = warehouse.url
    with open_when_free(Project(project.root)):
        outcome = project.run(Database(query="SELECT 1 AS id"), timeout=60)
    assert outcome.error.startswith("Cannot reach the source database")
    assert warehouse.rows("SELECT running, error FROM headrace.pipelines") == [(False, outcome.error)]


def test_pipelines_that_can_never_get_enough_connections_do_not_wait_for_each_other_for_ever(project, role):
    role.limit(1)
    project.declare("""
        from headrace.engine import connection_limits as limits
        limits._FIRST_PAUSE_SECONDS = limits._LONGEST_PAUSE_SECONDS = 0.05
        for n in "abc":
            class Each(Pipeline):
                name, source, into = n, Database(query="SELECT 1 AS id"), Table(n)
    """)
    outcomes = json.loads(project.cli("run", "--json").stdout)["pipelines"]
    assert ["too many connections for role" in each["error"] for each in outcomes] == [True] * 3


def test_a_timeout_ends_the_wait_and_is_recorded_once_a_connection_is_free(project, warehouse, sibling, monkeypatch):
    def release_after_the_timeout(self):
        if not signal.getitimer(signal.ITIMER_REAL)[0]:
            sibling()
        threading.Event().wait(0.5)

    monkeypatch.setattr(Limits, "wait", release_after_the_timeout)
    outcome = project.run(Files("t.csv"), timeout=0.4)
    assert outcome.state == "failed"
    assert "longer than its timeout of 0.4 s. It was waiting for a connection." in outcome.error
    assert warehouse.rows("SELECT waiting, last_attempt FROM headrace.pipelines") == [(outcome.error, None)]


@pytest.mark.usefixtures("sibling")
def test_sigterm_ends_the_wait(project):
    project.declare("""
        from headrace.engine.connection_limits import Limits
        Limits.wait = lambda self, wait=Limits.wait: open("waiting", "w").close() or wait(self)

        class T(Pipeline):
            source, into = Files("t.csv"), Table("t")
    """)
    process = project.start("run")
    wait_until((project.root / "waiting").exists)
    process.terminate()
    _, stderr = process.communicate(timeout=30)
    assert (process.returncode, "was stopped by SIGTERM" in stderr) == (1, True)


def test_a_failure_is_recorded_though_a_sibling_takes_the_connection_first(project, warehouse, role, monkeypatch):
    holding = open_when_free(Project(project.root))

    def fail():
        holding.__enter__()
        role.limit(1)
        raise ValueError("It broke.")

    def wait(_):
        holding.__exit__(None, None, None)
        threading.Event().wait(0.1)

    monkeypatch.setattr(Limits, "wait", wait)
    outcome = project.run(Records(fail), Table("t", mode="mirror"))
    assert "It broke." in outcome.error
    assert warehouse.rows("SELECT running, error FROM headrace.pipelines") == [(False, outcome.error)]


def test_a_malformed_source_address_is_recorded_as_the_pipeline_s_failure(project, warehouse):
    os.environ["SOURCE_URL"] = "shop"
    assert "SOURCE_URL is not" in project.run(Database("t")).error
    assert "SOURCE_URL is not" in warehouse.value("SELECT error FROM headrace.pipelines")


def test_a_stale_pipeline_is_told_of_once_a_connection_is_free(project, warehouse, role, web, monkeypatch):
    project.write("t.csv", "id\n1\n")
    project.load(Files("t.csv"))
    warehouse.execute("UPDATE headrace.pipelines SET last_success = now() - interval '2 hours'")
    web.routes["/hook"] = ""
    os.environ["ALERT_URL"] = f"{web.url.replace('http', 'json')}/hook"
    role.limit(0)
    monkeypatch.setattr(Limits, "wait", lambda _: role.limit(1))
    send_alerts(
        Project(project.root), [Spec(owner=Owner("t"), source=Files("t.csv"), into=Table("t"), stale_after=3600)], [], 0
    )
    assert [json.loads(request.body)["title"] for request in web.requests] == ["Headrace: t is stale"]
