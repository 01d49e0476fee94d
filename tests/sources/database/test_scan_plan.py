"""Pages are trusted only where the server itself reads just those pages."""

import shutil
import subprocess
from pathlib import Path

import pytest

from headrace import Database
from support.project import REPOSITORY


@pytest.fixture(scope="module")
def custom_scan(server):
    """An extension that reads the table `elsewhere` as TimescaleDB reads a compressed chunk."""
    configuration = server.programs / "pg_config"
    headers = configuration.exists() and subprocess.check_output([configuration, "--includedir-server"], text=True)
    if not headers or not Path(headers.strip(), "postgres.h").exists() or not shutil.which("cc"):
        pytest.skip("needs a C compiler, and the server's headers")
    library, code = server.folder / "custom_scan.so", REPOSITORY / "tests/support/custom_scan.c"
    (server.folder / "xlocale.h").touch()  # conda-forge builds on an older C library, which had this header
    folders = ["-I", headers.strip(), "-I", server.programs.parent / "include", "-I", server.folder]
    subprocess.run(["cc", "-shared", "-fPIC", *folders, "-o", library, code], check=True)
    return str(library)


def parts(warehouse):
    return warehouse.column("SELECT name FROM headrace.parts WHERE name <> 'columns' ORDER BY 1")


def test_a_child_that_an_extension_takes_over_keeps_its_rows(project, source, warehouse, custom_scan):
    source.execute("""
        CREATE TABLE t (id int); CREATE TABLE recent () INHERITS (t); CREATE TABLE elsewhere () INHERITS (t);
        INSERT INTO recent VALUES (101); INSERT INTO elsewhere SELECT generate_series(1, 100)
    """)
    project.load(Database("t"))
    assert parts(warehouse) == ["public.elsewhere, page 0", "public.recent, page 0"]
    source.execute("TRUNCATE elsewhere")
    source.set(session_preload_libraries=custom_scan)
    outcome = project.load(Database("t"))
    assert (outcome.rows, outcome.added, outcome.removed, parts(warehouse)) == (101, 0, 0, ["the whole result"])


@pytest.mark.parametrize("left_behind", ["", "INSERT INTO elsewhere VALUES (0)"])
def test_a_table_whose_rows_are_on_other_machines_arrives(project, source, warehouse, custom_scan, left_behind):
    source.execute(f"CREATE TABLE elsewhere (id int); {left_behind}")
    source.set(session_preload_libraries=custom_scan)
    project.load(Database("elsewhere"))
    assert warehouse.rows("SELECT count(*), min(id) FROM t") == [(100, 1)]


def test_an_empty_table_has_no_parts(project, source, warehouse):
    source.execute("CREATE TABLE t (id int)")
    project.load(Database("t"))
    assert parts(warehouse) == []
    source.execute("INSERT INTO t VALUES (1)")
    assert (project.load(Database("t")).rows, parts(warehouse)) == (1, ["public.t, page 0"])


@pytest.mark.parametrize("settings", [{"enable_seqscan": "off"}, {"parallel_setup_cost": 0, "parallel_tuple_cost": 0}])
def test_the_planners_settings_do_not_cost_a_plain_table_its_pages(project, source, warehouse, settings):
    source.execute("CREATE TABLE t (id int PRIMARY KEY) WITH (parallel_workers = 2); INSERT INTO t VALUES (1)")
    source.set(**settings)
    project.load(Database("t"))
    assert parts(warehouse) == ["public.t, page 0"]
