"""The statement that reads a table or a query, and the types that the database declares for its columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from headrace.sources.database.sqlalchemy.instants import is_instant, oracle_instant
from headrace.sources.database.sqlalchemy.mysql import DIALECTS as MYSQL
from headrace.sources.database.sqlalchemy.mysql import Statements

VERBATIM = {"no_parameters": True}
"""Execution options under which a % in a statement is not a placeholder."""


class Selection(NamedTuple):
    sql: str
    names: Sequence[str] = ()
    """The column names, if they differ from those in the result."""
    types: Sequence[Any] = ()
    """SQLAlchemy's type for each column, if the database reports types."""


def probe(connection: sa.Connection, schema: str, table: str) -> str:
    """A statement that reads no row, and fails unless the user may read every column."""
    no_rows = "LIMIT 0" if connection.dialect.name in (*MYSQL, "sqlite") else "WHERE 1 = 0"
    return f"SELECT * FROM {_source(connection, schema, table)} {no_rows}"


def of_columns(
    connection: sa.Connection, schema: str, table: str, types: dict[str, Any], *, is_view: bool = False
) -> Selection:
    """The selection of these columns. `types` maps each name to its SQLAlchemy type."""
    dialect = connection.dialect.name
    if dialect in MYSQL:
        sql = Statements(connection).for_table(schema, table, types, is_view=is_view)
    else:
        values = [_quoted(connection, column) for column in types]
        if dialect == "oracle":
            values = [
                oracle_instant(value) if is_instant(type_, dialect) else value
                for value, type_ in zip(values, types.values(), strict=True)
            ]
        sql = f"SELECT {', '.join(values)} FROM {_source(connection, schema, table)}"
    return Selection(sql, list(types), list(types.values()))


def of_query(connection: sa.Connection, query: str) -> Selection:
    query = query.strip().rstrip(";")
    if connection.dialect.name in MYSQL:
        return Selection(*Statements(connection).for_query(query))
    if connection.dialect.name != "sqlite":
        return Selection(query)
    # The driver reports no types. A temporary view has them, and does not write to the file.
    connection.exec_driver_sql(f"CREATE TEMP VIEW headrace_query AS {query}")
    connection.exec_driver_sql("SELECT * FROM headrace_query LIMIT 0")  # raises the query's error, if it has one
    columns = sa.inspect(connection).get_columns("headrace_query", "temp")
    return Selection(query, types=[column["type"] for column in columns])


def _source(connection: sa.Connection, schema: str, table: str) -> str:
    return ".".join(_quoted(connection, piece) for piece in (schema, table) if piece)


def _quoted(connection: sa.Connection, name: str) -> str:
    """Quote a name. SQLAlchemy doubles a % for some drivers, which is undone, as the statement has no parameters."""
    is_exact = connection.dialect.name in (*MYSQL, "sqlite")  # SQLAlchemy does not know all their reserved words
    quoted = connection.dialect.identifier_preparer.quote(sa.quoted_name(name, True) if is_exact else name)
    return quoted.replace("%%", "%") if quoted.count("%") > name.count("%") else quoted
