import os
import shutil
import signal
import stat
import subprocess

import pytest

from headrace import HeadraceError
from headrace.system.locks import is_locked
from headrace.system.project import Project
from headrace.warehouse.embedded import Embedded
from headrace.warehouse.programs import find_programs
from support.postgres import Db
from support.project import Folder, wait_until


@pytest.fixture
def start():
    """Starts the warehouse of a folder, and stops it after the test."""
    roots = set()

    def start(root):
        roots.add(root)
        return Db(Embedded(Project(root)).start().url)

    yield start
    for root in filter(os.path.exists, roots):
        Embedded(Project(root)).stop()


def test_three_pipelines_start_it_at_once_in_a_deep_private_folder(tmp_path, start):
    private = tmp_path / "private"
    private.mkdir(mode=0o700)
    project = Folder(private / ("long " * 30) / "it's here")
    project.write("a.csv", "id\n1\n")
    project.declare(
        "".join(f"class {n}(Pipeline):\n    source = Files('a.csv')\n    into = Table('{n.lower()}')\n" for n in "ABC")
    )
    result = project.cli("run")
    database = start(project.root)
    assert result.returncode == 0, result.stderr
    assert database.column("TABLE a UNION ALL TABLE b UNION ALL TABLE c") == [1, 1, 1]
    assert stat.S_IMODE(private.stat().st_mode) == 0o700
    assert database.value("SHOW listen_addresses") == ""
    assert set(database.column("SELECT auth_method FROM pg_hba_file_rules WHERE type = 'host'")) == {"scram-sha-256"}
    assert stat.S_IMODE(os.stat(database.value("SHOW unix_socket_directories")).st_mode) == 0o700  # noqa: PTH116
    assert project.cli("db", "url").stdout.startswith("postgresql:///postgres?")
    assert [project.cli("db", "stop").stdout for _ in range(2)] == ["Stopped.\n", "It was not running.\n"]


def test_it_comes_back_with_its_rows_after_a_kill_and_after_losing_its_socket(tmp_path, start):
    start(tmp_path).execute("CREATE TABLE t AS SELECT 7")
    pid = (tmp_path / "data/warehouse/server/cluster/postmaster.pid").read_text().split()[0]
    os.kill(int(pid), signal.SIGKILL)
    wait_until(lambda: not is_locked(tmp_path / "data/warehouse/running.lock"))
    assert start(tmp_path).value("TABLE t") == 7
    shutil.rmtree(start(tmp_path).value("SHOW unix_socket_directories"))
    assert start(tmp_path).value("TABLE t") == 7


def test_a_project_moves_while_it_runs_and_a_copy_has_a_warehouse_of_its_own(tmp_path, start):
    first, moved, copy = (tmp_path / name for name in ("first", "moved", "copy"))
    start(first).execute("CREATE TABLE t AS SELECT 1 AS n")
    first.rename(moved)
    start(moved).execute("CHECKPOINT")
    shutil.copytree(moved, copy)
    start(copy).execute("UPDATE t SET n = 2")
    assert [start(root).value("TABLE t") for root in (moved, copy)] == [1, 2]


def test_a_server_that_cannot_start_gives_its_reason(tmp_path, start):
    start(tmp_path).execute("ALTER SYSTEM SET shared_preload_libraries = 'no_such_library'")
    Embedded(Project(tmp_path)).stop()
    with pytest.raises(HeadraceError, match=r"did not start.*no_such_library.*server\.log"):
        start(tmp_path)


def test_a_dump_carries_on_in_another_warehouse_with_no_row_rewritten(embedded_project, server):
    embedded_project.write("inbox/1.csv", "id\n1\n")
    embedded_project.declare('class A(Pipeline):\n    source = Files("inbox/*.csv")\n    into = Table("a")\n')
    embedded_project.cli("run")
    url, other = embedded_project.cli("db", "url").stdout.strip(), server.create_database()
    before = Db(url).rows("SELECT id, created_at FROM a")
    dump = subprocess.check_output([find_programs() / "pg_dump", "--no-owner", url])
    subprocess.run([find_programs() / "psql", "-q1", "-v", "ON_ERROR_STOP=1", other.url], input=dump, check=True)
    embedded_project.write("inbox/2.csv", "id\n2\n")
    result = embedded_project.cli("run", env={"WAREHOUSE_URL": other.url})
    assert result.returncode == 0, result.stderr
    rows = other.rows("SELECT id, created_at FROM a ORDER BY id")
    assert (rows[:1], len(rows)) == (before, 2)
    other.drop()
