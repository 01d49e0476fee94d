"""A connection that only reads, and its errors in plain words."""

import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, NoSuchModuleError, SAWarning, SQLAlchemyError

from headrace.basics.errors import HeadraceError, TransientError, UsageError
from headrace.basics.extras import not_installed
from headrace.warehouse.address import Address

MYSQL = ("mysql", "mariadb")

_PACKAGES = {"MySQLdb": "mysqlclient", "mysql": "mysql-connector-python", "cx_Oracle": "cx-Oracle"}
_MYSQL_SESSION = ("SET time_zone = '+00:00'", "SET sql_select_limit = DEFAULT", "SET SESSION TRANSACTION READ ONLY")
# Too many connections, a server that is stopping, a lock that is not granted, a deadlock, and lost connections.
_MYSQL_MAY_PASS = (1040, 1053, 1205, 1213, 1927, 2002, 2003, 2006, 2013)


@contextmanager
def reading(address: Address, root: Path) -> Iterator[Connection]:
    """Nothing done in the block is ever committed. A relative path to a SQLite file starts at `root`."""
    engine = _engine(address, root)
    try:
        with warnings.catch_warnings(action="ignore", category=SAWarning), engine.connect() as connection:
            for statement in _MYSQL_SESSION if engine.name in MYSQL else ():
                connection.exec_driver_sql(statement)
            driver = connection.connection.driver_connection
            try:
                yield connection
            except BaseException:
                if unread := getattr(driver, "_result", None):  # or PyMySQL would read on from a closed socket
                    unread.unbuffered_active = False
                connection.invalidate()  # a rollback would first read the rest of the result
                raise
    except (SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
        cause = getattr(error, "orig", None) or error
        code, reason = cause.args[:2] if engine.name in MYSQL and len(cause.args) > 1 else (None, cause)
        problem = f"Error from the source: {str(reason).strip().partition(chr(10))[0][:300].rstrip('.')}."
        if code in _MYSQL_MAY_PASS or getattr(error, "connection_invalidated", False) or "is locked" in problem:
            raise TransientError(problem, f"Check the database, and {address.setting}.") from None
        raise HeadraceError(problem, f"Check the pipeline's `source`, and {address.setting}.") from None


def _engine(address: Address, root: Path) -> Engine:
    try:
        url = make_url(address.url)
        if url.get_backend_name() == "sqlite":
            return _sqlite_engine(url, address, root)
        if url.drivername in MYSQL:
            url = url.set(drivername=f"{url.drivername}+pymysql")
        return create_engine(url, poolclass=NullPool)
    except NoSuchModuleError:
        raise UsageError(
            f"SQLAlchemy knows no database {address.url.partition(':')[0]!r}, which {address.setting} names.",
            "Mend the URL, or install the package with that dialect.",
        ) from None
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        raise not_installed(f"{address.setting} needs the driver {module}", _PACKAGES.get(module, module)) from None
    except (ArgumentError, ValueError):  # their messages may quote the password
        raise UsageError(
            f"{address.setting} is not a database URL.", "Write it like mysql://user@host:3306/name."
        ) from None


def _sqlite_engine(url: URL, address: Address, root: Path) -> Engine:
    path = root / Path((url.database or "").removeprefix("file:")).expanduser()
    if url.host or not path.is_file():
        raise HeadraceError(
            f"{address.setting} names no SQLite file." if url.host else f"There is no SQLite file {path}.",
            f"Write {address.setting} like sqlite:///path/in/project.db, or sqlite:////absolute/path.db.",
        )
    return create_engine(
        "sqlite://", creator=lambda: sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True), poolclass=NullPool
    )
