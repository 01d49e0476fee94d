"""Oracle and SQL Server, with no server: the statements for them, and what is made of their documented answers."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from sqlalchemy.dialects import mssql, oracle

from headrace.errors import HeadraceError
from headrace.sources.database.sqlalchemy import kinds
from headrace.sources.database.sqlalchemy.declared import declared_kinds
from headrace.sources.database.sqlalchemy.instants import require_instants, require_no_oracle_zone
from headrace.sources.database.sqlalchemy.isolation import begin_snapshot
from headrace.sources.database.sqlalchemy.selection import of_columns


def test_oracle_is_asked_for_its_zoned_timestamps_in_utc():
    types = {
        "paid": oracle.TIMESTAMP(timezone=True),
        "Seen": oracle.TIMESTAMP(local_timezone=True),
        "clock": oracle.TIMESTAMP(),
    }
    chosen = of_columns(SimpleNamespace(dialect=oracle.dialect()), "shop", "orders", types)
    in_utc = """LTRIM(TO_CHAR(SYS_EXTRACT_UTC({}), 'SYYYY-MM-DD HH24:MI:SS.FF6"Z"'))""".format
    assert chosen.sql == f"""SELECT {in_utc("paid")}, {in_utc('"Seen"')}, clock FROM shop.orders"""
    declared = [declared_kinds(type_, "oracle")[0] for type_ in chosen.types]
    assert declared == [kinds.INSTANT, kinds.INSTANT, kinds.TIMESTAMP]
    values = declared[0].array(["2031-01-02 03:04:05.000006Z", None])
    assert values.to_pylist() == [datetime(2031, 1, 2, 3, 4, 5, 6, UTC), None]


def test_a_zoned_timestamp_in_an_oracle_query_is_refused():
    require_no_oracle_zone("clock", SimpleNamespace(name="DB_TYPE_TIMESTAMP"))
    with pytest.raises(HeadraceError, match=r"select SYS_EXTRACT_UTC\(paid\)"):
        require_no_oracle_zone("paid", SimpleNamespace(name="DB_TYPE_TIMESTAMP_TZ"))


def test_a_clock_time_is_never_taken_for_a_zoned_timestamp():
    chosen = of_columns(SimpleNamespace(dialect=mssql.dialect()), "", "orders", {"paid": mssql.DATETIMEOFFSET()})
    assert declared_kinds(chosen.types[0], "mssql") == (kinds.INSTANT,)
    require_instants("paid", (None, datetime(2031, 1, 2, tzinfo=UTC)), "SOURCE_URL")
    with pytest.raises(HeadraceError, match="which the driver in SOURCE_URL drops"):
        require_instants("paid", (None, datetime(2031, 1, 2)), "SOURCE_URL")


class SqlServer:
    """Answers for a database with these options, and keeps the isolation level that it is given."""

    dialect = mssql.dialect()
    level = "READ COMMITTED"
    in_transaction = False

    def __init__(self, *options):
        self._row = ("shop", *options)

    def exec_driver_sql(self, query):
        self.in_transaction = True
        return SimpleNamespace(one=lambda: self._row)

    def rollback(self):
        self.in_transaction = False

    def execution_options(self, isolation_level):
        assert not self.in_transaction
        self.level = isolation_level


@pytest.mark.parametrize(
    ("options", "level", "is_one_moment"),
    [
        ((True, 0, "READ_WRITE"), "READ COMMITTED", False),
        ((False, 0, "READ_ONLY"), "READ COMMITTED", True),
        ((False, 1, "READ_WRITE"), "SNAPSHOT", True),
        ((True, 1, "READ_WRITE"), "SNAPSHOT", True),
    ],
)
def test_sql_server_is_read_from_row_versions(options, level, is_one_moment):
    server = SqlServer(*options)
    caveat = begin_snapshot(server, "SOURCE_URL", None)
    assert (server.level, not caveat) == (level, is_one_moment)


@pytest.mark.parametrize(
    ("dialect", "level", "statements", "caveat"),
    [
        ("oracle", None, ["SET TRANSACTION READ ONLY"], ""),
        ("oracle", "SERIALIZABLE", [], ""),
        ("oracle", "READ COMMITTED", [], "SOURCE_URL has isolation_level=READ COMMITTED."),
        ("firebird", None, [], "Headrace knows no way to take a snapshot in firebird."),
    ],
)
def test_a_transaction_that_is_no_snapshot_is_told(dialect, level, statements, caveat):
    sent = []
    server = SimpleNamespace(dialect=SimpleNamespace(name=dialect), exec_driver_sql=sent.append)
    assert (begin_snapshot(server, "SOURCE_URL", level), sent) == (caveat, statements)


def test_sql_server_without_row_versions_is_refused_unless_the_url_names_a_level():
    server = SqlServer(False, 0, "READ_WRITE")
    with pytest.raises(HeadraceError, match=r"ALTER DATABASE \[shop\] SET ALLOW_SNAPSHOT_ISOLATION ON"):
        begin_snapshot(server, "SOURCE_URL", None)
    begin_snapshot(server, "SOURCE_URL", "SERIALIZABLE")
