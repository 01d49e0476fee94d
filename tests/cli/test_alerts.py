import json
import os
import time

import pytest

from headrace import Files, HeadraceError, Table
from headrace.cli.alerts import send_alerts
from headrace.contracts.ledger import Owner
from headrace.contracts.outcome import Outcome
from headrace.pipeline.spec import Spec
from headrace.system.project import Project
from support.postgres import PASSWORD, free_port
from support.web import Response

FAILED, GOOD = Outcome("a", "failed", error="It broke."), Outcome("a")


@pytest.fixture
def watched(project, web):
    web.routes |= {"/hook": "", "/beat": ""}
    os.environ["ALERT_URL"] = f"{web.url.replace('http', 'json')}/hook"
    os.environ["HEARTBEAT_URL"] = f"{web.url}/beat"
    project.declare("""
        class A(Pipeline):
            source = Files("a.csv")
            into = Table("a")
            stale_after = "1h"
            every = "1d"
    """)
    return project


def alerts(web, field="title", path="/hook"):
    return [json.loads(request.body)[field] for request in web.requests if request.path == path]


def tell(project, outcome, started=None):
    spec = Spec(owner=Owner("a"), source=Files("a.csv"), into=Table("a"))
    send_alerts(Project(project.root), [spec], [outcome], started or time.time())


def test_a_failure_and_its_recovery_are_each_told_once(watched, web):
    assert [watched.cli("run", "a").returncode for _ in range(2)] == [1, 1]
    assert web.paths == ["/hook"]
    assert "There is no file" in alerts(web, "message")[0]
    watched.write("a.csv", "id\n1\n")
    assert [watched.cli("run", "a").returncode for _ in range(2)] == [0, 0]
    assert alerts(web) == ["Headrace: a is failing", "Headrace: a has recovered"]
    assert alerts(web, "type") == ["failure", "success"]
    assert web.paths.count("/beat") == 2


def test_held_tables_are_named_and_each_new_one_is_told(watched, web):
    def held(names):
        tables = [Outcome(f"a.{name}", "failed", error="It is locked.", way_on="Wait.") for name in names]
        error = "\n".join(f"{each.pipeline}: {each.error}" for each in tables[:5])
        return Outcome("a", "failed", error=error, way_on="Wait.", tables=tables)

    for outcome in (held("b"), FAILED, held("b"), held("bcdefgh"), held("bc"), GOOD):
        tell(watched, outcome)
    assert alerts(web) == ["Headrace: a is failing", "Headrace: a is failing", "Headrace: a has recovered"]
    first, second, _ = alerts(web, "message")
    assert first.splitlines()[:3] == ["a is failing. a.b is held.", "a.b: It is locked. Wait.", ""]
    assert second.startswith("a is failing. 7 tables are held: a.c, a.d, a.e, a.f, a.g, a.h, a.b.")


def test_a_warehouse_that_is_down_is_told_once_without_its_password(watched, web):
    watched.write("a.csv", "id\n1\n")
    down = {"WAREHOUSE_URL": f"postgresql://me:{PASSWORD}@127.0.0.1:{free_port()}/x"}
    runs = [watched.start("run", env=down) for _ in range(3)]
    assert all(PASSWORD not in "".join(run.communicate()) for run in runs)
    assert "Cannot reach the warehouse" in alerts(web, "message")[0]
    watched.cli("run")
    assert alerts(web) == ["Headrace: a is failing", "Headrace: a has recovered"]


def test_going_stale_is_told_once(watched, web, warehouse):
    watched.write("a.csv", "id\n1\n")
    watched.cli("run")
    warehouse.execute("UPDATE headrace.pipelines SET last_success = now() - interval '2 hours'")
    for arguments in ([], [], ["a"]):
        watched.cli("run", *arguments)
    assert alerts(web) == ["Headrace: a is stale", "Headrace: a has recovered"]


def test_dry_runs_and_single_loads_tell_no_one(watched, web):
    assert watched.cli("run", "--dry-run").returncode == 1
    watched.write("b.csv", "id\n1\n")
    assert watched.cli("load", "b.csv", "--into", "b").returncode == 0
    assert web.paths == []


def test_a_ping_that_fails_is_a_warning_that_hides_the_url(watched, web):
    watched.write("a.csv", "id\n1\n")
    result = watched.cli("run", env={"HEARTBEAT_URL": f"http://127.0.0.1:{free_port()}/private-token"})
    assert result.returncode == 0
    assert result.stderr == "Warning: The ping of HEARTBEAT_URL failed: ConnectionError. Check that URL.\n"


def test_alerts_that_could_not_be_sent_follow_in_order_and_only_where_they_are_missing(watched, web):
    os.environ["ALERT_URL"] += " " + os.environ["ALERT_URL"].replace("/hook", "/other")
    web.routes["/other"] = Response(status=503)
    for outcome in (FAILED, GOOD):
        with pytest.raises(HeadraceError, match="An alert did not reach ALERT_URL"):
            tell(watched, outcome)
    both = ["Headrace: a is failing", "Headrace: a has recovered"]
    assert alerts(web) == both
    web.requests.clear()
    web.routes["/other"] = ""
    tell(watched, GOOD)
    tell(watched, GOOD)
    assert (alerts(web), alerts(web, path="/other")) == ([], both)


def test_an_alert_waits_for_a_mistyped_url_to_be_fixed(watched, web):
    right, os.environ["ALERT_URL"] = os.environ["ALERT_URL"], "not a url"
    with pytest.raises(HeadraceError, match="ALERT_URL is not a list of Apprise URLs"):
        tell(watched, FAILED)
    os.environ["ALERT_URL"] = right
    tell(watched, FAILED)
    assert alerts(web) == ["Headrace: a is failing"]


def test_neither_a_slow_run_s_old_news_nor_a_held_lock_changes_the_state(watched, web):
    tell(watched, FAILED)
    tell(watched, GOOD, started=time.time() - 600)
    tell(watched, Outcome("a", "locked", error="Another run holds this pipeline."))
    assert alerts(web) == ["Headrace: a is failing"]


def test_an_error_stays_text_where_the_service_takes_html(watched, web):
    os.environ["ALERT_URL"] += "?format=html"
    tell(watched, Outcome("a", "failed", error=f"<b>bold</b>{os.environ['WAREHOUSE_URL']}"))
    assert alerts(web, "message")[0].count("&lt;b&gt;bold") == 1
    assert PASSWORD not in alerts(web, "message")[0]
