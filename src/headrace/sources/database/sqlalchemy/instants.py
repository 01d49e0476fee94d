"""Timestamps with a time zone, which some drivers and servers return without it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from headrace.errors import HeadraceError
from headrace.sources.database.sqlalchemy.mysql import REPEATED_HOUR

_ORACLE_ZONED = ("DB_TYPE_TIMESTAMP_TZ", "DB_TYPE_TIMESTAMP_LTZ")


def is_instant(type_: object, dialect: str) -> bool:
    """Whether the type has a time zone. `local_timezone` is Oracle's, and DATETIMEOFFSET is SQL Server's."""
    if not isinstance(type_, sa.DateTime) or dialect == "sqlite":
        return False
    has_zone = type_.timezone or getattr(type_, "local_timezone", False)
    return has_zone or isinstance(type_, mysql.TIMESTAMP) or type_.__visit_name__ == "DATETIMEOFFSET"


def oracle_instant(value: str) -> str:
    """SQL for `value` as text in UTC, since Oracle's drivers drop the offset."""
    return f"""LTRIM(TO_CHAR(SYS_EXTRACT_UTC({value}), 'SYYYY-MM-DD HH24:MI:SS.FF6"Z"'))"""


def require_no_oracle_zone(name: str, type_code: object) -> None:
    """Raise if a result column, by the driver's `type_code`, is an Oracle timestamp with a time zone."""
    if getattr(type_code, "name", None) in _ORACLE_ZONED:
        raise HeadraceError(
            f"The column {name} is a timestamp with a time zone, which Oracle's driver drops.",
            f"Read it from a table or a view, or select SYS_EXTRACT_UTC({name}) for the clock time in UTC.",
        )


def require_instants(name: str, values: Sequence[Any], setting: str) -> None:
    """Raise if the values of a column declared with a time zone have lost it, or are ambiguous."""
    first = next((value for value in values if value is not None), None)
    if isinstance(first, datetime) and not first.tzinfo:
        raise HeadraceError(
            f"The column {name} is a timestamp with a time zone, which the driver in {setting} drops.",
            "Write a query that converts it to UTC or to text, or exclude it.",
        )
    if REPEATED_HOUR in values:
        raise HeadraceError(
            f"The column {name} has a time in the hour that repeats when the clocks go back."
            " In this view or query, the server does not tell which of the two it is.",
            "Read the table itself, or take the UNIX_TIMESTAMP of its column. If nothing that you read depends on"
            f" the time zone, you can add init_command=SET%20time_zone='%2B00:00' to the options of {setting}.",
        )
