"""The commands on a pipeline of several tables."""

import json
import os
import re
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner

from headrace import Database, Pipeline, Schema, Table
from headrace.cli import _with_command, command
from headrace.cli.summary import print_summary
from headrace.cli.workspace import Workspace
from headrace.contracts.context import Options
from headrace.contracts.outcome import Outcome
from headrace.engine.failures import combined
from headrace.engine.held_tables import own_error
from headrace.errors import HeadraceError, UsageError
from headrace.graph.run import Run
from headrace.system.project import Project
from support.postgres import direct, free_port
from support.proxy import CountingProxy


def declare(class_name, source, into, **more):
    return type(Pipeline)(class_name, (Pipeline,), {"source": source, "into": into, **more})


def workspace_of(root, *pipelines):
    workspace = Workspace(root / "etl_pipeline.py")
    workspace.pipelines = list(pipelines)
    return workspace


@pytest.fixture
def headrace(project, source):
    """Runs a command in this process, on the pipeline `app`."""
    source.execute("".join(f"CREATE TABLE {name} AS SELECT 1 id, 2 n;" for name in ("customer", "gone", "orders")))
    app = declare("App", Database(tables="public.*"), Schema("app"), stale_after="1h")

    def invoke(*arguments):
        return CliRunner().invoke(command, arguments, obj=workspace_of(project.root, app))

    invoke.load = lambda: project.run(app.source, app.into, name="app")
    return invoke


def hold_orders_and_drop_a_table(source, warehouse):
    warehouse.execute("CREATE VIEW big AS SELECT n FROM app.orders")
    source.execute("ALTER TABLE orders DROP n; DROP TABLE gone; INSERT INTO customer VALUES (2, 2)")


def cells(output):
    return [re.split(r"  +", line) for line in output.splitlines() if re.match(r"app.*\S  +\S", line)]


def states(result):
    return result.exit_code, [tuple(row[:2]) for row in cells(result.stdout)]


def test_a_run_shows_the_tables_that_changed_or_are_held_and_each_error_once(project, headrace, source, warehouse):
    headrace.load()
    hold_orders_and_drop_a_table(source, warehouse)
    source.execute("ALTER TABLE customer ADD note text")
    project.declare("class App(Pipeline):\n    source = Database(tables='public.*')\n    into = Schema('app')")
    result = project.cli("run")
    assert [row[:5] for row in cells(result.stdout)] == [
        ["app.customer", "loaded", "2 read", "0 rejected", "1 added"],
        ["app.orders", "held"],
        ["app", "failed", "2 read", "0 rejected", "1 added"],
    ]
    assert "app.customer:\n  The column note was added, as text.\n" in result.stdout
    assert result.stderr.startswith("app.orders is held:\n  The columns of app.orders must change, but view big")
    assert result.stderr.endswith("app failed:\n  app.orders is held.\n  What could be loaded was.\n")
    assert (result.returncode, result.stderr.count("view big"), result.stderr.count("Drop that")) == (1, 1, 1)

    [app] = json.loads(project.cli("run", "app.customer", "--force", "--json").stdout)["pipelines"]
    assert [(each["pipeline"], each["state"]) for each in app["tables"]] == [("app.orders", "failed")]
    assert app["read"] == 2


def test_hundreds_of_tables_give_few_samples_and_errors(capsys):
    new = [Outcome(f"app.t{n}", "loaded", dry_run=True, samples={"added": [{"id": n}]}) for n in range(300)]
    held = [Outcome(f"app.h{n}", "failed", error=f"Fault {n}.") for n in range(300)]
    error = combined([HeadraceError(each.error).at(each.pipeline) for each in held]).problem
    outcome = Outcome("app", "failed", error=error, dry_run=True, tables=[*held, *new])
    for named, sampled, first_error in (((), ["0", "1", "2"], "0"), ({"app.t77", "app.h99"}, ["77"], "99")):
        print_summary([outcome], named)
        out, err = capsys.readouterr()
        assert re.findall(r"id=(\d+)", out) == sampled
        assert f"Rows would change in {300 - len(sampled)} more tables." in out
        assert [row[1] for row in cells(out)] == ["would load"] * 300 + ["held"] * 300 + ["failed"]
        errors = re.findall(r"Fault (\d+)", err)
        assert (errors[0], len(errors), len(set(errors))) == (first_error, 10, 10)
        assert "300 tables are held" in err


@pytest.mark.parametrize(
    ("error", "own"),
    [
        ("app.a: One.\nTwo.", ""),
        ("app.a: One.\nTwo.\nAnd 1,200 more.", ""),
        ("b.csv is cut short.\napp.a: One.\nTwo.", "b.csv is cut short."),
        ("The source is down.", "The source is down."),
    ],
)
def test_a_pipeline_s_own_error_leaves_out_those_of_its_tables(error, own):
    assert own_error(error, {"app.a": "One.\nTwo."}) == own


def test_names_of_tables_go_to_their_own_pipelines(tmp_path):
    workspace = workspace_of(
        tmp_path,
        declare("App", Database(tables="*"), Schema("app")),
        declare("Eu", Database(tables="*"), Schema("eu"), name="app.eu"),
        declare("One", Database("one"), Table("one"), name="app.one"),
    )
    for words, selected in {
        "app.a App.crm.b": {"app": ("a", "crm.b")},
        "app.a app": {"app": ()},
        "app.eu.a Eu.b app.c": {"app.eu": ("a", "b"), "app": ("c",)},
        "app.one app.eu app.one.a": {"app.one": (), "app.eu": (), "app": ("one.a",)},
    }.items():
        pipelines, tables = workspace.select(words.split())
        run = Run("", Project(tmp_path), tuple(each.name for each in pipelines), tables, Options(force=True))
        assert {name: run.options_for(name) for name in run.named} == {
            name: Options(force=True, tables=its) for name, its in selected.items()
        }
        assert run.options_for("other") == Options()
    for word in ("One.a", "app.", "ap.a"):
        with pytest.raises(UsageError, match=f"There is no pipeline '{word}'"):
            workspace.select([word])
    assert _with_command(["app.status"], workspace) == ["run", "app.status"]


def test_status_follows_held_and_departed_tables(headrace, source, warehouse):
    assert "It has not loaded any yet" in headrace("status", "app.customer").stderr
    headrace.load()
    assert states(headrace("status")) == (0, [("app (3 tables)", "ok")])
    warehouse.execute("UPDATE headrace.pipelines SET last_success = now() - interval '3 hours', read_at = NULL")
    assert states(headrace("status", "app.customer")) == (1, [("app.customer", "stale")])
    hold_orders_and_drop_a_table(source, warehouse)
    source.execute("CREATE TABLE taken AS SELECT 1 id")
    warehouse.execute("CREATE TABLE app.taken AS SELECT 1 id")
    headrace.load()

    result = headrace("status")
    assert [[*row[:3], row[4]] for row in cells(result.stdout)] == [
        ["app (3 tables)", "failed", "3 hours ago", "3"],
        ["app.gone", "left the source", "3 hours ago", "1"],
        ["app.orders", "held", "3 hours ago", "1"],
        ["app.taken", "held", "never", "-"],
    ]
    assert (result.exit_code, result.stdout.count("view big"), result.stdout.count("Drop that")) == (1, 1, 1)
    assert ("app.customer", "ok") in states(headrace("status", "app"))[1]
    assert states(headrace("status", "App.customer")) == (0, [("app.customer", "ok")])
    assert states(headrace("status", "app.orders")) == (1, [("app.orders", "held")])
    assert headrace("status", "app.order").stderr == "Error: app has no table 'order'. Did you mean 'orders'?\n"
    [app] = json.loads(headrace("status", "--json").stdout)["pipelines"]
    assert [(each["pipeline"], each["state"], each["rows"], bool(each["way_on"])) for each in app["tables"]] == [
        ("app.customer", "ok", 2, False),
        ("app.gone", "left", 1, False),
        ("app.orders", "held", 1, True),
        ("app.taken", "held", None, True),
    ]

    warehouse.execute("DROP VIEW big; DROP TABLE app.taken")
    headrace.load()
    assert states(headrace("status")) == (0, [("app (3 tables)", "ok"), ("app.gone", "left the source")])
    warehouse.execute("DROP TABLE app.gone")
    assert states(headrace("status")) == (0, [("app (3 tables)", "ok")])

    os.environ["SOURCE_URL"] = f"postgresql://127.0.0.1:{free_port()}/down"
    headrace.load()
    assert states(headrace("status", "app.customer")) == (1, [("app.customer", "failed")])
    assert headrace("status", "app").stdout.count("Cannot reach") == 1


def test_rejects_are_those_of_one_table_or_of_all(headrace, warehouse):
    headrace.load()
    warehouse.execute(
        "INSERT INTO headrace.rejects (pipeline, part, reason, ledger, part_id)"
        " SELECT pipeline, 'p', 'bad', id, 1 FROM headrace.ledgers WHERE stream <> 'gone'"
    )
    whole, one = headrace("rejects", "app"), headrace("rejects", "app.orders")
    assert whole.stdout.splitlines() == ["table,part,line,reason,original", "customer,p,,bad,", "orders,p,,bad,"]
    assert one.stdout.splitlines() == ["part,line,reason,original", "p,,bad,"]
    assert (whole.stderr.splitlines()[0], one.stderr.splitlines()[0]) == (
        "app: 2 rejected rows",
        "app.orders: 1 rejected row",
    )


def test_more_tables_take_no_more_queries(headrace, source, warehouse, tmp_path):
    def round_trips():
        assert headrace.load().ok
        url = urlsplit(direct(warehouse.url))
        with CountingProxy(url.port) as proxy:
            os.environ["WAREHOUSE_URL"] = url.geturl().replace(f":{url.port}/", f":{proxy.port}/")
            for arguments in (["status", "app"], ["rejects", "app"], ["report", "--out", str(tmp_path / "r.html")]):
                assert headrace(*arguments).exit_code == 0
        os.environ["WAREHOUSE_URL"] = warehouse.url
        return proxy.round_trips

    few = round_trips()
    source.execute("".join(f"CREATE TABLE t{number} AS SELECT 1 id;" for number in range(10)))
    assert round_trips() == few > 0


def test_a_held_table_stays_held_under_a_new_name_and_a_typo_runs_nothing(project, source, warehouse):
    source.execute("CREATE TABLE orders AS SELECT 1 AS id, 2 AS amount")
    project.declare("class App(Pipeline): source, into = Database(tables='*'), Schema('app')")
    project.cli("run")
    typo = project.cli("run", "app.order")
    assert (typo.returncode, typo.stderr) == (2, "Error: app has no table 'order'. Did you mean 'orders'?\n")
    warehouse.execute("CREATE VIEW amounts AS SELECT amount FROM app.orders")
    source.execute("ALTER TABLE orders DROP amount; ALTER TABLE orders RENAME TO sales")
    project.cli("run")
    [app] = json.loads(project.cli("status", "--json").stdout)["pipelines"]
    assert [(each["pipeline"], each["state"], each["rows"]) for each in app["tables"]] == [("app.sales", "held", 1)]
