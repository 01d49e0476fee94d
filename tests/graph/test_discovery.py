"""Which pipelines a project has."""

import json
import subprocess
import sys
from importlib import invalidate_caches

import pytest

from headrace.errors import UsageError
from headrace.graph.discovery import pipelines_of

IMPORTS = "from headrace import *\n"
FACTORY = """
def make(word, *earlier):
    class Shop(Pipeline):
        name, source, into, after = word, Files(f"{word}.csv"), Table(word), earlier
    return Shop
"""
LOOP = """
for word in "abc":
    class Shop(Pipeline):
        name, source, into = word, Files(f"{word}.csv"), Table(word)
"""
ONE = "class A(Pipeline):\n    source, into = Files('a.csv'), Table('a')\n"


@pytest.fixture
def found(tmp_path, monkeypatch):
    def names(entry_point, module=""):
        (tmp_path / "shops.py").write_text(IMPORTS + module)
        invalidate_caches()
        namespace = {"__name__": "etl_pipeline"}
        exec(IMPORTS + entry_point, namespace)
        return "".join(each.name for each in pipelines_of(namespace))

    monkeypatch.syspath_prepend(tmp_path)
    yield names
    sys.modules.pop("shops", None)


@pytest.mark.parametrize(
    ("entry_point", "module", "names"),
    [
        (LOOP, "", "abc"),
        (LOOP + "del Shop", "", "abc"),
        (FACTORY + "for word in 'abc':\n    make(word)", "", "abc"),
        ("from shops import make\nALL = [make(word) for word in 'abc']", FACTORY, "abc"),
        ("for n in 'ab':\n    type('P', (Pipeline,), dict(name=n, source=Files(n), into=Table(n)))", "", "ab"),
        ("from shops import ALL", FACTORY + "ALL = {'x': [make('a'), (make('b')(),)]}\nALL['y'] = ALL", "ab"),
        ("from shops import *", LOOP, "abc"),
        ("import shops\nALL = {shops.b}", FACTORY + "a, b = make('a'), make('b')", "b"),
        ("from shops import c", FACTORY + "c = make('c', make('b', make('a')))", "cba"),
        ("from shops import shop", FACTORY + "for word in 'abc':\n    shop = make(word)", "abc"),
        ("from shops import b", FACTORY + "ALL = [make(word) for word in 'abc']\nb = ALL[1]", "b"),
        ("import shops", LOOP, ""),
        ("class Base(Pipeline):\n    retries = 1\n" + LOOP.replace("(Pipeline)", "(Base)"), "", "abc"),
        (ONE + "class A(A):\n    retries = 1", "", "a"),
        ("from shops import A\nclass A(A):\n    retries = 1", ONE, "a"),
    ],
)
def test_it_has_those_that_the_entry_point_makes_or_names(found, entry_point, module, names):
    assert found(entry_point, module) == names


@pytest.mark.parametrize("code", [LOOP.replace('"abc"', '"aa"'), ONE + ONE, FACTORY + "make('a')\n" + ONE])
def test_two_with_one_name_are_refused(found, code):
    with pytest.raises(UsageError, match="Two pipelines are named a"):
        found(code)


def test_the_commands_tell_apart_classes_of_one_name(project, warehouse):
    project.declare(FACTORY + "make('c', make('a'), make('b'))")
    for name in "abc":
        project.write(f"{name}.csv", f"id\n{name}\n")
    assert project.cli("run", "b").stdout.split()[:2] == ["b", "loaded"]
    assert "There is no pipeline 'Shop'" in project.cli("run", "Shop").stderr
    assert project.cli("run").returncode == 0
    assert [warehouse.value(f"SELECT id FROM {name}") for name in "abc"] == list("abc")
    status = json.loads(project.cli("status", "--json").stdout)["pipelines"]
    assert [(each["pipeline"], each["rows"]) for each in status] == [("a", 1), ("b", 1), ("c", 1)]
    assert project.cli("report").returncode == 0
    assert all(f"{name}.csv" in (project.root / "report.html").read_text() for name in "abc")


def test_luigi_s_own_command_names_one_of_them_by_class_and_name(project, warehouse):
    project.declare(FACTORY + "make('c', make('a'), make('b'))")
    for name in "abc":
        project.write(f"{name}.csv", f"id\n{name}\n")
    command = [sys.executable, "-m", "luigi", "--module", "etl_pipeline", "Shop.c", "--local-scheduler"]
    subprocess.run(command, cwd=project.root, capture_output=True, check=True)
    assert [warehouse.value(f"SELECT id FROM {name}") for name in "abc"] == list("abc")
