"""ClickHouse as servers are set up: with options in the URL, limits, replicas, and one warehouse connection."""

import os

import pytest
from clickhouse_connect.driver.exceptions import DatabaseError, OperationalError, ProgrammingError

from headrace import ClickHouseTable, Files
from headrace.clients.postgres.connection import one
from headrace.destinations.clickhouse import relation
from headrace.destinations.clickhouse.errors import explained
from headrace.destinations.clickhouse.server import Server
from headrace.destinations.clickhouse.session import Session
from headrace.errors import HeadraceError, NoConnectionFree, TransientError
from headrace.system.locks import is_locked
from headrace.warehouse import ledger as ledgers
from support.clickhouse import PASSWORD, ClickHouse

FOLDER = Files("in/*.csv")
MIRROR = ClickHouseTable("t", mode="mirror")


@pytest.fixture
def house(project):
    return ClickHouse(project)


def load(project, *ids, **options):
    project.write("in/a.csv", "".join(f"{value}\n" for value in ("id", *ids)))
    return project.run(FOLDER, MIRROR, **options)


def ids(house):
    return house.column("SELECT id FROM t ORDER BY id")


def skip_statements(monkeypatch, words):
    run = Session.run
    monkeypatch.setattr(Session, "run", lambda session, statement: words in statement or run(session, statement))


def test_a_server_takes_the_urls_options_and_drops_scratch_tables_of_any_size(project, house, clickhouse_server):
    url = os.environ["CLICKHOUSE_URL"]
    house.execute("CREATE DATABASE market")
    place = url.rpartition("@")[2]
    options = "database=market&max_threads=3&connect_timeout=5&limit=1&query_limit=1"
    os.environ["CLICKHOUSE_URL"] = f"http://{place}/?user=etl&password={PASSWORD}&{options}"
    for values in ([1, 2], [2, 3]):
        assert load(project, *values).error == ""
        assert ids(house) == values
    assert house.rows("SELECT name, getSetting('max_threads') FROM system.tables WHERE database = 'market'") == [
        ("t", 3)
    ]

    for option, message in {
        "max_thread=3": "Take that option out of CLICKHOUSE_URL.",
        "connect_timeout=soon": "Invalid value 'soon' for option connect_timeout.",
        "settings=1": "Fix or remove the option settings.",
        "secure=true": "names a port with TLS",
        "sslmode=require": "For TLS, begin the URL with https://.",
    }.items():
        os.environ["CLICKHOUSE_URL"] = f"{url}?{option}"
        outcome = load(project, 4, retries=0)
        assert message in f"{outcome.error} {outcome.way_on}"
        assert PASSWORD not in f"{outcome.error} {outcome.way_on}"


@pytest.mark.parametrize(
    ("error", "kind", "way_on"),
    [
        (DatabaseError("it's necessary to have the grant SELECT ON system.parts", code=497), HeadraceError, "Grant"),
        (DatabaseError("Timeout exceeded: elapsed 9 ms, maximum: 8 ms", code=159), HeadraceError, "max_execution_time"),
        (DatabaseError("Table or Partition was not dropped.", code=359), HeadraceError, "max_table_size_to_drop"),
        (DatabaseError("Too many simultaneous queries", code=202), NoConnectionFree, "Raise that limit"),
        (ProgrammingError("Setting alter_sync is readonly"), HeadraceError, "change that setting"),
        (DatabaseError("HTTP driver received HTTP status 404"), HeadraceError, "Fix that, or CLICKHOUSE_URL"),
        (OperationalError("HTTP driver received HTTP status 503"), TransientError, "Check the server"),
    ],
)
def test_only_a_fault_that_may_pass_is_tried_again(error, kind, way_on):
    os.environ["CLICKHOUSE_URL"] = "http://127.0.0.1"
    found = explained(error, Server.configured())
    assert type(found) is kind
    assert way_on in found.way_on


def test_rows_arrive_though_the_table_skips_an_attached_part(project, house, monkeypatch):
    """As a replicated table does, which cannot run here."""
    house.execute("CREATE TABLE t (id Int64) ENGINE = MergeTree PARTITION BY id % 2 ORDER BY id")
    skip_statements(monkeypatch, "ATTACH PARTITION ID '1'")
    for values in ([1, 1, 2], [1, 1, 1, 2, 3, 4]):
        assert load(project, *values, adopt=True).error == ""
        assert ids(house) == values


@pytest.mark.parametrize(
    ("values", "problem"),
    [
        ([1], "holds 2 rows of this load, and should hold 1."),
        ([1, 2, 3], "holds 2 rows of this load, and should hold 3."),
    ],
)
def test_a_wrong_count_after_the_write_fails_the_load(project, house, monkeypatch, values, problem):
    load(project, 1, 2)
    with monkeypatch.context() as patch:
        skip_statements(patch, " PARTITION ID ")
        insert = Session.insert
        patch.setattr(Session, "insert", lambda session, sql: "INTO `default`.`t`" in sql or insert(session, sql))
        assert load(project, *values, retries=0).error == f"default.t {problem}"
    load(project, *values)
    assert ids(house) == values


def test_a_load_needs_one_warehouse_connection_and_leaves_it_as_it_was(project, house, warehouse, monkeypatch):
    pooler = warehouse.server.pooler("default_pool_size = 1\nquery_wait_timeout = 10")
    os.environ["WAREHOUSE_URL"] = warehouse.server.url(warehouse.name, pooler=pooler)
    settings, commit = [], ledgers.commit_so_far

    def watched(cursor, ledger):
        settings.append(one(cursor, "SHOW lock_timeout"))
        commit(cursor, ledger)
        settings.append(one(cursor, "SHOW lock_timeout"))

    monkeypatch.setattr(ledgers, "commit_so_far", watched)
    for values in ([1], [2]):
        assert load(project, *values, retries=0).error == ""
        assert ids(house) == values
    assert settings == ["30s", "30s"]
    locks = "SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database WHERE locktype = 'advisory'"
    assert warehouse.value(f"{locks} AND datname = current_database()") == 0


def test_the_warehouse_is_not_awaited_while_the_embedded_engine_is_held(project, house, monkeypatch):
    house.execute("CREATE TABLE t (id Int64) ENGINE = MergeTree ORDER BY id")
    held = []

    def watched(*arguments):
        held.append(is_locked(project.root / "data/clickhouse/headrace.lock"))
        return one(*arguments)

    monkeypatch.setattr(relation, "one", watched)
    assert load(project, 1).error == "Headrace did not create the ClickHouse table default.t."
    assert held == [False]


def test_a_second_run_neither_slips_in_nor_goes_on_with_the_ledger_it_read_before(project, warehouse, monkeypatch):
    load(project, 1)
    name, before = warehouse.rows("SELECT destination, generation FROM headrace.ledgers")[0]
    seen, commit = [], ledgers.commit_so_far

    def watched(cursor, ledger):
        commit(cursor, ledger)
        query = "SELECT pg_try_advisory_xact_lock(hashtextextended(%s, 0)), generation = %s FROM headrace.ledgers"
        seen.extend(warehouse.rows(query, [name, before]))

    monkeypatch.setattr(ledgers, "commit_so_far", watched)
    assert load(project, 2).error == ""
    assert seen == [(False, False)]
