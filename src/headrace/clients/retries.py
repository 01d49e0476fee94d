"""Which faults of a request may pass, and so are worth another try."""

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
