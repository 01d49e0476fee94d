"""A user's own subclass of Source."""

import pandas as pd
import pytest

from headrace import HeadraceError, Source, Table
from support.examples import copy_program, run_script


class Shelf(Source):
    def __init__(self, **books):
        self.books, self.asked = books, []

    def parts(self):
        return {name: repr(rows) for name, rows in self.books.items()}

    def read(self, names):
        self.asked.append(list(names))
        for name in names:
            yield name, self.books[name]


def failure(project, source):
    """The message, whether the mistake is caught in the declaration or in the run."""
    try:
        outcome = project.run(source)
    except HeadraceError as error:
        return str(error)
    return f"{outcome.error} {outcome.way_on}"


def test_only_changed_parts_are_read_and_a_vanished_one_leaves(project, warehouse):
    shelf = Shelf(a=[{"n": 1}], b=pd.DataFrame({"n": [2]}), c={"n": 3}, d=[])
    project.load(shelf)
    assert project.load(shelf).state == "unchanged"
    shelf.books["a"] = [{"n": 4}]
    del shelf.books["c"]
    project.load(shelf)
    assert shelf.asked == [["a", "b", "c", "d"], ["a"]]
    assert warehouse.texts("t") == [("2",), ("4",)]


def test_in_append_a_vanished_part_keeps_its_rows(project, warehouse):
    project.load(Shelf(a=[{"n": 1}]), Table("t", mode="append"))
    project.load(Shelf(b=[{"n": 2}]), Table("t", mode="append"))
    assert warehouse.texts("t") == [("1",), ("2",)]


def test_parts_may_be_numbered_and_streamed_and_columns_excluded(project, warehouse):
    class Pages(Source):
        exclude = ["card"]

        def parts(self):
            return {1: "v1"}

        def read(self, names):
            for number in names:
                yield number, [{"n": number + 1, "card": "4111"}]
                yield number, ({"n": n, "card": "4111"} for n in (3, 4))

    project.load(Pages())
    assert warehouse.texts("t") == [("2",), ("3",), ("4",)]


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"parts": lambda self: 1 / 0}, "Own.parts raised ZeroDivisionError"),
        ({"parts": lambda self: ["a"]}, "Own.parts must return a dict"),
        ({"parts": lambda self: {"a": object()}}, "changes in every run"),
        ({"read": lambda self, names: [("z", [])]}, "Own.read gave rows for 'z', which it was not asked for"),
        ({"read": lambda self, names: [{"n": 1, "m": 2}]}, "Own.read must yield pairs"),
        ({"read": lambda self, names: None}, "Own.read must yield pairs"),
        ({"read": lambda self, names: [("a", [5])]}, "Own.read gave a value of the type int where rows should be"),
        ({"read": Source.read}, "Own has no method `read`"),
    ],
)
def test_a_mistake_in_a_source_is_named(project, methods, message):
    assert message in failure(project, type("Own", (Shelf,), methods)(a=[{"n": 1}]))


def test_the_manuals_program_runs(project, warehouse):
    copy_program("apis.md", "(Source)", project).write("notes/a.txt", "one\ntwo\n")
    run_script(project)
    assert warehouse.texts("notes") == [("a.txt", "one"), ("a.txt", "two")]
