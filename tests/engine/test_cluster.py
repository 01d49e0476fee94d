"""With real Dask worker processes on loopback, the table is the same as from a local run."""

import os
import subprocess
import sys

import pytest

from headrace import Files
from support.postgres import free_port
from support.project import wait_until

CLEANING = """
import os, signal
from headrace import rowwise

LABELS = {0: "even", 1: "odd"}

@rowwise
def clean(rows):
    from rules.late import FACTOR

    if os.environ.get("IS_WORKER") and os.path.exists(POISON):
        os.remove(POISON)
        os.kill(os.getpid(), signal.SIGKILL)
    on_worker = bool(os.environ.get("IS_WORKER"))
    return rows.assign(total=rows["price"] * FACTOR, label=(rows["id"] % 2).map(LABELS), on_worker=on_worker)
"""
DECLARATION = """
    from rules.cleaning import clean
    class Base(Pipeline):
        columns = {"price": Money()}
        checks = [check("is not 7", rowwise(lambda rows: rows["id"] != 7))]
        transform = clean
    class FromTable(Base):
        source, into = Database("t"), Table("from_table")
    class FromFile(Base):
        source, into = Files("t.csv"), Table("from_file")
"""
CONTENT = "SELECT count(*), sum(hashtext((id, price, total, label, filler)::text)), bool_and(on_worker) FROM "


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    port, folder = free_port(), tmp_path_factory.mktemp("workers")
    address = f"tcp://127.0.0.1:{port}"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": folder}
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    scheduler = [sys.executable, "-m", "distributed.cli.dask_scheduler", "--port", str(port), *local]
    worker = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--nthreads", "1", "--no-nanny", *local]
    processes = [subprocess.Popen(scheduler, **quiet)]
    processes += [subprocess.Popen(worker, env=os.environ | {"IS_WORKER": "1"}, **quiet) for _ in range(2)]
    yield address, processes[1:]
    for process in processes:
        process.kill()
        process.wait()


def test_a_cluster_gives_the_local_table_with_new_code_and_when_a_worker_is_killed(project, source, warehouse, cluster):
    address, workers = cluster
    source.execute(
        "CREATE TABLE t AS SELECT n AS id, n / 4.0 AS price, repeat('x', 99) AS filler FROM generate_series(1, 90000) n"
    )
    project.write("t.csv", "id,price,filler\n" + "".join(f"{n},{n / 4},{'x' * 99}\n" for n in range(1, 90001)))
    project.write("rules/cleaning.py", CLEANING + f"POISON = {str(project.root / 'poison')!r}\n")
    project.declare(DECLARATION)

    def run(*arguments, **settings):
        result = project.cli("run", "--workers", "1", *arguments, env=settings)
        assert result.returncode == 0, result.stderr
        return [warehouse.rows(CONTENT + table)[0] for table in ("from_table", "from_file")], warehouse.rejects()

    for factor in (2, 30):
        project.write("rules/late.py", f"FACTOR = {factor}")
        tables, rejects = run()
        if factor == 30:
            project.write("poison", "")
        assert run("--force", DASK_SCHEDULER_ADDRESS=address) == ([(*table[:2], True) for table in tables], rejects)
        assert (tables[0][0], len(rejects)) == (89999, 2)
    assert wait_until(lambda: [worker.poll() for worker in workers].count(None) == 1)


def test_a_scheduler_that_is_down_is_named(project, monkeypatch):
    monkeypatch.setattr("headrace.engine.cluster._TIMEOUT_SECONDS", 0.3)
    os.environ["DASK_SCHEDULER_ADDRESS"] = f"tcp://127.0.0.1:{free_port()}"
    project.write("t.csv", "id\n1\n")
    assert "DASK_SCHEDULER_ADDRESS" in project.run(Files("t.csv")).way_on


def test_a_function_on_a_worker_gets_the_projects_settings(project, warehouse, cluster):
    project.write("t.csv", "id\n1\n")
    project.declare("""
        class T(Pipeline):
            source, into = Files("t.csv"), Table("t")
            transform = rowwise(lambda rows: rows.assign(region=Setting("REGION", default="none").get()))
    """)
    for region in ("north", "south"):
        project.write(".env", f"REGION={region}\nDASK_SCHEDULER_ADDRESS={cluster[0]}\n")
        assert project.cli("run").returncode == 0
        assert warehouse.texts("t") == [("1", region)]
