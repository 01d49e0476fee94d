"""How each tool is told to do a job."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

PEERS = Path(__file__).parent / "peers"

_PIPELINE = """
import headrace
from headrace import Database, Files, Money, Pipeline, Table, Text, check, rowwise
from work import enrich, is_sound

class Loaded(Pipeline):
    source = {source}
    into = Table("loaded")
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
    """"file", "folder", "table", or "cursor": a table that the peers follow by its id."""
    place: str
    work: tuple[str, ...] = ()
    """The amount column and the label column, in a job with declared types, a check and a transform."""


class Tool:
    """A tool's own folder and warehouse for one job."""

    table = "loaded"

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
    def command(self, job):
        source = {"file": f"Files({job.place!r})", "folder": f"Files({job.place + '/*.csv'!r})"}
        work = _WORK.format(*(name.replace(".amountMax", "_amount_max") for name in job.work)) if job.work else ""
        script = _PIPELINE.format(source=source.get(job.kind, f"Database({job.place!r})"), work=work)
        (self.folder / "etl_pipeline.py").write_text(script)
        shutil.copy(PEERS / "work.py", self.folder)
        return [sys.executable, "etl_pipeline.py"]


class Dlt(Tool):
    table = "dlt.loaded"

    def command(self, job):
        return [self.python, PEERS / "with_dlt.py", job.kind, job.place, *job.work]


class Pandas(Tool):
    def command(self, job):
        return [self.python, PEERS / "with_pandas.py", job.kind, job.place]


class Sling(Tool):
    def command(self, job):
        packages = subprocess.check_output(
            [self.python, "-c", "import site; print(site.getsitepackages()[0])"], text=True
        )
        program = next(
            path for path in Path(packages.strip()).glob("sling*/**/sling*") if path.stat().st_size > 1 << 20
        )
        program.chmod(0o755)
        source = ["--src-stream", f"file://{job.place}"]
        if job.kind != "file":
            source = ["--src-conn", self.bench.source.url + "?sslmode=disable", "--src-stream", f"public.{job.place}"]
        mode = ["incremental", "--update-key", "id"] if job.kind == "cursor" else ["full-refresh"]
        target = ["--tgt-conn", self.warehouse.url + "?sslmode=disable", "--tgt-object", "public.loaded"]
        return ["env", f"SLING_HOME_DIR={self.folder}", program, "run", *source, *target, "--mode", *mode]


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
        return [psql, "-X", self.warehouse.url, "-c", f"\\copy loaded FROM '{job.place}' (FORMAT csv, HEADER)"]
