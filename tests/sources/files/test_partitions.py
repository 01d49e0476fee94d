"""`name=value` folders are columns."""

import io
import json
import os
import shutil
import zipfile

import openpyxl
import pyarrow as pa
import pytest
from botocore.client import BaseClient
from pyarrow import parquet

from headrace import Files, Integer, Table
from headrace.cli.inspection import inspect_files
from headrace.sources.files.partitions import Partitions
from headrace.sources.files.stores.local import LocalStore

ONE = "id\n1\n"


def as_parquet(**columns):
    parquet.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def as_workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def inspected(project, files, path="in/", **options):
    for name, content in files.items():
        project.write(f"in/{name}", content)
    return inspect_files(Files(f"{project.root}/{path}", **options), 100)


def rows(found):
    assert not found.problems
    return [tuple(row.get(column["name"]) for column in found.columns) for row in found.first_rows]


def types(found):
    return {column["name"]: column["type"] for column in found.columns}


def years(warehouse):
    return warehouse.column("SELECT year FROM t ORDER BY year")


@pytest.mark.parametrize("path", ["in/", "in/**", "in/*/*/*"])
def test_every_format_gets_typed_columns(project, path):
    files = {
        "year=2030/Sales Region=N/a.parquet": as_parquet(id=[1]),
        "year=2030/Sales Region=S/a.json": '{"id": 2}',
        "year=2031/Sales Region=N/a.xlsx": as_workbook(["id"], [3]),
        "year=2031/Sales Region=S/a.csv": "id\n4\n",
    }
    found = inspected(project, files, path)
    assert types(found) == {"id": "bigint", "year": "bigint", "sales_region": "text"}
    assert rows(found) == [("1", "2030", "N"), ("2", "2030", "S"), ("3", "2031", "N"), ("4", "2031", "S")]


def test_values_are_unescaped_and_keep_their_zeros(project):
    folders = ["at=2031-03-05 10%3A00%3A00/zip=01234/k=a%2Fb+%C3%A9", "at=__HIVE_DEFAULT_PARTITION__/zip=98765/k="]
    found = inspected(project, {f"{folder}/more/a.csv": ONE for folder in folders})
    assert rows(found) == [("1", "2031-03-05 10:00:00", "01234", "a/b+é"), ("1", None, "98765", None)]
    assert types(found)["at"] == "timestamp without time zone"


@pytest.mark.parametrize(
    ("named", "path", "expected"),
    [
        ("/env=prod/lake/", "y=1/x/m=2/a=b.csv", {"y": "1", "m": "2"}),
        ("/env=prod/lake/y=1/m=2/", "a.csv", {"y": "1", "m": "2"}),
        ("/home/me=1/", "a.csv", {}),
        ("/home/me=1/y=1/", "a.csv", {"y": "1"}),
        ("/home/", "me=1/a.csv", {"me": "1"}),
        ("/", "k=1/k=2/QQ==/n=%00%E9/a.csv", {"k": "1", "k_2": "2", "n": "%00\\xe9"}),
    ],
)
def test_of_the_folders_in_the_named_path_only_the_last_are_columns(named, path, expected):
    assert Partitions([named], "/home/me=1/").values(named + path) == expected


def test_the_projects_own_folder_is_no_column(project, warehouse, tmp_path):
    project.write("a.csv", ONE)
    project.root = project.root.rename(tmp_path / "env=prod")
    project.load(Files("*.csv"))
    assert warehouse.types("t") == {"id": "bigint"}


def test_the_command_line_takes_a_folder(project):
    project.write("hive/year=2030/a.parquet", as_parquet(id=[1]))
    assert json.loads(project.cli("inspect", "hive", "--json").stdout)["first_rows"] == [{"id": "1", "year": "2030"}]


def test_small_files_each_get_their_own_values(project):
    folders = ["a=1", "a=2", "a=3", "a=3/b=x", "b=y", "."]
    found = inspected(project, {f"{each}/z.csv": f"id,n\n{id_},5\n{id_},6\n" for id_, each in enumerate(folders)})
    expected = [("0", "1", None), ("1", "2", None), ("3", "3", "x"), ("2", "3", None), ("4", None, "y")]
    assert [(id_, a, b) for id_, _, a, b in rows(found)] == [
        row for row in [*expected, ("5", None, None)] for _ in "12"
    ]


def test_a_column_that_the_file_has_too_is_one_column(project):
    files = {
        "month=03/a.parquet": as_parquet(id=[1, 2], Month=[3, None]),
        "month=04/a.csv": "id,month\n3,4\n",
        "month=5/a.json": '{"id": 4, "month": null}',
        "month=6/a.csv": "id\n5\n",
    }
    found = inspected(project, files)
    assert (rows(found), found.notes) == ([("1", "3"), ("2", "3"), ("3", "4"), ("4", "5"), ("5", "6")], [])


@pytest.mark.parametrize("content", ["id,year\n1,2029\n", as_parquet(id=[1], year=[2029])], ids=["text", "parquet"])
@pytest.mark.parametrize("folder", ["2030", "last"])
def test_a_files_own_column_wins_with_a_note(project, content, folder):
    found = inspected(project, {f"year={folder}/{name}": content for name in "ab"})
    assert rows(found) == [("1", "2029")] * 2
    [note] = found.notes
    assert f"year={folder}/a: its own column year differs from the year in its path" in note


def test_a_folders_column_can_be_excluded(project):
    found = inspected(project, {"user=ann/k=1/a.csv": "1,2\n3,4\n", "user=bo/k=2/a.csv": "5,6\n7,8\n"}, exclude="user")
    assert rows(found) == [("1", "2", "1"), ("3", "4", "1"), ("5", "6", "2"), ("7", "8", "2")]


def test_a_folders_column_does_not_vouch_for_a_header(project):
    project.write("in/k=1/u=1/a.csv", "id,card\n1,4111\n")
    project.write("in/k=2/u=1/a.csv", "x,secret\n2,4222\n")
    assert "its header has neither 'card'" in project.run(Files("in/", exclude=["card", "u"])).error


def test_an_archives_folders_are_columns_too(project):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("out/m=1/a.csv", ONE)
        archive.writestr("out/z.csv", "id\n2\n")
    found = inspected(project, {"y=9/a.zip": file.getvalue()}, member="*.csv")
    assert rows(found) == [("1", "9", "1"), ("2", "9", None)]


def test_a_reject_has_the_values_of_its_folders(project, warehouse):
    project.write("in/year=2030/a.csv", ONE + "2\n" * 200 + "x\n")
    project.load(Files("in/"), columns={"id": Integer()})
    assert warehouse.rejects()[0][3] == {"id": "x", "year": "2030"}


@pytest.mark.parametrize(
    ("identity", "mode"), [(None, "append"), ("name", "append"), ("content", "append"), (None, "mirror")]
)
def test_equal_files_in_two_partitions_both_load_and_a_moved_one_takes_its_rows_along(
    project, warehouse, identity, mode
):
    source, into = Files("in/", identity=identity), Table("t", mode=mode)
    for year in (2030, 2031):
        os.utime(project.write(f"in/year={year}/a.csv", ONE), (year, year))
    project.load(source, into)
    assert years(warehouse) == [2030, 2031]
    (project.root / "in/year=2030").rename(project.root / "in/year=2032")
    (project.root / "in/year=2031/a.csv").rename(project.root / "in/year=2031/b.csv")
    assert (project.load(source, into).read, years(warehouse)) == (1, [2031, 2032])
    assert project.load(source, into).state == "unchanged"


@pytest.mark.parametrize(
    ("identity", "allow_shrink", "expected"), [(None, True, [2031]), ("content", False, [2030, 2031])]
)
def test_a_copy_of_a_vanished_file_in_another_partition_is_held(project, warehouse, identity, allow_shrink, expected):
    os.utime(project.write("in/year=2030/a.csv", ONE), (5, 5))
    project.load(Files("in/"))
    shutil.rmtree(project.root / "in")
    project.write("in/year=2031/a.csv", ONE)
    for _ in range(2):
        outcome = project.run(Files("in/"))
        assert "in/year=2031/a.csv has the bytes of in/year=2030/a.csv" in outcome.error
    assert "--allow-shrink" in outcome.way_on
    assert 'identity="content"' in outcome.way_on
    project.load(Files("in/", identity=identity), allow_shrink=allow_shrink)
    assert years(warehouse) == expected


def test_a_longer_snapshot_is_not_the_vanished_one_grown(project, warehouse):
    old = project.write("in/year=2030/a.csv", ONE)
    project.load(Files("in/"))
    old.unlink()
    project.write("in/year=2031/a.csv", ONE + "2\n")
    project.load(Files("in/"))
    assert years(warehouse) == [2030, 2031, 2031]


@pytest.mark.parametrize("identity", [None, "content"])
def test_files_that_were_loaded_without_their_folders_columns_gain_them(project, warehouse, monkeypatch, identity):
    source = Files("in/**", identity=identity)
    for year, content in ((2030, ONE), (2031, ONE), (2032, "id\n2\n")):
        project.write(f"in/year={year}/a.csv", content)
    with monkeypatch.context() as patch:
        patch.setattr(LocalStore, "values", lambda store, name: {})
        project.load(source)
    project.load(source, force=True)
    assert years(warehouse) == [2030, 2031, 2032]


def test_a_bucket_has_the_same_columns_and_an_idle_run_makes_one_request(project, warehouse, bucket, monkeypatch):
    bucket.put_all({f"env=prod/in/year={year}/k=a%2Fb/a.parquet": as_parquet(id=[1]) for year in (2030, 2031)})
    source = Files(f"{bucket.url}/env=prod/in/")
    project.load(source)
    assert warehouse.texts("t") == [("1", "2030", "a/b"), ("1", "2031", "a/b")]
    calls, call = [], BaseClient._make_api_call
    monkeypatch.setattr(BaseClient, "_make_api_call", lambda *given: calls.append(given[1]) or call(*given))
    assert (project.load(source).state, calls) == ("unchanged", ["ListObjectsV2"])


def test_a_merge_may_have_a_folders_column_in_its_key(project, warehouse):
    into = Table("t", mode="merge", key=["id", "year"])
    for name, state in (("year=2030/a", "open"), ("year=2031/a", "open"), ("year=2030/b", "shut")):
        project.write(f"in/{name}.csv", f"id,state\n1,{state}\n")
        project.load(Files("in/"), into)
    assert sorted(warehouse.texts("t")) == [("1", "open", "2031"), ("1", "shut", "2030")]


@pytest.mark.parametrize(("mode", "expected"), [("append", [1, 12]), ("mirror", ["01", "12"])])
def test_january_loads_after_december(project, warehouse, mode, expected):
    for folder in ("year=2030/month=12", "year=2031/month=01"):
        project.write(f"in/{folder}/a.csv", ONE)
        project.load(Files("in/"), Table("t", mode=mode))
    assert warehouse.column("SELECT month FROM t ORDER BY month") == expected


def test_rows_that_are_lists_in_json_take_exclude_and_a_folders_column(project):
    found = inspected(project, {"k=1/a.json": '[["id", "card"], [1, 4111], [2, 4222]]'}, exclude="card")
    assert rows(found) == [("1", "1"), ("2", "1")]
