"""In a merge, a reject stays until a later row with its key loads."""

import pytest

from headrace import Database, Date, Files, Integer, Money, Records, Table, check, rowwise
from headrace.engine.stages.merge_rejects import _Arrival

BY_ID = Table("t", mode="merge", key="id")
FOLDER, COLUMNS = Files("in/*.csv"), {"id": Integer(), "n": Integer()}
GOOD, BAD = {"id": 1, "n": 1}, {"id": 7, "n": "x"}


@pytest.fixture
def rejected(warehouse):
    return lambda: sorted((str(row.get("id")), row["n"]) for *_, row in warehouse.rejects())


@pytest.fixture
def call(project):
    def call(*rows, into=BY_ID, name="fetch", columns=COLUMNS, **declaration):
        def fetch():
            return rows

        fetch.__name__ = fetch.__qualname__ = name
        return project.load(Records(fetch), into, columns=columns, **declaration)

    return call


@pytest.mark.parametrize("name", ["fetch", "renamed"])
def test_a_calls_reject_stays_once_until_its_key_loads(call, rejected, name):
    call(GOOD, BAD, {"id": None, "n": 5})
    call()
    assert rejected() == [("7", "x"), ("None", "5")]
    call(BAD, {"n": 5}, {"id": 2, "n": 2}, name=name)
    assert rejected() == [("7", "x"), ("None", "5")]
    outcome = call({"id": 7, "n": 7}, name=name)
    assert rejected() == [("None", "5")]
    assert outcome.notes == ["Rejects that left because a later row with their key has loaded: 1."]


def test_a_short_call_with_no_good_row_leaves_its_rejects_unless_it_is_the_first(project, call, rejected):
    assert "1 of the 1 rows" in project.run(Records(lambda: BAD), BY_ID, columns=COLUMNS).error
    call(GOOD)
    assert call(BAD).rejected == 1
    call()
    assert rejected() == [("7", "x")]


def test_kept_rejects_count_against_no_limit(call, warehouse):
    for start in (10, 20, 30):
        call(GOOD, *({"id": n, "n": "x"} for n in range(start, start + 9)))
    assert call({"id": 10, "n": 0}).rejected == 0
    assert len(warehouse.rejects()) == 26


@pytest.mark.parametrize(
    ("column", "bad", "good"),
    [(Integer(), " 007", 7), (Money(), "£1,200.50", "1200.500"), (Date(format="%d/%m/%Y"), "2/3/2031", "02/03/2031")],
)
def test_a_key_is_its_value_however_it_is_spelled(call, rejected, column, bad, good):
    columns = {"id": column, "n": Integer()}
    call({"id": good, "n": 1}, {"id": bad, "n": "x"}, columns=columns)
    assert rejected() == [(bad, "x")]
    call({"id": good, "n": 2}, columns=columns)
    assert rejected() == []


def test_all_columns_of_the_key_count_under_any_header(call, rejected):
    options = {
        "into": Table("t", mode="merge", key=["id", "shop"]),
        "columns": {"id": Integer(source="Order No"), "n": Integer()},
    }
    call({"Order No": 7, "shop": "a", "n": "x"}, {"Order No": 7, "shop": "b", "n": 1}, **options)
    assert len(rejected()) == 1
    call({"id": 7, "shop": "a", "n": 1}, **options)
    assert rejected() == []


def coded(rows):
    return rows.assign(code="A" + rows["id"].astype(str)).drop(columns="id")


@pytest.mark.parametrize(
    ("key", "transform"),
    [
        ("code", coded),
        ("code", rowwise(lambda rows: coded(rows).reset_index(drop=True))),
        ("id", rowwise(lambda rows: rows.assign(id=rows["id"] + 6))),
        ("id", rowwise(lambda rows: rows.assign(n=rows["n"].astype(int)))),
        ("id", rowwise(lambda rows: rows.dropna())),
    ],
    ids=["made", "renumbered", "changed", "raises on a gap", "drops a gap"],
)
def test_the_key_is_the_one_that_the_transform_gives(call, rejected, key, transform):
    options = {"into": Table("t", mode="merge", key=key), "transform": transform}
    call(BAD, GOOD, **options)
    assert rejected() == [("7", "x")]
    call({"id": 7, "n": 7}, **options)
    assert rejected() == []


@pytest.mark.parametrize(
    ("older", "version", "newer"),
    [(9, 10, 10), ("2031-01-01T10:00:00Z", "2031-01-01T10:00:00.5Z", "2031-01-01T10:00:01Z")],
)
def test_an_older_version_does_not_stand_in_for_a_reject(project, rejected, older, version, newer):
    into = Table("t", mode="merge", key="id", order_by="ver")
    for name, rows, left in (
        ("a", f"1,{older},1\n7,{version},x", 1),
        ("b", f"7,{older},1", 1),
        ("c", f"7,{newer},1", 0),
    ):
        project.write(f"in/{name}.csv", f"id,ver,n\n{rows}\n")
        project.load(FOLDER, into, columns=COLUMNS)
        assert len(rejected()) == left


def test_an_overwritten_file_keeps_the_rejects_that_have_a_key(project, rejected):
    for rows, left in (
        ("1,1\n7,x\ny,8", [("7", "x"), ("y", "8")]),
        ("2,2", [("7", "x")]),
        ("2,2\n7,z", [("7", "z")]),
        ("7,7", []),
    ):
        project.write("in/latest.csv", f"id,n\n{rows}\n")
        project.load(FOLDER, BY_ID, columns=COLUMNS)
        assert rejected() == left


@pytest.mark.parametrize("transform", [None, lambda rows: rows])
def test_reading_an_earlier_file_again_leaves_a_later_files_reject(project, rejected, transform):
    project.write("in/a.csv", "id,n\n7,7\n")
    archived = project.write("in/b.csv", "id,n\n1,1\n7,x\n")
    project.load(FOLDER, BY_ID, columns=COLUMNS, transform=transform)
    archived.unlink()
    project.load(FOLDER, BY_ID, columns=COLUMNS, transform=transform, force=True)
    assert rejected() == [("7", "x")]


def test_a_databases_reject_follows_its_row_and_outlasts_it(project, source, rejected):
    source.execute("CREATE TABLE t AS SELECT id, 1 AS n FROM generate_series(1, 3) id")
    for statement, left in (
        ("UPDATE t SET n = -1 WHERE id > 1", [("2", "-1"), ("3", "-1")]),
        ("UPDATE t SET n = -2 WHERE id = 2; DELETE FROM t WHERE id = 3", [("2", "-2"), ("3", "-1")]),
        ("UPDATE t SET n = 2", [("3", "-1")]),
    ):
        source.execute(statement)
        project.load(Database("t"), BY_ID, checks=[check("n is positive", rowwise(lambda rows: rows["n"] > 0))])
        assert rejected() == left


def test_a_reject_that_was_stored_with_no_key_or_under_another_gets_its_key(call, warehouse, rejected):
    call(GOOD, BAD, {"id": 8, "n": "y"}, into=Table("t", mode="merge", key="n"))
    call({"id": 7, "n": 7})
    assert rejected() == [("8", "y")]
    warehouse.execute("UPDATE headrace.rejects SET key = NULL, order_by = NULL")
    call({"id": 8, "n": 8})
    assert rejected() == []


def test_a_change_to_a_mirror_drops_the_rejects_of_earlier_calls(call, rejected):
    call(GOOD, BAD)
    call(GOOD, name="renamed")
    call(GOOD, name="renamed", into=Table("t", mode="mirror"))
    assert rejected() == []


def test_a_reject_is_not_compared_with_every_row_of_its_key(call, rejected, monkeypatch):
    asked, is_after = [], _Arrival.is_after
    monkeypatch.setattr(_Arrival, "is_after", lambda *arguments: asked.append(1) or is_after(*arguments))
    newest_first = [{"id": 1, "ver": -place, "n": "x" if place % 50 == 25 else 1} for place in range(500)]
    call(*newest_first, {"id": 1, "ver": -300, "n": 1}, into=Table("t", mode="merge", key="id", order_by="ver"))
    assert (len(rejected()), len(asked)) == (6, 10)
