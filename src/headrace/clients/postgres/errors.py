"""PostgreSQL's errors as Headrace's: whether each may pass, and what to do about it."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg2

from headrace.errors import HeadraceError, NoConnectionFree, TransientError

_LOST = 2
"""A connection's `closed`, if it was not we who closed it."""
_FULL = ("too many connections", "too many clients", "remaining connection slots", "no more connections allowed")
_MAKE_ROOM = "Raise that limit, or end idle sessions."
_LASTING = (
    "authentication failed",
    "does not exist",
    "invalid value",
    "no password",
    "no such database",
    "not permitted to log in",
    "permission denied",
    "pg_hba.conf",
    "unsupported startup parameter",
)
# Lost connections, deadlocks, locks not granted, and a server that is stopping or has cancelled the statement.
_MAY_PASS = ("08", "40", "55P03", "57")
# By their words, since these share a code with other errors, or come without one.
_LIMITS: dict[str, tuple[type[HeadraceError], str]] = {
    "conflict with recovery": (
        TransientError,
        "On the standby, set hot_standby_feedback = on or raise max_standby_streaming_delay. Or read the primary.",
    ),
    "statement timeout": (TransientError, "Raise it for this user: ALTER ROLE ... SET statement_timeout = '10min'."),
    "transaction timeout": (TransientError, "Raise it for this user: ALTER ROLE ... SET transaction_timeout = '1h'."),
    "lock timeout": (TransientError, "Another session has locked it for long. The next run will try again."),
    "query_wait_timeout": (TransientError, "The pooler had no free connection. Enlarge its pool."),
    "statement pooling mode": (HeadraceError, "Use the pooler's transaction or session mode."),
}
_OUT_OF_RESOURCES = {
    "53100": "Free some disk space on that server.",
    "53200": "Give that server more memory.",
    "53400": "Raise that setting on the server.",
}


def unreachable(what: str, setting: str, error: psycopg2.Error) -> HeadraceError:
    """The error for a connection that could not be made."""
    reason = _reason(error)
    problem = f"Cannot reach {what}: {reason}."
    if any(sign in reason for sign in _FULL):
        return NoConnectionFree(problem, _MAKE_ROOM)
    kind = HeadraceError if any(sign in reason for sign in _LASTING) else TransientError
    return kind(problem, f"Check the server, and {setting}.")


@contextmanager
def explained(what: str, way_on: str = "") -> Iterator[None]:
    """Turn the driver's errors inside the block into Headrace's. `way_on` is for those that the statements caused."""
    try:
        yield
    except psycopg2.Error as error:
        raise explain(error, what, way_on) from error


def explain(error: psycopg2.Error, what: str, way_on: str = "", *, with_detail: bool = True) -> HeadraceError:
    code, hint = error.pgcode or "08", error.diag.message_hint or ""
    problem = f"Error from {what}: {_reason(error)}."
    if code.startswith(("08", "53300")) and any(sign in problem for sign in _FULL):  # a pooler tells only now
        return NoConnectionFree(problem, _MAKE_ROOM)
    if code.startswith((*_MAY_PASS, "25P04")):
        for words, (kind, advice) in _LIMITS.items():
            if words in _all_messages(error):
                return kind(problem, advice)
        return TransientError(problem, f"{hint} The next run will try again.".strip())
    if code in _OUT_OF_RESOURCES:
        return TransientError(problem, hint or _OUT_OF_RESOURCES[code])
    detail = (error.diag.message_detail or "")[:300] if with_detail else ""
    return HeadraceError(f"{problem} {detail}".strip(), f"{hint} {way_on}".strip())


def _reason(error: psycopg2.Error) -> str:
    return (error.diag.message_primary or _all_messages(error).strip().partition("\n")[0]).rstrip(".")


def _all_messages(error: psycopg2.Error) -> str:
    """When a server closes the connection, the driver's error may lack the reason that the server gave before."""
    if error.cursor and error.cursor.connection.closed == _LOST:
        return error.cursor.connection.info.error_message or str(error)
    return str(error)
