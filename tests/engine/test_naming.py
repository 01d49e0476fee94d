"""Excluded columns under any name, and columns with the names of Headrace's own."""

import pyarrow as pa
import pytest

from headrace import Files, Integer, Records, Source, Table, Text
from support.leaks import SECRET, leaks

FOLDER = Files("in/*.csv", exclude=["card"])


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("id,card,n,card\n1,SECRET,5,SECRET\n", ["id", "n"]),
        ("id,card,card_2,Card\n1,SECRET,5,SECRET\n", ["id", "card_2"]),
        (
            "id,Buyer,,Seller,\n,card,n,card,n\n1,SECRET,5,SECRET,6\n2,SECRET,7,SECRET,8\n",
            ["id", "buyer_n", "seller_n"],
        ),
        ("id,Card,,Fee,\n,old,new,old,new\n1,SECRET,SECRET,5,6\n2,SECRET,SECRET,7,8\n", ["id", "fee_old", "fee_new"]),
    ],
)
def test_a_name_is_excluded_wherever_the_header_has_it(project, warehouse, text, columns):
    project.write("in/a.csv", text)
    outcome = project.load(FOLDER)
    assert (list(warehouse.types("t")), leaks(project, warehouse, outcome)) == (columns, [])


@pytest.mark.parametrize(
    ("text", "options", "problem"),
    [
        ("2,SECRET,6\n3,SECRET,7\n", {}, "its column 1 has no name"),
        ("id,,n\n2,SECRET,6\n", {}, "its column 2 has no name"),
        ("2,SECRET,6\n3,SECRET,7\n", {"header": True}, "nor any column of the other files"),
        ("Ann,SECRET,Kansas City\nbob,SECRET,x\n", {}, "nor any column of the other files"),
        ("id card n\n2 SECRET 6\n", {}, "nor any column of the other files"),
        ("id,payment,n\nkey,card,count\n2,SECRET,6\n", {}, "near its header and not in it"),
    ],
)
def test_a_file_whose_columns_cannot_be_named_is_held(project, warehouse, text, options, problem):
    project.write("in/a.csv", text)
    project.write("in/b.csv", "id,card,n\n1,SECRET,5\n")
    project.write("in/c.csv", text)
    outcome = project.run(Files("in/*.csv", exclude="card", **options))
    assert [(line[:9], problem in line) for line in outcome.error.split("\n")] == [
        ("in/a.csv:", True),
        ("in/c.csv:", True),
    ]
    assert (warehouse.texts("t"), leaks(project, warehouse, outcome)) == ([("1", "5")], [])


def test_a_file_with_a_second_header_that_moves_the_column_is_held(project, warehouse):
    project.write("in/a.csv", "id,card,way\n1,SECRET,card\nid,card,way\n2,SECRET,cash\n")
    project.write("in/b.csv", "id,card,way\n3,SECRET,card\n")
    project.write("in/c.csv", "id,card,way\n4,SECRET,x\nWay,Id,Card\nx,5,SECRET\n")
    project.write("in/d.csv", "id,way\n6,x\nid,card\n" + "7,SECRET\n" * 500_000)
    outcome = project.run(FOLDER)
    assert [line[:32] for line in outcome.error.split("\n")] == [f"in/{n}.csv: it has a second header" for n in "cd"]
    assert (warehouse.column("SELECT id FROM t ORDER BY 1"), leaks(project, warehouse, outcome)) == ([1, 2, 3], [])


def test_a_file_that_plainly_lacks_the_column_loads_in_any_order(project, warehouse):
    project.write("in/a.csv", "id,method\n1,card\n")
    project.write("in/b.csv", "id,card\n2,SECRET\n")
    project.load(FOLDER)
    project.write("in/c.csv", "id,note\n3,x\n")
    project.load(FOLDER)
    assert warehouse.texts("t") == [("1", "card", None), ("2", None, None), ("3", None, "x")]


def test_a_column_with_no_name_is_excluded_by_its_place(project, warehouse):
    project.write("in/a.csv", "id,card\n1,SECRET\n")
    project.write("in/b.csv", "2,SECRET\n3,SECRET\n")
    outcome = project.load(Files("in/*.csv", exclude=["card", "column_2"]))
    assert (outcome.added, leaks(project, warehouse, outcome)) == (3, [])


def test_the_error_for_a_missing_name_lists_no_row_that_was_taken_for_a_header(project, warehouse):
    project.write("in/a.csv", "Ann,SECRET\nbob,x\n")
    outcome = project.run(FOLDER)
    assert outcome.error == "`exclude` names 'card', and the source has no such column."
    assert leaks(project, warehouse, outcome) == []


def test_a_declared_name_does_not_bring_an_excluded_column_back(project, warehouse):
    project.write("in/a.csv", "id,card\n1,SECRET\n")
    project.write("in/b.csv", "id,PAN\n2,SECRET\n")
    outcome = project.run(FOLDER, columns={"card": Text(source=["PAN"])})
    assert (outcome.error, leaks(project, warehouse, outcome)) == ("The source has no column card or 'PAN'.", [])


class Inbox(Files):
    pass


class PrivateInbox(Files):
    exclude = ("card",)


class Ledger(Source):
    def __init__(self, exclude=()):
        self.exclude = exclude

    def parts(self):
        return {"a": 1}

    def read(self, names):
        yield "a", pa.table([["1", "x"], [SECRET] * 2, [SECRET] * 2], ["id", "card", "card"])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (Files("in/*.csv"), FOLDER),
        (Inbox("in/*.csv"), Inbox("in/*.csv", exclude="card")),
        (Files("in/*.csv"), PrivateInbox("in/*.csv")),
        (Ledger(), Ledger("card")),
    ],
)
def test_a_name_that_is_excluded_later_leaves_nothing_behind(project, warehouse, before, after):
    columns = {"id": Integer()}
    path = project.write("in/a.csv", "id,card,card\n1,SECRET,SECRET\nx,SECRET,SECRET\n")
    project.load(before, columns=columns)
    path.unlink()
    project.write("in/b.csv", "id,card,card\n2,SECRET,SECRET\n")
    assert "still holds card, card_2" in project.run(after, columns=columns).error
    outcome = project.load(after, columns=columns, allow_shrink=True)
    assert (list(warehouse.types("t")), leaks(project, warehouse, outcome)) == (["id"], [])


def test_earlier_checkpoints_go_even_if_the_run_then_fails(project, warehouse):
    project.write("in/a.csv", "id,card\n1,SECRET\n")
    project.load(Files("in/*.csv"))
    project.write("in/a.csv", "")
    assert "it is empty" in project.run(FOLDER).error
    assert set(leaks(project, warehouse)) - {"headrace.runs"} == {"public.t"}


def test_a_files_own_part_and_line_load_under_names_of_their_own(project, warehouse):
    project.write("f.csv", "_part,_line,part\n7,8,bolt\n")
    project.load(Files("f.csv"))
    assert warehouse.rows("SELECT part_2, line, part, _part FROM t") == [(7, 8, "bolt", 1)]


def test_so_do_those_of_records(project, warehouse):
    project.load(Records(lambda: [{"_part": 7, "_line": 8}]), Table("t", mode="mirror"))
    assert warehouse.rows("SELECT part, line, _part FROM t") == [(7, 8, 1)]
