"""Translating the client's errors into Headrace's, each with advice on how to fix it."""

import re
from typing import Any

from headrace.destinations.clickhouse.server import SETTING, Server
from headrace.errors import HeadraceError, NoConnectionFree, TransientError

_TOO_MANY_QUERIES = 202
# A timeout, two network faults, a read-only replica, too many parts, and a lost Keeper.
_TRANSIENT_CODES = {159, 209, 210, 242, 252, 999}
_ADVICE = {
    81: f"Create that database, or fix {SETTING}.",
    115: f"Take that option out of {SETTING}.",
    164: f"Name a user in {SETTING} who may write, and change settings.",
    359: "Let that user change the settings max_table_size_to_drop and max_partition_size_to_drop, or raise them.",
    452: f"Let the user in {SETTING} change that setting.",
    497: f"Grant that to the user in {SETTING}.",
    516: f"Check the user and the password in {SETTING}.",
}
_NO_ANSWER = re.compile(r"executing HTTP request|HTTP status (408|429|5\d\d)")


def explained(error: Any, server: Server | None) -> HeadraceError:
    text = str(error).strip()
    if not server and "Cannot lock file" in text:
        return TransientError("Another program has data/clickhouse open.", "Close it, and run again.")
    reason = text.rpartition("DB::Exception: ")[2].partition("\n")[0]
    reason = re.sub(r" \((version|for url) .*", "", reason)[:400].rstrip(". ")
    problem = f"Error from {server or 'the embedded ClickHouse'}: {reason}."
    if not server:
        kind = TransientError if error.code in _TRANSIENT_CODES else HeadraceError
        return kind(problem, "Fix that, and run again.")
    if error.code == _TOO_MANY_QUERIES:
        return NoConnectionFree(problem, "Raise that limit, or wait for the other queries.")
    if error.code == 159 and "maximum:" in reason:
        return HeadraceError(problem, f"Raise max_execution_time, as with ?max_execution_time=0 in {SETTING}.")
    if error.code is None and "SSLError" in text:
        return HeadraceError(
            problem, f"Check that {SETTING} names a port with TLS. For a private authority, add ?ca_cert=FILE."
        )
    if error.code in _TRANSIENT_CODES or (error.code is None and _NO_ANSWER.search(text)):
        return TransientError(problem, f"Check the server, and {SETTING}.")
    code = 452 if re.fullmatch(r"Setting \w+ is readonly", reason) else error.code  # the client's own refusal
    return HeadraceError(problem, _ADVICE.get(code, f"Fix that, or {SETTING}, and run again."))
