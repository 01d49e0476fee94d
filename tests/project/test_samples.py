"""The root project with no settings."""

import subprocess
import sys

from support.project import REPOSITORY, copy_root_project

ADD_ROW = "INSERT INTO sample.amazon_sales_data (name, actual_price) VALUES ('Kettle', '₹1,200')"


def test_all_three_run_offline_and_a_new_row_arrives(embedded_project):
    project = copy_root_project(embedded_project)
    result = subprocess.run([sys.executable, project.root / "etl_pipeline.py"], cwd="/", capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert [line.split()[:2] for line in result.stdout.splitlines()[-3:]] == [
        ["products", "loaded"],
        ["sales", "loaded"],
        ["web_text", "loaded"],
    ]
    project.cli("sql", ADD_ROW)
    assert project.cli("run").returncode == 0
    newest = project.cli(
        "sql", "SELECT name, actual_price FROM sales WHERE created_at = (SELECT max(created_at) FROM sales)"
    )
    assert newest.stdout == "name,actual_price\nKettle,1200.00\n"


def test_samples_never_reach_a_configured_warehouse(project, warehouse):
    result = copy_root_project(project).cli("run")
    assert result.returncode == 1
    for setting in ("PRODUCTS_CSV", "SOURCE_URL", "NEWS_INDEX_URL"):
        assert f"{setting} is not set" in result.stderr
    assert warehouse.column("SELECT tablename FROM pg_tables WHERE schemaname IN ('public', 'sample')") == []


def test_sample_rows_leave_when_the_real_source_is_set_and_never_come_back(embedded_project):
    project = embedded_project
    project.declare("""
        class T(Pipeline):
            source = Files(Setting("INBOX", sample="sample/*.csv"))
            into = Table("t")
    """)
    project.write("sample/a.csv", "id,extra\n1,x\n")
    project.write("real/a.csv", "id\n2\n")
    project.cli("run")
    assert project.cli("run", env={"INBOX": "real/*.csv"}).returncode == 0
    assert "INBOX is not set" in project.cli("run").stderr
    assert (
        project.cli("sql", "SELECT to_jsonb(t) - '_part' - 'created_at' AS row FROM t").stdout == 'row\n"{""id"": 2}"\n'
    )


def test_one_failing_pipeline_does_not_stop_the_others(embedded_project):
    result = copy_root_project(embedded_project).cli("run", env={"PRODUCTS_CSV": "absent.csv"})
    assert result.returncode == 1
    assert "There is no file" in result.stderr
    assert "Traceback" not in result.stderr
    assert [line.split()[1] for line in result.stdout.splitlines()[-3:]] == ["failed", "loaded", "loaded"]


def test_without_the_dependencies_it_says_how_to_get_them():
    result = subprocess.run([sys.executable, "-S", REPOSITORY / "etl_pipeline.py"], capture_output=True, text=True)
    assert (result.returncode, "./run_pipeline.sh" in result.stderr) == (2, True)


def test_a_scheduled_pipeline_runs_as_soon_as_its_real_database_is_set(embedded_project, server):
    project, real = embedded_project, server.create_database()
    real.execute("CREATE TABLE t AS SELECT 2 AS id")
    project.write("sample.sql", "CREATE TABLE t AS SELECT 1 AS id")
    project.declare(
        "class T(Pipeline):\n    source, into, every = Database('t', sample='sample.sql'), Table('t'), '1d'"
    )
    project.cli("run")
    project.cli("run", env={"SOURCE_URL": real.url})
    assert project.cli("sql", "SELECT id FROM t").stdout == "id\n2\n"
