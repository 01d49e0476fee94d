"""An error from a server names its true cause."""

import os
import threading

import pytest

from headrace import Database
from support.postgres import Db, Server
from support.project import wait_until


def test_a_typo_in_a_warehouse_query_keeps_the_servers_hint(project, warehouse):
    warehouse.execute("CREATE TABLE a (amount int)")
    outcome = project.run(Database(query="SELECT amuont FROM a", connection="warehouse"))
    assert outcome.error == 'Error from the warehouse: column "amuont" does not exist.'
    assert outcome.way_on == 'Perhaps you meant to reference the column "a.amount". Fix the pipeline\'s `source`.'


@pytest.mark.parametrize(
    ("name", "way_on"),
    [
        ("t", "Grant this user SELECT on it, and USAGE on its schema."),
        ("closed.t", "Grant this user SELECT on it, and USAGE on its schema."),
        ("faulty", "Fix the view or query, or the value that it fails on."),
    ],
)
def test_only_a_missing_privilege_asks_for_a_grant(project, source, name, way_on):
    source.execute(f"""
        CREATE TABLE t AS SELECT 0 AS id; CREATE SCHEMA closed CREATE TABLE t (id int);
        CREATE VIEW faulty AS SELECT 1 / id AS x FROM t;
        CREATE ROLE {source.name} LOGIN; GRANT SELECT ON faulty, closed.t TO {source.name}
    """)
    os.environ["SOURCE_URL"] = source.server.url(source.name, user=source.name)
    assert project.run(Database(name)).way_on == way_on


@pytest.mark.parametrize(
    ("parameters", "error", "way_on"),
    [
        ("pgbouncer=true&sslmode=disable&connection_limit=1", "", ""),
        ("ssl-mode=REQUIRED", "ssl-mode", "For TLS, write sslmode=require or sslmode=verify-full."),
        ("currentSchema=shop", "currentSchema", "Take it out."),
    ],
)
def test_a_parameter_for_another_client_is_ignored_or_named(project, source, parameters, error, way_on):
    source.execute("CREATE TABLE t (id int)")
    os.environ["SOURCE_URL"] += f"?{parameters}"
    outcome = project.run(Database("t"))
    expected = error and f"SOURCE_URL has the parameter {error}, which PostgreSQL does not know."
    assert (outcome.error, outcome.way_on) == (expected, way_on)


def test_a_pooler_that_allows_no_transactions_is_named(project, source):
    source.execute("CREATE TABLE t (id int)")
    os.environ["SOURCE_URL"] = source.server.url(source.name, pooler=source.server.pooler("pool_mode = statement"))
    assert project.run(Database("t")).way_on == "Use the pooler's transaction or session mode."


def test_a_standby_that_cancels_the_read_names_the_settings(project):
    primary = Server()
    database = primary.create_database()
    database.execute("CREATE TABLE base AS SELECT 1 AS id; CREATE VIEW t AS SELECT id, pg_sleep(60)::text FROM base")
    standby = Server("max_standby_streaming_delay = 0", standby_of=primary)
    os.environ["SOURCE_URL"] = standby.url(database.name)

    def remove_what_it_reads():
        napping = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
        wait_until(lambda: Db(standby.url(database.name)).value(napping))
        database.execute("DELETE FROM base")
        database.execute("VACUUM (TRUNCATE off) base")

    try:
        (thread := threading.Thread(target=remove_what_it_reads)).start()
        assert "set hot_standby_feedback = on" in project.run(Database("t")).way_on
        thread.join()
    finally:
        standby.remove()
        primary.remove()
