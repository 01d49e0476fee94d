"""One file behind an http(s) URL."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from email.utils import parsedate_tz
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit

import requests
from xxhash import xxh3_128

from headrace.clients.http import Session, cut_short, explained, status_error
from headrace.clients.retries import with_retries
from headrace.contracts.context import Context
from headrace.contracts.parts import Part
from headrace.errors import HeadraceError, TransientError, UsageError
from headrace.sources.files.stores.base import Store
from headrace.sources.files.stores.downloads import Downloads

_SIGNATURE = re.compile(r"(?i)(?:^|&)(?:sig|[\w-]*signature)=")


class _Version(NamedTuple):
    checksum: str = ""
    etag: str = ""
    modified: str = ""
    resource: str = ""
    """A digest of the URL after redirects. The ETag and the time are valid only for that URL."""

    @classmethod
    def of(cls, part: Part | None) -> "_Version":
        fields = part.hint.partition(" ")[0].split(",") if part else []
        return cls(*map(unquote, fields)) if len(fields) == len(cls._fields) else cls()

    @property
    def hint(self) -> str:
        return ",".join(map(quote, self))

    def conditions(self, url: str) -> dict[str, str]:
        """The headers of a conditional request to `url` for this version."""
        headers = {"If-None-Match": self.etag, "If-Modified-Since": "" if _is_signed(url) else self.modified}
        return {name: value for name, value in headers.items() if value and _resource(url) == self.resource}


class _ConditionalSession(Session):
    def __init__(self, known: _Version) -> None:
        super().__init__()
        self._known = known

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        """Set the conditional headers anew, since each redirect inherits those of the previous request."""
        for name in ("If-None-Match", "If-Modified-Since"):
            request.headers.pop(name, None)
        request.headers.update(self._known.conditions(request.url or ""))
        return super().send(request, **options)


class HttpStore(Store):
    """A store of one URL. The file's name omits the password and hashes the query, as both may be secret."""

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
            raise error.at(self.location) from None
        return {self.location: self._listed.hint}

    def fetch(self, name: str) -> Path:
        path = self._downloads.path(name)
        if not path.exists() and self._download(_Version()).checksum != self._listed.checksum:
            raise TransientError("it changed, though the server had said that it had not.", "Run once with --force.")
        return path

    def has_unlisted(self, name: str) -> bool:
        """Any other URL counts as another file that still exists, so a new URL is never a rename."""
        return name.lower().startswith(("http://", "https://"))

    def close(self) -> None:
        self._downloads.remove()

    def _download(self, known: _Version) -> _Version:
        """The version that the server has. The file is saved, unless the server says that it is the `known` one."""
        return with_retries(partial(self._request, known))

    def _request(self, known: _Version) -> _Version:
        headers = {"User-Agent": "headrace", "Accept-Encoding": "gzip"}
        with (
            explained(),
            _ConditionalSession(known) as session,
            session.get(self._url, headers=headers, stream=True) as response,
        ):
            if response.status_code == 304 and known.conditions(response.url):
                return self._request(_Version()) if _is_older(response.headers, known) else known
            if response.status_code not in (200, 203):
                raise status_error(response)
            etag, modified = response.headers.get("ETag", ""), _modified(response.headers)
            return _Version(self._save(response), etag, modified, _resource(response.url))

    def _save(self, response: requests.Response) -> str:
        """Save the response's body. Returns its checksum."""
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
            if response.raw.chunked or "Content-Length" in response.headers:  # the transfer was complete
                raise
            raise cut_short() from None

    def _write(self, path: Path, chunks: Iterable[bytes]) -> str:
        hasher = xxh3_128()
        with path.open("wb") as file:
            for chunk in chunks:
                hasher.update(chunk)
                file.write(chunk)
                self._progress.show(f"downloading, {file.tell() >> 20:,} MB")
        return hasher.hexdigest()


def _is_signed(url: str) -> bool:
    return bool(_SIGNATURE.search(urlsplit(url).query))


def _resource(url: str) -> str:
    """A digest of the URL. A signed URL's query is left out, since a bucket signs each redirect anew."""
    parts = urlsplit(url)
    address = (parts.scheme, parts.hostname, parts.port, parts.path, "" if _is_signed(url) else parts.query)
    return hashlib.sha256(repr(address).encode()).hexdigest()[:12]


def _is_older(headers: Mapping[str, str], known: _Version) -> bool:
    """Whether a 304 is for another, older file. If-Modified-Since alone cannot rule that out."""
    return not known.etag and parsedate_tz(headers.get("Last-Modified", known.modified)) != parsedate_tz(known.modified)


def _modified(headers: Mapping[str, str]) -> str:
    """Last-Modified, or "" if it is the current second, within which the file could still change."""
    modified = headers.get("Last-Modified", "")
    return "" if parsedate_tz(modified) == parsedate_tz(headers.get("Date", "")) else modified
