"""Whole SQLite and MariaDB databases, each from one declaration."""

import hmac
import os
import resource
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

import pymysql
import pytest
import sqlalchemy as sa

from headrace import Database, Schema
from headrace.sources.database.sqlalchemy.catalog import Catalog
from support.leaks import SECRET, leaks
from support.mariadb import PASSWORD
from support.project import wait_until

SHOP = (
    "CREATE TABLE Customer (id integer PRIMARY KEY, name text); INSERT INTO Customer VALUES (1, 'a'), (2, 'b'); "
    "CREATE TABLE line (n integer, customer integer, day date, PRIMARY KEY (customer, n),"
    " FOREIGN KEY (customer) REFERENCES Customer (id)); INSERT INTO line VALUES (1, 1, '2031-01-02'); "
    "CREATE TABLE queue (at datetime, size double, body blob); CREATE VIEW names AS SELECT name FROM Customer"
)


class Sqlite:
    def __init__(self, project):
        os.environ["SOURCE_URL"] = "sqlite:///shop.db"
        self._path = project.root / "shop.db"
        self.execute("PRAGMA journal_mode = WAL")

    def connect(self):
        connection = sqlite3.connect(self._path, isolation_level=None)
        connection.execute("PRAGMA synchronous = OFF")
        return connection

    def execute(self, statements):
        with closing(self.connect()) as connection:
            connection.executescript(statements)


@pytest.fixture
def sqlite(project):
    return Sqlite(project)


@pytest.fixture(params=["sqlite", "mariadb"])
def source(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def guest(mariadb):
    """SOURCE_URL's user has no privilege yet, and one connection."""
    mariadb.execute(f"CREATE USER guest IDENTIFIED BY '{PASSWORD}' WITH MAX_USER_CONNECTIONS 1")
    os.environ["SOURCE_URL"] = os.environ["SOURCE_URL"].replace("etl:", "guest:")
    yield
    mariadb.execute("DROP USER guest")


def connector(source):
    """A function that opens another connection, for any thread."""
    if isinstance(source, Sqlite):
        return source.connect
    [(name,)] = source.execute("SELECT DATABASE()")
    return partial(pymysql.connect, unix_socket=str(source.folder / "socket"), user="root", database=name)


def load(project, tables="*", *, allow_shrink=False, force=False, **options):
    return project.load(Database(tables=tables, **options), Schema("public"), allow_shrink=allow_shrink, force=force)


def held(project, tables="*", **options):
    """Run, and give the error of each table that is held."""
    outcome = project.run(Database(tables=tables, **options), Schema("public"))
    assert outcome.is_usable, outcome.error
    return {each.pipeline.removeprefix("t."): f"{each.error} {each.way_on}" for each in outcome.tables if each.error}


def keys(warehouse):
    """Each table, with its primary key."""
    return dict(
        warehouse.rows(
            """SELECT relname, coalesce(substr(pg_get_constraintdef(k.oid), 13), '') FROM pg_class c
            LEFT JOIN pg_constraint k ON conrelid = c.oid AND contype = 'p'
            WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'"""
        )
    )


def hashed(text):
    return hmac.new(b"a key", text.encode(), "sha256").hexdigest()


def test_a_database_arrives_with_its_keys_and_follows_changes_and_migrations(project, warehouse, source):
    source.execute(SHOP)
    assert load(project).notes == []
    assert keys(warehouse) == {"customer": "(id)", "line": "(customer, n)", "queue": ""}
    assert list(warehouse.types("queue").values()) == ["timestamp without time zone", "double precision", "bytea"]
    assert load(project).state == "unchanged"

    source.execute("UPDATE Customer SET name = 'c' WHERE id = 2; INSERT INTO line VALUES (2, 1, NULL)")
    outcome = load(project)
    assert [(each.pipeline, each.added, each.updated) for each in outcome.tables] == [
        ("t.customer", 0, 1),
        ("t.line", 1, 0),
    ]

    source.execute(
        "ALTER TABLE Customer ADD vip integer DEFAULT 0; ALTER TABLE line DROP day; DROP TABLE queue; "
        "CREATE TABLE `order` (id integer PRIMARY KEY); INSERT INTO `order` VALUES (7)"
    )
    assert load(project, ["*", "names"]).notes == ["queue has left the source or is skipped, and keeps its last rows."]
    assert warehouse.texts("customer") == [("1", "a", "0"), ("2", "c", "0")]
    assert warehouse.texts("line") == [("1", "1"), ("2", "1")]
    assert (warehouse.rows('SELECT id FROM "order"'), warehouse.texts("names")) == ([(7,)], [("a",), ("c",)])


def test_only_a_table_that_is_referred_to_may_not_empty(project, warehouse, source):
    numbers = ", ".join(f"({n})" for n in range(200))
    source.execute(
        "CREATE TABLE a (id integer PRIMARY KEY); CREATE TABLE b (id integer); CREATE TABLE c (id integer); "
        "CREATE TABLE d (id integer, FOREIGN KEY (id) REFERENCES a (id)); "
        f"INSERT INTO a VALUES {numbers}; INSERT INTO b SELECT * FROM a; "
        "INSERT INTO c SELECT x.id FROM a x, a LIMIT 999"
    )
    load(project)
    source.execute("DELETE FROM b")
    assert load(project).removed == 200
    source.execute("DELETE FROM a")
    assert "--allow-shrink" in project.run(Database(tables="*"), Schema("public")).way_on


def test_sums_agree_under_a_writer(project, warehouse, source):
    names, stop, connect = "abcd", threading.Event(), connector(source)
    for name in names:
        source.execute(f"CREATE TABLE {name} (id integer PRIMARY KEY, n integer); INSERT INTO {name} VALUES (1, 0)")
    rows = ", ".join(f"({n}, 0)" for n in range(2, 3000))
    source.execute(f"INSERT INTO b VALUES {rows}")

    def write():
        with closing(connect()) as connection:
            while not stop.is_set():
                for statement in ["BEGIN", *(f"UPDATE {name} SET n = n + 1 WHERE id = 1" for name in names), "COMMIT"]:
                    connection.cursor().execute(statement)

    sums = set()
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        try:
            for _ in range(4):
                load(project)
                sums.add(tuple(warehouse.value(f"SELECT sum(n) FROM {name}") for name in names))
        finally:
            stop.set()
        writing.result()
    assert len(sums) > 1
    assert all(len(set(each)) == 1 for each in sums), sums


def test_protected_columns_are_nowhere_and_cannot_slip_in_under_a_new_name(project, warehouse, source):
    os.environ["HASH_KEY"] = "a key"
    source.execute(
        "CREATE TABLE staff (email varchar(40) PRIMARY KEY, password text, phone text, pin double); "
        f"INSERT INTO staff VALUES ('{SECRET}@x', '{SECRET}', '{SECRET}', 7); "
        "CREATE TABLE shop (id integer PRIMARY KEY, phone text, memo text); "
        f"INSERT INTO shop VALUES (1, '{SECRET}', 'm')"
    )
    rules = {"exclude": ["staff.password", "*.phone"], "hash": ["staff.email", "staff.pin"], "include": "shop.id"}
    outcome = load(project, **rules)
    assert (warehouse.texts("staff"), warehouse.texts("shop")) == ([(hashed(f"{SECRET}@x"), hashed("7"))], [("1",)])
    assert keys(warehouse) == {"staff": "(email)", "shop": "(id)"}
    assert leaks(project, warehouse, outcome) == []

    source.execute("ALTER TABLE staff RENAME COLUMN password TO pw; ALTER TABLE shop ADD fax text")
    outcome = project.run(Database(tables="*", **rules), Schema("public"))
    assert outcome.error.startswith("t.staff: The protected column password is gone, and pw is new")
    assert [each.notes for each in outcome.tables if each.pipeline == "t.shop"] == [
        ["The new column fax is left out, as `include` does not name it."]
    ]
    assert leaks(project, warehouse, outcome) == []
    assert "'staff.pw'" in project.run(Database(tables="*", exclude="staff.pww"), Schema("public")).way_on


def test_a_renamed_table_is_held_until_its_rules_have_its_new_name(project, warehouse, sqlite):
    os.environ["HASH_KEY"] = "a key"
    for name in "abc":
        sqlite.execute(f"CREATE TABLE {name} AS SELECT 1 AS id, '{SECRET}' AS {name}_key")
    load(project, exclude="a.a_key", hash="b.b_key", include="c.id")
    sqlite.execute("".join(f"ALTER TABLE {name} RENAME TO {name}2;" for name in "abc") + "CREATE TABLE d (id)")
    errors = held(project, exclude="a.a_key", hash="b.b_key", include="c.id")
    assert (list(errors), leaks(project, warehouse)) == (["a2", "b2", "c2"], [])
    assert errors["a2"].startswith("The table a is gone, and its column a_key was protected.")
    load(project, exclude="a2.a_key", hash="b2.b_key", include="c2.id")
    assert (warehouse.texts("b2"), leaks(project, warehouse)) == ([("1", hashed(SECRET))], [])


@pytest.mark.parametrize("form", [{"table": "s"}, {"query": "SELECT * FROM s"}], ids=["table", "query"])
def test_one_table_or_query_takes_include_and_hash(project, warehouse, source, form):
    os.environ["HASH_KEY"] = "a key"
    source.execute(
        f"CREATE TABLE s (id integer, Email text, memo text); INSERT INTO s VALUES (7, '{SECRET}', '{SECRET}')"
    )
    source.execute("INSERT INTO s VALUES (NULL, NULL, NULL)")
    outcome = project.load(Database(**form, include=["id", "email"], hash=["id", "email"]))
    assert warehouse.texts("t") == [(hashed("7"), hashed(SECRET)), (None, None)]
    assert leaks(project, warehouse, outcome) == []
    assert project.run(Database(**form, hash="emial")).way_on == "Did you mean 'email'?"


def test_a_change_of_the_key_or_of_the_rules_alone_is_loaded(project, warehouse, source):
    os.environ["HASH_KEY"] = "a key"
    table = "CREATE TABLE s (id integer {}, a text, b text); INSERT INTO s VALUES (1, 'x', 'y')"
    source.execute(table.format(""))
    load(project, hash="s.a")
    source.execute("DROP TABLE s; " + table.format("PRIMARY KEY"))
    load(project, hash="s.a")
    assert keys(warehouse) == {"s": "(id)"}
    load(project, hash=["s.a", "s.b"], allow_shrink=True)
    assert warehouse.texts("s") == [("1", hashed("x"), hashed("y"))]
    load(project, hash=["s.a", "s.b"], exclude="s.id", allow_shrink=True)
    assert (keys(warehouse), list(warehouse.types("s"))) == ({"s": ""}, ["a", "b"])


def test_a_broken_view_holds_only_itself_and_hides_no_typo(project, warehouse, source):
    source.execute("CREATE TABLE a (id integer); CREATE VIEW b AS SELECT id FROM a; CREATE TABLE c (id integer)")
    source.execute("DROP TABLE a; INSERT INTO c VALUES (1)")
    errors = held(project, ["*", "b"], exclude="b.id")
    assert list(errors) == ["b"]
    assert "Error from the source" in errors["b"]
    assert warehouse.texts("c") == [("1",)]
    assert "no such column" in project.run(Database(tables=["*", "b"], exclude="*.di"), Schema("public")).error


def test_a_sqlite_key_that_the_warehouse_would_refuse_is_left_out(project, warehouse, sqlite):
    later = {
        "nulls": ("text", "'a'", "NULL"),
        "mixed": ("", "1", "'1'"),
        "times": ("datetime", "'2031-01-02 03:04:05'", "'2031-01-02T03:04:05'"),
        "long": ("text", "'a'", "hex(randomblob(4000))"),
        "fine": ("", "1", "'x'"),
    }
    for name, (type_, first, _) in later.items():
        sqlite.execute(f"CREATE TABLE {name} (id {type_} PRIMARY KEY); INSERT INTO {name} VALUES ({first})")
    load(project)
    assert keys(warehouse) == dict.fromkeys(later, "(id)")
    for name, (_, _, second) in later.items():
        sqlite.execute(f"INSERT INTO {name} VALUES ({second})")
    outcome = load(project)
    assert (keys(warehouse), outcome.rows) == (dict.fromkeys(later, "") | {"fine": "(id)"}, 10)
    assert "It gets no primary key, as (id) has NULLs." in [note for each in outcome.tables for note in each.notes]


def test_a_type_that_values_have_decided_does_not_come_and_go(project, warehouse, sqlite):
    sqlite.execute("CREATE TABLE s (n, b, u uuid, never); CREATE TABLE t AS SELECT 1 UNION SELECT 2 UNION SELECT 3")
    for row, types in [
        ("1, x'00', 'a-1', NULL", ["bigint", "bytea", "text", "text"]),
        (None, ["bigint", "bytea", "text", "text"]),
        ("0.5, 'x', NULL, NULL", ["numeric", "text", "text", "text"]),
        ("2, 3, 'a-2', NULL", ["numeric", "text", "text", "text"]),
    ]:
        sqlite.execute("DELETE FROM s; " + (f"INSERT INTO s VALUES ({row})" if row else ""))
        load(project)
        assert list(warehouse.types("s").values()) == types, row
    assert warehouse.texts("s") == [("2", "3", "a-2", None)]
    load(project, force=True)
    assert list(warehouse.types("s").values()) == ["bigint", "bigint", "text", "text"]


def test_sqlites_own_tables_and_indexes_of_text_are_not_matched(project, warehouse, sqlite):
    sqlite.execute(
        f"""CREATE TABLE s (id integer PRIMARY KEY AUTOINCREMENT, body text); INSERT INTO s VALUES (1, '{SECRET}');
        CREATE VIRTUAL TABLE search USING fts5(body, content='s'); INSERT INTO search (search) VALUES ('rebuild');
        CREATE VIRTUAL TABLE pages USING fts5(title, body); INSERT INTO pages VALUES ('a', '{SECRET}');
        CREATE TABLE sqlitex (id); ANALYZE"""
    )
    outcome = load(project, exclude=["s.body", "pages.body"])
    assert sorted(keys(warehouse)) == ["pages", "s", "sqlitex"]
    assert leaks(project, warehouse, outcome) == []


def test_text_that_is_not_utf8_holds_its_table_and_is_not_shown(project, warehouse, sqlite):
    sqlite.execute(f"CREATE TABLE a AS SELECT '{SECRET}' || CAST(x'ff' AS text) AS v; CREATE TABLE b AS SELECT 1 AS v")
    errors = held(project)
    assert ("UTF-8" in errors["a"], SECRET in errors["a"], warehouse.texts("b")) == (True, False, [("1",)])


def test_many_tables_share_few_files_and_an_unchanged_run_imports_no_arrow(project, warehouse, sqlite):
    sqlite.execute("".join(f"CREATE TABLE t{n} AS SELECT {n} AS id;" for n in range(50)))
    project.declare('class T(Pipeline):\n    source = Database(tables="*")\n    into = Schema("public")')
    run = partial(project.cli, "run", preexec_fn=partial(resource.setrlimit, resource.RLIMIT_NOFILE, (48, 48)))
    first = run()
    assert (first.returncode, len(keys(warehouse))) == (0, 50), first.stdout + first.stderr
    again = run(env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (again.returncode, "sqlalchemy" in again.stderr, "pyarrow" in again.stderr) == (0, True, False)


def test_the_inspector_describes_the_tables_of_any_other_database(sqlite):
    sqlite.execute(SHOP)
    with sa.create_engine("sqlite://", creator=sqlite.connect, poolclass=sa.NullPool).connect() as connection:
        catalog = Catalog(connection)
        catalog.prefetch(tables := catalog.tables(""), with_keys=True)
        found = {each.name: (each.needs_its_name, catalog.describe(each)) for each in tables}
    assert {name: (is_view, [*each.types], *each[1:3]) for name, (is_view, each) in found.items()} == {
        "Customer": (False, ["id", "name"], ("id",), True),
        "line": (False, ["n", "customer", "day"], ("customer", "n"), False),
        "queue": (False, ["at", "size", "body"], (), False),
        "names": (True, ["name"], (), False),
    }


def test_a_privilege_that_goes_holds_only_its_table(project, warehouse, mariadb, guest):
    names = ["columns", "dropped", "fine", "hidden", "inserts"]
    for name in names:
        mariadb.execute(f"CREATE TABLE {name} AS SELECT 1 AS id, 2 AS n; GRANT SELECT ON {name} TO guest")
    load(project)
    mariadb.execute("; ".join(f"REVOKE SELECT ON {name} FROM guest" for name in ("columns", "hidden", "inserts")))
    mariadb.execute("GRANT SELECT (id) ON columns TO guest; GRANT INSERT ON inserts TO guest")
    mariadb.execute("DROP TABLE dropped; UPDATE fine SET n = 3")
    errors = held(project)
    assert list(errors) == ["columns", "hidden", "inserts"]
    assert "may not read all the columns of columns" in errors["columns"]
    assert "Grant that to the user in SOURCE_URL, or name the table in `skip`" in errors["hidden"]
    assert [warehouse.texts(name) for name in names] == [[("1", "3" if name == "fine" else "2")] for name in names]
    assert list(held(project, skip=["hidden", "inserts"], include=["columns.id", "columns.n"])) == ["columns"]
    load(project, skip=["hidden", "inserts"], include="columns.id", allow_shrink=True)
    assert warehouse.texts("columns") == [("1",)]


def test_a_pattern_with_a_dot_reaches_other_databases_but_not_the_servers_own(project, warehouse, mariadb, guest):
    [(own,)] = mariadb.execute("SELECT DATABASE()")
    mariadb.execute(f"CREATE TABLE a (id integer); CREATE SEQUENCE q; CREATE DATABASE {own}x")
    mariadb.execute(f"CREATE TABLE {own}x.b (id integer PRIMARY KEY, at point, ip inet6) WITH SYSTEM VERSIONING")
    mariadb.execute("; ".join(f"GRANT SELECT ON {name}.* TO guest" for name in (own, f"{own}x", "mysql")))
    load(project)
    assert keys(warehouse) == {"a": ""}
    load(project, "*.*")
    assert keys(warehouse) == {"a": "", "b": "(id)"}
    assert list(warehouse.types("b").values()) == ["bigint", "bytea", "text"]
    os.environ["SOURCE_URL"] = os.environ["SOURCE_URL"].rpartition("/")[0]
    assert load(project, f"{own}x.*").state == "unchanged"
    assert "with /database" in project.run(Database(tables="*"), Schema("public")).way_on


def test_the_run_says_when_tables_are_not_of_one_moment(project, warehouse, mariadb):
    for engine in ("Aria", "InnoDB", "MEMORY", "MyISAM"):
        mariadb.execute(f"CREATE TABLE {engine.lower()} ENGINE = {engine} SELECT 1 AS id")
    for outcome in (load(project), load(project)):
        assert (outcome.rows, [note.partition(": ")[2] for note in outcome.notes]) == (4, ["aria, memory, myisam."])
    os.environ["SOURCE_URL"] += "?isolation_level=READ+COMMITTED"
    assert load(project).notes == [
        "The tables were not read at one moment: SOURCE_URL has isolation_level=READ COMMITTED."
    ]


@contextmanager
def while_b_is_read(mariadb, action):
    """Creates the tables a and c, and a view b. A run in the block waits in b until `action(its id)` has run."""
    mariadb.execute("CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE c AS SELECT 1 AS id, 2 AS n")
    mariadb.execute("CREATE VIEW b AS SELECT GET_LOCK(DATABASE(), 60) AS got; DO GET_LOCK(DATABASE(), 0)")

    def act():
        try:
            waiting = "SELECT id FROM information_schema.processlist WHERE state = 'User lock'"
            action(wait_until(lambda: mariadb.execute(waiting))[0][0])
        finally:
            mariadb.execute("DO RELEASE_LOCK(DATABASE())")

    with ThreadPoolExecutor(1) as pool:
        acting = pool.submit(act)
        yield
        acting.result()


@pytest.mark.parametrize(
    ("statements", "rows"),
    [
        ("UPDATE c SET n = 3; ALTER TABLE c FORCE", [("1", "3")]),
        ("ALTER TABLE c DROP n", [("1",)]),
        ("INSERT INTO ghost VALUES (1, 4); RENAME TABLE c TO old, ghost TO c", [("1", "4")]),
    ],
)
def test_ddl_does_not_wait_for_other_tables_and_brings_a_new_snapshot(project, warehouse, mariadb, statements, rows):
    def migrate(_):
        time.sleep(1.1 if "RENAME" in statements else 0)  # the server tells the age of a table in seconds
        mariadb.execute(f"ALTER TABLE a NOWAIT ADD more integer; {statements}")

    mariadb.execute("CREATE TABLE ghost (id integer, n integer)")
    with while_b_is_read(mariadb, migrate):
        load(project, ["a", "b", "c"])
    assert (warehouse.texts("a"), warehouse.texts("c")) == ([("1", None)], rows)


def test_a_lost_connection_holds_no_table_but_fails_the_run(project, warehouse, mariadb):
    with while_b_is_read(mariadb, lambda connection: mariadb.execute(f"KILL {connection}")):
        outcome = project.run(Database(tables=["a", "b", "c"]), Schema("public"), retries=0)
    assert (outcome.is_usable, outcome.way_on, keys(warehouse)) == (False, "Check the database, and SOURCE_URL.", {})
