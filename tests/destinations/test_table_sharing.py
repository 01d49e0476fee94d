"""A table in a warehouse that other pipelines, subscribers and clients use too."""

import os
import re
from contextlib import closing

import pyarrow as pa
import pytest
from psycopg2.sql import Identifier

from headrace import Files, Table
from headrace.clients.postgres.connection import one
from headrace.destinations.postgres import second_connection
from headrace.destinations.postgres.encode import copy_batches
from headrace.destinations.postgres.load import TableLoad
from support.postgres import Server, direct
from support.project import REPOSITORY, wait_until

FILE = Files("t.csv")
IDENTITY = "SELECT relreplident FROM pg_class WHERE oid = 't'::regclass"
SCHEMAS = "SELECT nspname FROM pg_namespace WHERE nspname !~ '^pg_|^information_schema$' ORDER BY 1"


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_first_load_into_a_new_schema_holds_up_no_other(project, warehouse, monkeypatch, dry_run):
    project.write("t.csv", "id\n1\n")
    others, run = [], TableLoad.start

    def and_another_before_the_commit(load):
        applied = run(load)
        others.append(project.cli("load", "t.csv", "--into", "shop.other"))
        return applied

    monkeypatch.setattr(TableLoad, "start", and_another_before_the_commit)
    project.load(FILE, Table("shop.t"), dry_run=dry_run)
    assert others[0].returncode == 0, others[0].stdout + others[0].stderr
    assert warehouse.texts("shop.other") == [("1",)]


def test_pipelines_that_create_one_schema_at_once_all_load(project, warehouse):
    project.write("t.csv", "id\n1\n")
    project.declare(
        "".join(f"class P{n}(Pipeline):\n source = Files('t.csv')\n into = Table('s.t{n}')\n" for n in "123")
    )
    assert project.cli("run", "--dry-run").returncode == 0
    assert warehouse.column(SCHEMAS) == ["headrace", "public"]
    assert project.cli("run").returncode == 0
    assert warehouse.texts("s.t3") == [("1",)]


@pytest.fixture(scope="module")
def publisher():
    server = Server("fsync = off\nwal_level = logical\nwal_retrieve_retry_interval = 50ms")
    yield server
    server.remove()


def test_a_subscriber_gets_what_the_table_holds(project, publisher):
    warehouse, copy = publisher.create_database(), publisher.create_database()
    os.environ["WAREHOUSE_URL"] = warehouse.url
    project.write("t.csv", "id,name\n1,a\n2,b\n")
    tables = {name: Table(name) for name in ("early", "late", "adopted")}
    tables["merged"] = Table("merged", mode="merge", key="id")
    project.load(FILE, tables["early"], name="early")
    warehouse.execute("CREATE TABLE adopted AS SELECT id, name FROM early; CREATE PUBLICATION p FOR ALL TABLES")
    dump = warehouse.rows(
        "SELECT attrelid::regclass, string_agg(attname || ' ' || format_type(atttypid, NULL), ', ')"
        " FROM pg_attribute JOIN pg_class c ON c.oid = attrelid"
        " WHERE relnamespace = 'headrace'::regnamespace AND relkind = 'r'"
        " AND attnum > 0 AND NOT attisdropped GROUP BY 1"
    )
    dump += [(name, "id bigint, name text, _part bigint, created_at timestamptz") for name in tables]
    copy.execute("CREATE SCHEMA headrace;" + "".join(f"CREATE TABLE {name} ({columns});" for name, columns in dump))
    warehouse.execute("SELECT pg_create_logical_replication_slot('s', 'pgoutput')")
    copy.execute(
        "INSERT INTO early VALUES %s, %s; INSERT INTO adopted VALUES (1, 'a'), (2, 'b')", warehouse.rows("TABLE early")
    )
    for content in ("id,name\n1,a\n2,b\n", "id,name\n1,a\n2,B\n3,c\n"):
        project.write("t.csv", content)
        for name, into in tables.items():
            project.load(FILE, into, name=name, adopt=True, dry_run=True)
            project.load(FILE, into, name=name, adopt=True)
    warehouse.execute("DROP SCHEMA headrace CASCADE")  # so that the subscription takes only the data's tables
    warehouse.execute("INSERT INTO early (id) VALUES (99)")
    copy.execute(
        f"CREATE SUBSCRIPTION s CONNECTION '{direct(warehouse.url)}'"
        " PUBLICATION p WITH (create_slot = off, copy_data = off)"
    )
    wait_until(lambda: copy.rows("SELECT id FROM early WHERE id = 99"))
    for name in tables:
        assert copy.rows(f"TABLE {name} ORDER BY id") == warehouse.rows(f"TABLE {name} ORDER BY id")


def test_only_a_published_table_without_one_gets_a_replica_identity(project, warehouse):
    def identity_after(statements, number):
        warehouse.execute(statements)
        project.write("t.csv", f"id\n{number}\n")
        project.load(FILE)
        return warehouse.value(IDENTITY)

    assert identity_after("CREATE PUBLICATION others", 1) == "d"
    assert identity_after("CREATE PUBLICATION inserts FOR ALL TABLES WITH (publish = 'insert')", 2) == "d"
    assert identity_after("ALTER TABLE t ADD PRIMARY KEY (id); CREATE PUBLICATION p FOR TABLE t", 3) == "d"
    assert identity_after("ALTER TABLE t DROP CONSTRAINT t_pkey", 4) == "f"


def test_a_publication_of_a_schema_counts_too(project, warehouse):
    if warehouse.value("SELECT current_setting('server_version_num')::int") < 150_000:
        pytest.skip("schemas are published from PostgreSQL 15 on")
    warehouse.execute("CREATE PUBLICATION p FOR TABLES IN SCHEMA public")
    for number in (1, 2):
        project.write("t.csv", f"id\n{number}\n")
        project.load(FILE)
    assert (warehouse.texts("t"), warehouse.value(IDENTITY)) == ([("2",)], "f")


def test_a_reader_delays_the_replica_identity_but_no_load_that_only_adds(project, warehouse, monkeypatch):
    monkeypatch.setattr("headrace.destinations.postgres.publications.DDL_LOCK_TIMEOUT", "50ms")
    project.write("t.csv", "id\n1\n")
    project.load(FILE)
    warehouse.execute("CREATE PUBLICATION p FOR ALL TABLES")
    with closing(warehouse.connect()) as reader:
        reader.cursor().execute("TABLE t")
        project.write("t.csv", "id\n1\n2\n")
        project.load(FILE)
        project.write("t.csv", "id\n2\n")
        outcome = project.run(FILE)
        assert "replica identity" in outcome.error
        assert "open transaction" in outcome.way_on
    assert project.load(FILE).removed == 1


@pytest.fixture
def changed(project, monkeypatch):
    """Loads a change that counts as large enough for a second connection."""
    monkeypatch.setattr("headrace.destinations.postgres.load._MANY_ROWS", 1)

    def load():
        project.write("t.csv", "id,at\n1,2031-03-01 10:00+02\n2,\n")
        project.load(FILE)
        project.write("t.csv", "id,at\n1,2031-03-01 10:00+02\n3,\n")
        outcome = project.load(FILE)
        assert (outcome.added, outcome.removed) == (1, 1)

    return load


def test_a_second_connection_that_is_free_hashes_the_stored_rows(changed, warehouse, monkeypatch):
    warehouse.set(TimeZone="Asia/Jakarta")
    beside, sizes = second_connection.copy_out_concurrently, []

    def with_a_slow_first(project, relation, query, file, meanwhile):
        beside(project, relation, query, file, lambda: (meanwhile(), sizes.append(wait_until(file.tell))))

    monkeypatch.setattr("headrace.destinations.postgres.compare.copy_out_concurrently", with_a_slow_first)
    changed()
    assert len(sizes) == 1


def test_a_load_does_without_a_second_connection_at_a_limit(changed, warehouse, server):
    role = f"{warehouse.name}_loader"
    warehouse.execute(f"CREATE ROLE {role} LOGIN CONNECTION LIMIT 1; ALTER DATABASE {warehouse.name} OWNER TO {role}")
    os.environ["WAREHOUSE_URL"] = direct(server.url(warehouse.name, role))
    changed()


def test_a_load_waits_for_no_second_connection_in_a_pool_of_one(changed, warehouse, server):
    pooler = server.pooler("default_pool_size = 1\nquery_wait_timeout = 0")
    os.environ["WAREHOUSE_URL"] = server.url(warehouse.name, pooler=pooler)
    changed()


def test_columns_that_go_as_text_now_and_then_take_few_locks(warehouse):
    batches = [
        pa.table({"a": ["1.5", "2.25" if n % 2 else "2.5"], "b": ["1", "2.0" if n % 3 == 0 else "2"]})
        for n in range(60)
    ]
    with closing(warehouse.connect()) as connection:
        cursor = connection.cursor()
        cursor.execute("CREATE TABLE t (a numeric, b numeric)")
        copy_batches(cursor, Identifier("t"), {"a": "numeric", "b": "numeric"}, batches)
        assert one(cursor, "SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()") < 50
        cursor.execute("SELECT a::text, b::text FROM t")
        assert cursor.fetchall() == [tuple(row.values()) for batch in batches for row in batch.to_pylist()]


def test_the_manuals_join_gives_each_row_its_own_file(project, warehouse):
    for name in ("orders", "refunds"):
        project.write(f"{name}/1.csv", "id\n1\n")
        project.write(f"{name}/2.csv", "id\n2\n")
        project.load(Files(f"{name}/*.csv"), Table(name), name=name)
    query = re.search(r"```sql\n([^`]*part_names[^`]*)```", (REPOSITORY / "docs/tables.md").read_text())[1]
    assert sorted(row[:2] for row in warehouse.rows(query)) == [("orders/1.csv", 1), ("orders/2.csv", 2)]
