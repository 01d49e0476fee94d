"""A function as a source."""

import json
import os
import weakref
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

from headrace import Integer, Number, Records, Table, rowwise
from headrace.errors import UsageError
from support.examples import copy_program, run_script
from support.web import Response

APPEND = Table("t", mode="append")


def calls(*results, **options):
    """Each call gives the next result, or raises it."""
    remaining = list(results)

    def fetch():
        if isinstance(result := remaining.pop(0), Exception):
            raise result
        return result

    return Records(fetch, **options)


def numbers(warehouse):
    return warehouse.column("SELECT n FROM t ORDER BY _part, n")


def waiting(project):
    return [path for path in (project.root / "data/records").rglob("*") if path.is_file()]


def test_there_is_no_default_mode(project):
    with pytest.raises(UsageError, match="Records has no default mode"):
        project.run(calls())


def test_in_append_equal_calls_all_count_and_nothing_grows_but_the_table(project, warehouse):
    source = calls({"n": 1}, {"n": 1}, None, [], [{"n": 2}, {"n": 3}], {"n": 4})
    assert [project.load(source, APPEND).added for _ in range(6)] == [1, 1, 0, 0, 2, 1]
    assert numbers(warehouse) == [1, 1, 2, 3, 4]
    assert warehouse.value("SELECT count(*) FROM headrace.parts") == 1
    assert waiting(project) == []


def test_calls_wait_out_a_failed_load_and_a_failed_call_does_not_hold_them(project, warehouse):
    source = calls({"n": 1}, {"n": 2}, {"n": 3}, OSError("no sensor"), {"n": 4})
    project.load(source, APPEND)
    warehouse.execute("ALTER TABLE t ADD CONSTRAINT closed CHECK (n < 2)")
    assert ["closed" in project.run(source, APPEND).error for _ in range(2)] == [True, True]
    warehouse.execute("ALTER TABLE t DROP CONSTRAINT closed")
    assert "fetch raised OSError: no sensor" in project.run(source, APPEND).error
    assert numbers(warehouse) == [1, 2, 3]
    project.load(source, APPEND)
    assert numbers(warehouse) == [1, 2, 3, 4]


def test_a_kill_before_or_after_the_commit_loses_and_doubles_nothing(project, warehouse):
    project.declare("""
        import os
        from headrace.sources.records.reader import WaitingCalls

        if step := os.environ.get("KILL_AT"):
            setattr(WaitingCalls, step, lambda *arguments, **options: os._exit(9))

        class T(Pipeline):
            source = Records(lambda n: {"n": int(n)}, setting="N")
            into = Table("t", mode="append")
    """)
    for n, step in enumerate(["read", "committed", "read", "committed"]):
        assert project.cli("run", env={"N": str(n), "KILL_AT": step}).returncode != 0
    project.load(calls({"n": 4}), APPEND, force=True)
    assert numbers(warehouse) == [0, 1, 2, 3, 4]
    assert waiting(project) == []


def test_bad_readings_fail_their_own_runs_and_end_in_the_rejects(project, warehouse):
    source = calls({"n": 1.5}, *[{"n": "ERR"}] * 12, {"n": 2})
    outcomes = [project.run(source, APPEND, columns={"n": Number()}) for _ in range(14)]
    assert [outcome.ok for outcome in outcomes] == [True, *[False] * 12, True]
    assert numbers(warehouse) == [1.5, 2]
    assert [original for *_, original in warehouse.rejects()] == [{"n": "ERR"}] * 12


def test_a_large_bad_call_waits_to_be_fixed_while_later_ones_load(project, warehouse):
    source = calls([{"n": "0.5"}] * 11, {"n": "2"}, None)
    for _ in range(2):
        assert "11 of the 11 rows of the call at" in project.run(source, APPEND, columns={"n": Integer()}).error
    assert numbers(warehouse) == [2]
    project.load(source, APPEND, columns={"n": Integer()}, max_rejects=1)
    assert len(warehouse.rejects()) == 11


def test_a_reading_that_breaks_the_transform_holds_up_only_itself(project, warehouse):
    source = calls({"n": "ERR"}, {"n": "2"}, None)
    strict = rowwise(lambda rows: rows.assign(n=rows["n"].map(int)))
    assert not project.run(source, APPEND, transform=strict).ok
    assert project.run(source, APPEND, transform=strict).error.startswith("the call at")
    assert numbers(warehouse) == [2]
    project.load(source, APPEND, transform=rowwise(lambda rows: rows.assign(n=0)))
    assert numbers(warehouse) == [2, 0]


def test_a_generator_that_fails_midway_adds_nothing(project, warehouse):
    def broken():
        yield pa.table({"n": range(1_000_000)})
        raise ValueError("page 2")

    assert "broken raised ValueError: page 2" in project.run(Records(broken), APPEND).error
    project.load(calls({"n": 1}), APPEND)
    assert numbers(warehouse) == [1]


def test_what_a_queue_gave_before_it_failed_is_kept_once_and_can_be_loaded(project, warehouse):
    def broken():
        yield (({"n": n} if n < 3 else 1 / 0) for n in (1, 2, 3))

    assert [project.run(Records(broken), APPEND).ok for _ in range(2)] == [False, False]
    (note,) = project.load(calls({"n": 3}), APPEND).notes
    assert "that are not loaded: 2." in note and "take .cut off its name" in note
    (cut,) = waiting(project)
    cut.rename(cut.with_suffix(""))
    assert project.load(calls(None), APPEND).notes == []
    assert sorted(numbers(warehouse)) == [1, 2, 3]


def test_a_mirror_takes_nothing_of_a_call_that_fails_midway(project, warehouse):
    def broken():
        yield {"n": 2}
        raise ValueError("page 2")

    project.load(calls({"n": 1}), Table("t", mode="mirror"))
    assert "page 2" in project.run(Records(broken), Table("t", mode="mirror")).error
    assert (numbers(warehouse), waiting(project)) == ([1], [])


def test_s16_an_excluded_value_never_waits_on_disk(project, warehouse):
    source = calls({"n": 1, "Card No": "4111-1111"}, exclude="card_no")
    assert not project.run(source, APPEND, transform=rowwise(lambda rows: 1 / 0)).ok
    assert len(waiting(project)) == 1
    assert not any(b"4111-1111" in path.read_bytes() for path in project.root.rglob("*") if path.is_file())
    project.load(calls(None, exclude="card_no"), APPEND)
    assert list(warehouse.types("t")) == ["n"]


def test_what_a_dry_run_takes_from_a_queue_waits_for_the_next_run(project, warehouse):
    source = calls({"n": 0}, {"n": 1}, {"n": 2})
    project.load(source, APPEND)
    outcome = project.load(source, APPEND, dry_run=True)
    assert (outcome.samples["added"], numbers(warehouse)) == ([{"n": "1"}], [0])
    assert f"The next run loads this call's rows, unless you delete {waiting(project)[0]}." in outcome.notes
    project.load(source, APPEND)
    assert numbers(warehouse) == [0, 1, 2]


def test_a_mirror_follows_the_last_call_and_is_idle_on_an_equal_one(project, warehouse):
    source, into = (
        calls(*[[{"n": 1, "t": None}, {"n": 2, "t": "a"}]] * 2, {"n": 3, "t": "b"}),
        Table("t", mode="mirror"),
    )
    assert [project.load(source, into).state for _ in range(3)] == ["loaded", "unchanged", "loaded"]
    assert warehouse.texts("t") == [("3", "b")]
    assert waiting(project) == []


def test_a_merge_upserts_and_the_last_duplicate_wins(project, warehouse):
    source = calls([{"id": 1, "t": "a"}, {"id": 2, "t": "b"}], [{"id": 2, "t": "c"}, {"id": 2, "t": "d"}], [])
    for _ in range(3):
        project.load(source, Table("t", mode="merge", key="id"))
    assert warehouse.texts("t") == [("1", "a"), ("2", "d")]


@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_float_beside_other_kinds_loses_nothing_wherever_a_batch_ends(project, warehouse, monkeypatch, size):
    monkeypatch.setattr("headrace.sources.python_rows._DICTS_AT_ONCE", size)
    exact = Decimal("0.12345678901234567890123")
    rows = [{"n": 1.5, "j": 1.5}, {"n": exact, "j": [1]}, {"n": 2.5, "j": 2.5}]
    project.load(Records(rows.copy), APPEND)
    assert warehouse.rows("SELECT n, j FROM t ORDER BY n") == [(exact, [1]), (1.5, 1.5), (2.5, 2.5)]


def test_dicts_pages_frames_and_tables_may_be_mixed(project, warehouse):
    def fetch():
        row = {"n": 1, "price": Decimal("0.10"), "tags": ["a"]}
        yield row
        row.update(n=2, price=None)
        yield [row]
        yield pd.DataFrame({"n": [3]})
        yield pa.table({"n": [9007199254740993]})

    project.load(Records(fetch), APPEND)
    assert warehouse.texts("t") == [
        ("1", "0.10", '["a"]'),
        ("2", None, '["a"]'),
        ("3", None, None),
        ("9007199254740993", None, None),
    ]


def test_a_generators_rows_are_let_go_of_as_it_runs(project):
    class Value(str):
        pass

    def fetch():
        first = weakref.ref(value := Value("a"))
        yield {"t": value}
        del value
        yield from ({"t": "b"} for _ in range(25_000))
        assert first() is None

    assert project.load(Records(fetch), APPEND).added == 25_001


@pytest.mark.parametrize("result", [21.5, "text", [(1, 2)], None])
def test_what_is_not_rows_is_refused(project, result):
    outcome = project.run(calls(result), Table("t", mode="mirror"))
    assert outcome.error.startswith("fetch gave ") and "Give a dict for each row" in outcome.way_on


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        ([{"n": 1}], {}, "Leave the brackets off"),
        (lambda url: [], {}, "must take no arguments"),
        (lambda: 0, {"setting": "API_URL"}, "the value of API_URL"),
        (list, {"sample": list}, "while a setting is unset"),
    ],
)
def test_a_mistaken_declaration_is_refused(function, options, message):
    with pytest.raises(UsageError, match=message):
        Records(function, **options)


def test_a_sample_never_reaches_a_configured_warehouse(project, warehouse):
    source = Records(lambda url: {"t": url}, setting="API_URL", sample=lambda: {"t": "sample"})
    assert project.run(source, APPEND).error.startswith("API_URL is not set, and samples never reach")
    os.environ["API_URL"] = "real"
    project.load(source, APPEND)
    assert warehouse.texts("t") == [("real",)]


def test_the_manuals_program_pages_and_retries(project, warehouse, web):
    answers = [Response(status=503), json.dumps({"tickets": [{"id": 2, "email": "b@example.com"}]})]
    web.routes["/1"] = json.dumps({"tickets": [{"id": 1, "email": "a@example.com"}], "next": web.url + "/2"})
    web.routes["/2"] = lambda request: answers.pop(0)
    run_script(copy_program("apis.md", "Records(", project), TICKETS_URL=web.url + "/1")
    assert warehouse.texts("tickets") == [("1",), ("2",)]


def test_half_a_character_rejects_its_row_and_the_rest_of_the_call_loads(project, warehouse):
    rows = [{"n": 1, "text": "cut \ud83d", "pin": "4711"}, {"n": 2, "text": "whole", "pin": "4712"}]
    assert project.load(calls(rows, exclude=["pin"]), APPEND).rejected == 1
    assert numbers(warehouse) == [2]
    [(_, _, reason, original)] = warehouse.rejects()
    assert ("half of a character" in reason, original) == (True, {"n": 1, "text": "cut \\ud83d"})
