"""A run lives within a source's limits, and leaves its other clients alone."""

import os
import threading
from contextlib import closing

import psycopg2
import pytest

from headrace import Database, Table
from headrace.sources.database.postgres import pages, scan, time_limit
from support.postgres import UNUSUAL, direct
from support.project import wait_until
from support.proxy import CountingProxy

T = Database("t")
IS_NAPPING = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"


@pytest.fixture(params=["SELECT ON t", "SELECT ON ALL TABLES IN SCHEMA public"])
def grants(request, monkeypatch):
    """With the second, partitions are read by their own names, however small."""
    monkeypatch.setattr(pages, "_PAGES_WORTH_A_QUERY", 0)
    return request.param


def as_reader(source, grants="SELECT ON t", options=""):
    source.execute(f"CREATE ROLE {source.name} LOGIN {options}; GRANT {grants} TO {source.name}")
    os.environ["SOURCE_URL"] = source.server.url(source.name, user=source.name)


def partitioned(source, count, rows):
    source.execute("CREATE TABLE t (id int, word text) PARTITION BY HASH (id)")
    one = (
        "CREATE TABLE t{0} PARTITION OF t FOR VALUES WITH (MODULUS {1}, REMAINDER {0}) WITH (autovacuum_enabled = off);"
    )
    source.execute("".join(one.format(number, count) for number in range(count)))
    source.execute(f"INSERT INTO t SELECT n, repeat('x', 300) FROM generate_series(1, {rows}) n")


def test_no_setting_is_left_for_a_poolers_other_clients(project, source, warehouse):
    source.execute("CREATE TABLE t AS SELECT 1234567.9::real AS x, now() AS at; CREATE VIEW v AS TABLE t")
    pooler = source.server.pooler("default_pool_size = 1")
    urls = {}
    for name, database in {"SOURCE_URL": source, "WAREHOUSE_URL": warehouse}.items():
        database.set(**UNUSUAL, idle_session_timeout="1h")
        os.environ[name] = urls[name] = database.server.url(database.name, pooler=pooler) + "?pgbouncer=true"

    def sessions():
        for url in urls.values():
            with closing(psycopg2.connect(url.partition("?")[0])) as connection, connection.cursor() as cursor:
                cursor.execute(
                    "SELECT pg_backend_pid(), name, setting FROM pg_settings WHERE name <> 'application_name'"
                )
                yield from cursor
                connection.rollback()

    before = set(sessions())
    for name in ("t", "v"):
        project.load(Database(name), Table(name), name=name)
        assert warehouse.texts(name) == source.texts(name)
    assert [project.cli(*command).returncode for command in (["status"], ["sql", "TABLE t"])] == [0, 0]
    assert before <= set(sessions())  # a library that was loaded adds settings of its own


@pytest.mark.parametrize("declared", [{"table": "a"}, {"query": "TABLE a"}])
def test_a_source_and_a_warehouse_may_share_a_pool_of_one(project, warehouse, declared):
    warehouse.execute("CREATE TABLE a AS SELECT n AS id, repeat('x', 500) AS word FROM generate_series(1, 30000) n")
    pooler = warehouse.server.pooler("default_pool_size = 1\nquery_wait_timeout = 20")
    os.environ["WAREHOUSE_URL"] = warehouse.server.url(warehouse.name, pooler=pooler)
    source = Database(**declared, connection="warehouse")
    assert project.load(source).rows == 30_000
    warehouse.execute("DELETE FROM a WHERE id = 7")
    assert (project.load(source).removed, project.load(source).state) == (1, "unchanged")


def test_one_connection_is_enough_for_a_long_read(project, source, warehouse):
    source.execute("CREATE VIEW t AS SELECT pg_sleep(0.6)::text AS nap")
    as_reader(source, options="CONNECTION LIMIT 1")
    assert project.load(T).rows == 1


def test_a_read_goes_on_beside_an_index_that_is_built_concurrently(project, source):
    source.execute("CREATE TABLE other AS SELECT 1 AS id; CREATE VIEW t AS SELECT pg_sleep(0.9)::text AS nap")
    index = "CREATE INDEX CONCURRENTLY ON other (id)"
    thread = threading.Thread(target=lambda: (wait_until(lambda: source.value(IS_NAPPING)), source.execute(index)))
    thread.start()
    assert project.load(T).rows == 1
    thread.join()


def test_a_view_that_takes_longer_than_a_statement_may_is_read_in_pieces(project, source, warehouse):
    source.execute(r"""
        CREATE TABLE kept AS SELECT n AS id, E'a\tb\\\n' AS word, NULL::date AS day FROM generate_series(1, 40) n;
        CREATE VIEW t AS SELECT *, pg_sleep(0.015)::text AS nap FROM kept
    """)
    source.set(statement_timeout="500ms")
    project.load(T)
    assert warehouse.texts("t", ["id", "word", "day"]) == source.texts("kept")
    source.set(statement_timeout="0")
    assert project.load(T).state == "unchanged"


def test_a_query_whose_last_rows_are_far_slower_is_read_in_shorter_fetches(project, source, warehouse):
    source.set(statement_timeout="300ms")
    naps = "SELECT n, CASE WHEN n > 400 THEN pg_sleep(0.004)::text END AS nap FROM generate_series(1, 480) n"
    project.load(Database(query=naps))
    assert warehouse.column("SELECT n FROM t ORDER BY n") == list(range(1, 481))


def test_a_row_that_takes_longer_than_a_statement_may_names_the_setting(project, source):
    source.execute("CREATE VIEW t AS SELECT pg_sleep(60)::text AS nap")
    source.set(statement_timeout="300ms")
    assert project.run(T).way_on == "Raise it for this user: ALTER ROLE ... SET statement_timeout = '10min'."


def test_a_table_is_read_in_steps_that_shrink_until_they_fit(project, source, warehouse, monkeypatch, grants):
    monkeypatch.setattr(pages, "_SPANS", {0: 1, 5: 4, 13: 16, 1 << 32: 0})
    monkeypatch.setattr(time_limit, "_FIRST_STEP", 7)
    partitioned(source, 3, 3000)
    as_reader(source, grants)
    source.set(statement_timeout="400ms")
    sizes = []
    for kind in (pages.LeafPages, pages.ParentPages):

        def slow_at_first(self, parts, values, query=kind.query):
            sizes.append(len(parts))
            rows = query(self, parts, values)
            return rows if sizes[1:] else f"SELECT *, pg_sleep(9) FROM ({rows}) rows"

        monkeypatch.setattr(kind, "query", slow_at_first)
    project.load(T)
    assert (warehouse.texts("t"), sizes[1] < sizes[0]) == (source.texts("t"), True)
    source.set(statement_timeout="0")
    assert project.load(T).state == "unchanged"


@pytest.mark.parametrize("limit", [1, 2])
def test_a_second_connection_helps_a_long_scan_if_there_is_one(project, source, warehouse, monkeypatch, limit):
    source.execute("CREATE TABLE t AS SELECT generate_series(1, 9000) AS id")
    as_reader(source, options=f"CONNECTION LIMIT {limit}")
    project.load(T)
    monkeypatch.setattr(scan, "_PAGES_WORTH_HELP", 1)
    monkeypatch.setattr(scan, "_FIRST_STEP", 4)
    step, scanning = scan._Scan._step, set()

    def after_a_change(self, snapshot, places):
        source.execute("UPDATE t SET id = id + 1 WHERE id > 8900")
        scanning.add(snapshot)
        wait_until(lambda: len(scanning) == limit)
        return step(self, snapshot, places)

    source.execute("DELETE FROM t WHERE id = 1")
    before = source.texts("t")
    monkeypatch.setattr(scan._Scan, "_step", after_a_change)
    assert (project.load(T).read < 300, warehouse.texts("t")) == (True, before)


def test_a_warehouses_statement_timeout_does_not_end_a_load(project, source, warehouse):
    source.execute("CREATE TABLE t AS SELECT 1 AS id")
    project.load(T)
    warehouse.execute("ALTER TABLE t ADD CHECK (pg_sleep(0.5) IS NOT NULL) NOT VALID")
    warehouse.set(statement_timeout="300ms")
    source.execute("INSERT INTO t VALUES (2)")
    assert project.load(T).rows == 2


def test_partitions_cost_no_round_trips_and_each_page_is_read_once(project, source, warehouse, grants):
    partitioned(source, 100, 10_000)
    as_reader(source, grants)
    size = source.value("SELECT sum(pg_relation_size(relid)) / 8192 FROM pg_partition_tree('t')")

    def counted(what):
        return source.value(f"SELECT sum(pg_stat_get_{what}(relid)) FROM pg_partition_tree('t')")

    wait_until(lambda: counted("tuples_inserted") == 10_000)
    before = counted("blocks_fetched")
    with CountingProxy(source.server.port) as proxy:
        os.environ["SOURCE_URL"] = direct(os.environ["SOURCE_URL"]).replace(str(proxy.target), str(proxy.port))
        project.load(T)
    assert proxy.round_trips < 40
    wait_until(lambda: counted("blocks_fetched") >= before + 2 * size)
    assert counted("blocks_fetched") - before < 3 * size  # once to fingerprint it, and once to read it
    os.environ["SOURCE_URL"] = source.server.url(source.name, user=source.name)
    source.execute("UPDATE t SET word = 'new' WHERE id IN (5, 5000, 9999)")
    assert project.load(T).read < 200
    assert warehouse.texts("t") == source.texts("t")
