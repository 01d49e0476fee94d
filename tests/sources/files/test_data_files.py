"""What in a folder or a bucket is data."""

import io
import re
import zipfile

import pyarrow as pa
import pytest
from pyarrow import parquet

from headrace import Files, Table
from headrace.cli.inspection import inspect_files
from headrace.errors import HeadraceError
from headrace.sources.files.data_files import is_data

CLUTTER = [
    "_SUCCESS",
    "._SUCCESS.crc",
    "a.csv.crc",
    "_committed_1",
    "_started_4711",
    "_metadata",
    "_common_metadata",
    "desktop.ini",
    "Thumbs.db",
    "a.csv:Zone.Identifier",
    "day_$folder$",
    "b.csv._COPYING_",
    "_temporary/0/part-0.csv",
    "__MACOSX/a.csv",
    "_spark_metadata/0",
    "k=1/_temporary/0/part-0.csv",
    "k=1/_SUCCESS",
]
OWN = ["_2031.csv", "_committed_orders.csv", "_metadata.csv", "a.csv"]
LOGS = {
    "a Delta": "_delta_log/00000000000000000000.json",
    "an Iceberg": "metadata/00001-5f.metadata.json",
    "a Hudi": ".hoodie/hoodie.properties",
}


def ids(path):
    found = inspect_files(Files(path), 100)
    assert not found.problems
    return [int(row["id"]) for row in found.first_rows]


def one_row():
    parquet.write_table(pa.table({"id": [1]}), file := io.BytesIO())
    return file.getvalue()


@pytest.fixture(params=["folder", "bucket"])
def put(request, project):
    """Writes files, and gives the place that holds them."""
    bucket = request.getfixturevalue("bucket") if request.param == "bucket" else None

    def put(files):
        for name, content in files.items():
            (bucket.put if bucket else project.write)(name, content)
        return bucket.url if bucket else str(project.root)

    return put


def test_markers_are_left_alone_and_a_users_underscore_is_not(put):
    files = {name: f"id\n{id_}\n" for id_, name in enumerate(OWN)} | dict.fromkeys(CLUTTER, "id\n9\n")
    place = put({f"in/{name}": content for name, content in files.items()})
    for pattern in ("", "*", "**", "**/*.csv"):
        assert ids(f"{place}/in/{pattern}") == [0, 1, 2, 3]
    assert ids(f"{place}/in/_temporary/0/") == ids(f"{place}/in/_committed_1") == [9]


def test_markers_that_a_shell_has_listed_are_left_alone(project):
    working = project.write("out/_temporary/b.csv", "id\n9\n").parent
    assert ids([project.write("out/_SUCCESS", ""), f"{working}/", project.write("out/a.csv", "id\n1\n")]) == [1]


def test_an_archive_follows_the_same_rules(project):
    with zipfile.ZipFile(path := project.root / "a.zip", "w") as archive:
        for name in [*CLUTTER, "./_2031.csv"]:
            archive.writestr(name, "id\n1\n")
    assert ids(path) == [1]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("t/" + LOGS["a Delta"], "{}")
        archive.writestr("t/a.parquet", one_row())
    assert "t/ is a Delta table" in inspect_files(Files(path), 1).problems[0]


@pytest.mark.parametrize(
    ("path", "pattern"), [("a.tmp", "*.tmp"), ("x/_metadata", "*/_metadata"), ("x/.old/a.csv", "*/.old/*.csv")]
)
def test_what_a_pattern_spells_out_is_data(path, pattern):
    assert (is_data(path, pattern), is_data(path, "**")) == (True, False)


@pytest.mark.parametrize("kind", LOGS)
def test_a_table_with_a_log_is_refused_wherever_the_path_starts(put, kind):
    files = {f"lake/t/{LOGS[kind]}": "{}", "lake/t/data/k=1/a.parquet": one_row(), "lake/u/a.parquet": one_row()}
    place = put(files | {"lake/metadata/about.json": "{}"})
    for path in ("lake/t/**", "lake/**/*.parquet", "lake/t*/data/*/*", "lake/t/data/", "lake/t/data/k=1/*.parquet"):
        with pytest.raises(HeadraceError, match=re.escape(f"{place}/lake/t/ is {kind} table")):
            ids(f"{place}/{path}")
    assert ids(f"{place}/lake/u/") == ids(f"{place}/lake/t/data/k=1/a.parquet") == [1]


def test_a_tables_own_folder_is_refused_and_so_is_a_list_of_its_files(project):
    project.write("delta/" + LOGS["a Delta"], "{}")
    files = [project.write(f"delta/{name}.parquet", one_row()) for name in "ab"]
    project.write("ice/" + LOGS["an Iceberg"], "{}")
    project.write("ice/data/a.parquet", one_row())
    for path, kind in ((files, "Delta"), (f"{project.root}/delta/", "Delta"), (f"{project.root}/ice/", "Iceberg")):
        with pytest.raises(HeadraceError, match=f"{kind} table"):
            ids(path)


def test_a_glob_that_stops_above_the_partitions_names_one_that_loads(put):
    place = put({"in/k=1/a.csv": "id\n1\n"})
    with pytest.raises(HeadraceError, match="gives no file") as caught:
        ids(f"{place}/in/*.csv")
    assert ids(re.findall("'(.*?)'", caught.value.way_on)[0]) == [1]


def test_a_folder_whose_files_are_all_further_down_fails(project, warehouse):
    project.write("in/_temporary/a.csv", "id\n9\n")
    assert project.load(Files("in/")).state == "unchanged"
    project.write("in/2031/03/a.csv", "id\n1\n")
    outcome = project.run(Files("in/"))
    assert outcome.error == "in/ gives no file, but there are some further down."
    deeper, beside = re.findall("'(.*?)'", outcome.way_on)
    assert project.load(Files(beside)).state == "unchanged"
    project.load(Files(deeper))
    assert warehouse.texts("t") == [("1",)]


def test_an_inbox_that_was_emptied_into_its_own_folder_is_only_noted(project, warehouse):
    path = project.write("in/a.csv", "id\n1\n")
    project.write("in/done/old.csv", "id\n0\n")
    project.load(Files("in/"))
    path.rename(project.root / "in/done/a.csv")
    assert "there are some further down" in project.load(Files("in/")).notes[0]
    assert project.run(Files("in/"), Table("t", mode="mirror")).state == "failed"
    assert warehouse.texts("t") == [("1",)]
