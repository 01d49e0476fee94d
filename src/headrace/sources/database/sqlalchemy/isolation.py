"""Beginning a transaction that sees the database as it was at one moment, and keeping it from table to table."""

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from headrace.errors import HeadraceError
from headrace.sources.database.sqlalchemy import mysql

_SQL_SERVER_OPTIONS = """
    SELECT name, is_read_committed_snapshot_on, snapshot_isolation_state,
        CAST(DATABASEPROPERTYEX(name, 'Updateability') AS nvarchar(20))
    FROM sys.databases WHERE name = DB_NAME()
"""
_SNAPSHOT_LEVELS = {**dict.fromkeys(mysql.DIALECTS, "REPEATABLE READ"), "mssql": "SNAPSHOT", "oracle": "SERIALIZABLE"}


def begin_snapshot(connection: Connection, setting: str, chosen_level: str | None, *, is_shared: bool = True) -> str:
    """Begin the best transaction there is, or one at the URL's `chosen_level` of isolation.

    Unless it `is_shared` by several tables, the snapshot may wait for the statement, so that no DDL comes between.
    Returns why two statements in it may see different moments, or else nothing.
    """
    dialect = connection.dialect.name
    if dialect == "sqlite":
        connection.exec_driver_sql("BEGIN")  # the driver begins none for a SELECT
        return ""
    if dialect in mysql.DIALECTS:
        mysql.begin_read_only(connection, keeps_level=bool(chosen_level), at_once=is_shared)
    if chosen_level:
        is_snapshot = chosen_level.replace("_", " ").upper() == _SNAPSHOT_LEVELS.get(dialect)
        return "" if is_snapshot else f"{setting} has isolation_level={chosen_level}."
    if dialect == "mssql":
        return _begin_on_sql_server(connection, setting)
    if dialect == "oracle" and is_shared:
        connection.exec_driver_sql("SET TRANSACTION READ ONLY")
    return "" if dialect in _SNAPSHOT_LEVELS else f"Headrace knows no way to take a snapshot in {dialect}."


def _begin_on_sql_server(connection: Connection, setting: str) -> str:
    """Require row versioning, without which a scan may miss a row that an update moves, or return it twice."""
    name, reads_versions, snapshot_state, access = connection.exec_driver_sql(_SQL_SERVER_OPTIONS).one()
    allow = f"Run ALTER DATABASE [{name}] SET ALLOW_SNAPSHOT_ISOLATION ON."
    if access == "READ_ONLY":
        return ""
    if snapshot_state == 1:
        connection.rollback()  # a transaction cannot change to this level once it has begun
        connection.execution_options(isolation_level="SNAPSHOT")
        return ""
    if reads_versions:
        return f"READ_COMMITTED_SNAPSHOT gives each statement its own. {allow}"
    raise HeadraceError(
        f"SQL Server keeps no row versions in {name}, so a read could miss rows or give them twice.",
        f"{allow} Or add isolation_level=SERIALIZABLE to the options of {setting}, which makes writers wait while a"
        " table is read.",
    )


def before_tables(connection: Connection) -> None:
    if connection.dialect.name in mysql.DIALECTS:
        connection.exec_driver_sql("SAVEPOINT no_locks")


def after_table(connection: Connection, *, has_failed: bool) -> bool:
    """Make the transaction ready for the next table. False if its snapshot has ended, as some errors end it."""
    dialect = connection.dialect.name
    if dialect in mysql.DIALECTS:
        try:
            connection.exec_driver_sql("ROLLBACK TO SAVEPOINT no_locks")  # or DDL would wait for the last table
        except DBAPIError:
            return False
    elif has_failed and dialect == "sqlite":
        return bool(getattr(connection.connection.driver_connection, "in_transaction", False))
    elif has_failed and dialect == "mssql":
        return bool(connection.exec_driver_sql("SELECT XACT_STATE()").scalar() == 1)
    elif has_failed and dialect not in _SNAPSHOT_LEVELS:
        connection.rollback()  # it may refuse every later statement, and has no snapshot to lose
    return True
