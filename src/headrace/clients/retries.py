"""The one policy for requests: how long to wait for an answer, which errors to retry, and after what pause."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TypeVar

from headrace.errors import TransientError

T = TypeVar("T")

TIMEOUT_SECONDS = 30.0
"""For connecting, and between two reads."""
PAUSES_SECONDS = (0.5, 2.0)
"""Between the tries of one request."""
LONGEST_WAIT_SECONDS = 10
"""A server whose Retry-After asks for more is left to a later run."""
_LONGEST_RETRY_AFTER_SECONDS = 30 * 86_400

# By name, so that no library is imported: the standard library's, and those of requests, urllib3, httpx and aiohttp.
_NO_ANSWER = {"ConnectionError", "gaierror", "SSLEOFError", "MaxRetryError", "NetworkError", "ClientConnectionError"}
_TIMEOUTS = {"TimeoutError", "Timeout", "TimeoutException"}
_CUT_SHORT = {
    "IncompleteRead",
    "ContentTooShortError",
    "ChunkedEncodingError",
    "ProtocolError",
    "ClientPayloadError",
}


class RequestFailed(TransientError):
    """One attempt at a request failed with a transient error."""

    retry_after = 0.0
    """The seconds that the server asked for."""


def with_retries(request: Callable[[], T], wait: Callable[[float], object] = time.sleep) -> T:
    """Call `request` until it does not raise RequestFailed, or until the tries are used up."""
    for pause in PAUSES_SECONDS:
        try:
            return request()
        except RequestFailed as failure:
            if failure.retry_after > LONGEST_WAIT_SECONDS:
                raise
            wait(max(pause, failure.retry_after))
    return request()


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that a response asks for, as a number or as a date. 0 if it asks for none that can be read."""
    from urllib3.exceptions import InvalidHeader
    from urllib3.util import Retry

    with suppress(InvalidHeader, ValueError):
        return Retry(retry_after_max=_LONGEST_RETRY_AFTER_SECONDS).parse_retry_after(headers.get("Retry-After", "0"))
    return 0


def status_may_pass(status: int) -> bool:
    return status in (408, 425, 429) or status >= 500


def error_may_pass(error: BaseException) -> bool:
    """Whether this is a network fault, a body that is cut short, or the status of a busy server."""
    status = getattr(getattr(error, "response", None), "status_code", None) or getattr(error, "status", None)
    if isinstance(status, int) and status >= 400:
        return status_may_pass(status)
    if is_bad_certificate(error):
        return False
    kinds = _kinds(error)
    if "URLError" in kinds and "ContentTooShortError" not in kinds:  # it also wraps a bad URL, and a missing file
        reason = getattr(error, "reason", None)
        return isinstance(reason, OSError) and not isinstance(reason, FileNotFoundError)
    return bool(kinds & (_NO_ANSWER | _TIMEOUTS | _CUT_SHORT))


def is_bad_certificate(error: BaseException | None) -> bool:
    """Each library wraps it in its error for a failed connection."""
    while error and "SSLCertVerificationError" not in _kinds(error):
        error = error.__cause__ or error.__context__
    return error is not None


def _kinds(error: BaseException) -> set[str]:
    return {kind.__name__ for kind in type(error).__mro__}
