"""Translating a driver's errors into Headrace's, each with advice on how to fix it."""

import re

from headrace.contracts.streams import TableChanged
from headrace.errors import HeadraceError, NoConnectionFree, TransientError
from headrace.sources.database.sqlalchemy.mysql import DIALECTS as MYSQL

# MySQL's and MariaDB's codes.
_SERVER_FULL = (1040, 1203)
_QUERY_TIMEOUTS = {1969: "max_statement_time", 3024: "max_execution_time"}
_DENIED = (1044, 1142, 1143, 1227, 1370)
_NO_SUCH_NAME = (1054, 1146)
_REDEFINED = 1412
_READ_ONLY = 1792
_NO_DATABASE = 1046
_TLS_FAILED = 2026
_TLS_NEEDED = 3159
# A server that is stopping, a lock that is not granted, a deadlock, a killed or lost connection.
_TRANSIENT_CODES = (1053, 1205, 1213, 1317, 1927, 2002, 2003, 2006, 2013)

# Connection limits known by their text: MySQL's per user, whose code the hourly limits share, and Oracle's.
_FULL = ("'max_user_connections'", "ORA-00018", "ORA-00020", "ORA-02391", "ORA-12516", "ORA-12519", "ORA-12520")
# Oracle's and SQL Server's words.
_REDEFINED_TEXT = re.compile(r"ORA-01466|modified by a DDL statement")
_DENIED_TEXT = re.compile(r"ORA-01031|ORA-41900|(?i:permission (?:was )?denied)")
_QUOTED_VALUE = re.compile(r"(?<=') with text '.*")
"""In SQLite's error for text that is not UTF-8. The column may be excluded or hashed."""


def _code_and_reason(error: Exception, dialect: str) -> tuple[object, str]:
    cause = getattr(error, "orig", None) or error
    code, text = cause.args[:2] if dialect in MYSQL and len(cause.args) > 1 else (None, cause)
    return code, _QUOTED_VALUE.sub("", str(text).strip().partition("\n")[0])[:300].rstrip(".")


def explained(error: Exception, setting: str, dialect: str, *, is_connected: bool = True) -> HeadraceError:
    code, reason = _code_and_reason(error, dialect)
    problem = f"Error from the source: {reason}."
    if code == _REDEFINED or _REDEFINED_TEXT.search(reason):
        return table_changed()
    if code in _SERVER_FULL or any(sign in reason for sign in _FULL):
        return NoConnectionFree(problem, "Raise that limit, or end idle sessions.")
    if "CERTIFICATE_VERIFY_FAILED" in reason:
        way_on = f"In {setting}, use the host name that the certificate has, and give its authority's file as ssl-ca."
        return HeadraceError(problem, way_on)
    if code in _TRANSIENT_CODES or getattr(error, "connection_invalidated", False) or "is locked" in reason:
        return TransientError(problem, f"Check the database, and {setting}.")
    return HeadraceError(problem, _way_on(code, setting, is_connected))


def of_table(error: Exception, setting: str, dialect: str) -> HeadraceError:
    """As `explained`, for one table of several, whose name and columns the catalog has just given."""
    if _code_and_reason(error, dialect)[0] in _NO_SUCH_NAME:
        return table_changed()
    found = explained(error, setting, dialect)
    if is_denied(error, dialect):
        return HeadraceError(found.problem, f"Grant that to the user in {setting}, or name the table in `skip`.")
    return found


def is_denied(error: Exception, dialect: str) -> bool:
    code, reason = _code_and_reason(error, dialect)
    return code in _DENIED or bool(_DENIED_TEXT.search(reason))


def table_changed() -> TableChanged:
    return TableChanged("The table was altered or dropped after the snapshot was taken.", "The next run will go on.")


def snapshot_lost(setting: str) -> TransientError:
    return TransientError("The source ended the snapshot before all was read.", f"Check the database, and {setting}.")


def without_tls(setting: str) -> HeadraceError:
    return HeadraceError(f"{setting} asks for TLS, and the source does not offer it.", _way_on(_TLS_FAILED, setting))


def _way_on(code: object, setting: str, is_connected: bool = False) -> str:
    if limit := next((name for known, name in _QUERY_TIMEOUTS.items() if code == known), None):
        return f"Raise {limit}, which is shorter than the read."
    if code in _DENIED:
        return f"Grant that to the user in {setting}."
    if code == _READ_ONLY:
        return "A source is only read. Write a SELECT that changes and locks nothing."
    if code == _NO_DATABASE:
        return f"End {setting} with /database, or name the table as database.table."
    if code == _TLS_FAILED:
        return f"Turn TLS on in the server, or take that option out of {setting}."
    if code == _TLS_NEEDED:
        return f"Add ?ssl-mode=REQUIRED to {setting}."
    return f"Check the pipeline's `source`, and {setting}." if is_connected else f"Check the database, and {setting}."
