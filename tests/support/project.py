"""A project in a temporary folder."""

import os
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from headrace import Pipeline, Table
from headrace.contracts.context import Options
from headrace.graph.runner import run_pipelines
from headrace.system.project import Project

REPOSITORY = Path(__file__).parents[2]


class Folder:
    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def run(self, source, into=None, *, force=False, dry_run=False, allow_shrink=False, adopt=False, **declaration):
        """Declare the pipeline "t", by default into the table `t`, and run it in this process. Gives its Outcome."""
        pipeline = type(Pipeline)("T", (Pipeline,), {"source": source, "into": into or Table("t"), **declaration})
        options = Options(force, dry_run, allow_shrink, adopt)
        return run_pipelines([pipeline], Project(self.root), options, named=True, workers=1)[-1]

    def load(self, *arguments, **keywords):
        """As `run`, for a run that must succeed."""
        outcome = self.run(*arguments, **keywords)
        assert outcome.ok, f"{outcome.error} {outcome.way_on}"
        return outcome

    def declare(self, code):
        """Write an etl_pipeline.py around these classes."""
        imports = "import headrace\nfrom headrace import *\n"
        self.write(
            "etl_pipeline.py", f"{imports}{textwrap.dedent(code)}\nif __name__ == '__main__':\n    headrace.main()\n"
        )

    def start(self, *arguments, env=None, **options):
        """Start the `headrace` command here."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": self.root}
        command = [sys.executable, "-m", "headrace", *map(str, arguments)]
        return subprocess.Popen(command, env=os.environ | (env or {}), text=True, **pipes | options)

    def cli(self, *arguments, **options):
        """Run the `headrace` command here. Gives its returncode, stdout and stderr."""
        process = self.start(*arguments, **options)
        stdout, stderr = process.communicate(timeout=240)
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


def real_data(name):
    """A path under HEADRACE_REAL_DATA. Skips the test when that is unset."""
    if "HEADRACE_REAL_DATA" not in os.environ:
        pytest.skip("HEADRACE_REAL_DATA is not set")
    return Path(os.environ["HEADRACE_REAL_DATA"]).resolve() / name


def copy_root_project(folder):
    """The repository's own project, without what runs of it have left."""
    for name in ("tasks", "extract", "validate", "transform", "load", "data/sample"):
        shutil.copytree(REPOSITORY / name, folder.root / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(REPOSITORY / "etl_pipeline.py", folder.root)
    return folder
