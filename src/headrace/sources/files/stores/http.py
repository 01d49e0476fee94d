"""One file behind an http(s) URL."""

import hashlib
import re
import time
from collections.abc import Iterable, Mapping
from email.utils import parsedate_tz
from http.client import responses
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit

import requests
import urllib3
from xxhash import xxh3_128

from headrace.clients.http import Session
from headrace.clients.retries import is_bad_certificate, status_may_pass
from headrace.contracts.context import Context
from headrace.contracts.parts import Part
from headrace.errors import HeadraceError, TransientError, UsageError
from headrace.sources.files.stores.base import Store
from headrace.sources.files.stores.downloads import Downloads

PAUSES_SECONDS = (0.5, 2.0)
TIMEOUT_SECONDS = 30.0
_LONGEST_PAUSE_SECONDS = 10
_SIGNATURE = re.compile(r"(?i)(?:^|&)(?:sig|[\w-]*signature)=")


class _Version(NamedTuple):
    checksum: str = ""
    etag: str = ""
    modified: str = ""
    resource: str = ""
    """Where the redirects ended. The ETag and the time say nothing of any other address."""

    @classmethod
    def of(cls, part: Part | None) -> "_Version":
        fields = part.hint.partition(" ")[0].split(",") if part else []
        return cls(*map(unquote, fields)) if len(fields) == len(cls._fields) else cls()

    @property
    def hint(self) -> str:
        return ",".join(map(quote, self))

    def conditions(self, url: str) -> dict[str, str]:
        """The headers that ask `url` whether it still has this version."""
        headers = {"If-None-Match": self.etag, "If-Modified-Since": "" if _is_signed(url) else self.modified}
        return {name: value for name, value in headers.items() if value and _resource(url) == self.resource}


class _ConditionalSession(Session):
    def __init__(self, known: _Version) -> None:
        super().__init__()
        self._known = known

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        """Called for each redirect too, with the headers of the request before."""
        for name in ("If-None-Match", "If-Modified-Since"):
            request.headers.pop(name, None)
        request.headers.update(self._known.conditions(request.url or ""))
        return super().send(request, **options)


class _Refused(TransientError):
    pause = 0


class HttpStore(Store):
    """A password or a query may be a secret, so the file's name has neither: a digest stands for the query."""

    def __init__(self, url: str, context: Context) -> None:
        self._url = url
        self._progress = context.progress
        self._force = context.options.force
        try:
            parts = urlsplit(url)
            is_valid = bool(parts.hostname) and parts.port != 0 and "@" not in parts.fragment
        except ValueError:
            is_valid = False
        if not is_valid:
            raise UsageError("The file's URL is not valid.", "In a password, write / as %2F, ? as %3F and # as %23.")
        query = "?" + hashlib.sha256(parts.query.encode()).hexdigest()[:12] if parts.query else ""
        self.location = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}{query}"
        self._downloads = Downloads(context)
        self._listed = _Version()

    def hints(self, known: Mapping[str, Part]) -> dict[str, str]:
        try:
            self._listed = self._download(_Version() if self._force else _Version.of(known.get(self.location)))
        except HeadraceError as error:
            raise type(error)(f"{self.location}: {error.problem}", error.way_on) from None
        return {self.location: self._listed.hint}

    def fetch(self, name: str) -> Path:
        path = self._downloads.path(name)
        if not path.exists() and self._download(_Version()).checksum != self._listed.checksum:
            raise TransientError("it changed, though the server had said that it had not.", "Run once with --force.")
        return path

    def has_unlisted(self, name: str) -> bool:
        """Two URLs are two files."""
        return name.lower().startswith(("http://", "https://"))

    def close(self) -> None:
        self._downloads.remove()

    def _download(self, known: _Version) -> _Version:
        """The version that the server has. The file is saved, unless the server says that it is the `known` one."""
        for pause in PAUSES_SECONDS:
            try:
                return self._request(known)
            except TransientError as error:
                asked = error.pause if isinstance(error, _Refused) else 0
                if asked > _LONGEST_PAUSE_SECONDS:
                    raise
                time.sleep(max(pause, asked))
        return self._request(known)

    def _request(self, known: _Version) -> _Version:
        """The libraries' messages hold the whole URL, so none is passed on."""
        headers = {"User-Agent": "headrace", "Accept-Encoding": "gzip"}
        try:
            with (
                _ConditionalSession(known) as session,
                session.get(self._url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response,
            ):
                if response.status_code == 304 and known.conditions(response.url):
                    return self._request(_Version()) if _is_older(response.headers, known) else known
                _require_success(response)
                etag, modified = response.headers.get("ETag", ""), _modified(response.headers)
                return _Version(self._save(response), etag, modified, _resource(response.url))
        except requests.exceptions.SSLError as error:
            raise (HeadraceError if is_bad_certificate(error) else TransientError)(
                "no secure connection could be made.", "Check the server's certificate, or set REQUESTS_CA_BUNDLE."
            ) from None
        except (requests.Timeout, urllib3.exceptions.TimeoutError):
            raise TransientError(f"the server was silent for {TIMEOUT_SECONDS:g} s.", "Try again later.") from None
        except requests.ConnectionError:
            raise TransientError("the server cannot be reached.", "Check the URL, or try again later.") from None
        except requests.TooManyRedirects:
            raise HeadraceError("the server redirects without end.", "Check the URL.") from None
        except (requests.RequestException, ValueError):
            raise HeadraceError("the URL, or one that it redirects to, is not valid.", "Check the URL.") from None
        except urllib3.exceptions.HTTPError:
            raise _cut_short() from None

    def _save(self, response: requests.Response) -> str:
        """Gives the content's checksum."""
        path = self._downloads.path(self.location)
        if response.headers.get("Content-Encoding", "").lower() not in ("gzip", "x-gzip"):
            return self._write(path, response.raw.stream(1 << 20, decode_content=True))
        # urllib3 would neither notice a gzip stream that ends early, nor limit its expansion.
        from headrace.sources.files.formats.archives import gunzipped
        from headrace.sources.files.formats.content import CutShort

        packed = path.with_suffix(".gz")
        self._write(packed, response.raw.stream(1 << 20, decode_content=False))
        try:
            return self._write(path, gunzipped(packed))
        except CutShort:
            if response.raw.chunked or "Content-Length" in response.headers:  # all of it came
                raise
            raise _cut_short() from None

    def _write(self, path: Path, chunks: Iterable[bytes]) -> str:
        hasher = xxh3_128()
        with path.open("wb") as file:
            for chunk in chunks:
                hasher.update(chunk)
                file.write(chunk)
                self._progress.show(f"downloading, {file.tell() >> 20:,} MB")
        return hasher.hexdigest()


def _cut_short() -> TransientError:
    return TransientError("the download was cut short.", "Try again later.")


def _is_signed(url: str) -> bool:
    return bool(_SIGNATURE.search(urlsplit(url).query))


def _resource(url: str) -> str:
    """A digest of the address. A bucket signs each redirect anew, so a signed one counts without its query."""
    parts = urlsplit(url)
    address = (parts.scheme, parts.hostname, parts.port, parts.path, "" if _is_signed(url) else parts.query)
    return hashlib.sha256(repr(address).encode()).hexdigest()[:12]


def _is_older(headers: Mapping[str, str], known: _Version) -> bool:
    """Asked by time alone, a server also answers 304 for an older file that has taken this one's place."""
    return not known.etag and parsedate_tz(headers.get("Last-Modified", known.modified)) != parsedate_tz(known.modified)


def _require_success(response: requests.Response) -> None:
    status = response.status_code
    problem = f"the server answered {status} {responses.get(status, '')}".strip() + "."
    if status_may_pass(status):
        error = _Refused(problem, "Try again later.")
        asked = response.headers.get("Retry-After", "0")
        error.pause = int(asked) if asked.isdecimal() else _LONGEST_PAUSE_SECONDS + 1
        raise error
    if status not in (200, 203):
        raise HeadraceError(problem, "Check the password or token." if status in (401, 403) else "Check the URL.")


def _modified(headers: Mapping[str, str]) -> str:
    """Last-Modified counts whole seconds, so it vouches for nothing while that second lasts."""
    modified = headers.get("Last-Modified", "")
    return "" if parsedate_tz(modified) == parsedate_tz(headers.get("Date", "")) else modified
