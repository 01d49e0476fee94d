"""Which edits of a project count as a change of a pipeline's code."""

import json
import subprocess
import sys
import textwrap

import pytest

from headrace.contracts.modes import MIRROR
from headrace.pipeline.fingerprint import code_fingerprint

CODE = """
    def tidy(rows):
        "Doubles."
        return rows.assign(n=rows["n"] * 2)

    class Plain(Pipeline):
        source, into = Files("t.csv"), Table("plain")

    class Tidied(Pipeline):
        source, into, transform = Files("t.csv"), Table("tidied"), tidy
"""


def test_only_an_edit_that_may_change_its_rows_reads_a_pipeline_again(project):
    def read_again(code):
        project.declare(code)
        return [
            each["pipeline"] for each in json.loads(project.cli("run", "--json").stdout)["pipelines"] if each["read"]
        ]

    project.write("t.csv", "n\n1\n")
    assert read_again(code := CODE) == ["plain", "tidied"]
    for old, new, expected in (
        ('"Doubles."', '"""Twice as much."""  # a comment\n', []),
        ('rows["n"] * 2', "(rows['n']*2)", []),
        ("*2", "*3", ["tidied"]),
        ('Table("plain")', 'Table("plain")\n        columns = {"n": Text()}', ["plain", "tidied"]),
    ):
        assert read_again(code := code.replace(old, new)) == expected


@pytest.mark.parametrize(
    ("edit", "is_read"),
    [("pass", False), ("FACTOR = 3", True), ("def scaled(n): return n + FACTOR", True), ("OTHER = 1", False)],
)
def test_a_function_in_no_file_counts_by_its_instructions_and_constants(project, edit, is_read):
    from headrace import Files

    notebook = {"__name__": "a notebook"}
    exec("FACTOR = 2\ndef scaled(n): return n * FACTOR\ndef tidy(rows): return rows.assign(n=scaled(rows.n))", notebook)
    project.write("t.csv", "n\n1\n")
    project.load(Files("t.csv"), transform=notebook["tidy"])
    exec(edit, notebook)
    assert bool(project.load(Files("t.csv"), transform=notebook["tidy"]).read) == is_read


NOTEBOOK = """
from functools import cache, partial
from headrace import *
import re, types, pandas as pd
checks, transform, source, into = [], None, Files("t.csv"), Table("t")
"""
USES_X = "def transform(rows): return rows.assign(n=X)\n"
OWN_SOURCE = "class Own(Source):\n def __init__(self, x): self.x, self.calls = x, object()\n"


def fingerprint_of(cell, root):
    notebook = {"__name__": "a notebook"}
    pipeline = "class T(Pipeline): source, into, checks, transform = source, into, checks, transform"
    exec(f"{NOTEBOOK}{cell}\n{pipeline}", notebook)
    with code_fingerprint(notebook["T"].spec, MIRROR, root) as code:
        return code


@pytest.mark.parametrize(
    "cell",
    [
        USES_X + "X = {'a': [?]}",
        USES_X + "X = {'a', ?}",
        USES_X + "X = [?]; X.append(X)",
        USES_X + "X = {'a': ?}.get",
        USES_X + "X = re.compile('a' * 300 + '?')",
        USES_X + "X = pd.DataFrame({'a': [0] * 99 + [?] + [0] * 99})",
        USES_X + "X = pd.Series([?]).to_numpy()",
        USES_X + "X = types.SimpleNamespace(a=?)",
        USES_X + "X = Setting('NAME', default='?')",
        USES_X + "X = cache(lambda: ?)",
        USES_X + "class Base: a = ?\nclass X(Base): pass",
        USES_X + "class X:\n @staticmethod\n def f(): return ?",
        "helpers = types.ModuleType('helpers'); helpers.f = lambda: ?\ntransform = lambda rows: helpers.f()",
        "def transform(rows, *, n=?): return n",
        "transform = partial(lambda rows, by: rows, by={'a': ?})",
        "def times(n): return lambda f: lambda rows: f(rows) * n\ntransform = times(?)(abs)",
        "class F:\n def __call__(self, rows): return ?\ntransform = F()",
        "class F:\n def __call__(self, rows): return self.n\ntransform = F(); transform.n = ?",
        "class F:\n def f(self, rows): return self.n\nf = F(); f.n = [?]; transform = rowwise(f.f)",
        "transform = [rowwise, lambda f: f][? - 1](lambda rows: rows)",
        "checks = [check('rule ?', lambda rows: True)]",
        "X = {'a': ?}; source = Website('https://example.org', parse=lambda page: X)",
        OWN_SOURCE + "source = Own(?)",
        "class Own(Table): pass\ninto = Own('t', mode='merge', key='k?')",
    ],
)
def test_no_change_in_a_notebook_is_missed(tmp_path, cell):
    one, again, two = (fingerprint_of(cell.replace("?", value), tmp_path) for value in "112")
    assert one == again != two


def test_a_long_lived_program_counts_the_code_that_it_runs(project, warehouse):
    project.write("t.csv", "n\n1\n")
    project.write("helpers.py", "def scaled(n): return n * 2")
    program = """
        import headrace, helpers, pathlib, sys
        OFFSET, calls = 0, []

        class T(headrace.Pipeline):
            source, into = headrace.Files("t.csv"), headrace.Table("t")
            transform = lambda rows: calls.append(1) or rows.assign(n=helpers.scaled(rows.n) + OFFSET)

        for step in sys.argv[1:]:
            exec(step)
            print(headrace.run(T)[0].read, end="")
    """
    project.write("service.py", textwrap.dedent(program))

    def reads(*steps):
        command = [sys.executable, "-B", "service.py", *steps]
        return subprocess.run(command, cwd=project.root, capture_output=True, text=True, check=True).stdout

    deploy = "pathlib.Path('helpers.py').write_text('def scaled(n): return n * 30')"
    assert reads(deploy, "pass", "OFFSET = 1", "pass", "OFFSET = 0; calls.clear()") == "10101"
    assert (warehouse.texts("t"), reads("pass"), warehouse.texts("t")) == ([("2",)], "1", [("30",)])
