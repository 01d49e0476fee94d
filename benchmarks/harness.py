"""Timing whole processes against a PostgreSQL server with its default settings."""

import os
import platform
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import proxy
from support.postgres import Db, Server

# A process's peak memory starts at that of the one that forked it, so a small one does.
_MEASURED = """
import os, sys
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[2], sys.argv[2:]), 0)
open(sys.argv[1], "w").write(str(usage.ru_maxrss))
sys.exit(status > 0)
"""


class Figures(NamedTuple):
    seconds: float
    megabytes: float
    """The peak resident memory of the largest process."""
    wal_megabytes: float

    @classmethod
    def median(cls, runs):
        return cls(*map(statistics.median, zip(*runs, strict=True)))


class Bench:
    """One server, with a database for the source and one for each tool's warehouse."""

    def __init__(self, latency=0):
        """`latency` is the seconds that are added to each round trip of the tools."""
        self._latency = latency

    def __enter__(self):
        with ExitStack() as stack:
            self.server = Server(settings="")
            stack.callback(self.server.remove)
            self.source = self.server.create_database()
            self.folder = Path(tempfile.mkdtemp(prefix="headrace-benchmark-"))
            stack.callback(shutil.rmtree, self.folder)
            port = stack.enter_context(_delayed(self.server.port, self._latency)) if self._latency else None
            self._ports = port, port
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def urls(self, warehouse):
        """By which the tools reach the source and this warehouse."""
        return [
            database.url.replace(f":{self.server.port}/", f":{port}/") if port else database.url
            for database, port in zip((self.source, warehouse), self._ports, strict=True)
        ]

    @contextmanager
    def counting(self):
        """Lead the tools through proxies that count, which slows them. Yields the source's and the warehouse's."""
        before = self._ports
        target = before[0] or self.server.port
        with proxy.CountingProxy(target) as source, proxy.CountingProxy(target) as warehouse:
            self._ports = source.port, warehouse.port
            yield source, warehouse
        self._ports = before

    def empty_source(self):
        self.source.drop()
        Db(self.server.url("postgres")).execute(f"CREATE DATABASE {self.source.name}")

    def commit_elsewhere(self):
        """On a server with no commit since the last run, Headrace would not even look at the tables."""
        Db(self.server.url("postgres")).execute("CREATE TABLE IF NOT EXISTS noise (); INSERT INTO noise DEFAULT VALUES")

    def measure(self, command, folder, warehouse, **settings):
        source_url, warehouse_url = self.urls(warehouse)
        settings = {"WAREHOUSE_URL": warehouse_url, "SOURCE_URL": source_url, **settings}
        self.source.execute("CHECKPOINT")
        os.sync()
        position = self.source.value("SELECT pg_current_wal_insert_lsn()")
        memory = self.folder / "memory"
        started = time.perf_counter()
        result = subprocess.run(
            [sys.executable, "-S", "-E", "-c", _MEASURED, memory, *command],
            cwd=folder,
            env=os.environ | settings,
            capture_output=True,
            text=True,
        )
        seconds = time.perf_counter() - started
        if result.returncode:
            raise RuntimeError(f"{command} failed:\n{result.stdout[-2000:]}{result.stderr[-3000:]}")
        wal = self.source.value("SELECT pg_current_wal_insert_lsn() - %s", [position])
        return Figures(seconds, int(memory.read_text()) / 1024, float(wal) / 2**20)

    def hardware(self):
        cpus = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
        model = next(
            (line.partition(": ")[2] for line in cpus.splitlines() if "model name" in line), platform.machine()
        )
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
        version = self.source.value("SHOW server_version").split()[0]
        software = f"PostgreSQL {version}, Python {platform.python_version()}"
        return f"{os.cpu_count()} cores of {model}, {memory:.0f} GB, {software}"


@contextmanager
def _delayed(port, latency):
    """Yields the port of a proxy in a process of its own."""
    command = [sys.executable, proxy.__file__, str(port), str(latency)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield int(process.stdout.readline())


def kill_run(project, seconds, *options):
    """Start a run, and SIGKILL all its processes after this time. Gives whether it was still running."""
    process = project.start("run", *options, start_new_session=True)
    time.sleep(seconds)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    return process.returncode < 0
