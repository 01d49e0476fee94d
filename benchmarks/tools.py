"""How each tool is told to do a job."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

PEERS = Path(__file__).parent / "peers"

_PIPELINE = """
import headrace
from headrace import Database, Files, Money, Pipeline, Schema, Table, Text, check, rowwise
from work import enrich, is_sound

class Loaded(Pipeline):
    source = {source}
    into = {into}
{work}
headrace.main()
"""
_WORK = """
    columns = {{"{0}": Money(), "{1}": Text()}}
    checks = [check("is sound", rowwise(lambda rows: is_sound(rows, "{0}")))]
    transform = rowwise(lambda rows: enrich(rows, "{0}", "{1}"))
"""


@dataclass(frozen=True)
class Input:
    kind: str
    """"file", "folder", "table", "database", or "cursor" and "database-cursor", which the peers follow by `id`."""
    place: str
    work: tuple[str, ...] = ()
    """The amount column and the label column, in a job with declared types, a check and a transform."""

    @property
    def is_database(self):
        """Then `place` is a schema."""
        return self.kind.startswith("database")


class Tool:
    """A tool's own folder and warehouse for one job."""

    schema = "public"
    """Where it puts the tables of a database."""
    table = "loaded"

    @classmethod
    def is_installed(cls, peers_python):
        return True

    def __init__(self, bench, peers_python):
        self.bench, self.python = bench, peers_python
        self.folder = bench.folder / type(self).__name__
        self.folder.mkdir()
        self.warehouse = bench.server.create_database()

    def run(self, job):
        return self.bench.measure(self.command(job), self.folder, self.warehouse, SLING_DISABLE_TELEMETRY="true")

    def close(self):
        self.warehouse.drop()
        shutil.rmtree(self.folder)


class Headrace(Tool):
    schema = "app"

    def command(self, job):
        source = {"file": f"Files({job.place!r})", "folder": f"Files({job.place + '/*.csv'!r})"}
        source, into = source.get(job.kind, f"Database({job.place!r})"), 'Table("loaded")'
        if job.is_database:
            source, into = f"Database(tables={job.place + '.*'!r})", f"Schema({self.schema!r})"
        work = _WORK.format(*(name.replace(".amountMax", "_amount_max") for name in job.work)) if job.work else ""
        script = _PIPELINE.format(source=source, into=into, work=work)
        (self.folder / "etl_pipeline.py").write_text(script)
        shutil.copy(PEERS / "work.py", self.folder)
        return [sys.executable, "etl_pipeline.py"]


class PythonPeer(Tool):
    module: str

    @classmethod
    def is_installed(cls, peers_python):
        return subprocess.run([peers_python, "-c", f"import {cls.module}"], capture_output=True).returncode == 0


class Dlt(PythonPeer):
    module, schema, table = "dlt", "dlt", "dlt.loaded"

    def command(self, job):
        return [self.python, PEERS / "with_dlt.py", job.kind, job.place, *job.work]


class Pandas(PythonPeer):
    module = "pandas"

    def command(self, job):
        return [self.python, PEERS / "with_pandas.py", job.kind, job.place]


class Sling(Tool):
    @staticmethod
    def _program(peers_python):
        packages = subprocess.check_output(
            [peers_python, "-c", "import site; print(site.getsitepackages()[0])"], text=True
        )
        paths = Path(packages.strip()).glob("sling*/**/sling*")
        return next((path for path in paths if path.stat().st_size > 1 << 20), None)

    @classmethod
    def is_installed(cls, peers_python):
        return cls._program(peers_python) is not None

    def command(self, job):
        program = self._program(self.python)
        program.chmod(0o755)
        source_url, warehouse_url = (url + "?sslmode=disable" for url in self.bench.urls(self.warehouse))
        mode = ["incremental", "--update-key", "id"] if job.kind.endswith("cursor") else ["full-refresh"]
        source, table = ["--src-stream", f"file://{job.place}"], "loaded"
        if job.is_database:
            source, table = ["--src-conn", source_url, "--src-stream", f"{job.place}.*"], "{stream_table}"
        elif job.kind != "file":
            source = ["--src-conn", source_url, "--src-stream", f"public.{job.place}"]
        target = ["--tgt-conn", warehouse_url, "--tgt-object", f"public.{table}"]
        return ["env", f"SLING_HOME_DIR={self.folder}", program, "run", *source, *target, "--mode", *mode]


class Pgcopydb(Tool):
    @classmethod
    def is_installed(cls, peers_python):
        return shutil.which("pgcopydb") is not None

    def command(self, job):
        source_url, warehouse_url = self.bench.urls(self.warehouse)
        path = f"PATH={self.bench.server.programs}{os.pathsep}{os.environ['PATH']}"  # for the server's own pg_dump
        places = ["--source", source_url, "--target", warehouse_url, "--dir", self.folder / "work"]
        cores = str(os.cpu_count())
        return ["env", path, "pgcopydb", "clone", *places, "--table-jobs", cores, "--index-jobs", cores]


class PgDump(Tool):
    """The floor for a database, with its keys."""

    def command(self, job):
        script = '"$0/pg_dump" "$SOURCE_URL" | "$0/psql" -X -q -v ON_ERROR_STOP=1 "$WAREHOUSE_URL"'
        return ["sh", "-c", script, self.bench.server.programs]


class Copy(Tool):
    """The floor: psql's COPY into a table that is already there, with no checks at all."""

    def command(self, job):
        psql = self.bench.server.programs / "psql"
        if job.kind == "table":
            columns = ", ".join(f"{name} {sql}" for name, sql in self.bench.source.types(job.place).items())
            self.warehouse.execute(f"CREATE TABLE loaded ({columns})")
            read, write = f"COPY {job.place} TO STDOUT (FORMAT binary)", "COPY loaded FROM STDIN (FORMAT binary)"
            return ["sh", "-c", f'"$0" -X "$SOURCE_URL" -c "{read}" | "$0" -X "$WAREHOUSE_URL" -c "{write}"', psql]
        with Path(job.place).open() as file:
            names = file.readline().strip().split(",")
        typed = {"amount": "numeric", "quantity": "bigint", "ordered_at": "timestamp"}
        typed |= {"id": "bigint"} if "amount" in names else {}
        columns = ", ".join(f'"{name}" {typed.get(name, "text")}' for name in names)
        self.warehouse.execute(f"CREATE TABLE loaded ({columns})")
        _, warehouse_url = self.bench.urls(self.warehouse)
        return [psql, "-X", warehouse_url, "-c", f"\\copy loaded FROM '{job.place}' (FORMAT csv, HEADER)"]
