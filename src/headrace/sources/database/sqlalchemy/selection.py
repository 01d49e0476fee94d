"""The statement that reads a table or a query, and the kinds that the database declares for its columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from headrace.contracts.names import Exclusion
from headrace.errors import HeadraceError, nearest
from headrace.sources.database.sqlalchemy import kinds
from headrace.sources.database.sqlalchemy.instants import oracle_instant
from headrace.sources.database.sqlalchemy.kinds import Kind
from headrace.sources.database.sqlalchemy.mysql import DIALECTS as MYSQL
from headrace.sources.database.sqlalchemy.mysql import Statements

VERBATIM = {"no_parameters": True}
"""Execution options under which a % in a statement is not a placeholder."""

_ANY_DATABASE: dict[Any, tuple[Kind, ...]] = {
    sa.Boolean: (kinds.BOOLEAN,),
    sa.Integer: (kinds.INTEGER,),
    sa.Float: (kinds.DOUBLE,),
    sa.Numeric: (kinds.numeric(),),
    sa.DateTime: (kinds.TIMESTAMP, kinds.INSTANT),
    sa.Date: (kinds.DATE, kinds.TIMESTAMP),
    sa.Time: (kinds.TIME,),
    sa.Interval: (kinds.INTERVAL,),
    sa.String: (kinds.TEXT,),
    sa.JSON: (kinds.TEXT,),
    (sa.LargeBinary, sa.BINARY, sa.VARBINARY, mysql.TINYBLOB, mysql.MEDIUMBLOB, mysql.LONGBLOB): (kinds.BYTES,),
}


class Selection(NamedTuple):
    sql: str
    declared: Sequence[tuple[Kind, ...]] = ()
    """The kinds for each column's declared type, if the database reports types."""
    names: Sequence[str] = ()
    """The column names, if they differ from those in the result."""


def of_table(connection: sa.Connection, name: str, exclusion: Exclusion) -> Selection:
    inspector = sa.inspect(connection)
    schema, _, table = name.rpartition(".")
    if connection.dialect.name in MYSQL and not schema and not inspector.default_schema_name:
        raise HeadraceError(
            f"The source's URL names no database in which to find {name}.",
            f"End the URL with /database, or name the table as database.{name}.",
        )
    try:
        columns = inspector.get_columns(table, schema or None)
    except sa.exc.NoSuchTableError:
        known = [*inspector.get_table_names(schema or None), *inspector.get_view_names(schema or None)]
        raise HeadraceError(f"The source has no table or view {name}.", nearest(table, known)) from None
    exclusion.require_among([column["name"] for column in columns])
    types = {column["name"]: column["type"] for column in columns if column["name"] not in exclusion}
    if not types:
        raise HeadraceError("The source has no columns to read.", "Fix the pipeline's `source`.")
    return of_columns(connection, schema, table, types)


def of_columns(connection: sa.Connection, schema: str, table: str, types: dict[str, Any]) -> Selection:
    """The selection of these columns. `types` maps each name to its SQLAlchemy type."""
    dialect = connection.dialect.name
    declared = [_kinds(type_, dialect) for type_ in types.values()]
    if dialect in MYSQL:
        return Selection(Statements(connection).for_table(schema, table, types), declared, list(types))
    values = [_quoted(connection, column) for column in types]
    if dialect == "oracle":
        values = [
            oracle_instant(value) if found == (kinds.INSTANT,) else value
            for value, found in zip(values, declared, strict=True)
        ]
    source = ".".join(_quoted(connection, piece) for piece in (schema, table) if piece)
    return Selection(f"SELECT {', '.join(values)} FROM {source}", declared, list(types))


def of_query(connection: sa.Connection, query: str) -> Selection:
    query = query.strip().rstrip(";")
    if connection.dialect.name in MYSQL:
        return _of_mysql_query(connection, query)
    if connection.dialect.name != "sqlite":
        return Selection(query)
    # The driver reports no types. A temporary view has them, and does not write to the file.
    connection.exec_driver_sql(f"CREATE TEMP VIEW headrace_query AS {query}")
    connection.exec_driver_sql("SELECT * FROM headrace_query LIMIT 0")  # raises the query's error, if it has one
    columns = sa.inspect(connection).get_columns("headrace_query", "temp")
    return Selection(query, [_kinds(column["type"], "sqlite") for column in columns])


def _of_mysql_query(connection: sa.Connection, query: str) -> Selection:
    sql, names, types = Statements(connection).for_query(query)
    return Selection(sql, [_kinds(type_, "mysql") for type_ in types], names)


def _quoted(connection: sa.Connection, name: str) -> str:
    """Quote a name. SQLAlchemy doubles a % for some drivers, which is undone, as the statement has no parameters."""
    quoted = connection.dialect.identifier_preparer.quote(name)
    return quoted.replace("%%", "%") if quoted.count("%") > name.count("%") else quoted


def _kinds(type_: Any, dialect: str) -> tuple[Kind, ...]:
    match type_:
        case mysql.BIT():
            return (kinds.LONG_BITS if type_.length == 64 else kinds.BITS,)
        case mysql.BIGINT(unsigned=True):
            return (kinds.numeric(20, 0),)
        case mysql.FLOAT():
            return (kinds.REAL,)
        case mysql.TIME():  # a duration, from -838 to 838 hours
            return (kinds.INTERVAL,)
        case mysql.TIMESTAMP():
            return (kinds.INSTANT,)
        case sa.DateTime() if dialect != "sqlite" and _has_zone(type_):
            return (kinds.INSTANT,)
        case mysql.YEAR():
            return (kinds.INTEGER,)
        case sa.Time() if dialect == "sqlite":
            return (kinds.TEXT,)
        case sa.Numeric() if dialect != "sqlite" and not isinstance(type_, sa.Float):  # SQLite enforces no scale
            return (kinds.numeric(type_.precision, type_.scale),)
    return next((found for class_, found in _ANY_DATABASE.items() if isinstance(type_, class_)), ())


def _has_zone(type_: sa.DateTime) -> bool:
    """Whether the type has a time zone. `local_timezone` is Oracle's, and DATETIMEOFFSET is SQL Server's."""
    return type_.timezone or getattr(type_, "local_timezone", False) or type_.__visit_name__ == "DATETIMEOFFSET"
