"""The session for every request that Headrace makes: a password goes only to the host that it was given for."""

import os
from contextlib import suppress
from netrc import NetrcParseError, netrc
from pathlib import Path
from urllib.parse import urlsplit

import requests
from requests.auth import HTTPBasicAuth
from requests.utils import get_auth_from_url


class Session(requests.Session):
    """Logs in with the URL's own password, or else with the host's `machine` entry in ~/.netrc.

    requests would send that file's `default` entry to any host, and in place of the URL's password.
    """

    def __init__(self) -> None:
        super().__init__()
        self.auth = self._log_in
        self._logins = _netrc_logins()
        self._secure_hosts: set[str] = set()

    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        """Called for each redirect."""
        if self.should_strip_auth(response.url, prepared_request.url):  # type: ignore[no-untyped-call]
            prepared_request.headers.pop("Authorization", None)
            self._log_in(prepared_request)

    def _log_in(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        url = urlsplit(request.url or "")
        host, login = url.hostname or "", get_auth_from_url(request.url or "")
        if url.scheme == "https":
            self._secure_hosts.add(host)
        if not any(login) and (url.scheme == "https" or host not in self._secure_hosts):
            login = self._logins.get(host, login)
        return HTTPBasicAuth(*login)(request) if any(login) else request


def _netrc_logins() -> dict[str, tuple[str, str]]:
    """By host. A file that cannot be read gives none, as in requests and curl."""
    with suppress(OSError, NetrcParseError, ValueError, RuntimeError):
        hosts = netrc(os.environ.get("NETRC") or Path.home() / ".netrc").hosts
        return {
            host.lower(): (user or account or "", password or "")
            for host, (user, account, password) in hosts.items()
            if host != "default"
        }
    return {}
