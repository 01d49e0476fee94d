"""Errors that are shown without a traceback. The type says whether to retry, and sets the exit status."""

from collections.abc import Iterable
from typing import Self


class HeadraceError(Exception):
    """A fault with a known cause: `problem` says what and where, `way_on` says what to do.

    >>> str(HeadraceError("orders.csv is missing.", "Put it in inbox/."))
    'orders.csv is missing. Put it in inbox/.'
    """

    def __init__(self, problem: str, way_on: str = "") -> None:
        super().__init__(problem, way_on)
        self.problem = problem
        self.way_on = way_on

    def __str__(self) -> str:
        return f"{self.problem} {self.way_on}".strip()

    def at(self, place: str) -> Self:
        """The same error, with the name of a file or a part before its problem."""
        return type(self)(f"{place}: {self.problem}", self.way_on)


class UsageError(HeadraceError):
    """A mistake in a command, a setting or a declaration."""


class TransientError(HeadraceError):
    """A fault that may pass, such as a server that does not answer. Only these are retried."""


class NoConnectionFree(TransientError):
    """A server, a role or a pooler has reached its limit of connections."""


class KeptInQueue(NoConnectionFree):
    """A pooler has let the client in, but has given it no connection to the server."""


class GuardError(HeadraceError):
    """A load that looks like an accident."""


class BusyError(HeadraceError):
    """Another run holds the pipeline or its table."""


def nearest(word: str, valid: Iterable[str]) -> str:
    """A sentence that names the valid word nearest to `word`, or all of them when none is near."""
    from difflib import get_close_matches

    words = sorted(valid)
    if close := get_close_matches(str(word).lower(), words, n=1):
        return f"Did you mean {close[0]!r}?"
    more = f" and {len(words) - 30} more" if len(words) > 30 else ""
    return f"Choose from: {', '.join(words[:30])}{more}." if words else ""


def require_choice(what: str, word: object, valid: Iterable[str]) -> None:
    """Refuse a `word` that is not one of `valid`."""
    words = list(valid)
    if word not in words:
        raise UsageError(f"{what} cannot be {word!r}.", nearest(str(word), words))
