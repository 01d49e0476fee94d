import json
import re
import subprocess
import sys

import click
import pytest

from headrace import __version__
from headrace.cli import command
from support.project import REPOSITORY, Folder
from support.terminal import on_terminal

ORDERS = """
    class Orders(Pipeline):
        source = Files("orders.csv")
        columns = {"amount": Money()}
        into = Table("orders")
"""


def commands(group=command, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        each = group.get_command(context, name)
        yield " ".join([*path, name]), each
        if isinstance(each, click.Group):
            yield from commands(each, [name])


@pytest.mark.parametrize(("name", "each"), list(commands()), ids=[name for name, _ in commands()])
def test_each_command_has_an_example_and_its_options_are_in_the_manual(name, each):
    assert re.search(rf"Example:\n.*headrace {name}", each.help)
    manual = (REPOSITORY / "docs/commands.md").read_text()
    words = [f"headrace {name}", *(option for p in each.params for option in p.opts if option.startswith("--"))]
    assert [word for word in words if word not in manual] == []


@pytest.mark.parametrize(("option", "shown"), [("--help", "dashboard"), ("--version", __version__)])
def test_help_and_version_import_nothing_heavy(option, shown):
    result = subprocess.run([sys.executable, "-X", "importtime", "-m", "headrace", option], capture_output=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.decode().splitlines()}
    assert shown in result.stdout.decode()
    assert not imported & {"luigi", "pyarrow", "pandas", "numpy", "psycopg2", "rich", "jinja2", "requests"}


def test_a_run_ends_with_a_line_for_each_pipeline_or_with_json(project):
    project.declare(ORDERS)
    project.write("orders.csv", "id,amount\n1,5\n2,many\n")
    lines = project.cli("run").stdout.splitlines()
    assert "  1 rejected: amount is not a number" in lines
    assert re.fullmatch(r"orders  loaded  2 read  1 rejected  1 added  0 removed  [\d.]+ s", lines[-1])
    document = json.loads(project.cli("run", "--json").stdout)
    assert (document["status"], document["pipelines"][0]["state"]) == (0, "unchanged")


def test_a_dry_run_shows_rows_columns_and_guards_and_changes_nothing(project, warehouse):
    project.declare(ORDERS)
    project.write("orders.csv", "id,amount,city\n1,5,Oslo\n2,6,Bern\n")
    project.cli("run")
    tables = ["orders", *(f"headrace.{name}" for name in ("ledgers", "parts", "rejects", "pipelines", "runs"))]
    before = [warehouse.texts(table) for table in tables]

    project.write("orders.csv", "id,amount,city,note\n1,5,Oslo,\n3,7,Rome,new\n4,many,Riga,\n")
    result = project.cli("run", "--dry-run")
    assert result.returncode == 0
    assert re.search(r"would be added:\n +id=3, amount=7.00, city=Rome, note=new\n", result.stdout)
    assert re.search(r"would be removed:\n +id=2, amount=6.00, city=Bern", result.stdout)
    assert re.search(r"would be rejected:\n +part=orders.csv, line=4, reason=amount is not a number", result.stdout)
    assert re.search(r"column.* note", result.stdout)
    assert "would load  3 read  1 rejected  1 added  1 removed" in result.stdout

    project.write("orders.csv", "id,amount\n1,5\n")
    result = project.cli("run", "--dry-run")
    assert result.returncode == 1
    assert re.search(r"A guard would stop this run\.\n.*city.*--allow-shrink", result.stderr)
    assert [warehouse.texts(table) for table in tables] == before


def test_wrong_usage_exits_2_and_names_the_way_on(project, tmp_path):
    project.declare(ORDERS)
    for result, words in [
        (project.cli("run", "order"), "Did you mean 'orders'?"),
        (project.cli("stats"), "Did you mean 'status'?"),
        (project.cli("run", env={"WAREHOUSE_URL": "localhost"}), "WAREHOUSE_URL is not a PostgreSQL URL"),
        (Folder(tmp_path / "empty").cli("run"), "headrace init DIR"),
    ]:
        assert (result.returncode, words in result.stderr) == (2, True), result.stderr


def test_sql_prints_csv_in_a_pipe_with_null_apart_from_empty_text(project):
    assert project.cli("sql", "CREATE TABLE t (a text, b numeric)").stderr == "CREATE TABLE\n"
    project.cli("sql", "INSERT INTO t VALUES ('100%, é', 0.10), ('', NULL)")
    assert project.cli("sql", "SELECT * FROM t; ").stdout == 'a,b\n"100%, é",0.10\n"",\n'
    assert project.cli("sql", "DELETE FROM t WHERE b IS NULL; SELECT count(*) FROM t").stdout == "count\n1\n"
    result = project.cli("sql", "SELECT * FROM nowhere")
    assert result.returncode == 1
    assert result.stderr == 'Error: Error from the warehouse: relation "nowhere" does not exist.\n'


def test_sql_prints_a_table_on_a_terminal(project):
    shown = on_terminal(project, "sql", "SELECT '[bold]x' AS a, NULL AS b FROM generate_series(1, 201)")
    assert re.search(r"\[bold\]x +NULL", shown)
    assert "201 rows. The first 200 are shown" in shown


def test_the_sql_prompt_goes_on_after_an_error(project):
    shown = on_terminal(project, "sql", typed="SELECT nope;\nSELECT 6 *\n7 AS answer;\n\\q\n")
    assert 'column "nope" does not exist' in shown
    assert re.search(r"answer *\n.*\n *42", shown)


def test_db_url_leaves_the_password_out(project, warehouse):
    url = project.cli("db", "url").stdout
    assert url == f"postgresql:///{warehouse.name}?user=postgres&host=127.0.0.1&port={warehouse.server.port}\n"


def test_sql_shows_a_row_that_is_too_wide_with_a_line_for_each_value(project):
    shown = on_terminal(project, "sql", "SELECT " + ", ".join(f"{n} AS column_{n}" for n in range(30)))
    assert re.search(r"column_28 +28 *\ncolumn_29 +29", shown)


def test_the_sql_prompt_knows_where_a_statement_ends_and_lists_tables(project):
    typed = "CREATE TABLE shelf AS SELECT length('a;\nb') * 11 AS n; -- it's 44\n\\dt\n\\x\nTABLE shelf;\nexit;\n"
    shown = on_terminal(project, "sql", typed=typed)
    assert re.search(r"(?s)public +shelf.*only \\dt works here.*\n *44", shown)


def test_sql_passes_on_the_servers_hint(project):
    assert 'the column "t.amount"' in project.cli("sql", "SELECT amont FROM (SELECT 1 AS amount) t").stderr


def test_a_dry_run_says_that_a_join_does_not_see_what_would_load(project):
    joined = """
    class Joined(Pipeline):
        after = [Orders]
        source = Database("orders", connection="warehouse")
        into = Table("joined")
    """
    project.declare(ORDERS + joined)
    project.write("orders.csv", "id,amount\n1,5\n")
    assert (
        "It comes after orders, whose changes a dry run does not let it see" in project.cli("run", "--dry-run").stdout
    )
