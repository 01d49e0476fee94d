"""Only a file that vanished since the last run can have been renamed."""

import time

import pytest

from headrace import Files, Table

FOLDER = Files("in/*.csv")
BY_CONTENT = Files("in/*.csv", identity="content")
APPEND = Table("t", mode="append")
JANUARY = "id\n1\n"


def ids(warehouse):
    return warehouse.column("SELECT id FROM t ORDER BY id")


def load_and_archive(project, source, into=None):
    path = project.write("in/jan.csv", JANUARY)
    project.load(source, into)
    path.rename(project.root / "jan.csv")
    assert project.load(source, into).state == "unchanged"


@pytest.mark.parametrize(
    ("source", "name", "content", "expected"),
    [
        (FOLDER, "mar", JANUARY, [1, 1]),
        (FOLDER, "mar", JANUARY + "2\n", [1, 1, 2]),
        (FOLDER, "jan", JANUARY, [1]),
        (FOLDER, "jan", JANUARY + "2\n", [1, 2]),
        (BY_CONTENT, "mar", JANUARY, [1]),
        (BY_CONTENT, "mar", JANUARY + "2\n", [1, 1, 2]),
        (BY_CONTENT, "jan", JANUARY + "2\n", [1, 1, 2]),
    ],
)
def test_a_file_that_comes_after_another_was_archived(project, warehouse, source, name, content, expected):
    load_and_archive(project, source)
    project.write(f"in/{name}.csv", content)
    project.load(source)
    assert ids(warehouse) == expected


def test_a_merge_applies_a_new_file_with_an_archived_ones_bytes(project, warehouse):
    merge = Table("t", mode="merge", key="id")
    for name, state in (("a", "open"), ("b", "shut"), ("c", "open")):
        for old in project.root.glob("in/*"):
            old.unlink()
        project.write(f"in/{name}.csv", f"id,state\n1,{state}\n")
        project.load(FOLDER, merge)
    assert warehouse.texts("t") == [("1", "open")]


def test_a_file_that_came_back_can_be_renamed(project, warehouse):
    load_and_archive(project, FOLDER)
    path = project.write("in/jan.csv", JANUARY)
    project.load(FOLDER)
    path.rename(path.with_name("done.csv"))
    assert (project.load(FOLDER).read, ids(warehouse)) == (0, [1])


def test_a_run_is_idle_again_once_it_has_missed_a_file(project, monkeypatch):
    load_and_archive(project, FOLDER)
    monkeypatch.setattr("headrace.engine.job.read_parts", lambda *_: pytest.fail("the parts were read"))
    assert project.load(FOLDER).state == "unchanged"


def test_by_content_a_file_grows_from_the_version_that_it_was_last(project, warehouse):
    for content in (JANUARY, "id\n7\n", JANUARY, JANUARY + "2\n"):
        project.write("in/today.csv", content)
        project.load(BY_CONTENT)
    assert ids(warehouse) == [1, 2, 7]


def test_a_file_that_is_only_no_longer_named_has_not_vanished(project, warehouse):
    for name, content in (("jan", JANUARY), ("feb", JANUARY), ("mar", JANUARY + "2\n")):
        project.load(Files(project.write(f"{name}.csv", content)), APPEND)
    assert ids(warehouse) == [1, 1, 1, 2]


def test_in_a_bucket_too_only_an_object_that_just_vanished_was_renamed(project, warehouse, bucket):
    source = Files(f"{bucket.url}/in/")
    for gone, new, expected in [(None, "a", [1]), ("a", "b", [1]), ("b", None, [1]), (None, "c", [1, 1])]:
        if gone:
            bucket.delete(f"in/{gone}.csv")
        if new:
            bucket.put(f"in/{new}.csv", JANUARY)
        project.load(source)
        assert ids(warehouse) == expected
    bucket.put("d.csv", JANUARY)
    project.load(Files(f"{bucket.url}/d.csv"), APPEND)
    assert ids(warehouse) == [1, 1, 1]


def test_two_urls_with_the_same_bytes_are_two_files(project, warehouse, web):
    for day in (1, 2):
        web.routes[f"/f?day={day}"] = JANUARY
        project.load(Files(f"{web.url}/f?day={day}"), APPEND)
    assert ids(warehouse) == [1, 1]


@pytest.mark.parametrize(("is_renamed", "expected"), [(True, [1]), (False, [1, 1])])
def test_a_ledger_that_does_not_say_what_was_listed_goes_by_the_files_time(project, warehouse, is_renamed, expected):
    path = project.write("in/jan.csv", JANUARY)
    time.sleep(0.05)  # the times of a file that has only just been written are not kept
    project.load(FOLDER)
    warehouse.execute("UPDATE headrace.parts SET hint = split_part(hint, E'\\n', 1)")
    path.rename(path.with_name("mar.csv"))
    if not is_renamed:
        project.write("in/mar.csv", JANUARY)
    project.load(FOLDER)
    assert ids(warehouse) == expected
