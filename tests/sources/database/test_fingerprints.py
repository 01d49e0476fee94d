"""Each rule that page fingerprints rest on, with a change that would go unseen without it."""

import os
import threading
import time

import pytest

from headrace import Database
from headrace.engine.target import Target
from headrace.sources.database.postgres import pages
from support.postgres import Server
from support.project import wait_until

T = Database("t")
WAITING = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'relation' AND datname = current_database()"


def follows(project, source, warehouse, change):
    """Load, make the change, load again, and give the mirror's rows."""
    project.load(T)
    before = warehouse.texts("t")
    change() if callable(change) else source.execute(change)
    project.load(T)
    assert warehouse.texts("t") != before
    return warehouse.texts("t")


@pytest.mark.parametrize("declared", [T, Database("v"), Database(query="TABLE t")])
@pytest.mark.parametrize(
    "reload",
    [
        "TRUNCATE t; INSERT INTO t VALUES (2)",
        "DROP VIEW v; ALTER TABLE t ALTER id TYPE int USING id + 1; CREATE VIEW v AS TABLE t",
        "DROP TABLE t CASCADE; CREATE TABLE t AS SELECT 2 AS id; CREATE VIEW v AS TABLE t",
        "INSERT INTO spare VALUES (2); ALTER TABLE t RENAME TO old; ALTER TABLE spare RENAME TO t;"
        " CREATE OR REPLACE VIEW v AS TABLE t",
    ],
)
def test_the_snapshot_is_taken_after_the_lock(project, source, warehouse, declared, reload):
    source.execute("CREATE TABLE t AS SELECT 1 AS id; CREATE VIEW v AS TABLE t; CREATE TABLE spare (id int)")
    reloading = source.connect()
    reloading.cursor().execute(f"LOCK v; {reload}")
    thread = threading.Thread(target=lambda: (wait_until(lambda: source.value(WAITING)), reloading.commit()))
    thread.start()
    project.load(declared)
    thread.join()
    assert warehouse.texts("t") == [("2",)]


def test_listing_and_reading_share_a_snapshot(project, source, warehouse, monkeypatch):
    source.execute("CREATE TABLE t AS SELECT generate_series(1, 1000) AS id")
    before = source.texts("t")
    query = pages.LeafPages.query

    def after_a_change(*arguments):
        source.execute("UPDATE t SET id = -id")
        return query(*arguments)

    monkeypatch.setattr(pages.LeafPages, "query", after_a_change)
    project.load(T)
    assert warehouse.texts("t") == before


def test_twin_changes_in_two_partitions_do_not_cancel_out(project, source, warehouse):
    source.execute("""
        CREATE TABLE t (id int) PARTITION BY LIST (id);
        CREATE TABLE a PARTITION OF t FOR VALUES IN (1); CREATE TABLE b PARTITION OF t FOR VALUES IN (2)
    """)
    assert follows(project, source, warehouse, "INSERT INTO t VALUES (1), (2)") == [("1",), ("2",)]


def test_a_rewrite_that_keeps_positions_and_transaction_ids_is_seen(project, source, warehouse):
    source.execute("CREATE TABLE t AS SELECT generate_series(1000, 1, -1) AS id; CREATE INDEX by_id ON t (id)")
    project.load(T)
    source.execute("CLUSTER t USING by_id")
    source.execute("DELETE FROM t WHERE id = 1")
    outcome = project.load(T)
    assert (warehouse.texts("t"), outcome.added, outcome.removed) == (source.texts("t"), 0, 1)
    assert warehouse.value("SELECT count(DISTINCT created_at) FROM t") == 1


def test_a_restored_server_that_reuses_transaction_ids_is_seen(project, warehouse):
    first = Server()
    database = first.create_database()
    database.execute("CREATE TABLE t (word text)")
    second = Server(standby_of=first)
    second.stop("fast")
    (second.data / "standby.signal").unlink()
    second.start()
    try:
        ids = []
        for server, word in ((first, "lost"), (second, "kept")):
            os.environ["SOURCE_URL"] = database.url = server.url(database.name)
            ids += database.rows("INSERT INTO t VALUES (%s) RETURNING xmin::text, ctid", [word])
            project.load(T)
            assert warehouse.texts("t") == [(word,)]
        assert ids[0] == ids[1]
    finally:
        first.remove()
        second.remove()


@pytest.mark.parametrize(
    ("setup", "change", "expected"),
    [
        ("CREATE TABLE t AS SELECT 'sad'::mood AS a", "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'", "blue"),
        (
            "CREATE TABLE t AS SELECT '{\"(sad)\"}'::box2[] AS a",
            "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'",
            "{(blue)}",
        ),
        ("CREATE TABLE t AS SELECT '(sad)'::box2 AS a", "ALTER TYPE box2 ADD ATTRIBUTE other mood", "(sad,)"),
        ("CREATE TABLE t AS SELECT 'x' AS a", "ALTER TABLE t DROP a; ALTER TABLE t ADD a text DEFAULT 'y'", "y"),
        (
            "CREATE TABLE other (); CREATE TABLE t AS SELECT 'other'::regclass AS a",
            "ALTER TABLE other RENAME TO b",
            "b",
        ),
    ],
)
def test_values_that_change_with_no_row_touched(project, source, warehouse, setup, change, expected):
    source.execute("CREATE TYPE mood AS ENUM ('sad'); CREATE TYPE box2 AS (mood mood);" + setup)
    assert follows(project, source, warehouse, change) == [(expected,)]


def test_a_virtual_columns_new_expression_is_seen(project, source, warehouse):
    if int(source.value("SHOW server_version_num")) < 180000:
        pytest.skip("virtual columns came with PostgreSQL 18")
    source.execute("CREATE TABLE t (a int, b int GENERATED ALWAYS AS (a + 1) VIRTUAL); INSERT INTO t VALUES (1)")
    assert follows(project, source, warehouse, "ALTER TABLE t ALTER b SET EXPRESSION AS (a + 2)") == [("1", "3")]


def test_a_foreign_partition_is_hashed_by_content(project, source, warehouse):
    file = source.server.folder / f"{source.name}.csv"
    file.write_text("1\n")
    source.execute(f"""
        CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
        CREATE TABLE t (id int) PARTITION BY LIST (id);
        CREATE FOREIGN TABLE f PARTITION OF t DEFAULT SERVER files OPTIONS (filename '{file}')
    """)
    assert follows(project, source, warehouse, lambda: file.write_text("2\n")) == [("2",)]


@pytest.fixture
def quiet():
    """A source on a server that nothing else writes to."""
    server = Server("fsync = off\nautovacuum = off")
    database = server.create_database()
    os.environ["SOURCE_URL"] = database.url
    yield database
    server.remove()


def test_a_quiet_server_is_not_scanned(project, quiet, monkeypatch):
    quiet.execute("CREATE TABLE t AS SELECT 1 AS id")
    project.load(T)
    quiet.execute("CREATE TABLE other ()")
    project.load(T)
    monkeypatch.delattr(pages.Pages, "parts")
    assert project.load(T).state == "unchanged"


def test_a_view_changes_on_a_quiet_server(project, quiet, warehouse):
    quiet.execute("CREATE VIEW t AS SELECT now()")
    assert len(follows(project, quiet, warehouse, lambda: time.sleep(0.01))) == 1


def test_row_security_may_show_a_row_with_no_commit(project, quiet, warehouse):
    quiet.execute(f"""
        CREATE TABLE t AS SELECT 1 AS id; CREATE ROLE {quiet.name} LOGIN; GRANT SELECT ON t TO {quiet.name};
        ALTER TABLE t ENABLE ROW LEVEL SECURITY;
        CREATE FUNCTION is_open() RETURNS boolean SECURITY DEFINER
            RETURN (pg_stat_file('{quiet.server.folder}/open', true)).size IS NOT NULL;
        CREATE POLICY shown ON t USING (is_open())
    """)
    os.environ["SOURCE_URL"] = quiet.server.url(quiet.name, user=quiet.name)
    assert follows(project, quiet, warehouse, lambda: (quiet.server.folder / "open").touch()) == [("1",)]


def test_parts_of_several_pages(project, source, warehouse, monkeypatch):
    monkeypatch.setattr(pages, "_SPANS", {0: 1, 4: 4, 12: 16, 1 << 32: 0})
    source.execute("CREATE TABLE t AS SELECT generate_series(1, 10000) AS id")
    assert follows(project, source, warehouse, "UPDATE t SET id = 0 WHERE id IN (1500, 9000)") == source.texts("t")


def test_a_read_gives_way_to_ddl_that_waits_for_it_and_begins_again(project, source, warehouse):
    source.execute("CREATE TABLE base AS SELECT 60 AS id; CREATE VIEW t AS SELECT id, pg_sleep(id)::text FROM base")
    reading = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
    alter = "SET lock_timeout = '20s'; ALTER TABLE base ADD name text; UPDATE base SET id = 0"
    thread = threading.Thread(target=lambda: (wait_until(lambda: source.value(reading)), source.execute(alter)))
    thread.start()
    project.load(T)
    thread.join()
    assert warehouse.column("SELECT id FROM t") == [0]


def test_a_table_that_a_function_reads_is_rewritten_during_the_run(project, source, warehouse, monkeypatch):
    source.execute("""
        CREATE TABLE base AS SELECT generate_series(1, 3) AS id;
        CREATE FUNCTION ids() RETURNS SETOF int LANGUAGE plpgsql STABLE AS 'BEGIN RETURN QUERY TABLE base; END';
        CREATE VIEW t AS SELECT 0 AS id UNION ALL SELECT ids()
    """)
    make_plan, once = Target.make_plan, ["ALTER TABLE base ALTER id TYPE int USING id + 0"]

    def after_a_rewrite(*given, **more):
        if once:
            source.execute(once.pop())
        make_plan(*given, **more)

    monkeypatch.setattr(Target, "make_plan", after_a_rewrite)
    assert (project.load(T).rows, warehouse.texts("t")) == (4, source.texts("t"))
