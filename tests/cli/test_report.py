from contextlib import closing
from datetime import UTC, datetime

import pytest

from headrace import Database, Schema
from headrace.cli.report.charts import Chart, Run
from headrace.warehouse.table_profile import table_profile
from support.browser import open_browser, show
from support.postgres import PASSWORD
from support.project import Folder

MARKUP = "<img src=x onerror=document.title='run'></code><script>document.title='run'</script>"
DECLARATION = """
    import os

    def fail(rows):
        raise RuntimeError("<b>no</b> " + os.environ["WAREHOUSE_URL"])

    class Orders(Pipeline):
        source = Files("<i>orders.csv")
        columns = {"amount": Money()}
        checks = [check("id is <positive>", lambda rows: rows["id"] > 0)]
        into = Table("orders")

    class Totals(Pipeline):
        source = Database("orders", connection="warehouse")
        after = [Orders]
        transform = fail
        into = Table("totals")
"""


@pytest.fixture(scope="module")
def page(server, tmp_path_factory):
    project, database = Folder(tmp_path_factory.mktemp("shop")), server.create_database()
    settings = {"WAREHOUSE_URL": database.url, "ALERT_URL": "", "HEARTBEAT_URL": ""}
    project.declare(DECLARATION)
    project.write("<i>orders.csv", "id,amount\n1,5\n2,6\n")
    project.cli("run", env=settings)
    long_name = "a_long_name_" * 5
    project.write("<i>orders.csv", f"id,amount,{long_name}\n1,5,a\n2,,b\n3,90.5,c\n4,7,d\n5,{MARKUP},{'x' * 500}\n")
    project.cli("run", env=settings)
    assert project.cli("report", "--out", "out/page.html", env=settings).stdout == "Wrote out/page.html\n"
    database.drop()
    return project.root / "out/page.html"


@pytest.fixture(scope="module")
def browser():
    with open_browser() as browser:
        yield browser


def texts(browser, selector):
    return [" ".join(each.text.split()) for each in browser.find_elements("css selector", selector)]


def test_it_shows_state_graph_history_columns_checks_and_rejects(browser, page):
    show(browser, page.as_uri())
    assert texts(browser, "h1") == ["1 of 2 pipelines needs attention"]
    assert texts(browser, "#freshness .badge") == ["ok", "failed"]
    assert texts(browser, "#freshness td.figure") == ["4", "1", "–", "0"]
    assert texts(browser, "#graph .name") == ["orders", "totals after orders"]
    assert texts(browser, "#graph .flow li")[1:4] == ["Extract 5 read", "Validate 1 rejected", "Transform 4 out"]
    assert len(texts(browser, "#pipeline-1 circle")) == len(texts(browser, "#pipeline-1 rect")) == 2
    assert texts(browser, "#pipeline-1 .columns tbody tr")[1:] == [
        "amount numeric 25.0% 5.00 to 90.50 missing was 0% max was 6.00",
        f"{'a_long_name_' * 5}".rstrip("_") + " text 0% new column",
    ]
    assert texts(browser, "#pipeline-1 .checks li") == [
        "amount is not a number 1 row set aside",
        "id is <positive> passed",
    ]
    assert texts(browser, ".rejects p") == ["amount is not a number <i>orders.csv, line 6"]


def test_data_stays_text_and_nothing_is_fetched(browser, page):
    show(browser, page.as_uri())
    assert "<img src=x onerror=" in texts(browser, ".rejects code")[0]
    assert "RuntimeError: <b>no</b> postgresql://postgres:***@" in texts(browser, ".problem")[0]
    assert not browser.find_elements("css selector", "script, img, [src], [href^=http]")
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert PASSWORD not in page.read_text()


@pytest.mark.parametrize("width", [320, 375, 760, 1200])
def test_it_never_scrolls_sideways(browser, page, width):
    show(browser, page.as_uri(), width)
    assert browser.execute_script("const page = document.documentElement; return page.scrollWidth <= page.clientWidth")


def test_it_follows_the_reader_s_colour_scheme(browser, page):
    def brightness(scheme, colour):
        show(browser, page.as_uri(), scheme=scheme)
        return browser.execute_script(f"return +getComputedStyle(document.body).{colour}.match(/\\d+/)[0]")

    assert brightness("light", "backgroundColor") > 200 > 50 > brightness("light", "color")
    assert brightness("dark", "backgroundColor") < 50 < 200 < brightness("dark", "color")


@pytest.mark.parametrize(
    ("mode", "last_load"), [("append", "the 2 valid rows read on"), ("mirror", "the 3 valid rows read on")]
)
def test_after_a_small_change_the_profile_is_that_of_the_whole_table(project, browser, mode, last_load):
    project.declare(f"class T(Pipeline):\n    source = Files('in/*.csv')\n    into = Table('t', mode={mode!r})")
    for name, rows in (("a", "1,x\n2,y\n3,z\n"), ("b", "40,\n5,w\n")):
        project.write(f"in/{name}.csv", "id,note\n" + rows)
        assert project.cli("run").returncode == 0
    assert project.cli("report").returncode == 0
    show(browser, (project.root / "report.html").as_uri())
    assert texts(browser, "#pipeline-1 h3")[0] == "Columns of the whole table, 5 rows"
    assert texts(browser, "#pipeline-1 > .columns tbody tr") == [
        "id bigint 0% 1 to 40 max was 3",
        "note text 20.0% missing was 0%",
    ]
    assert last_load in texts(browser, "summary")[0]


def test_a_table_that_passed_through_is_profiled_by_a_query(project, source, browser):
    source.execute("CREATE TABLE t AS SELECT generate_series(1, 3) id")
    assert project.load(Database("t")).complete
    project.declare("class T(Pipeline):\n    source = Database('t')\n    into = Table('t')")
    assert project.cli("report").returncode == 0
    show(browser, (project.root / "report.html").as_uri())
    assert texts(browser, "#pipeline-1 .columns tbody tr") == ["id integer 0% 1 to 3"]


def test_of_many_tables_the_held_and_departed_come_first(project, source, warehouse, browser):
    names = ["a_long_name" * 5, "gone", "held", *(f"t{number}" for number in range(40))]
    source.execute("".join(f"CREATE TABLE {name} AS SELECT 1 id, 2 n;" for name in names))
    project.load(Database(tables="*"), Schema("app"))
    warehouse.execute('CREATE VIEW "<b>" AS SELECT n FROM app.held')
    source.execute("ALTER TABLE held DROP n; DROP TABLE gone")
    project.run(Database(tables="*"), Schema("app"))
    project.declare("class T(Pipeline):\n    source = Database(tables='*')\n    into = Schema('app')")
    assert project.cli("report").returncode == 0
    show(browser, (project.root / "report.html").as_uri(), 320)
    assert texts(browser, "#freshness tbody th") == ["t 42 tables, 1 held"]
    assert [each.split()[0] for each in texts(browser, "#pipeline-1 h3")] == ["Held", "Left", "Tables", "Checks"]
    assert texts(browser, ".behind b") == ["held", "gone"]
    assert 'view "<b>" depends on' in texts(browser, ".held li")[0]
    assert not texts(browser, ".problem, .columns")
    assert texts(browser, ".tables li:first-child span")[:2] == [names[0], "1"]
    assert texts(browser, "summary") == ["2 more tables"]
    assert browser.execute_script("const page = document.documentElement; return page.scrollWidth <= page.clientWidth")


def test_a_table_of_any_types_and_names_has_a_profile(warehouse):
    warehouse.execute("""
        CREATE TABLE "T {0}" ("a%s" json, "{b}" date, created_at int, tags text[], _part bigint);
        INSERT INTO "T {0}" VALUES ('1', NULL, 7, '{}', 1), (NULL, NULL, 9, '{}', 1);
        CREATE TABLE empty (a int, created_at timestamptz DEFAULT now())
    """)
    with closing(warehouse.connect()) as connection:
        profile, earlier = table_profile(connection.cursor(), "public.T {0}")
        assert [tuple(column.values()) for column in profile] == [
            ("a%s", "json", 2, 1),
            ("{b}", "date", 2, 2),
            ("created_at", "integer", 2, 0, "7", "9"),
            ("tags", "text[]", 2, 0),
        ]
        assert earlier == []
        assert table_profile(connection.cursor(), "public.empty") == ([], [])
        assert table_profile(connection.cursor(), "the file t.csv") == ([], [])


def test_a_project_that_has_not_run_says_so(project):
    project.declare(DECLARATION)
    assert project.cli("report").returncode == 0
    assert "Nothing has been loaded yet" in (project.root / "report.html").read_text()


@pytest.mark.parametrize(
    ("highest", "unit", "ticks"),
    [
        (0, "", ["2", "1", "0"]),
        (3, "", ["4", "2", "0"]),
        (100, "", ["100", "50", "0"]),
        (10_837, "", ["12,000", "6,000", "0"]),
        (0.31, " s", ["0.4 s", "0.2 s", "0 s"]),
    ],
)
def test_an_axis_ends_at_a_round_number(highest, unit, ticks):
    assert Chart("", "line", [Run(datetime.now(UTC), highest, "")], unit).ticks == ticks
