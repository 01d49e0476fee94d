"""SQLite, and a real MariaDB server."""

import os
import sqlite3
import sys
from contextlib import closing

import pytest

from headrace import Database, Date, Table
from support.mariadb import PASSWORD
from support.postgres import free_port


@pytest.fixture
def sqlite(project):
    """Runs statements on the file that is SOURCE_URL."""
    os.environ["SOURCE_URL"] = "sqlite:///my shop.db"

    def execute(statements):
        with closing(sqlite3.connect(project.root / "my shop.db")) as connection:
            connection.executescript(statements)

    return execute


@pytest.fixture(params=["sqlite", "mariadb"])
def execute(request):
    database = request.getfixturevalue(request.param)
    return getattr(database, "execute", database)


def test_a_mirror_follows_updates_and_deletes_and_is_otherwise_idle(project, warehouse, execute):
    execute("CREATE TABLE s (id bigint, name text); INSERT INTO s VALUES (1, ''), (1, ''), (9007199254740993, NULL)")
    execute("INSERT INTO s VALUES (NULL, 'crème 😀')")
    project.load(Database("s"))
    assert warehouse.texts("t") == [("1", ""), ("1", ""), ("9007199254740993", None), (None, "crème 😀")]
    assert project.load(Database("s")).state == "unchanged"
    execute("UPDATE s SET name = 'x' WHERE name IS NULL; DELETE FROM s WHERE id IS NULL")
    outcome = project.load(Database("s"))
    assert (outcome.added, outcome.removed) == (1, 2)
    assert warehouse.texts("t") == [("1", ""), ("1", ""), ("9007199254740993", "x")]


@pytest.mark.parametrize("source", [Database("s"), Database(query="SELECT * FROM s;")], ids=["table", "query"])
def test_types_are_the_same_with_no_rows_with_nulls_and_with_values(project, warehouse, execute, source):
    execute("CREATE TABLE s (i integer, f double, d date, m datetime)")
    for rows in ("", "(NULL, NULL, NULL, NULL)", "(1, 2, '2031-01-02', '2031-01-02 03:04:05')"):
        if rows:
            execute(f"INSERT INTO s VALUES {rows}")
        project.load(source)
        assert list(warehouse.types("t").values()) == [
            "bigint",
            "double precision",
            "date",
            "timestamp without time zone",
        ]


def test_a_query_and_odd_names_are_sent_as_written(project, warehouse, execute):
    execute("CREATE TABLE `order 5%` (`a:b` integer, `Tax %` text); INSERT INTO `order 5%` VALUES (1, '5%s :x')")
    project.load(Database("order 5%"))
    assert warehouse.texts("t") == [("1", "5%s :x")]
    query = "SELECT `a:b` AS id, 2 AS id FROM `order 5%` WHERE `Tax %` LIKE '%s :x' -- a remark"
    project.load(Database(query=query), Table("q"))
    assert warehouse.rows("SELECT id, id_2 FROM q") == [(1, 2)]


@pytest.mark.parametrize("source", [{"table": "s"}, {"query": "SELECT * FROM s"}], ids=["table", "query"])
def test_an_excluded_column_is_not_kept_and_changes_nothing(project, warehouse, execute, source):
    execute("CREATE TABLE s (id integer, CardNumber text); INSERT INTO s VALUES (1, 'card-4000')")
    project.load(Database(**source, exclude="card_number"))
    execute("UPDATE s SET CardNumber = 'card-5000'")
    assert project.load(Database(**source, exclude="card_number")).state == "unchanged"
    assert list(warehouse.types("t")) == ["id"]
    assert not any(b"card-" in path.read_bytes() for path in project.root.glob("data/**/*") if path.is_file())
    assert "card_number" in project.run(Database(**source, exclude="card_numbr")).way_on


@pytest.mark.parametrize("statement", ["DELETE FROM s RETURNING id", "DROP TABLE s"])
def test_it_only_reads(project, warehouse, execute, statement):
    execute("CREATE TABLE s (id integer); INSERT INTO s VALUES (1)")
    assert project.run(Database(query=statement)).error.startswith("Error from the source")
    project.load(Database("s"))
    assert warehouse.texts("t") == [("1",)]


def test_a_misspelt_table_or_column_is_named(project, execute):
    execute("CREATE TABLE orders (id integer)")
    assert project.run(Database("order")).way_on == "Did you mean 'orders'?"
    assert "nope" in project.run(Database(query="SELECT nope FROM orders")).error


def test_sqlite_values_that_break_their_declared_type_are_kept(project, warehouse, sqlite):
    sqlite(
        """CREATE TABLE s (n integer, price decimal(5,2), day date, ok boolean, at timestamp, b blob, anything);
        WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r WHERE i < 500)
        INSERT INTO s SELECT 9007199254740993, 2, '2031-01-02', 1, '2031-01-02T03:04:05+01:00', x'00ff', 7 FROM r;
        INSERT INTO s VALUES (0.5, 19.999, 'soon', 0, NULL, x'', '007'), (NULL, NULL, NULL, NULL, NULL, NULL, x'ff')"""
    )
    notes = project.load(Database("s")).notes
    assert list(warehouse.types("t").values()) == [
        *("numeric", "numeric", "text", "boolean", "timestamp with time zone", "bytea", "text")
    ]
    assert list(dict.fromkeys(warehouse.texts("t"))) == [
        ("0.5", "19.999", "soon", "false", None, "\\x", "007"),
        ("9007199254740993", "2", "2031-01-02", "true", "2031-01-02 02:04:05+00", "\\x00ff", "7"),
        (None, None, None, None, None, None, "\\xff"),
    ]
    assert [note.split()[0] for note in notes] == ["day", "anything"]


def test_text_with_no_declared_type_stays_text_and_a_nul_rejects_its_row(project, warehouse, sqlite):
    sqlite("CREATE TABLE s (a, b); INSERT INTO s VALUES (NULL, 'x' || char(0)), ('2031-01-02', '12')")
    assert project.load(Database("s")).rejected == 1
    assert warehouse.rows("SELECT a, b FROM t") == [("2031-01-02", "12")]


def test_a_missing_sqlite_file_is_an_error_and_is_not_made(project, sqlite):
    assert project.run(Database("s")).error == f"There is no SQLite file {project.root / 'my shop.db'}."
    assert not (project.root / "my shop.db").exists()
    project.write("my shop.db", "id\n1\n" * 100)
    assert "file is not a database" in project.run(Database("s")).error


MARIADB_VALUES = [
    ("bigint unsigned", "18446744073709551615", "18446744073709551615"),
    ("decimal(65,30)", f"{'9' * 35}.{'0' * 29}1", f"{'9' * 35}.{'0' * 29}1"),
    ("decimal(9,2)", "0.10", "0.10"),
    ("float", "1.2345678", "1.2345678"),
    ("double", "0.1e0 + 0.2e0", "0.30000000000000004"),
    ("time(6)", "'-838:59:58.000001'", "-838:59:58.000001"),
    ("time", "'25:00:00'", "25:00:00"),
    ("datetime(6)", "'9999-12-31 23:59:59.999999'", "9999-12-31 23:59:59.999999"),
    ("timestamp NULL", "'2031-01-01 05:30:00'", "2031-01-01 00:00:00+00"),
    ("year", "2031", "2031"),
    ("bit(3)", "b'101'", "5"),
    ("bit(64)", "18446744073709551615", "18446744073709551615"),
    ("boolean", "2", "2"),
    ("json", """'{"n": 12345678901234567890.10}'""", '{"n": 12345678901234567890.10}'),
    ("longblob", "x'00ff'", "\\x00ff"),
    ("enum('a','b')", "'b'", "b"),
    ("set('a','b')", "'b,a'", "a,b"),
    ("uuid", "'123e4567-e89b-12d3-a456-426614174000'", "123e4567-e89b-12d3-a456-426614174000"),
]


@pytest.mark.parametrize("source", [Database("s"), Database(query="SELECT * FROM s")], ids=["table", "query"])
def test_mariadb_values_arrive_exactly(project, warehouse, mariadb, source):
    types, values, expected = zip(*MARIADB_VALUES, strict=True)
    mariadb.execute(f"CREATE TABLE s ({', '.join(f'c{n} {type_}' for n, type_ in enumerate(types))})")
    mariadb.execute(f"INSERT INTO s VALUES ({', '.join(values)}), ({', '.join(['NULL'] * len(types))})")
    assert project.load(source).notes == []
    assert warehouse.texts("t") == [expected, (None,) * len(types)]


def test_zero_dates_are_kept_as_text_until_the_column_is_declared(project, warehouse, mariadb):
    mariadb.execute("CREATE TABLE s (day date); INSERT INTO s VALUES ('0000-00-00'), ('2031-01-02'), ('2031-05-00')")
    assert project.load(Database("s")).notes[0].startswith("day is text")
    assert warehouse.texts("t") == [("0000-00-00",), ("2031-01-02",), ("2031-05-00",)]
    project.load(Database("s"), columns={"day": Date(on_invalid="null")})
    assert (warehouse.types("t"), warehouse.texts("t")) == ({"day": "date"}, [("2031-01-02",), (None,), (None,)])


def test_many_batches_arrive_whole(project, warehouse, mariadb):
    project.load(Database(query="SELECT seq AS id FROM seq_1_to_50000"))
    assert warehouse.rows("SELECT count(DISTINCT id), sum(id) FROM t") == [(50_000, 50_000 * 50_001 // 2)]


def test_a_timeout_ends_a_long_read_without_waiting_for_the_rest(project, mariadb):
    project.declare(
        """
        class T(Pipeline):
            source = Database(query="SELECT seq FROM seq_1_to_10000000000")
            into = Table("t")
            timeout = "2s"
        """
    )
    result = project.cli("run")
    assert "longer than its timeout" in result.stdout + result.stderr
    assert "Traceback" not in result.stderr


def test_a_wrong_password_is_told_and_not_shown(project, mariadb):
    os.environ["SOURCE_URL"] = os.environ["SOURCE_URL"].replace(PASSWORD, "hush-pw")
    outcome = project.run(Database("s"))
    assert "Access denied" in outcome.error
    assert "hush" not in outcome.error + outcome.way_on


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("mariadb://etl:hush-pw@127.0.0.1:{port}/x", "Can't connect"),
        ("mysql://etl:hush-pw@127.0.0.1:port/x", "SOURCE_URL is not a database URL."),
        ("nosuch://etl:hush-pw@127.0.0.1:{port}/x", "SQLAlchemy knows no database 'nosuch'"),
        ("mysql+mysqldb://etl:hush-pw@127.0.0.1:{port}/x", "pip install 'mysqlclient'"),
    ],
)
def test_a_bad_url_or_a_missing_driver_is_named(project, monkeypatch, url, message):
    monkeypatch.setitem(sys.modules, "MySQLdb", None)
    os.environ["SOURCE_URL"] = url.format(port=free_port())
    outcome = project.run(Database("s"))
    assert message in f"{outcome.error} {outcome.way_on}"
    assert "hush" not in outcome.error + outcome.way_on
