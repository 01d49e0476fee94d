"""The kinds that a column may have, by the type that the database declares for it."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from headrace.sources.database.sqlalchemy import kinds
from headrace.sources.database.sqlalchemy.instants import is_instant
from headrace.sources.database.sqlalchemy.kinds import Kind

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


def declared_kinds(type_: Any, dialect: str) -> tuple[Kind, ...]:
    match type_:
        case mysql.BIT():
            return (kinds.LONG_BITS if type_.length == 64 else kinds.BITS,)
        case mysql.BIGINT(unsigned=True):
            return (kinds.numeric(20, 0),)
        case mysql.FLOAT():
            return (kinds.REAL,)
        case mysql.TIME():  # a duration, from -838 to 838 hours
            return (kinds.INTERVAL,)
        case sa.DateTime() if is_instant(type_, dialect):
            return (kinds.INSTANT,)
        case mysql.YEAR():
            return (kinds.INTEGER,)
        case sa.Time() if dialect == "sqlite":
            return (kinds.TEXT,)
        case sa.Numeric() if dialect != "sqlite" and not isinstance(type_, sa.Float):  # SQLite enforces no scale
            return (kinds.numeric(type_.precision, type_.scale),)
    return next((found for class_, found in _ANY_DATABASE.items() if isinstance(type_, class_)), ())
