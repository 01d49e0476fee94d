"""A read-only connection through SQLAlchemy."""

import sqlite3
import ssl
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, NoSuchModuleError, SAWarning, SQLAlchemyError

from headrace.clients.postgres.address import Address
from headrace.errors import HeadraceError, UsageError
from headrace.sources.database.sqlalchemy import mysql
from headrace.sources.database.sqlalchemy.errors import explained, without_tls
from headrace.sources.database.sqlalchemy.pymysql_options import pymysql_options
from headrace.system.extras import not_installed

_PACKAGES = {"MySQLdb": "mysqlclient", "mysql": "mysql-connector-python", "cx_Oracle": "cx-Oracle"}


@contextmanager
def connected(address: Address, root: Path) -> Iterator[Connection]:
    """Nothing done in the block is ever committed. A relative path in the URL starts at `root`."""
    url = _url(address).difference_update_query(["isolation_level"])
    engine, arguments = _engine(url, chosen_level(address), address, root)
    connection = None
    try:
        with warnings.catch_warnings(action="ignore", category=SAWarning), _connect(engine, address) as connection:
            driver = connection.connection.driver_connection
            try:
                if "ssl" in arguments and not isinstance(getattr(driver, "_sock", None), ssl.SSLSocket):
                    raise without_tls(address.setting)  # older versions of PyMySQL silently connect without TLS
                yield connection
                mysql.restore_session(connection)
            except BaseException as error:
                unread = getattr(driver, "_result", None)
                is_read = unread and isinstance(error, HeadraceError) and not unread.unbuffered_active
                if (is_read or isinstance(error, DBAPIError)) and not connection.invalidated:  # the statement is over
                    with suppress(SQLAlchemyError):
                        mysql.restore_session(connection)
                if unread:  # otherwise PyMySQL would read from a closed socket
                    unread.unbuffered_active = False
                connection.invalidate()  # a rollback would first read the rest of the result
                raise
    except (SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
        raise explained(error, address.setting, engine.name, is_connected=connection is not None) from None


def chosen_level(address: Address) -> str | None:
    """The level of isolation that the URL names."""
    return _url(address).normalized_query.get("isolation_level", [None])[-1]


def _url(address: Address) -> URL:
    try:
        url = make_url(address.url)
    except (ArgumentError, ValueError):  # their messages may quote the password
        raise UsageError(
            f"{address.setting} is not a database URL.", "Write it like mysql://user@host:3306/name."
        ) from None
    return url.set(drivername=f"{url.drivername}+pymysql") if url.drivername in mysql.DIALECTS else url


def _engine(url: URL, level: str | None, address: Address, root: Path) -> tuple[Engine, dict[str, Any]]:
    """The engine, and the arguments that its driver gets in addition to the URL's."""
    if url.get_backend_name() == "sqlite":
        return _sqlite_engine(url, address, root), {}
    try:
        arguments: dict[str, Any] = {}
        if url.drivername.endswith("+pymysql"):
            url, arguments = pymysql_options(url, address.setting, root)
        isolation: dict[str, Any] = {"isolation_level": level} if level else {}
        return create_engine(url, poolclass=NullPool, connect_args=arguments, **isolation), arguments
    except NoSuchModuleError:
        raise UsageError(
            f"SQLAlchemy knows no database {address.url.partition(':')[0]!r}, which {address.setting} names.",
            "Fix the URL, or install the package with that dialect.",
        ) from None
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        raise not_installed(f"{address.setting} needs the driver {module}", _PACKAGES.get(module, module)) from None
    except (SQLAlchemyError, TypeError, ValueError) as error:
        raise _bad_option(url, address, error) from None


def _connect(engine: Engine, address: Address) -> Connection:
    """Connect. Drivers take the URL's options as keywords, and raise built-in exceptions for bad ones."""
    try:
        return engine.connect()
    except (ArgumentError, AttributeError, NotImplementedError, TypeError, ValueError) as error:
        raise _bad_option(engine.url, address, error) from None
    except RuntimeError as error:  # such as PyMySQL's, for an authentication method that needs another package
        raise HeadraceError(f"The driver in {address.setting} cannot connect: {error}.") from None


def _bad_option(url: URL, address: Address, error: Exception) -> UsageError:
    suspects = [name for name in url.query if f"'{name}'" in str(error)] or url.query
    return UsageError(
        f"The driver cannot use {address.setting}: {str(error).rstrip('.')}.",
        f"Fix or remove the option {' or '.join(suspects)}." if suspects else "Fix the URL.",
    )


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
