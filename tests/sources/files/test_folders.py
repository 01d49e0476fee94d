"""Files that come, change, move and go."""

import os
import re
import shutil
import time

import pytest

from headrace import Files, Table
from headrace.errors import UsageError
from headrace.sources.files.stores.local import LocalStore

FOLDER = Files("in/*.csv")


def ids(warehouse):
    return warehouse.column("SELECT id FROM t ORDER BY id")


def test_f13_a_half_written_file_loads_whole_and_once(project, warehouse):
    project.write("in/a.csv", "id,name\n1,Ann\n2,B")
    project.load(FOLDER)
    project.write("in/a.csv", "id,name\n1,Ann\n2,Bob\n3,Cy\n")
    project.load(FOLDER)
    assert warehouse.texts("t") == [("1", "Ann"), ("2", "Bob"), ("3", "Cy")]


def test_f14_a_file_that_is_late_renamed_touched_or_deleted_counts_once(project, warehouse):
    b = project.write("in/b.csv", "id\n2\n")
    project.load(FOLDER)
    os.utime(project.write("in/a.csv", "id\n1\n"), (0, 0))
    assert project.load(FOLDER).added == 1
    c = b.with_name("c.csv")
    for step in (lambda: b.rename(c), c.touch, c.unlink):
        step()
        assert project.load(FOLDER).read == 0
        assert ids(warehouse) == [1, 2]


def test_f17_an_overwritten_file_keeps_yesterdays_rows(project, warehouse):
    project.write("in/today.csv", "id\n1\n")
    project.load(FOLDER)
    project.write("in/today.csv", "id\n2\n")
    outcome = project.run(FOLDER)
    assert outcome.state == "failed"
    assert 'identity="name"' in outcome.way_on
    assert 'identity="content"' in outcome.way_on
    assert ids(warehouse) == [1]
    project.load(Files("in/*.csv", identity="content"))
    assert ids(warehouse) == [1, 2]


def test_identity_by_name_replaces_a_files_rows(project, warehouse):
    for content in ("id\n1\n", "id\n2\n"):
        project.write("in/today.csv", content)
        project.load(Files("in/*.csv", identity="name"))
    assert ids(warehouse) == [2]


def test_identity_by_content_loads_a_copy_once_and_follows_a_growing_file(project, warehouse):
    source = Files("in/*.csv", identity="content")
    project.write("in/today.csv", "id\n1\n")
    project.load(source)
    shutil.copy(project.write("in/today.csv", "id\n1\n2\n"), project.root / "in/copy.csv")
    project.load(source)
    assert ids(warehouse) == [1, 2]
    assert project.load(source).state == "unchanged"


def test_a_rotated_file_keeps_its_rows(project, warehouse):
    today = project.write("in/today.csv", "id\n1\n")
    project.load(FOLDER)
    today.rename(today.with_name("yesterday.csv"))
    project.write("in/today.csv", "id\n2\n")
    outcome = project.load(FOLDER)
    assert (outcome.added, outcome.removed, ids(warehouse)) == (1, 0, [1, 2])


def test_f18_a_shifted_file_holds_up_only_itself(project, warehouse):
    for number in range(1000):
        project.write(f"in/{number:04}.csv", f"id,name,qty\n{number},nut,5\n")
    project.load(FOLDER)
    project.write("in/shifted.csv", "id,name,qty\n" + "bolt,7,x\n" * 200)
    project.write("in/z.csv", "id,name,qty\n1000,nut,5\n")
    outcome = project.run(FOLDER)
    assert (outcome.state, outcome.added) == ("failed", 1)
    assert "200 of the 200 rows of in/shifted.csv" in outcome.error
    assert ids(warehouse) == list(range(1001))
    assert project.run(FOLDER).state == "failed"


def test_f19_a_type_widens_but_never_turns_into_text(project, warehouse):
    for name, rows in {"a": "1,3\n", "b": "2,2.5\n", "c": "3,many\n4,1\n"}.items():
        project.write(f"in/{name}.csv", "id,qty\n" + rows)
        project.load(FOLDER)
    assert warehouse.types("t")["qty"] == "numeric"
    assert warehouse.texts("t") == [("1", "3"), ("2", "2.5"), ("4", "1")]
    assert warehouse.rejects() == [("in/c.csv", 2, "qty is not a number", {"id": "3", "qty": "many"})]


def test_columns_are_matched_by_name_across_files(project, warehouse):
    project.write("in/a.csv", "id,city\n1,Oslo\n")
    project.write("in/b.csv", "NOTE;ID\nfragile;2\n")
    project.load(FOLDER)
    project.write("in/c.csv", "City ,id,size\nBern,3,9\n")
    assert "The column size was added, as bigint." in project.load(FOLDER).notes
    assert warehouse.texts("t") == [("1", "Oslo", None, None), ("2", None, "fragile", None), ("3", "Bern", None, "9")]


def test_an_empty_folder_is_fine_and_a_missing_one_is_not(project):
    assert "Cannot list the folder" in project.run(FOLDER).error
    (project.root / "in").mkdir()
    assert project.load(FOLDER).state == "unchanged"


def test_moving_the_project_reloads_nothing(project, tmp_path):
    project.write("in/a.csv", "id\n1\n")
    project.load(FOLDER)
    project.root = project.root.rename(tmp_path / "moved [2]")
    assert project.load(FOLDER).state == "unchanged"


def test_a_mirror_of_a_folder_has_the_rows_and_types_of_a_fresh_load(project, warehouse):
    mirror = Table("t", mode="mirror")
    project.write("in/a.csv", "id\n1\n")
    odd = project.write("in/b.csv", "id\nx\n")
    project.load(FOLDER, mirror)
    assert warehouse.types("t") == {"id": "text"}
    odd.unlink()
    project.load(FOLDER, mirror)
    assert (warehouse.types("t"), ids(warehouse)) == ({"id": "bigint"}, [1])
    project.write("in/c.csv", "id\n3\n")
    assert project.load(FOLDER, mirror).read == 1


def test_an_idle_run_opens_no_file_and_reads_no_part_of_the_ledger(project, monkeypatch):
    for number in range(50):
        project.write(f"in/{number}.csv", f"id\n{number}\n")
    time.sleep(0.05)  # a file that has only just been written is always opened
    project.load(FOLDER)
    touched = []
    monkeypatch.setattr(LocalStore, "fetch", lambda _, name: touched.append(name))
    monkeypatch.setattr("headrace.engine.job.read_parts", lambda *given: touched.append(given))
    assert (project.load(FOLDER).state, touched) == ("unchanged", [])


def test_a_change_that_keeps_the_size_and_the_mtime_is_seen(project, warehouse):
    path = project.write("f.csv", "id\n1\n")
    os.utime(path, (5, 5))
    time.sleep(0.05)
    project.load(Files("f.csv"))
    os.utime(project.write("f.csv", "id\n2\n"), (5, 5))
    time.sleep(0.05)
    project.load(Files("f.csv"))
    assert ids(warehouse) == [2]


def test_a_glob_takes_any_case_of_suffix_and_leaves_unfinished_files(project, warehouse, tmp_path):
    for number, name in enumerate(["a.csv", "deep/er/B.CSV", ".c.csv", "~$d.csv", "e.csv.part"]):
        path = tmp_path / "outside" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"id\n{number}\n")
    project.load(Files(tmp_path / "outside/**/*.csv"))
    assert ids(warehouse) == [0, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "ansi-ish"}, "There is no encoding 'ansi-ish'"),
        ({"encoding": "hex"}, "There is no encoding 'hex'"),
        ({"delimiter": ""}, "The delimiter cannot be ''"),
        ({"delimeter": ";"}, "Did you mean 'delimiter'?"),
        ({"header": 0}, "Say True or False"),
        ({"record": 2}, "Give it as text"),
        ({"record": "b", "parent": "a", "key_field": 1}, "1 is the type"),
        ({"sheet": 0}, "counted from 1"),
        ({"date_format": "DD/MM/YYYY"}, "Use the codes of strptime"),
        ({"date_format": "%Y-%Q"}, "Use the codes of strptime"),
    ],
)
def test_a_wrong_option_fails_when_it_is_declared(options, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        Files("f.csv", **options)


def test_a_file_that_grew_and_was_renamed_between_runs_counts_once(project, warehouse):
    project.write("in/a.csv", "id\n1\n")
    project.load(FOLDER)
    project.write("in/a.csv", "id\n1\n2\n").rename(project.root / "in/a-done.csv")
    project.load(FOLDER)
    assert warehouse.texts("t") == [("1",), ("2",)]


def test_a_folders_mirror_reads_a_doubtful_date_as_a_fresh_load_would(project, warehouse):
    mirror = Table("t", mode="mirror")
    project.write("in/a.csv", "d\n25/03/2031\n")
    project.write("in/b.csv", "d\n02/03/2031\n")
    project.load(FOLDER, mirror)
    project.write("in/a.csv", "d\n03/25/2031\n")
    project.load(FOLDER, mirror)
    assert project.load(FOLDER, mirror, force=True).added == 0


@pytest.mark.parametrize("mode", ["mirror", "append"])
@pytest.mark.parametrize(("suffix", "text"), [("csv", "id\n1\n"), ("json", '{"id": 1}\n')])
def test_a_part_that_spark_left_empty_has_no_rows(project, warehouse, mode, suffix, text):
    for number, content in enumerate(["", text, ""]):
        project.write(f"in/part-0000{number}-5e1f-c000.{suffix}", content)
    project.load(Files("in/"), Table("t", mode=mode))
    assert warehouse.texts("t") == [("1",)]
    assert project.load(Files("in/"), Table("t", mode=mode)).state == "unchanged"


def test_empty_parts_alone_do_not_empty_a_mirror(project, warehouse):
    project.write("in/part-00000.csv", "")
    project.load(FOLDER, Table("t", mode="mirror"))
    project.write("in/part-00000.csv", "id\n" + "1\n" * 200)
    project.load(FOLDER, Table("t", mode="mirror"))
    project.write("in/part-00000.csv", "")
    assert project.run(FOLDER, Table("t", mode="mirror")).error
    assert len(warehouse.texts("t")) == 200
