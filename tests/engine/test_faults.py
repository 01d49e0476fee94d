"""After any fault the table is the old one or the new one, the outcome is truthful, and the next run heals."""

import os
import random
import shutil
import signal
import socket
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

from headrace import Database, Files
from support.postgres import Db, Server
from support.project import Folder, wait_until

DECLARATION = """
    class T(Pipeline):
        source, into = Database("t"), Table("t")
    class Other(Pipeline):
        source, into = Database(query="SELECT 1 AS id"), Table("other")
"""
FILL = "CREATE TABLE t AS SELECT n AS id, 0 AS version FROM generate_series(1, 20000) n"
VERSIONS = "SELECT version, count(*) FROM t GROUP BY 1"
# Holds a load up, halfway through its writes, for as long as the test holds lock 1.
PAUSE = """
    CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
    CREATE TRIGGER pause AFTER DELETE ON t EXECUTE FUNCTION pause()
"""
WAITING = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = current_database()"


@pytest.fixture
def loaded(project, source):
    """Version 0 is in the warehouse, and version 1 in the source."""
    project.declare(DECLARATION)
    source.execute(FILL)
    assert project.cli("run").returncode == 0
    source.execute("UPDATE t SET version = 1")


@pytest.fixture
def paused(loaded, project, warehouse):
    """A run that has deleted the old rows and not yet added the new, and the connection that holds it up."""
    warehouse.execute(PAUSE)
    holder = warehouse.connect()
    holder.cursor().execute("SELECT pg_advisory_xact_lock(1)")
    process = project.start("run", start_new_session=True)
    wait_until(lambda: warehouse.rows(WAITING))
    yield process, holder
    holder.close()
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


def heals(project, warehouse, version=1):
    result = project.cli("run")
    assert result.returncode == 0, result.stderr
    assert warehouse.rows(VERSIONS) == [(version, 20000)]


def test_a_reader_is_not_blocked_and_never_sees_half_a_load(paused, warehouse):
    process, holder = paused
    assert warehouse.rows("SET lock_timeout = '1s';" + VERSIONS) == [(0, 20000)]
    time.sleep(1.5)  # long enough for Luigi's keep-alive thread to wake in the forked worker
    holder.close()
    assert process.wait(60) == 0
    assert warehouse.rows(VERSIONS) == [(1, 20000)]


@pytest.mark.parametrize(("send", "number"), [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)])
def test_sigterm_and_ctrl_c_end_a_run_that_waits_for_the_server(paused, project, warehouse, send, number):
    process, holder = paused
    send(process.pid, number)
    _, stderr = process.communicate(timeout=20)
    assert (process.returncode, "Traceback" in stderr) == (1, False)
    assert "was stopped by SIG" in stderr
    assert "Nothing was changed." in stderr
    assert "was stopped" in warehouse.value("SELECT error FROM headrace.pipelines WHERE name = 't'")
    assert warehouse.rows(VERSIONS) == [(0, 20000)]
    holder.close()
    heals(project, warehouse)


def test_a_worker_that_is_killed_fails_its_pipeline(paused, project, warehouse):
    process, holder = paused
    wait_until(lambda: not warehouse.value("SELECT running FROM headrace.pipelines WHERE name = 'other'"))
    workers = subprocess.run(["pgrep", "-P", str(process.pid)], capture_output=True, text=True).stdout.split()
    [worker] = (
        pid for pid in workers if any(fd.resolve().name == "t.lock" for fd in Path(f"/proc/{pid}/fd").glob("*"))
    )
    os.kill(int(worker), signal.SIGKILL)
    _, stderr = process.communicate(timeout=20)
    assert (process.returncode, "died" in stderr) == (1, True)
    holder.close()
    heals(project, warehouse)


def test_a_second_run_exits_75_and_runs_the_other_pipelines(paused, project):
    result = project.cli("run")
    assert result.returncode == 75
    assert result.stdout.split()[:2] == ["t", "locked"]


def test_s17_two_copies_of_a_project_load_each_row_once(paused, project, warehouse, tmp_path):
    first, holder = paused
    copy = Folder(tmp_path / "copy")
    shutil.copy(project.root / "etl_pipeline.py", copy.root)
    second = copy.start("run", "t")
    wait_until(lambda: len(warehouse.rows(WAITING)) == 2)
    holder.close()
    assert (first.wait(60), second.communicate()[0].split()[1], second.returncode) == (0, "unchanged", 0)
    assert warehouse.rows(VERSIONS) == [(1, 20000)]


def test_the_warehouse_drops_the_connection(paused, project, warehouse):
    process, holder = paused
    warehouse.execute(f"SELECT pg_terminate_backend(pid) FROM ({WAITING}) waiting")
    _, stderr = process.communicate(timeout=20)
    assert (process.returncode, "Nothing was changed." in stderr, "Traceback" in stderr) == (1, True, False)
    holder.close()
    heals(project, warehouse)


def test_sigkill_at_any_moment(loaded, project, source, warehouse):
    started = time.monotonic()
    heals(project, warehouse)
    length, moments = time.monotonic() - started, random.Random(1)
    for version in range(2, 8):
        source.execute(f"UPDATE t SET version = {version}")
        process = project.start("run", start_new_session=True)
        time.sleep(length * moments.uniform(0.3, 1))
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        [(found, count)] = warehouse.rows(VERSIONS)
        assert (found <= version, count) == (True, 20000)
    heals(project, warehouse, version)


@pytest.mark.parametrize("setting", ["SOURCE_URL", "WAREHOUSE_URL"])
def test_a_server_crashes_during_a_run(project, source, warehouse, setting):
    server = Server("fsync = off")
    try:
        database = server.create_database()
        os.environ[setting] = database.url
        source, warehouse = (database, warehouse) if setting == "SOURCE_URL" else (source, database)
        source.execute(FILL + "; CREATE VIEW v AS SELECT t.* FROM t, pg_advisory_xact_lock(1)")
        project.declare("class T(Pipeline):\n    source, into = Database('v'), Table('t')\n")
        heals(project, warehouse, 0)
        source.execute("UPDATE t SET version = 1")
        warehouse.execute(PAUSE)
        holder = database.connect()
        holder.cursor().execute("SELECT pg_advisory_xact_lock(1)")
        process = project.start("run")
        wait_until(lambda: database.rows(WAITING))
        server.stop()
        _, stderr = process.communicate(timeout=30)
        assert (process.returncode, "Traceback" in stderr) == (1, False)
        assert "Cannot reach" in project.cli("run").stderr
        server.start()
        assert warehouse.rows(VERSIONS) == [(0, 20000)]
        heals(project, warehouse)
    finally:
        server.remove()


class CommitCutter:
    """A proxy that cuts the line at the first COMMIT after `armed` is set: before the server gets it, or just after."""

    def __init__(self, port, delivers):
        self.armed = False
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._target, self._delivers = port, delivers
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, server = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._target))
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, sender, receiver):
        with suppress(OSError):
            while data := sender.recv(65536):
                if self.armed and data == b"Q\0\0\0\x0bCOMMIT\0":
                    self.armed = False
                    sender.shutdown(socket.SHUT_RDWR)
                    receiver.sendall(data if self._delivers else b"")
                    break
                receiver.sendall(data)
            receiver.shutdown(socket.SHUT_WR)

    def close(self):
        self._listener.close()


@pytest.mark.parametrize("delivers", [True, False])
def test_a_commit_that_gets_no_answer_is_reported_truthfully(project, warehouse, delivers):
    proxy = CommitCutter(warehouse.server.port, delivers)
    os.environ["WAREHOUSE_URL"] = warehouse.url.replace(f":{warehouse.server.port}/", f":{proxy.port}/")
    project.write("in/a.csv", "id\n1\n")
    project.load(Files("in/*.csv"))
    project.write("in/b.csv", "id\n2\n")
    proxy.armed = True
    outcome = project.run(Files("in/*.csv"))
    assert (outcome.ok, outcome.changed, len(warehouse.texts("t"))) == (delivers, delivers, 1 + delivers)
    project.load(Files("in/*.csv"))
    assert warehouse.texts("t") == [("1",), ("2",)]
    proxy.close()


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("only root can mount a small disk")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.parametrize("left", [0, 200_000])
def test_a_full_disk(loaded, project, warehouse, small_disk, left):
    shutil.rmtree(project.root / "data")
    (project.root / "data").symlink_to(small_disk)
    (small_disk / "filler").write_bytes(bytes((2 << 20) - left))
    result = project.cli("run")
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert "Free some disk space. Nothing was changed." in result.stderr
    assert warehouse.rows(VERSIONS) == [(0, 20000)]
    subprocess.run(["mount", "-o", "remount,size=50m", small_disk], check=True)
    heals(project, warehouse)


def test_a_timeout_ends_a_wait_for_the_source(project, source):
    outcome = project.run(Database(query="SELECT pg_sleep(100)::text"), timeout=0.5)
    assert "longer than its timeout of 0.5 s" in outcome.error


def test_no_password_is_shown_or_stored(project, warehouse):
    os.environ["SOURCE_URL"] = "postgresql://someone:p@ss/w0rd#x@127.0.0.1:1/shop"

    def leaky(rows):
        raise ValueError(os.environ["SOURCE_URL"])

    project.write("t.csv", "id\n1\n")
    outcomes = [project.run(Database("t")), project.run(Files("t.csv"), transform=leaky)]
    assert "127.0.0.1" in outcomes[0].error
    assert "w0rd" not in str([outcomes, Db(warehouse.url).rows("SELECT * FROM headrace.runs")])
