"""Timing whole processes against a PostgreSQL server with its default settings."""

import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.postgres import Server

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

    def __enter__(self):
        self.server = Server(settings="")
        self.source = self.server.create_database()
        self.folder = Path(tempfile.mkdtemp(prefix="headrace-benchmark-"))
        return self

    def __exit__(self, *_):
        self.server.remove()
        shutil.rmtree(self.folder)

    def measure(self, command, folder, warehouse, **settings):
        settings = {"WAREHOUSE_URL": warehouse.url, "SOURCE_URL": self.source.url, **settings}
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
