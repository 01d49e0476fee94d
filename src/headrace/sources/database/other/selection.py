"""The statement that reads a table or a query, and the kinds that the database declares for its columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from headrace.basics.errors import HeadraceError, nearest
from headrace.basics.names import Exclusion
from headrace.sources.database.other import kinds
from headrace.sources.database.other.connection import MYSQL
from headrace.sources.database.other.kinds import Kind

VERBATIM = {"no_parameters": True}
"""So that a % in a statement is just that."""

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
# The protocol's codes, which do not tell text from bytes, or signed from unsigned.
_MYSQL_CODES: dict[Any, Any] = {
    **dict.fromkeys((1, 2, 3, 8, 9, 13), sa.Integer()),
    **dict.fromkeys((0, 246), sa.Numeric()),
    4: mysql.FLOAT(),
    5: sa.Double(),
    7: mysql.TIMESTAMP(),
    10: mysql.DATE(),
    11: mysql.TIME(),
    12: mysql.DATETIME(),
}
_MYSQL_BIT = 16


class Selection(NamedTuple):
    sql: str
    declared: Sequence[tuple[Kind, ...]] = ()
    """For each column, where the database tells, the kinds that its type stands for."""
    names: Sequence[str] = ()
    """Of the columns, if not those that the result gives them."""


def of_table(connection: sa.Connection, name: str, exclusion: Exclusion) -> Selection:
    inspector = sa.inspect(connection)
    schema, _, table = name.rpartition(".")
    try:
        columns = inspector.get_columns(table, schema or None)
    except sa.exc.NoSuchTableError:
        known = [*inspector.get_table_names(schema or None), *inspector.get_view_names(schema or None)]
        raise HeadraceError(f"The source has no table or view {name}.", nearest(table, known)) from None
    exclusion.require_among([column["name"] for column in columns])
    types = {column["name"]: column["type"] for column in columns if column["name"] not in exclusion}
    values = [_quoted(connection, column) for column in types]
    if connection.dialect.name in MYSQL:
        values = list(map(_in_full, values, types.values()))
    source = ".".join(_quoted(connection, piece) for piece in (schema, table) if piece)
    declared = [_kinds(type_, connection.dialect.name) for type_ in types.values()]
    return Selection(f"SELECT {', '.join(values)} FROM {source}", declared, list(types))


def of_query(connection: sa.Connection, query: str) -> Selection:
    query = query.strip().rstrip(";")
    if connection.dialect.name in MYSQL:
        return _of_mysql_query(connection, query)
    if connection.dialect.name != "sqlite":
        return Selection(query)
    # The driver tells no types. A temporary view does, and is not in the file.
    connection.exec_driver_sql(f"CREATE TEMP VIEW headrace_query AS {query}")
    connection.exec_driver_sql("SELECT * FROM headrace_query LIMIT 0")  # for its error, if the query has one
    columns = sa.inspect(connection).get_columns("headrace_query", "temp")
    return Selection(query, [_kinds(column["type"], "sqlite") for column in columns])


def _of_mysql_query(connection: sa.Connection, query: str) -> Selection:
    connection.exec_driver_sql("SET sql_select_limit = 0")
    with connection.exec_driver_sql(query, execution_options={**VERBATIM, "stream_results": True}) as result:
        described = result.cursor.description if result.returns_rows else ()
    connection.exec_driver_sql("SET sql_select_limit = DEFAULT")
    types = [mysql.BIT(column[3]) if column[1] == _MYSQL_BIT else _MYSQL_CODES.get(column[1]) for column in described]
    places = [f"c{place}" for place in range(len(types))]
    if (values := list(map(_in_full, places, types))) != places:
        query = f"WITH _result ({', '.join(places)}) AS ({query}\n) SELECT {', '.join(values)} FROM _result"
    return Selection(query, [_kinds(type_, "mysql") for type_ in types], [column[0] for column in described])


def _quoted(connection: sa.Connection, name: str) -> str:
    """SQLAlchemy doubles a % for the drivers that would take it for a parameter, and there are none here."""
    quoted = connection.dialect.identifier_preparer.quote(name)
    return quoted.replace("%%", "%") if quoted.count("%") > name.count("%") else quoted


def _in_full(value: str, type_: object) -> str:
    match type_:
        case mysql.FLOAT():  # MySQL sends only six of its digits, but all those of a DOUBLE
            return f"{value} * 1e0"
        case mysql.TIMESTAMP():  # an instant, shown in the session's zone, which is UTC
            return f"CONCAT({value}, 'Z')"
        case mysql.DATE() | mysql.DATETIME():  # some drivers turn 0000-00-00 into NULL
            return f"CAST({value} AS CHAR)"
    return value


def _kinds(type_: Any, dialect: str) -> tuple[Kind, ...]:
    match type_:
        case mysql.BIT():
            return (kinds.LONG_BITS if type_.length == 64 else kinds.BITS,)
        case mysql.BIGINT(unsigned=True):
            return (kinds.numeric(20, 0),)
        case mysql.FLOAT():
            return (kinds.REAL,)
        case mysql.TIME():  # a length of time, from -838 to 838 hours
            return (kinds.INTERVAL,)
        case mysql.TIMESTAMP():
            return (kinds.INSTANT,)
        case mysql.YEAR():
            return (kinds.INTEGER,)
        case sa.Time() if dialect == "sqlite":
            return (kinds.TEXT,)
        case sa.Numeric() if dialect != "sqlite" and not isinstance(type_, sa.Float):  # SQLite enforces no scale
            return (kinds.numeric(type_.precision, type_.scale),)
    return next((found for class_, found in _ANY_DATABASE.items() if isinstance(type_, class_)), ())
