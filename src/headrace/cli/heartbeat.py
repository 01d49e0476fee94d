"""Pinging HEARTBEAT_URL after a good run, so that a monitor notices when the runs stop."""

import os

from headrace.errors import HeadraceError

_TIMEOUT_SECONDS = 10


def ping() -> None:
    if not (url := os.environ.get("HEARTBEAT_URL", "").strip()):
        return
    import requests

    from headrace.clients.http import Session

    try:
        with Session() as session, session.get(url, timeout=_TIMEOUT_SECONDS, stream=True) as response:
            fault = "" if response.ok else f"it answered {response.status_code}"
    except (requests.RequestException, ValueError) as error:
        fault = type(error).__name__  # its message holds the URL's path, which is the secret
    if fault:
        raise HeadraceError(f"The ping of HEARTBEAT_URL failed: {fault}.", "Check that URL.")
