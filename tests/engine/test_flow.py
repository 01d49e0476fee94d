"""On a long change the stages work side by side, and give what they would have given in turn."""

import gc
import threading
import time
from decimal import Decimal

import pytest

from headrace import Database, Files, Integer, Table, check, rowwise
from headrace.engine.checkpoints.checkpoint import Writer
from headrace.engine.stages import early_load
from headrace.sources.files.formats.delimited.small_files import SmallFiles
from support.project import wait_until

FOLDER = Files("inbox/*.csv")
FILES = 12


@pytest.fixture(autouse=True)
def long_change(monkeypatch):
    """Each file is a batch, and reading is the slowest stage."""
    add = Writer.add

    def slowly(self, batch):
        if "raw" in self._folder.parts:
            time.sleep(0.03)
        add(self, batch)

    monkeypatch.setattr("headrace.arrow.batches._enough_bytes", lambda table: 500)
    monkeypatch.setattr(SmallFiles, "add", lambda *_: False)
    monkeypatch.setattr(Writer, "add", slowly)


def write_files(project, last=None):
    for number in range(FILES):
        project.write(f"inbox/{number:02}.csv", f"id,qty\n{number},{number}\n")
    if last:
        project.write("inbox/last.csv", last)


def is_copying(warehouse):
    return warehouse.value("SELECT count(*) FROM pg_stat_progress_copy WHERE datname = current_database()") > 0


def is_in_place(project, stage):
    return bool(list(project.root.glob(f"data/{stage}/t/*/manifest.json")))


def test_rows_are_copied_while_the_source_is_read_and_functions_stay_in_the_calling_thread(
    project, warehouse, monkeypatch
):
    write_files(project)
    finish, threads = Writer.finish, []

    def once_copying(self):
        if "raw" in self._folder.parts:
            wait_until(lambda: is_copying(warehouse))
        finish(self)

    def watch(rows):
        threads.append(threading.current_thread())
        return rows.assign(doubled=rows["qty"] * 2)

    monkeypatch.setattr(Writer, "finish", once_copying)
    outcome = project.load(FOLDER, transform=rowwise(watch))
    assert set(threads) == {threading.current_thread()}
    assert (outcome.read, outcome.added, outcome.rows) == (FILES,) * 3
    assert warehouse.rows("SELECT id, doubled FROM t") == [(number, number * 2) for number in range(FILES)]
    assert all(is_in_place(project, stage) for stage in ("raw", "validated", "transformed", "loaded"))


@pytest.mark.parametrize("transform", [None, rowwise(lambda rows: rows.assign(same=rows["qty"]))])
@pytest.mark.parametrize("mode", ["mirror", "append", "merge"])
@pytest.mark.parametrize(
    ("last", "types", "row"),
    [
        ("id,qty\n99,2.5\n", {"qty": "numeric"}, {"qty": Decimal("2.5")}),
        ("id,qty\n99,many\n", {"qty": "text"}, {"qty": "many"}),
        ("id,qty,note\n99,1,new\n", {"qty": "bigint", "note": "text"}, {"qty": 1, "note": "new"}),
        ("id\n99\n", {"qty": "bigint"}, {"qty": None}),
    ],
)
def test_the_last_batch_still_has_its_say(project, warehouse, transform, mode, last, types, row):
    write_files(project, last)
    outcome = project.load(FOLDER, Table("t", mode=mode, key="id" if mode == "merge" else ()), transform=transform)
    assert outcome.added == warehouse.value("SELECT count(*) FROM t") == FILES + 1
    assert types.items() <= warehouse.types("t").items()
    assert warehouse.rows(f"SELECT {', '.join(row)} FROM t WHERE id = 99") == [tuple(row.values())]


def test_an_error_that_only_the_first_batches_gave_does_not_count(project, warehouse):
    write_files(project, "id,qty,bonus\n99,1,5\n")
    project.load(FOLDER, columns={"bonus": Integer()})
    project.load(FOLDER, Table("u"), transform=rowwise(lambda rows: rows.assign(total=rows["qty"] + rows["bonus"])))
    assert warehouse.rows("SELECT id, bonus FROM t WHERE bonus IS NOT NULL") == [(99, 5)]
    assert warehouse.rows("SELECT count(*), sum(total) FROM u") == [(FILES + 1, 6)]


def test_a_function_that_fails_late_changes_nothing_and_the_earlier_stages_are_kept(project, warehouse):
    write_files(project)
    calls = []

    def fail(rows):
        calls.append(rows["id"].max())
        return rows.assign(share=1 // (int(rows["id"].max()) - 5))

    outcome = project.run(FOLDER, Table("t", mode="mirror"), transform=rowwise(fail))
    assert "ZeroDivisionError" in outcome.error
    assert [each for each in calls if each] == [1, 2, 3, 4, 5]
    assert warehouse.value("SELECT to_regclass('t')") is None
    assert [is_in_place(project, stage) for stage in ("raw", "validated", "transformed")] == [True, True, False]
    assert not list(project.root.glob("data/*/t/unfinished"))


def test_a_last_file_that_is_unreadable_or_all_rejects_holds_up_only_itself(project, warehouse):
    write_files(project, b"id,qty\n99,\xff\n")
    project.write("inbox/later.csv", "id,qty\n98,-1\n")
    outcome = project.run(FOLDER, checks=[check("qty is not negative", rowwise(lambda rows: rows["qty"] >= 0))])
    assert "last.csv" in outcome.error
    assert "later.csv" in outcome.error
    assert warehouse.rows("SELECT id FROM t") == [(number,) for number in range(FILES)]


def test_too_many_rejects_are_named_before_the_shrinking_that_they_cause(project, warehouse, source, monkeypatch):
    monkeypatch.setattr("headrace.sources.database.postgres.transfer.BATCH_BYTES", 2000)
    source.execute("CREATE TABLE t AS SELECT n AS id FROM generate_series(1, 2000) n")
    declared = {"checks": [check("id is positive", rowwise(lambda rows: rows["id"] > 0))]}
    project.load(Database("t"), **declared)
    source.execute("UPDATE t SET id = -id WHERE id > 100")
    assert "1,900 of the 2,000 rows of the source are rejected" in project.run(Database("t"), **declared).error
    assert warehouse.value("SELECT count(*) FROM t") == 2000


def test_a_slow_function_holds_neither_the_source_nor_a_transaction(project, warehouse, monkeypatch):
    monkeypatch.setattr(early_load, "_BATCH_TIMEOUT_SECONDS", 0.1)
    write_files(project)
    seen = []

    def slow(rows):
        if rows["id"].max() == 2:
            wait_until(lambda: is_in_place(project, "raw"))
            time.sleep(0.5)
            open_transactions = (
                "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
                " AND application_name = 'headrace' AND xact_start IS NOT NULL"
            )
            seen.append(wait_until(lambda: warehouse.value(open_transactions) == 0))
        return rows

    assert project.load(FOLDER, transform=rowwise(slow)).added == FILES
    assert seen == [True]
    assert warehouse.value("SELECT count(*) FROM t") == FILES


def test_a_timeout_ends_every_stage(project, warehouse, request):
    write_files(project)
    gc.disable()
    request.addfinalizer(gc.enable)
    before = threading.active_count()

    def stuck(rows):
        time.sleep(60 if rows["id"].max() == 2 else 0)
        return rows

    assert "timeout" in project.run(FOLDER, transform=rowwise(stuck), timeout=1).error
    assert warehouse.value("SELECT to_regclass('t')") is None
    assert not list(project.root.glob("data/*/t/unfinished"))
    assert wait_until(lambda: threading.active_count() <= before, 5)


def test_a_column_that_exclude_misspells_is_passed_to_no_function(project):
    write_files(project)
    seen = []
    outcome = project.run(Files("inbox/*.csv", exclude=["qyt"]), transform=rowwise(seen.append))
    assert "Did you mean 'qty'?" in outcome.way_on
    assert seen == []


def test_every_batch_of_a_function_gets_the_finest_scale_of_a_column(project, warehouse):
    for number in range(FILES):
        project.write(f"inbox/{number:02}.csv", f"id,price\n{number},1.5\n")
    project.write("inbox/last.csv", "id,price\n99,1.125\n")
    project.load(FOLDER, transform=rowwise(lambda rows: rows.assign(doubled=rows["price"] * 2)))
    assert warehouse.column("SELECT DISTINCT doubled::text FROM t ORDER BY 1") == ["2.250", "3.000"]


def test_values_that_became_null_are_counted(project):
    write_files(project, "id,qty\n99,many\n")
    outcome = project.load(FOLDER, columns={"qty": Integer(on_invalid="null")})
    assert outcome.nulled == {"qty is not a whole number": 1}


def test_the_rejects_are_counted_before_any_other_guard_speaks(project):
    into, columns = Table("t", mode="mirror"), {"id": Integer()}
    write_files(project)
    project.load(FOLDER, into, columns=columns)
    for number in range(FILES):
        project.write(f"inbox/{number:02}.csv", f"id\n{'x' if number == 7 else number}\n")
    assert "inbox/07.csv are rejected" in project.run(FOLDER, into, columns=columns).error
    project.write("inbox/07.csv", "id\n7\n")
    outcome = project.run(FOLDER, into, columns=columns, force=True)
    assert (outcome.error, outcome.read) == ("public.t would lose the column qty.", FILES)


def test_a_change_of_key_keeps_no_reader_waiting_for_the_source(project, warehouse):
    write_files(project)
    project.load(FOLDER, Table("t", mode="merge", key="id"))

    def count(rows):
        return rows.assign(stored=warehouse.value("SET lock_timeout = '5s'; SELECT count(*) FROM t"))

    assert project.load(FOLDER, Table("t", mode="merge", key="qty"), transform=rowwise(count)).updated == FILES


def test_a_warehouse_that_is_lost_during_the_copy_is_named(project, warehouse):
    write_files(project)

    def cut_off(rows):
        if rows["id"].max() == 5:
            wait_until(lambda: is_copying(warehouse))
            warehouse.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_progress_copy WHERE datname = current_database()"
            )
        return rows

    assert "connection" in project.run(FOLDER, transform=rowwise(cut_off)).error
    assert project.load(FOLDER, transform=rowwise(lambda rows: rows)).added == FILES


def test_a_timeout_ends_the_survey_of_a_column_that_waits_for_the_source(project):
    for number in range(300):
        project.write(f"inbox/{number:03}.csv", f"id,day\n{number},03/04/2031\n")
    assert "timeout" in project.run(FOLDER, timeout=1).error
    assert not is_in_place(project, "raw")


def test_ctrl_c_as_the_load_begins_ends_the_process(project):
    for number in range(FILES):
        project.write(f"inbox/{number:02}.csv", f"id,c{number}\n{number},1\n")
    project.declare("""
        import signal
        from headrace.engine.stages.early_load import EarlyLoad
        begin = EarlyLoad.begin
        EarlyLoad.begin = lambda self: (begin(self), signal.raise_signal(signal.SIGINT))
        class T(Pipeline):
            source, into = Files("inbox/*.csv"), Table("t")
    """)
    result = project.cli("run")
    assert (result.returncode, "stopped by SIGINT" in result.stderr) == (1, True)
