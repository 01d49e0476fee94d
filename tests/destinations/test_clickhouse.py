"""ClickHouse tables, on the real engine."""

import os
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import count

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace import ClickHouseTable, Database, Files, Setting, Source, Text
from headrace.destinations.clickhouse.session import Session
from headrace.engine.target import Target
from headrace.errors import HeadraceError, UsageError
from support.clickhouse import PASSWORD, ClickHouse
from support.postgres import free_port

FOLDER = Files("in/*.csv")
BY_NAME = Files("in/*.csv", identity="name")
APPEND = ClickHouseTable("t")
MIRROR = ClickHouseTable("t", mode="mirror")
ENGINE = "ENGINE = MergeTree ORDER BY tuple()"


@pytest.fixture
def house(project):
    return ClickHouse(project)


def ids(house, table="t"):
    return house.column(f"SELECT id FROM {table} ORDER BY id")


def write_ids(project, name, *values):
    return project.write(f"in/{name}.csv", "".join(f"{value}\n" for value in ("id", *values)))


class Typed(Source):
    def __init__(self, **columns):
        self.table = pa.table(columns)

    def parts(self):
        return {"all": repr(self.table.to_pydict())}

    def read(self, names):
        yield "all", self.table


def test_a_new_table_is_typed_and_only_new_files_are_added(project, house):
    project.write(
        "in/a.csv",
        "id,price,day,at,sku,ok\n9007199254740993,0.10,2031-05-06,2031-05-06 07:08:09.5,007,true\n2,,,,it's,\n",
    )
    project.load(FOLDER, APPEND)
    assert house.types() == {
        "id": "Nullable(Int64)",
        "price": "Nullable(Decimal(38, 2))",
        "day": "Nullable(Date32)",
        "at": "Nullable(DateTime64(6, 'UTC'))",
        "sku": "Nullable(String)",
        "ok": "Nullable(Bool)",
    }
    assert house.texts() == [
        ("2", None, None, None, "it's", None),
        ("9007199254740993", "0.1", "2031-05-06", "2031-05-06 07:08:09.500000", "007", "true"),
    ]
    assert project.load(FOLDER, APPEND).state == "unchanged"
    write_ids(project, "b", 3)
    outcome = project.load(FOLDER, APPEND)
    assert (outcome.read, outcome.added, outcome.rows) == (1, 1, 3)
    assert house.column("SELECT name FROM system.tables WHERE database = 'default'") == ["t"]


def test_a_postgres_table_is_mirrored_with_its_values(project, house, source):
    source.execute(
        r"""CREATE TABLE s (n numeric, m numeric(9,2), f float8, b bytea, u uuid, z timestamptz, a text[], d date);
        INSERT INTO s VALUES (0.000000000123, 1.5, 'NaN', '\x00ff', '00000000-0000-0000-0000-00000000000a',
            '2031-01-01 01:00+02', '{"a,b",NULL}', '2031-01-01'), (1e39, NULL, '-Infinity', '', NULL, NULL, NULL, NULL),
            (1, 1, 1, NULL, NULL, NULL, NULL, 'infinity')"""
    )
    assert project.load(Database("s"), APPEND).reasons == {"d does not fit ClickHouse's Date32": 1}
    uuid = "00000000-0000-0000-0000-00000000000a"
    assert house.rows("SELECT toString(n), toString(m), toString(f), hex(b), u, z, a FROM t ORDER BY n") == [
        ("0.000000000123", "1.5", "nan", "00FF", uuid, "2030-12-31 23:00:00.000000", '{"a,b",NULL}'),
        (str(10**39), None, "-inf", "", None, None, None),
    ]
    source.execute("DELETE FROM s WHERE n = 1e39")
    outcome = project.load(Database("s"), APPEND)
    assert (outcome.added, outcome.removed, house.column("SELECT count() FROM t")) == (0, 1, [1])


def test_a_mirror_writes_only_what_differs_and_heals(project, house):
    write_ids(project, "a", 1, 1, 1, 2)
    gone = write_ids(project, "b", 3)
    project.load(FOLDER, MIRROR)
    first = house.column("SELECT DISTINCT created_at FROM t WHERE id = 1")
    write_ids(project, "a", 1, 1, 4)
    gone.unlink()
    outcome = project.load(FOLDER, MIRROR)
    assert (outcome.added, outcome.removed, ids(house)) == (1, 3, [1, 1, 4])
    assert house.column("SELECT DISTINCT created_at FROM t WHERE id = 1") == first
    house.execute("OPTIMIZE TABLE t FINAL")
    assert project.load(FOLDER, MIRROR).state == "unchanged"
    for edit in (
        "ALTER TABLE t UPDATE id = 5 WHERE id = 4",
        "INSERT INTO t (id) VALUES (9)",
        "DELETE FROM t WHERE id = 1",
    ):
        house.execute(edit)
        project.load(FOLDER, MIRROR)
        assert ids(house) == [1, 1, 4]


def test_a_dropped_table_is_reloaded(project, house):
    write_ids(project, "a", 1)
    project.load(FOLDER, ClickHouseTable("my db.t"))
    house.execute("DROP DATABASE `my db`")
    project.load(FOLDER, ClickHouseTable("my db.t"))
    assert ids(house, "`my db`.t") == [1]


def test_columns_are_added_and_widened_and_no_value_changes(project, house):
    project.write("in/a.csv", "qty,day,later\n3,2031-01-02,\n")
    project.load(FOLDER, APPEND)
    project.write("in/b.csv", "qty,day,later,note\n2.5,2031-01-03 04:05:06,7,x\n")
    notes = project.load(FOLDER, APPEND).notes
    assert "The column qty changed from Int64 to Decimal(38, 1)." in notes
    assert "The column note was added, as String." in notes
    project.write("in/c.csv", "qty\n0.125\n4\nmany\n")
    assert project.load(FOLDER, APPEND).rejected == 1
    assert house.types()["later"] == "Nullable(Int64)"
    assert house.texts() == [
        ("0.125", None, None, None),
        ("2.5", "2031-01-03 04:05:06.000000", "7", "x"),
        ("3", "2031-01-02 00:00:00.000000", None, None),
        ("4", None, None, None),
    ]


def test_a_mirror_has_the_types_of_a_fresh_load(project, house):
    for value, type_ in (("x", "String"), ("1", "Int64"), ("1.5", "Decimal(38, 1)"), ("2", "Int64"), ("y", "String")):
        project.write("in/a.csv", f"id,v\n1,{value}\n")
        project.load(FOLDER, MIRROR)
        assert (house.types()["v"], house.texts()) == (f"Nullable({type_})", [("1", value)])


def test_the_guards_of_a_mirror_leave_it_as_it_was(project, house):
    project.write("in/a.csv", "id,name\n1,Ann\n")
    project.load(FOLDER, MIRROR)
    for content, problem in (("id,name\n", "from 1 rows to 0"), ("id,age\n1,5\n", "would lose the column name")):
        project.write("in/a.csv", content)
        outcome = project.run(FOLDER, MIRROR)
        assert problem in outcome.error
        assert "--allow-shrink" in outcome.way_on
        assert (list(house.types()), house.texts()) == (["id", "name"], [("1", "Ann")])
    project.load(FOLDER, MIRROR, allow_shrink=True)
    assert (list(house.types()), house.texts()) == (["id", "age"], [("1", "5")])


def test_f17_an_overwritten_file_holds_up_only_itself(project, house):
    write_ids(project, "today", 1)
    project.load(FOLDER, APPEND)
    write_ids(project, "today", 2)
    write_ids(project, "other", 3)
    assert "would remove 1 of the rows" in project.run(FOLDER, APPEND).error
    assert ids(house) == [1, 3]
    project.load(FOLDER, APPEND, allow_shrink=True)
    assert ids(house) == [2, 3]


def test_a_dry_run_counts_and_changes_nothing(project, house):
    write_ids(project, "a", 1, 2)
    assert project.load(FOLDER, MIRROR, dry_run=True).added == 2
    assert house.column("SELECT name FROM system.tables WHERE database = 'default'") == []
    project.load(FOLDER, MIRROR)
    write_ids(project, "a", 2, 3, 4.5)
    outcome = project.load(FOLDER, MIRROR, dry_run=True)
    assert (outcome.added, outcome.removed, ids(house), house.types()) == (2, 1, [1, 2], {"id": "Nullable(Int64)"})


def test_an_existing_table_needs_adopt_and_keeps_its_rows_and_its_looks(project, house):
    house.execute(
        "CREATE TABLE t (ID UInt32, StartPrice Decimal(9,2), Venue LowCardinality(String), Seen Date DEFAULT today(),"
        " Twice UInt64 MATERIALIZED ID * 2, INDEX v Venue TYPE set(9))"
        " ENGINE = MergeTree PARTITION BY ID % 2 ORDER BY ID;"
        " INSERT INTO t VALUES (1, 1.5, 'a', '2020-01-01'), (1, 1.5, 'a', '2020-01-01'), (2, 2, 'b', '2020-01-01')"
    )
    project.write("in/a.csv", 'ID,StartPrice,Venue\n1,1.50,a\n3,3.25,""\n')
    outcome = project.run(FOLDER, APPEND)
    assert (outcome.error, "--adopt" in outcome.way_on) == (
        "Headrace did not create the ClickHouse table default.t.",
        True,
    )
    outcome = project.load(FOLDER, APPEND, adopt=True)
    assert (outcome.added, outcome.notes) == (1, [])
    house.execute("INSERT INTO t VALUES (5, 5, 'e', '2020-01-01')")
    project.write("in/a.csv", "ID,StartPrice,Venue\n4,4,d\n")
    project.load(BY_NAME, APPEND)
    assert house.rows("SELECT * EXCEPT Seen, Twice, Seen = '2020-01-01' FROM t ORDER BY ID") == [
        (1, 1.5, "a", 2, 1),
        (2, 2, "b", 4, 1),
        (4, 4, "d", 8, 0),
        (5, 5, "e", 10, 1),
    ]


def test_an_adopted_mirror_equals_the_source(project, house):
    house.execute(f"CREATE TABLE t (id Int8) {ENGINE}; INSERT INTO t VALUES (1), (2)")
    write_ids(project, "a", 2, 3)
    outcome = project.load(FOLDER, MIRROR, adopt=True)
    assert (outcome.added, outcome.removed, ids(house)) == (1, 1, [2, 3])


def test_a_lost_ledger_costs_no_row_and_doubles_none(project, house, warehouse):
    vanishing = write_ids(project, "a", 1)
    write_ids(project, "b", 2)
    project.load(FOLDER, APPEND)
    vanishing.unlink()
    warehouse.execute("DROP SCHEMA headrace CASCADE")
    assert "--adopt" in project.run(FOLDER, APPEND).way_on
    project.load(FOLDER, APPEND, adopt=True)
    assert ids(house) == [1, 2]


def test_a_warehouse_restored_from_a_backup_costs_no_row_and_doubles_none(project, house, warehouse):
    write_ids(project, "a", 1)
    project.load(FOLDER, APPEND)
    vanishing = write_ids(project, "b", 2)
    write_ids(project, "c", 3)
    project.load(FOLDER, APPEND)
    vanishing.unlink()
    warehouse.execute(
        "DELETE FROM headrace.parts WHERE id > 1; UPDATE headrace.ledgers SET last_part = 1, generation = 'x'"
    )
    run_until_killed(project, FOLDER, APPEND, 2)
    for force in (False, True):
        project.load(FOLDER, APPEND, force=force)
        assert ids(house) == [1, 2, 3]


def test_a_materialized_view_sees_each_row_once(project, house):
    house.execute(
        f"CREATE TABLE t (id Int64) {ENGINE}; CREATE TABLE seen (id Int64) {ENGINE};"
        " CREATE MATERIALIZED VIEW v TO seen AS SELECT id FROM t; INSERT INTO t VALUES (1)"
    )
    for values in ((1, 2), (1, 2, 3)):
        write_ids(project, "a", *values)
        project.load(FOLDER, APPEND, adopt=True, force=True)
        assert ids(house, "seen") == ids(house) == list(values)


@pytest.mark.parametrize(
    ("definition", "problem"),
    [
        ("(id Int64) ENGINE = SummingMergeTree ORDER BY id", "The engine of default.t is SummingMergeTree"),
        (f"(id Int64, day Date) {ENGINE}", "The rows have no column day"),
        (f"(id Array(Int64)) {ENGINE}", "cannot fill the column id of default.t, which is Array(Int64)."),
        (f"(id Int64, CONSTRAINT small CHECK id < 2) {ENGINE}", "small"),
        (f"(id Date) {ENGINE}", "id does not fit ClickHouse's Date (2)"),
    ],
)
def test_a_table_that_cannot_take_the_rows_stops_the_run(project, house, definition, problem):
    house.execute(f"CREATE TABLE t {definition}")
    write_ids(project, "a", 1, 2)
    assert problem in project.run(FOLDER, APPEND, adopt=True).error
    assert ids(house) == []


@pytest.mark.parametrize("type_", [None, "Date", "Date32", "DateTime", "DateTime64(3, 'Europe/Oslo')"])
def test_f16_far_dates_arrive_unchanged_or_are_rejected(project, house, warehouse, type_):
    if type_:
        house.execute(f"CREATE TABLE t (day {type_}) {ENGINE}")
    days = ["1931-05-06", "2031-05-06", "9999-12-31"]
    project.write("in/a.csv", "\n".join(["day", *days]))
    project.load(FOLDER, APPEND, adopt=True)
    loaded = [day[:10] for (day,) in house.texts()]
    rejected = [original["day"] for *_, original in warehouse.rejects()]
    assert sorted(loaded + rejected) == days
    assert "2031-05-06" in loaded
    assert type_ not in ("Date", "DateTime") or len(rejected) == 2


def test_f20_a_gap_is_null_or_rejected_and_floats_become_exact_decimals(project, house, warehouse):
    house.execute(f"CREATE TABLE t (day Date, n Int32, price Decimal(9,2), maybe Nullable(Date)) {ENGINE}")
    day = date(2031, 1, 2)
    rows = Typed(day=[day, day, None, day], n=[1, 2, 3, None], price=[0.29, 19.99, 1, 1], maybe=[None, day, day, day])
    outcome = project.load(rows, APPEND, adopt=True)
    assert house.texts() == [("2031-01-02", "1", "0.29", None), ("2031-01-02", "2", "19.99", "2031-01-02")]
    assert (outcome.read, outcome.rejected, outcome.rows) == (4, 2, 2)
    assert [reason for _, _, reason, _ in warehouse.rejects()] == [
        "day is missing, and its column in ClickHouse is not Nullable",
        "n is missing, and its column in ClickHouse is not Nullable",
    ]


@pytest.mark.parametrize("type_", ["String", "LowCardinality(String)", "String DEFAULT 'none'"])
def test_f20_null_is_never_taken_for_empty_text(project, house, warehouse, type_):
    house.execute(f"CREATE TABLE t (id Int64, note {type_}) {ENGINE}")
    project.load(Typed(id=[1, 2], note=["", None]), APPEND, adopt=True)
    assert house.texts() == [("1", "")]
    assert [reason for _, _, reason, _ in warehouse.rejects()] == [
        "note is missing, and its column in ClickHouse is not Nullable"
    ]


@pytest.mark.parametrize("into", [APPEND, MIRROR])
def test_a_string_column_gets_a_files_text_as_it_is(project, house, into):
    house.execute(f"CREATE TABLE t (id Int64, UnitPrice String, day String, ok String) {ENGINE}")
    house.execute("INSERT INTO t VALUES (1, '1.5', '25/03/2031', 'yes')")
    project.write("in/a.csv", "id,UnitPrice,day,ok\n1,1.5,25/03/2031,yes\n2,2.25,,no\n")
    assert project.load(FOLDER, into, adopt=True).added == 1
    project.write("in/b.csv", "id,UnitPrice,day,ok\n3,n/a,,\n")
    assert project.load(FOLDER, into).rejected == 0
    assert house.texts() == [("1", "1.5", "25/03/2031", "yes"), ("2", "2.25", "", "no"), ("3", "n/a", "", "")]


def test_a_null_in_json_is_no_empty_cell(project, house):
    house.execute(f"CREATE TABLE t (id Int64, note String) {ENGINE}")
    project.write("in/a.jsonl", '{"id": 1, "note": "a"}\n{"id": 2, "note": null}\n')
    assert project.load(Files("in/*.jsonl"), APPEND, adopt=True).rejected == 1


NOON = datetime(2031, 7, 1, 12)


@pytest.mark.parametrize(
    ("type_", "fitting", "misfits"),
    [
        ("UInt8", {255: "255", 0: "0"}, [256, -1]),
        ("UInt8", {True: "1", False: "0"}, []),
        ("Int64", {3.0: "3", 1e15: "1000000000000000", -0.0: "0"}, [2.5, 1e19, float("nan")]),
        ("Decimal(9,2)", {Decimal("1.100"): "1.1", Decimal(100): "100"}, [Decimal("0.291"), Decimal("10000000")]),
        ("Decimal(18,10)", {1e-7: "0.0000001"}, [1e-50, float("inf")]),
        ("Float64", {2**53: "9007199254740992"}, [2**53 + 1]),
        ("Float32", {0.29: "0.29", 1e-7: "1e-7", float("inf"): "inf"}, [0.1234567890123, 1e300]),
        ("Bool", {1: "true"}, [2]),
        ("Date", {datetime(2031, 7, 1): "2031-07-01"}, [NOON]),
        ("DateTime('Europe/Oslo')", {NOON: "2031-07-01 12:00:00"}, [NOON.replace(microsecond=5)]),
        (
            "DateTime('Europe/Oslo')",
            {NOON.replace(tzinfo=UTC): "2031-07-01 14:00:00"},
            [datetime(1931, 1, 1, tzinfo=UTC)],
        ),
        ("Enum8('a' = 1)", {"a": "a"}, ["b", "1"]),
        ("FixedString(2)", {"ab": "ab"}, ["abc"]),
        ("IPv4", {"192.0.2.1": "192.0.2.1"}, ["192.0.2"]),
    ],
)
def test_a_value_that_the_column_would_change_is_rejected(project, house, type_, fitting, misfits):
    house.execute(f"CREATE TABLE t (v {type_}) {ENGINE}")
    outcome = project.load(Typed(v=[*fitting, *misfits]), APPEND, adopt=True)
    assert ([text for (text,) in house.texts()], outcome.rejected) == (sorted(fitting.values()), len(misfits))


@pytest.mark.parametrize("has_view", [False, True])
def test_f21_rows_that_change_back_are_not_taken_for_a_repeat(project, house, has_view):
    house.execute(f"CREATE TABLE t (id Int64) {ENGINE} SETTINGS non_replicated_deduplication_window = 100")
    if has_view:
        house.execute(f"CREATE MATERIALIZED VIEW v {ENGINE} AS SELECT id FROM t")
    for values in ([1, 2], [3], [1, 2], [1, 2, 1, 2]):
        write_ids(project, "a", *values)
        project.load(BY_NAME, APPEND, adopt=True)
        assert ids(house) == sorted(values)


class Killed(HeadraceError):
    pass


def run_until_killed(project, source, into, statements):
    """Nothing more reaches ClickHouse after this many changes to the table, and the ledger is never written.

    Gives whether the table got all that the run had for it.
    """
    left, run = statements, Session.run

    def counted(session, statement):
        nonlocal left
        left -= statement.startswith(("ALTER TABLE", "CREATE TABLE `default`.`t`"))
        if left < 0:
            raise Killed("Killed.")
        run(session, statement)

    def record(*arguments):
        raise Killed("Killed.")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Session, "run", counted)
        patch.setattr(Target, "entry", record)
        assert project.run(source, into).error in ("Killed.", "")
    return left >= 0


def test_what_a_killed_run_took_from_a_half_written_file_leaves(project, house):
    write_ids(project, "a", 1)
    project.load(FOLDER, APPEND)
    write_ids(project, "b", 20, 3)
    assert run_until_killed(project, FOLDER, APPEND, 1)
    write_ids(project, "b", 20, 30)
    project.load(FOLDER, APPEND)
    assert ids(house) == [1, 20, 30]


def test_a_killed_first_load_doubles_nothing_though_ids_go_to_other_files(project, house):
    for statements in count():
        house.execute("DROP TABLE IF EXISTS t")
        (project.root / "in/a.csv").unlink(missing_ok=True)
        write_ids(project, "b", 2, 2)
        finished = run_until_killed(project, FOLDER, APPEND, statements)
        write_ids(project, "a", 1)
        project.load(FOLDER, APPEND)
        assert ids(house) == [1, 2, 2]
        if finished:
            break


@pytest.mark.parametrize("into", [APPEND, MIRROR], ids=["append", "mirror"])
def test_a_kill_at_any_statement_is_undone_when_the_file_changes_back(project, house, into):
    house.execute("CREATE TABLE t (id Int64) ENGINE = MergeTree PARTITION BY id % 3 ORDER BY id")
    write_ids(project, "a", 1, 2, 5)
    write_ids(project, "b", 4)
    project.load(BY_NAME, into, adopt=True)
    for statements in count():
        write_ids(project, "a", 3, 7)
        finished = run_until_killed(project, BY_NAME, into, statements)
        write_ids(project, "a", 1, 2, 5)
        project.load(BY_NAME, into)
        assert ids(house) == [1, 2, 4, 5]
        if finished:
            break
    assert statements == 3


def test_a_real_kill_between_the_insert_and_the_ledger_doubles_nothing(project, house):
    project.declare(
        """
        import os, signal
        class Dying(ClickHouseTable):
            def apply(self, change):
                applied = super().apply(change)
                if os.environ.get("DIE"):
                    os.kill(os.getpid(), signal.SIGKILL)
                return applied
        class T(Pipeline):
            source = Files("in/*.csv")
            into = Dying("t")
        """
    )
    write_ids(project, "a", 1)
    assert project.cli("run").returncode == 0
    write_ids(project, "b", 2)
    assert project.cli("run", env={"DIE": "1"}).returncode != 0
    assert ids(house) == [1, 2]
    assert project.cli("run").returncode == 0
    assert ids(house) == [1, 2]


def test_any_history_of_files_and_kills_leaves_a_mirror_exact(project, house):
    files = st.dictionaries(st.sampled_from("abc"), st.lists(st.integers(0, 3), min_size=1, max_size=4), min_size=1)

    @settings(max_examples=5)
    @given(files, files, st.integers(0, 1))
    def step(killed, final, statements):
        for state in (killed, final):
            for path in project.root.glob("in/*"):
                path.unlink()
            for name, values in state.items():
                write_ids(project, name, *values)
            if state is killed:
                run_until_killed(project, FOLDER, MIRROR, statements)
        project.load(FOLDER, MIRROR)
        assert ids(house) == sorted(value for values in final.values() for value in values)

    step()


def test_readers_see_a_mirror_whole_after_every_statement(project, house, monkeypatch):
    write_ids(project, "a", 1, 2)
    project.load(FOLDER, MIRROR)
    write_ids(project, "a", 2, 3)
    seen, run = set(), Session.run

    def watched(session, statement):
        run(session, statement)
        seen.add(tuple(session.one("SELECT arraySort(groupArray(id)) FROM t")))

    monkeypatch.setattr(Session, "run", watched)
    project.load(FOLDER, MIRROR)
    assert seen == {(1, 2), (2, 3)}


def test_a_row_that_someone_inserts_during_a_load_is_not_lost(project, house, monkeypatch):
    write_ids(project, "a", 1)
    project.load(BY_NAME, APPEND)
    write_ids(project, "a", 2)
    insert = Session.insert

    def with_company(session, statement):
        insert(session, statement)
        if "INNER JOIN" in statement:
            session.run("INSERT INTO t (id) VALUES (9)")

    with monkeypatch.context() as patch:
        patch.setattr(Session, "insert", with_company)
        assert project.run(BY_NAME, APPEND).error == "Someone else wrote to default.t during the load."
    project.load(BY_NAME, APPEND)
    assert ids(house) == [2, 9]


def test_a_server_is_filled_over_http(project, house, clickhouse_server):
    house.execute("CREATE DATABASE market")
    os.environ["CLICKHOUSE_URL"] += "/market"
    for values in ((1, 2), (2, 3)):
        write_ids(project, "a", *values)
        project.load(FOLDER, MIRROR, columns={"id": Text()})
        assert ids(house, "market.t") == list(map(str, values))
    assert not (project.root / "data/clickhouse").exists()

    os.environ["CLICKHOUSE_URL"] = os.environ["CLICKHOUSE_URL"].replace(PASSWORD, "wrong-pw")
    outcome = project.run(FOLDER, MIRROR)
    assert "Authentication failed" in outcome.error
    assert "CLICKHOUSE_URL" in outcome.way_on


def test_samples_never_reach_a_server(embedded_project, clickhouse_server):
    write_ids(embedded_project, "a", 1)
    outcome = embedded_project.run(Files(Setting("LAKE_URL", sample="in/*.csv")), APPEND)
    assert "samples never reach a configured ClickHouse" in outcome.error
    assert ClickHouse(embedded_project).types() == {}


@pytest.mark.parametrize(
    ("url", "problem"),
    [
        ("http://etl:hush-pw@127.0.0.1:{port}", "Error from ClickHouse at 127.0.0.1:"),
        ("tcp://etl:hush-pw@127.0.0.1:{port}", "CLICKHOUSE_URL is not the URL of ClickHouse's HTTP interface."),
        ("etl:hush-pw@127.0.0.1", "CLICKHOUSE_URL is not the URL of ClickHouse's HTTP interface."),
    ],
)
def test_a_bad_address_is_named_without_its_password(project, url, problem):
    os.environ["CLICKHOUSE_URL"] = url.format(port=free_port())
    write_ids(project, "a", 1)
    outcome = project.run(FOLDER, APPEND)
    assert outcome.error.startswith(problem)
    assert "hush" not in outcome.error + outcome.way_on


def test_a_missing_extra_names_the_command(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "clickhouse_connect", None)
    write_ids(project, "a", 1)
    assert "pip install 'clickhouse-connect[chdb]'" in project.run(FOLDER, APPEND).way_on


def test_merge_is_refused_when_declared():
    with pytest.raises(UsageError, match="append, mirror"):
        ClickHouseTable("t", mode="merge")
