"""MariaDB servers with their own time zones, limits and TLS."""

import os
import subprocess
from contextlib import ExitStack, suppress

import pymysql
import pytest

from headrace import Database, Export, Table
from headrace.clients.postgres.address import Address
from headrace.errors import HeadraceError, NoConnectionFree
from headrace.sources.database.sqlalchemy.connection import connected
from support.mariadb import PASSWORD, MariaDb


@pytest.fixture
def set_global(mariadb):
    """Changes a setting of the server until the test ends."""
    before = {}

    def change(name, value):
        before.setdefault(name, mariadb.execute(f"SELECT @@global.{name}")[0][0])
        mariadb.connection.cursor().execute(f"SET GLOBAL {name} = %s", [value])

    yield change
    for name, value in list(before.items()):
        change(name, value)


@pytest.fixture
def guest(mariadb):
    """Makes SOURCE_URL's user one with no privileges but to read the table `s`."""
    mariadb.execute("CREATE TABLE s (id integer); INSERT INTO s VALUES (1)")
    mariadb.execute(f"CREATE USER guest IDENTIFIED BY '{PASSWORD}'; GRANT SELECT ON s TO guest")
    os.environ["SOURCE_URL"] = os.environ["SOURCE_URL"].replace("etl:", "guest:")
    yield
    mariadb.execute("DROP USER guest")


def insert_in_utc(mariadb, rows):
    mariadb.execute(
        f"SET @zone = @@time_zone, time_zone = '+00:00'; INSERT INTO s VALUES {rows}; SET time_zone = @zone"
    )


def ask(project, query):
    """The first row, on a connection such as a run's."""
    with connected(Address.of("source"), project.root) as connection:
        return tuple(connection.exec_driver_sql(query).all()[0])


@pytest.mark.parametrize("source", [Database("v"), Database(query="SELECT at, DATE(at), HOUR(at) FROM s")])
def test_views_and_queries_compute_in_the_servers_time_zone(project, warehouse, mariadb, source):
    mariadb.execute("CREATE TABLE s (at timestamp NULL); CREATE VIEW v AS SELECT at, DATE(at) d, HOUR(at) h FROM s")
    insert_in_utc(mariadb, "('2031-02-28 20:00:00')")
    project.load(source)
    assert warehouse.texts("t") == [("2031-02-28 20:00:00+00", "2031-03-01", "1")]


@pytest.mark.parametrize(
    "source",
    [
        Database("s"),
        Database("v"),
        Database(query="SELECT * FROM s ORDER BY id DESC"),
        Database(query="SELECT id, COALESCE(at, at) FROM s GROUP BY id, at"),
        Database(query="SELECT * FROM s UNION SELECT * FROM v"),
    ],
)
def test_instants_stay_apart_in_the_hour_that_repeats(project, warehouse, mariadb, set_global, source):
    set_global("time_zone", "SYSTEM")
    mariadb.execute("CREATE TABLE s (id integer, at timestamp(6) NULL); CREATE VIEW v AS SELECT * FROM s")
    insert_in_utc(mariadb, "(1, '2031-10-26 00:30:00.000001'), (2, '2031-10-26 01:30:00.000001'), (3, NULL)")
    assert ask(project, "SELECT COUNT(DISTINCT CONCAT(at)) FROM s") == (1,)
    project.load(source)
    assert warehouse.texts("t") == [
        ("1", "2031-10-26 00:30:00.000001+00"),
        ("2", "2031-10-26 01:30:00.000001+00"),
        ("3", None),
    ]


def test_an_instant_that_the_server_has_lost_is_refused(project, warehouse, mariadb, set_global):
    set_global("time_zone", "SYSTEM")
    mariadb.execute("CREATE TABLE s (id integer, at timestamp NULL)")
    source = Database(query="SELECT id, MAX(at) AS latest FROM s GROUP BY id")
    insert_in_utc(mariadb, "(1, '2031-10-25 23:59:59'), (2, '2031-10-26 02:00:00')")
    project.load(source)
    assert warehouse.texts("t") == [("1", "2031-10-25 23:59:59+00"), ("2", "2031-10-26 02:00:00+00")]
    insert_in_utc(mariadb, "(1, '2031-10-26 00:30:00')")
    outcome = project.run(source)
    assert outcome.error.startswith("The column latest has a time in the hour that repeats")
    os.environ["SOURCE_URL"] += "?" + next(word for word in outcome.way_on.split() if "=" in word)
    project.load(source)
    assert warehouse.texts("t")[0] == ("1", "2031-10-26 00:30:00+00")


@pytest.mark.parametrize("source", [Database("s"), Database(query="SELECT * FROM s ORDER BY 1")])
def test_zero_dates_are_neither_null_nor_1970(project, warehouse, mariadb, source):
    mariadb.execute("CREATE TABLE s (at timestamp NULL, clock datetime)")
    insert_in_utc(mariadb, "(0, 0), ('1970-01-01 00:00:01', '2031-01-02 03:04:05'), (NULL, NULL)")
    project.load(source)
    assert warehouse.texts("t") == [
        ("0000-00-00 00:00:00Z", "0000-00-00 00:00:00"),
        ("1970-01-01 00:00:01Z", "2031-01-02 03:04:05"),
        (None, None),
    ]


@pytest.mark.parametrize("type_", ["date", "timestamp NULL"])
def test_an_export_keeps_the_order_of_its_query(project, mariadb, type_):
    mariadb.execute(f"CREATE TABLE s (id integer PRIMARY KEY, day {type_})")
    mariadb.execute("INSERT INTO s VALUES (1, '2031-01-02'), (2, '2031-01-03'), (3, '2031-01-01')")
    for query, ids in {
        "SELECT * FROM s ORDER BY day DESC;": "213",
        "SELECT * FROM s order by day -- oldest first": "312",
        "SELECT * FROM s ORDER BY day LIMIT 2": "31",
        "(SELECT * FROM s ORDER BY day LIMIT 2)": "31",
        "SELECT * FROM s ORDER BY day LOCK IN SHARE MODE; # it's sorted": "312",
        "SELECT * FROM s WHERE '#' <> ' -- ' ORDER BY day OFFSET 1 ROWS": "12",
        "WITH a AS (SELECT * FROM s LIMIT 9) SELECT * FROM a ORDER BY day": "312",
        "SELECT * FROM s UNION SELECT 4, day FROM s WHERE id = 3 ORDER BY day, id DESC": "4312",
        "SELECT s.id, s.day, t.day, t.ID FROM s JOIN s t USING (id) ORDER BY s.day": "312",
        "SELECT id, day, 1 n, 2 n FROM s UNION ALL SELECT id, day, 1, 2 FROM s ORDER BY day": "331122",
        f"SELECT id, day, CONCAT(id, '{'x' * 70}') FROM s ORDER BY day": "312",
    }.items():
        project.load(Database(query=query), Export("out.csv"), allow_shrink=True)
        lines = (project.root / "out.csv").read_text().splitlines()[1:]
        assert "".join(line[0] for line in lines) == ids, query


def test_a_read_leaves_the_session_as_the_server_set_it_up(project, mariadb, monkeypatch, set_global):
    """A pooler would give that session to its next client."""
    mariadb.execute("CREATE TABLE s (at timestamp NULL); CREATE PROCEDURE p() SELECT 1 AS id")
    set_global("sql_select_limit", 1000)
    sessions, rollback = [], pymysql.Connection.rollback

    def watched(connection):
        rollback(connection)
        cursor = connection.cursor()
        cursor.execute("SHOW SESSION VARIABLES WHERE variable_name RLIKE '_zone|_limit|_isolation|read_only|_time$'")
        sessions.append(cursor.fetchall())

    monkeypatch.setattr(pymysql.Connection, "rollback", watched)
    for number, source in enumerate([Database("s"), Database(query="SELECT * FROM s"), Database(query="CALL p()")]):
        project.load(source, Table(f"t{number}"))
    assert len(sessions) >= 6  # SQLAlchemy's own, on connecting, and each read's last
    assert len(set(sessions)) == 1


def test_a_procedure_cannot_write(project, mariadb):
    mariadb.execute("CREATE TABLE s (id integer); INSERT INTO s VALUES (1); CREATE PROCEDURE p() TRUNCATE s")
    assert project.run(Database(query="CALL p()")).way_on.startswith("A source is only read.")
    assert mariadb.execute("SELECT id FROM s") == [(1,)]


def test_rows_that_are_not_committed_are_never_read(project, warehouse, mariadb):
    mariadb.execute("CREATE TABLE s (id integer); INSERT INTO s VALUES (1)")
    mariadb.execute("SET GLOBAL TRANSACTION ISOLATION LEVEL READ UNCOMMITTED; BEGIN; INSERT INTO s VALUES (2)")
    try:
        project.load(Database("s"))
    finally:
        mariadb.execute("ROLLBACK; SET GLOBAL TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    assert warehouse.texts("t") == [("1",)]


@pytest.mark.parametrize(
    "source",
    [
        Database("v"),
        Database(query="/* slow */ SELECT id, at, pause FROM v"),
        Database(query="WITH a AS (SELECT id, pause FROM v) SELECT * FROM a LIMIT 9"),
    ],
)
def test_the_servers_limits_on_time_and_rows_cut_no_read_short(project, warehouse, mariadb, set_global, source):
    mariadb.execute("CREATE TABLE s (id integer, at timestamp NULL); INSERT INTO s (id) VALUES (1), (2), (3)")
    mariadb.execute("CREATE VIEW v AS SELECT id, at, SLEEP(0.12) AS pause FROM s")
    set_global("max_statement_time", 0.3)
    set_global("sql_select_limit", 2)
    project.load(source)
    assert warehouse.rows("SELECT id, pause FROM t ORDER BY id") == [(1, 0), (2, 0), (3, 0)]


def test_a_time_limit_that_stays_is_named(project, mariadb):
    with pytest.raises(HeadraceError, match="Raise max_statement_time"):
        ask(project, "SET STATEMENT max_statement_time = 0.01 FOR SELECT SUM(seq MOD 7) FROM seq_1_to_10000000000")


def test_a_user_at_its_limit_of_connections_must_wait(project, mariadb, guest):
    mariadb.execute("ALTER USER guest WITH MAX_USER_CONNECTIONS 1")
    with connected(Address.of("source"), project.root), pytest.raises(NoConnectionFree, match="max_user_connections"):
        ask(project, "SELECT 1")


def test_a_server_at_its_limit_of_connections_must_wait(project, mariadb, guest, set_global):
    set_global("max_connections", 10)
    login = {"host": "127.0.0.1", "port": mariadb.port, "user": "guest", "password": PASSWORD, "ssl_disabled": True}
    with ExitStack() as stack:
        with suppress(pymysql.OperationalError):
            while True:
                stack.enter_context(pymysql.connect(**login))
        with pytest.raises(NoConnectionFree, match="Too many connections"):
            ask(project, "SELECT 1")


def test_a_missing_privilege_or_database_is_named(project, warehouse, mariadb, guest):
    mariadb.execute("CREATE TABLE secret (id integer)")
    project.load(Database("s"))
    assert project.run(Database("secret")).way_on == "Grant that to the user in SOURCE_URL."
    os.environ["SOURCE_URL"] = os.environ["SOURCE_URL"].rpartition("/")[0]
    for source in (Database("s"), Database(query="SELECT * FROM s")):
        assert "with /database" in project.run(source).way_on


def test_a_password_may_have_any_letter(project, mariadb, guest):
    mariadb.execute("ALTER USER guest IDENTIFIED BY 'pâss-€'")
    os.environ["SOURCE_URL"] = os.environ["SOURCE_URL"].replace(PASSWORD, "pâss-€")
    assert ask(project, "SELECT id FROM s") == (1,)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("ssl-mode=REQUIRED", "Turn TLS on in the server"),
        ("sslmode=require&ssl_disabled=true", "Turn TLS on in the server"),
        ("useSSL=true", "Turn TLS on in the server"),
        ("sslaccept=strict", "Turn TLS on in the server"),
        ("ssl-mode=MANDATORY", "ssl-mode in SOURCE_URL cannot be 'MANDATORY'. Choose from: DISABLED, PREFERRED"),
        ("ssl-ca=ca.pem", "ca.pem, which SOURCE_URL names."),
        ("serverTimezone=UTC&charset=utf8mb4", "Fix or remove the option serverTimezone."),
        ("connect_timeout=soon", "Fix or remove the option connect_timeout."),
        ("charset=klingon", "Fix or remove the option charset."),
        ("isolation_level=FROZEN", "Invalid value 'FROZEN' for isolation_level"),
    ],
)
def test_an_option_that_cannot_be_met_is_named(project, mariadb, options, message):
    os.environ["SOURCE_URL"] += f"?{options}"
    with pytest.raises(HeadraceError) as caught:
        ask(project, "SELECT 1")
    assert message in str(caught.value)
    assert PASSWORD not in str(caught.value)


@pytest.fixture(scope="module")
def secure_server(mariadb_server, tmp_path_factory):
    """Its certificate is for the name localhost, and signed by itself."""
    folder = tmp_path_factory.mktemp("tls")
    certificate, key = folder / "server.pem", folder / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    server = MariaDb(f"--ssl-cert={certificate}", f"--ssl-key={key}")
    yield server.port, certificate
    server.remove()


@pytest.mark.parametrize(
    ("host", "options", "result"),
    [
        ("127.0.0.1", "ssl-mode=REQUIRED", "encrypted"),
        ("127.0.0.1", "ssl=true", "encrypted"),
        ("127.0.0.1", "ssl_disabled=false", "encrypted"),
        ("127.0.0.1", "ssl-mode=DISABLED", "plain"),
        ("127.0.0.1", "ssl-mode=VERIFY_CA&ssl-ca={ca}", "encrypted"),
        ("127.0.0.1", "ssl_ca={ca}&ssl_check_hostname=false", "encrypted"),
        ("localhost", "sslMode=VERIFY_IDENTITY&ssl_ca={ca}", "encrypted"),
        ("127.0.0.1", "ssl-mode=VERIFY_IDENTITY&ssl-ca={ca}", "refused"),
        ("127.0.0.1", "ssl_ca={ca}&ssl_verify_identity=true", "refused"),
        ("127.0.0.1", "ssl_ca={ca}", "refused"),
        ("localhost", "ssl-mode=VERIFY_CA", "refused"),
        ("localhost", 'ssl={{"rejectUnauthorized":true}}', "refused"),
    ],
)
def test_tls_is_as_strict_as_the_url_asks(project, secure_server, host, options, result):
    port, certificate = secure_server
    os.environ["SOURCE_URL"] = f"mysql://etl:{PASSWORD}@{host}:{port}/mysql?{options.format(ca=certificate)}"
    if result == "refused":
        with pytest.raises(HeadraceError, match=r"CERTIFICATE_VERIFY_FAILED.*ssl-ca"):
            ask(project, "SELECT 1")
    else:
        assert bool(ask(project, "SHOW STATUS LIKE 'Ssl_cipher'")[1]) == (result == "encrypted")
