"""The client for every request: a password goes only to its own host, and no error shows one."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http.client import responses
from netrc import NetrcParseError, netrc
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3
from requests.auth import HTTPBasicAuth
from requests.utils import get_auth_from_url

from headrace.clients import retries
from headrace.clients.retries import RequestFailed
from headrace.errors import HeadraceError, TransientError


class Session(requests.Session):
    """Logs in with the URL's password, the caller's Authorization header or the host's `machine` entry in ~/.netrc.

    requests would send that file's `default` entry to any host, and in place of the URL's password.
    """

    def __init__(self) -> None:
        super().__init__()
        self.auth = self._log_in
        self._logins = _netrc_logins()
        self._secure_hosts: set[str] = set()

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        options["timeout"] = options.get("timeout") or retries.TIMEOUT_SECONDS
        return super().send(request, **options)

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
        if (
            not any(login)
            and "Authorization" not in request.headers
            and (url.scheme == "https" or host not in self._secure_hosts)
        ):
            login = self._logins.get(host, login)
        return HTTPBasicAuth(*login)(request) if any(login) else request


class RetryingSession(Session):
    """Raises on a bad status. A request that may change something is repeated only if the server said to try later."""

    def request(self, method: str | bytes, url: str | bytes, *arguments: Any, **options: Any) -> requests.Response:
        def once() -> requests.Response:
            is_refused = False
            try:
                with explained():
                    response = super(RetryingSession, self).request(method, url, *arguments, **options)
                if response.ok:
                    return response
                is_refused = response.status_code in (429, 503) and not _has_stream(options)
                response.close()
                raise status_error(response)
            except HeadraceError as error:
                error.problem = f"{_public(url)}: {error.problem}"
                may_repeat = str(method).upper() in ("GET", "HEAD", "OPTIONS") or is_refused
                if isinstance(error, RequestFailed) and not may_repeat:
                    raise TransientError(error.problem, error.way_on) from None
                raise

        return retries.with_retries(once)


def _has_stream(options: Mapping[str, Any]) -> bool:
    """Whether the request's body can be read only once, so that a second try would send it empty."""
    data = options.get("data")
    return bool(options.get("files")) or hasattr(data, "read") or isinstance(data, Iterator)


def _public(url: str | bytes) -> str:
    """Only its host, since a path or a query may hold a secret."""
    with suppress(ValueError):
        return urlsplit(os.fsdecode(url)).hostname or "A request"
    return "A request"


def status_error(response: requests.Response) -> HeadraceError:
    """The error for a bad status. The caller puts the resource's name before the message."""
    status = response.status_code
    problem = f"the server answered {status} {responses.get(status, '')}".strip() + "."
    if not retries.status_may_pass(status):
        return HeadraceError(problem, "Check the password or token." if status in (401, 403) else "Check the URL.")
    error = RequestFailed(problem, "Try again later.")
    error.retry_after = retries.retry_after(response.headers)
    return error


@contextmanager
def explained() -> Iterator[None]:
    """Replace the libraries' errors, which quote the whole URL. The caller puts the resource's name before these."""
    try:
        yield
    except requests.exceptions.SSLError as error:
        raise (HeadraceError if retries.is_bad_certificate(error) else RequestFailed)(
            "no secure connection could be made.", "Check the server's certificate, or set REQUESTS_CA_BUNDLE."
        ) from None
    except (requests.Timeout, urllib3.exceptions.TimeoutError):
        raise RequestFailed("the server was silent for too long.", "Try again later.") from None
    except requests.ConnectionError:
        raise RequestFailed("the server cannot be reached.", "Check the URL, or try again later.") from None
    except requests.TooManyRedirects:
        raise HeadraceError("the server redirects without end.", "Check the URL.") from None
    except requests.exceptions.ChunkedEncodingError:
        raise cut_short() from None
    except (requests.RequestException, ValueError):
        raise HeadraceError("the URL, or one that it redirects to, is not valid.", "Check the URL.") from None
    except urllib3.exceptions.HTTPError:
        raise cut_short() from None


def cut_short() -> RequestFailed:
    return RequestFailed("the download was cut short.", "Try again later.")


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
