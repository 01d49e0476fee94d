"""Statements that read every value losslessly from MySQL and MariaDB, and leave the session's settings unchanged."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

DIALECTS = ("mysql", "mariadb")
REPEATED_HOUR = "in a repeated hour"
"""The marker that replaces a TIMESTAMP which is ambiguous because the clocks went back."""

_ALL_ROWS = 2**64 - 1
# Each lifts one server's time limit for one statement, and is a comment to the other server.
_MARIADB_UNLIMITED = "/*M! SET STATEMENT max_statement_time = 0 FOR */"
_MYSQL_UNLIMITED = f"MAX_EXECUTION_TIME({2**31 - 1})"

_COMMENTS = r"(?:\s|/\*(?!M?!).*?\*/|(?:--\s|#)[^\n]*)*+"
_QUERY = re.compile(rf"(?is){_COMMENTS}(?:\({_COMMENTS})*(?:SELECT|WITH|VALUES|TABLE)\b")
_SELECT = re.compile(rf"(?is)({_COMMENTS}SELECT)\b(?:\s*/\*\+(.*?)\*/)?")
_SORTS = re.compile(r"(?i)\b(?:ORDER|GROUP|OFFSET)\b")
_GROUPED_EXTREME = re.compile(r"(?is)\A(?=.*\b(?:MIN|MAX)\s*\()(?=.*\bGROUP\b)")
_LOCKING = re.compile(r"(?i)\b(?:LOCK\s+IN\s+SHARE\s+MODE|FOR\s+SHARE)\b[\w\s]*\Z")
_OFFSET = re.compile(r"(?i)\bOFFSET\s+\d+\s+ROWS?\s*\Z")
_TOKEN = re.compile(
    r"""(?s)(?P<filler>[\s;]+|/\*(?!M?!).*?\*/|(?:--(?!\S)|#)[^\n]*)|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|`[^`]*`|\w+|."""
)
_VALID_NAME = re.compile(r"[\x01-\uffff]{0,63}[!-\uffff]")
_TAKES_NO_LIMIT = (1060, 1064)

# The protocol's codes, which do not tell text from bytes, or signed from unsigned.
_TYPES: dict[Any, Any] = {
    **dict.fromkeys((1, 2, 3, 8, 9, 13), sa.Integer()),
    **dict.fromkeys((0, 246), sa.Numeric()),
    4: mysql.FLOAT(),
    5: sa.Double(),
    7: mysql.TIMESTAMP(),
    10: mysql.DATE(),
    11: mysql.TIME(),
    12: mysql.DATETIME(),
}
_BIT = 16


@dataclass
class Statements:
    connection: sa.Connection

    def for_table(self, schema: str, table: str, columns: dict[str, Any], *, is_view: bool) -> str:
        """The statement that reads a table. `columns` maps each name to its type."""
        in_doubt = is_view and not self._is_mariadb
        values = [self._lossless(_quoted(name), type_, in_doubt) for name, type_ in columns.items()]
        source = ".".join(_quoted(piece) for piece in (schema, table) if piece)
        return _unlimited(f"SELECT {', '.join(values)} FROM {source}")

    def for_query(self, query: str) -> tuple[str, list[str], list[Any]]:
        """The statement, and the names and types of its columns."""
        query = _trimmed(query)
        if not _QUERY.match(query):  # it might end the read-only transaction, as a procedure can
            _change_session(self.connection, "TRANSACTION READ ONLY", "TRANSACTION READ WRITE")
        try:
            described, takes_limit = self._describe(_limited(query, 0)), True
        except sa.exc.DBAPIError as error:
            if error.orig is None or error.orig.args[0] not in _TAKES_NO_LIMIT:
                raise
            described, takes_limit = self._describe(query), False
        names = [column[0] for column in described]
        types = [mysql.BIT(column[3]) if column[1] == _BIT else _TYPES.get(column[1]) for column in described]

        columns, in_doubt = _column_list(names), not self._is_mariadb or bool(_GROUPED_EXTREME.search(query))
        values = [self._lossless(column, type_, in_doubt) for column, type_ in zip(columns, types, strict=True)]
        if values == columns:
            return _unlimited(query), names, types
        # MariaDB drops the order and the offset of a subquery that has no limit.
        if takes_limit and self._is_mariadb and _SORTS.search(query):
            query = _limited(query, _ALL_ROWS)
        select = _hinted(f"SELECT {', '.join(values)} FROM _result")
        return f"{_MARIADB_UNLIMITED} WITH _result ({', '.join(columns)}) AS ({query}\n) {select}", names, types

    def _describe(self, query: str) -> Sequence[Any]:
        options = {"no_parameters": True, "stream_results": True}
        with closing(self.connection.exec_driver_sql(_unlimited(query), execution_options=options)) as result:
            return result.cursor.description if result.returns_rows else ()

    def _lossless(self, value: str, type_: object, in_doubt: bool) -> str:
        """SQL that reads `value` losslessly. A TIMESTAMP is `in_doubt` if the server may have made it an ambiguous
        local time.

        MySQL does that in every view and subquery, and MariaDB in the MIN and MAX of groups.
        """
        match type_:
            case mysql.FLOAT():  # MySQL sends only six of its digits, but all those of a DOUBLE
                return f"{value} * 1e0"
            case mysql.TIMESTAMP() if self._time_zone in ("UTC", "+00:00"):
                return f"CONCAT({value}, 'Z')"
            case mysql.TIMESTAMP():
                return _instant(value, in_doubt and not self._time_zone.startswith(("+", "-")))
            case mysql.DATE() | mysql.DATETIME() if self.connection.dialect.driver != "pymysql":
                return f"CAST({value} AS CHAR)"  # other drivers turn 0000-00-00 into NULL
        return value

    @property
    def _is_mariadb(self) -> bool:
        return bool(getattr(self.connection.dialect, "is_mariadb", False))

    @property
    def _time_zone(self) -> str:
        zone = "SELECT IF(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone) LIMIT 1"
        if "time_zone" not in (known := self.connection.info):
            known["time_zone"] = self.connection.exec_driver_sql(zone).scalar()
        return str(known["time_zone"])


def begin_read_only(connection: sa.Connection, *, keeps_level: bool, at_once: bool) -> None:
    row_limit = connection.exec_driver_sql("SELECT @@sql_select_limit LIMIT 1").scalar()
    if row_limit != _ALL_ROWS:  # the limit would truncate the rows
        _change_session(connection, f"sql_select_limit = {_ALL_ROWS}", f"sql_select_limit = {row_limit}")
    if not keeps_level:  # without SESSION, this is for the next transaction alone
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    connection.exec_driver_sql("START TRANSACTION READ ONLY" + ", WITH CONSISTENT SNAPSHOT" * at_once)


def _change_session(connection: sa.Connection, setting: str, undo: str) -> None:
    connection.exec_driver_sql(f"SET SESSION {setting}")
    connection.info.setdefault("undo", []).append(undo)


def restore_session(connection: sa.Connection) -> None:
    """Undo the few changes that cannot be made for one statement, since a pooler may pass the session on."""
    for undo in connection.info.pop("undo", ()):
        connection.exec_driver_sql(f"SET SESSION {undo}")


def _instant(value: str, may_repeat: bool) -> str:
    """SQL for a TIMESTAMP as text in UTC, whatever the session's zone. A zero date stays one."""
    seconds = f"UNIX_TIMESTAMP({value})"
    utc = f"CONCAT(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL {seconds} SECOND, 'Z')"
    if may_repeat:
        nearby = ", ".join(f"FROM_UNIXTIME({seconds} {shift:+})" for shift in (-3600, -1800, 1800, 3600))
        utc = f"IF({value} IN ({nearby}), '{REPEATED_HOUR}', {utc})"
    return f"IF({seconds} > 0, {utc}, CONCAT({value}, 'Z'))"


def _column_list(names: Sequence[str]) -> list[str]:
    """Column aliases. A valid, unique name is kept, since MariaDB looks up a UNION's ORDER BY in this list."""
    columns: dict[str, str] = {}
    for place, name in enumerate(names):
        usable = name if _VALID_NAME.fullmatch(name) and name.lower() not in columns else f"_column_{place}"
        columns[usable.lower()] = _quoted(usable)
    return list(columns.values())


def _trimmed(query: str) -> str:
    """The query without trailing comments and semicolons."""
    return query[: max((token.end() for token in _TOKEN.finditer(query) if not token["filler"]), default=0)]


def _limited(query: str, rows: int) -> str:
    """The query with a limit. The result is a syntax error if the query already has one."""
    body = _LOCKING.sub("", query)
    limit = f"FETCH FIRST {rows} ROWS ONLY" if _OFFSET.search(body) else f"LIMIT {rows}"
    return f"{body}\n{limit} {query[len(body) :]}"


def in_full(query: str) -> str:
    """A plain SELECT, free of the server's limits on rows and on time."""
    return _unlimited(_limited(query, _ALL_ROWS))


def _unlimited(query: str) -> str:
    return f"{_MARIADB_UNLIMITED} {_hinted(query)}"


def _hinted(query: str) -> str:
    """The query with the hint that lifts the time limit. MySQL reads only one hint comment, so the two are merged."""
    found = _SELECT.match(query)
    return f"{found[1]} /*+ {found[2] or ''} {_MYSQL_UNLIMITED} */{query[found.end() :]}" if found else query


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
