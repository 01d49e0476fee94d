"""Beginning a transaction in which one statement sees the database as it was at one moment."""

from sqlalchemy import Connection

from headrace.errors import HeadraceError
from headrace.sources.database.sqlalchemy import mysql

_SQL_SERVER_OPTIONS = """
    SELECT name, is_read_committed_snapshot_on, snapshot_isolation_state,
        CAST(DATABASEPROPERTYEX(name, 'Updateability') AS nvarchar(20))
    FROM sys.databases WHERE name = DB_NAME()
"""


def begin_snapshot(connection: Connection, setting: str, chosen_level: str | None) -> None:
    """Begin a snapshot, unless the URL has a `chosen_level` of isolation. SQLite and Oracle need no statement."""
    if connection.dialect.name in mysql.DIALECTS:
        mysql.begin_read_only(connection, keeps_level=bool(chosen_level))
    elif connection.dialect.name == "mssql" and not chosen_level:
        _begin_on_sql_server(connection, setting)


def _begin_on_sql_server(connection: Connection, setting: str) -> None:
    """Require row versioning, without which a scan may miss a row that an update moves, or return it twice."""
    name, reads_versions, snapshot_state, access = connection.exec_driver_sql(_SQL_SERVER_OPTIONS).one()
    if reads_versions or access == "READ_ONLY":
        return
    if snapshot_state != 1:
        raise HeadraceError(
            f"SQL Server keeps no row versions in {name}, so a read could miss rows or give them twice.",
            f"Run ALTER DATABASE [{name}] SET ALLOW_SNAPSHOT_ISOLATION ON. Or add isolation_level=SERIALIZABLE to"
            f" the options of {setting}, which makes writers wait while a table is read.",
        )
    connection.rollback()  # a transaction cannot change to this level once it has begun
    connection.execution_options(isolation_level="SNAPSHOT")
