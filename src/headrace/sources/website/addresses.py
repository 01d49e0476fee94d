"""Normalizing URLs, and the rules for which of them may be fetched."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from urllib.parse import unquote, urljoin, urlsplit

from requests.utils import requote_uri
from urllib3.util import parse_url

from headrace.sources.website.options import SiteOptions

PAGE = "{page}"

_DEFAULT_PORTS = {"http": 80, "https": 443}
_LONGEST_ADDRESS = 2000


def absolute(link: str, base: str = "") -> str | None:
    """The link as an http(s) address with no password and no fragment, or None if it is not one."""
    try:
        url = parse_url(urljoin(base, link.strip()))  # the parser that requests uses, so both see the same host
    except ValueError:
        return None
    if url.scheme not in _DEFAULT_PORTS or not url.host:
        return None
    port = None if url.port == _DEFAULT_PORTS[url.scheme] else url.port
    address = requote_uri(url._replace(auth=None, port=port, path=url.path or "/", fragment=None).url)
    return address if len(address) <= _LONGEST_ADDRESS else None


def index_page(index: str, number: int) -> str:
    """The URL of page `number` of an index. Empty unless the index `is_address`."""
    return absolute(index.replace(PAGE, str(number))) or ""


def is_address(index: str) -> bool:
    return bool(index_page(index, 1))


def host_of(url: str) -> str:
    """The host, with the port unless that is the default."""
    return urlsplit(url).netloc


def origin_of(url: str) -> str:
    return "{}://{}".format(*urlsplit(url))


class Scope:
    """The URLs that a declaration allows, and the credentials for them."""

    def __init__(self, site: SiteOptions, indexes: Iterable[str]) -> None:
        self._skip = [re.compile(pattern) for pattern in site.skip]
        self._tracking: Sequence[str] = site.tracking
        self._patterns = [host.lower() for host in site.hosts]
        self._hosts = set()
        self._logins: dict[str, tuple[bytes, bytes]] = {}
        for index in indexes:
            first = index_page(index, 1)
            self._hosts.add(host_of(first))
            if login := parse_url(index.strip()).auth:
                user, _, password = login.partition(":")
                for origin in (origin_of(first), f"https://{host_of(first)}"):
                    self._logins[origin] = (unquote(user).encode(), unquote(password).encode())

    def allows(self, url: str) -> bool:
        host = host_of(url)
        return host in self._hosts or any(fnmatchcase(host, pattern) for pattern in self._patterns)

    def skips(self, url: str) -> bool:
        return any(pattern.search(url) for pattern in self._skip)

    def login(self, url: str) -> tuple[bytes, bytes] | None:
        """The credentials from an index's URL. They go only to that host, and never from https to http."""
        return self._logins.get(origin_of(url))

    def untracked(self, url: str) -> str:
        path, _, query = url.partition("?")
        kept = [
            pair
            for pair in query.split("&")
            if pair and not any(fnmatchcase(pair.partition("=")[0], name) for name in self._tracking)
        ]
        return f"{path}?{'&'.join(kept)}" if kept else path
