"""Polite requests: within the declared hosts, robots.txt and rate limits, and bounded in time, size and retries."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import requests
from requests.adapters import BaseAdapter, HTTPAdapter
from urllib3.exceptions import HTTPError

from headrace.clients import retries
from headrace.clients.http import Session
from headrace.clients.retries import RequestFailed, is_bad_certificate, status_may_pass
from headrace.errors import HeadraceError, TransientError
from headrace.sources.website.addresses import Scope, absolute, host_of, origin_of
from headrace.sources.website.options import SiteOptions
from headrace.sources.website.rate_limit import HostClosed, RateLimit
from headrace.sources.website.responses import Document, Refusal, too_large
from headrace.sources.website.robots import Robots
from headrace.system.durations import seconds

_MOST_REDIRECTS = 6
_MOST_FAILURES_IN_A_ROW = 10
_NEVER_TEXT = ("image/", "audio/", "video/", "application/pdf", "application/zip")
_NEXT_RUN = "The next run will try again."


class _Session(Session):
    def resolve_redirects(self, *arguments: Any, **options: Any) -> Iterator[Any]:
        """Follow no redirects. Even with allow_redirects=False, requests would read a redirect's whole body."""
        return iter(())


class Client:
    """A thread-safe HTTP client for one site. A `sample` adapter answers every request, with no delay."""

    def __init__(self, site: SiteOptions, scope: Scope, folder: Path, sample: BaseAdapter | None) -> None:
        self._site = site
        self._scope = scope
        self._folder = folder
        self._delay = 0 if sample else site.delay_seconds()
        self._timeout = seconds(site.timeout, "timeout")
        self._agent = site.user_agent or f"Headrace/{version('headrace')}"
        self._session = _Session()
        self._session.headers["User-Agent"] = self._agent
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, sample or HTTPAdapter(pool_maxsize=site.connections))
        self._stopping = threading.Event()
        self._lock = threading.Lock()
        self._rate_limits: dict[str, RateLimit] = {}
        self._robots: dict[str, Robots] = {}
        self._failures: Counter[str] = Counter()

    def index(self, url: str, known: Document | None = None) -> Document:
        """Like `article`, but accepts a cached robots.txt, so that an idle run makes one request."""
        return self._follow(url, known, kind="index")

    def article(self, url: str, known: Document | None = None) -> Document:
        """The document at `url`, which is `known` if that has not changed. Raises Refusal or TransientError."""
        return self._follow(url, known, kind="article")

    def close(self) -> None:
        """Close the session, and wake the threads that wait for the rate limit."""
        self._stopping.set()
        self._session.close()

    def _follow(self, url: str, known: Document | None, kind: Literal["index", "article", "robots"]) -> Document:
        for hops in range(_MOST_REDIRECTS + 1):
            if kind == "article" and hops and self._scope.skips(url):
                raise Refusal("redirects to an address that matches `skip`", "skipped")
            if kind != "robots" and not self._scope.allows(url):  # RFC 9309 follows its redirects to any host
                raise Refusal(f"leads to {host_of(url)}, which is not in `hosts`")
            if kind != "robots" and not self._robots_of(url).allows(url, fresh=kind == "article"):
                raise Refusal("is disallowed by robots.txt", "skipped" if hops else "disallowed")
            answer = self._with_retries(url, known if known and known.url == url else None)
            if isinstance(answer, Document):
                return answer
            url = answer
        raise Refusal(f"redirects more than {_MOST_REDIRECTS} times")

    def _with_retries(self, url: str, known: Document | None) -> Document | str:
        host = host_of(url)

        def in_turn() -> Document | str:
            if self._failures[host] >= _MOST_FAILURES_IN_A_ROW:
                raise HostClosed(f"{host} failed {_MOST_FAILURES_IN_A_ROW} requests in a row.", _NEXT_RUN)
            self._rate_limit(url).wait_for_turn(max(self._delay, self._robots_of(url).delay))
            return self._try(url, known)

        try:
            answer = retries.with_retries(in_turn, self._stopping.wait)
        except RequestFailed as failure:
            self._failures[host] += 1
            tries = len(retries.PAUSES_SECONDS) + 1
            raise TransientError(f"{url} {failure.problem}, on {tries} tries.", _NEXT_RUN) from None
        self._failures[host] = 0
        return answer

    def _try(self, url: str, known: Document | None) -> Document | str:
        """One request. Returns the document, or a redirect's target."""
        conditions = {"If-None-Match": known.etag, "If-Modified-Since": known.last_modified} if known else {}
        deadline = time.monotonic() + self._timeout
        try:
            with self._session.get(
                url,
                headers={name: value for name, value in conditions.items() if value},
                auth=self._scope.login(url),  # type: ignore[arg-type]
                timeout=self._timeout,
                stream=True,
            ) as response:
                if response.status_code == 304 and known:
                    return known
                if response.is_redirect:
                    return self._target(url, response)
                self._require_success(url, response)
                return Document(
                    url,
                    response.headers.get("Content-Type", ""),
                    response.headers.get("ETag", ""),
                    response.headers.get("Last-Modified", ""),
                    self._body(response, deadline),
                )
        except (requests.RequestException, HTTPError, TimeoutError) as error:
            if is_bad_certificate(error):
                way_on = "Check the site's certificate, or set REQUESTS_CA_BUNDLE."
                raise HostClosed(f"{url} {self._cause(error)}.", way_on) from None
            raise RequestFailed(self._cause(error)) from None

    def _target(self, url: str, response: requests.Response) -> str:
        with suppress(UnicodeError):
            if target := absolute(self._session.get_redirect_target(response) or "", url):
                return target
        raise Refusal("redirects to something that is not an http(s) address")

    def _require_success(self, url: str, response: requests.Response) -> None:
        status = response.status_code
        least = retries.PAUSES_SECONDS[-1] if status == 429 else 0
        if status >= 400 and (wait := max(retries.retry_after(response.headers), least)):
            self._rate_limit(url).back_off(wait)  # Retry-After also binds other threads and later runs
        if status_may_pass(status):
            raise RequestFailed(f"answers HTTP {status}")
        if status not in (200, 203):
            raise Refusal(f"answers HTTP {status}", "denied" if status in (401, 403) else "rejected", status)
        if (kind := response.headers.get("Content-Type", "").lower()).startswith(_NEVER_TEXT):
            raise Refusal(f"is {kind.partition(';')[0]}, not a web page")

    def _body(self, response: requests.Response, deadline: float) -> bytes:
        """Read the body, up to `max_bytes` decompressed. `read1` returns early, so a slow stream still times out."""
        limit, body = self._site.max_bytes, bytearray()
        if (response.raw.length_remaining or 0) > limit:
            raise too_large(limit)
        while chunk := response.raw.read1(1 << 16, decode_content=True):
            body += chunk
            if len(body) > limit:
                raise too_large(limit)
            if time.monotonic() > deadline or self._stopping.is_set():
                raise TimeoutError
        return bytes(body)

    def _cause(self, error: BaseException) -> str:
        """Describe the innermost error. The outer ones only add reprs of objects."""
        while inner := error.__cause__ or error.__context__:
            error = inner
        if isinstance(error, TimeoutError):
            return f"did not answer in full within {self._timeout:g} s"
        return f"could not be fetched ({getattr(error, 'strerror', None) or str(error)[:100]})"

    def _rate_limit(self, url: str) -> RateLimit:
        host = host_of(url)
        return self._rate_limits.setdefault(host, RateLimit(self._folder, host, self._stopping))

    def _robots_of(self, url: str) -> Robots:
        origin = origin_of(url)
        with self._lock:
            if origin not in self._robots:
                fetch = partial(self._robots_file, f"{origin}/robots.txt")
                self._robots[origin] = Robots(self._folder, origin, self._agent.partition("/")[0], fetch)
            return self._robots[origin]

    def _robots_file(self, url: str) -> bytes:
        try:
            return self._follow(url, None, kind="robots").body
        except Refusal as refusal:
            if refusal.status:
                return b""
            raise HeadraceError(f"{url} {refusal.reason}.", "Nothing is fetched until it can be read.") from None
