"""A merge gives the same table however its rows are cut into batches and runs."""

import json

import pytest

from headrace import Files, Integer, Records, Table, rowwise
from headrace.destinations.postgres.staging import Staging

FOLDER = Files("in/*")
BY_ID = Table("t", mode="merge", key="id")
BY_VERSION = Table("t", mode="merge", key="id", order_by="ver")


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def unchanged(rows):
    return rows


@rowwise
def shout(rows):
    return rows.assign(loud=rows["note"].str.upper())


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("headrace.sources.files.formats.json.rows._FIRST_BYTES", 1)
    monkeypatch.setattr("headrace.sources.python_rows._DICTS_AT_ONCE", 1)


@pytest.mark.parametrize("transform", [None, shout, unchanged])
@pytest.mark.parametrize("other", [{"id": 2, "note": "b"}, {"id": "rejected", "note": "b"}])
def test_a_key_that_any_object_of_the_file_has_is_null_in_the_others(
    project, warehouse, small_batches, transform, other
):
    options = {"transform": transform, "columns": {"id": Integer()}}
    project.write("in/a.jsonl", lines({"id": 1, "note": "a"}, {"id": 3, "note": "a"}))
    project.load(FOLDER, BY_ID, **options)
    project.write("in/b.jsonl", lines({"id": 3}))
    if transform is unchanged:
        project.root.joinpath("in/b.jsonl").unlink()
    project.write("in/c.jsonl", lines({"id": 1}, *({"id": n} for n in range(10, 20)), other))
    project.load(FOLDER, BY_ID, **options)
    shouted = ["loud"] if transform is shout else []
    rows = [row for row in warehouse.texts("t", ["id", "note", *shouted]) if row[0] in ("1", "3")]
    assert rows == ([("1", None, None), ("3", "a", "A")] if shouted else [("1", None), ("3", "a")])


@pytest.mark.parametrize("transform", [None, rowwise(unchanged), unchanged])
@pytest.mark.parametrize("call", [[{"id": 1}], [{"id": 2, "note": "b"}, {"id": 1}]])
def test_a_key_that_a_dict_lacks_is_null(project, warehouse, small_batches, transform, call):
    for rows in ([{"id": 1, "note": "a"}], call):
        project.load(Records(rows.copy), BY_ID, transform=transform)
    assert warehouse.texts("t")[0] == ("1", None)


def test_a_call_in_which_no_row_has_the_order_by_column_ranks_lowest(project, warehouse):
    for rows in ([{"id": 1, "ver": 1}], [{"id": 1}, {"id": 2}]):
        project.load(Records(rows.copy), BY_VERSION)
    assert warehouse.texts("t") == [("1", "1"), ("2", None)]


def test_the_writes_do_not_grow_with_the_files_whose_columns_differ(project, warehouse, monkeypatch):
    project.write("in/0.jsonl", lines({"id": 0, "n": 0}))
    project.load(FOLDER, BY_ID)
    for n in range(1, 101):
        project.write(f"in/1{n:03}.jsonl", lines({"id": n % 3, "n": n} | ({"note": f"n{n}"} if n % 2 else {})))
    writes, write = [], Staging.write
    monkeypatch.setattr(Staging, "write", lambda self, what, *rest: writes.append(what) or write(self, what, *rest))
    outcome = project.load(FOLDER, BY_ID)
    assert warehouse.texts("t") == [("0", "99", "n99"), ("1", "100", "n97"), ("2", "98", "n95")]
    assert (writes, outcome.added, outcome.updated) == (["updated", "added"], 2, 1)


@pytest.mark.parametrize("together", [True, False])
def test_a_version_that_loses_gives_no_value_and_a_missing_column_gets_its_default(project, warehouse, together):
    warehouse.execute("CREATE TABLE t (id int, ver int, note text NOT NULL DEFAULT 'none', tags text[])")
    files = ["id,ver\n1,2\n2,1\n", 'id,ver,note,tags\n1,1,old,{x}\n2,2,new,"{y,z}"\n', "id,ver\n2,3\n"]
    for number, text in enumerate(files):
        project.write(f"in/{number}.csv", text)
        if not together or number == 2:
            project.load(FOLDER, BY_VERSION, adopt=True)
    assert warehouse.texts("t") == [("1", "2", "none", None), ("2", "3", "new", "{y,z}")]


def test_what_a_function_makes_of_one_file_does_not_depend_on_the_file_beside_it(project, warehouse):
    both = rowwise(lambda rows: rows.assign(both=rows["note"].fillna(rows["city"])))
    project.write("in/a.csv", "id,city,note\n1,Oslo,fragile\n")
    project.load(FOLDER, BY_ID, transform=both)
    project.write("in/b.csv", "id,city\n1,\n")
    project.write("in/c.csv", "id,city\n2,Rome\n")
    project.load(FOLDER, BY_ID, transform=both)
    assert warehouse.texts("t") == [("1", None, "fragile", "fragile"), ("2", "Rome", None, "Rome")]


@pytest.mark.parametrize("ignore_index", [False, True])
def test_a_function_that_sorts_its_batch_does_not_pick_the_winner(project, warehouse, ignore_index):
    project.write("in/a.csv", "id,city\n1,Rome\n1,Bern\n")
    project.load(FOLDER, BY_ID, transform=rowwise(lambda rows: rows.sort_values("city", ignore_index=ignore_index)))
    assert warehouse.texts("t") == [("1", "Bern")]


def test_a_plain_function_may_not_blank_a_stored_column_that_only_a_later_file_has(project, warehouse):
    archived = project.write("in/a.csv", "id,note\n1,fragile\n")
    project.load(FOLDER, BY_ID, transform=unchanged)
    archived.unlink()
    project.write("in/b.csv", "id\n1\n")
    project.write("in/c.csv", "id,note\n2,heavy\n")
    assert "in/b.csv has no column note" in project.run(FOLDER, BY_ID, transform=unchanged).error


def test_a_stored_row_may_come_to_refer_to_a_new_one(project, warehouse):
    warehouse.execute("CREATE TABLE t (id int PRIMARY KEY, boss int REFERENCES t); INSERT INTO t VALUES (1, NULL)")
    project.write("in/a.csv", "id,boss\n1,2\n2,\n")
    outcome = project.load(FOLDER, BY_ID, adopt=True)
    assert (warehouse.texts("t"), outcome.added, outcome.updated) == ([("1", "2"), ("2", None)], 1, 1)


@pytest.mark.parametrize("is_archived", [False, True])
def test_reading_a_file_again_undoes_no_file_that_came_later_with_an_earlier_name(project, warehouse, is_archived):
    columns = {"n": Integer()}
    project.write("in/orders.csv", "id,ver,n\n1,1,1\n2,1,2\n")
    project.load(FOLDER, BY_VERSION, columns=columns)
    corrections = project.write("in/corrections.csv", "id,ver,n\n1,1,100\n2,1,bad\n")
    project.load(FOLDER, BY_VERSION, columns=columns)
    if is_archived:
        corrections.unlink()
    assert project.load(FOLDER, BY_VERSION, columns=columns, force=True).updated == 0
    assert (warehouse.texts("t", ["n"]), len(warehouse.rejects())) == ([("100",), ("2",)], 1)


def test_reading_a_file_again_undoes_no_row_of_a_file_that_is_overwritten(project, warehouse):
    for name, row in (("latest", "2,a"), ("backfill", "1,old"), ("latest", "1,new"), ("latest", "2,b")):
        project.write(f"in/{name}.csv", f"id,note\n{row}\n")
        project.load(FOLDER, BY_ID)
    project.load(FOLDER, BY_ID, force=True)
    assert warehouse.texts("t") == [("1", "new"), ("2", "b")]
