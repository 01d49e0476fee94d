"""A website's options, checked."""

import codecs
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

from headrace.clients.retries import TIMEOUT_SECONDS
from headrace.declarations import as_names
from headrace.errors import UsageError
from headrace.settings import Setting
from headrace.system.durations import Duration, seconds

NextLink: TypeAlias = str | Callable[[Any], str | None]
"""A CSS selector for a link, or a function from a Page to its address, or None."""


@dataclass(frozen=True, repr=False)
class SiteOptions:
    index: str | Setting | Sequence[str | Setting]
    """`{page}` in an address stands for 1, 2 and so on. A Setting's `sample` is a folder that holds a site."""
    _: KW_ONLY
    parse: Callable[[Any], Mapping[str, Any] | None]
    """A function from a Page to its record."""
    links: str | None = None
    """A CSS selector for the links on an index page."""
    expect: str | Sequence[str] = ()
    """CSS selectors that every article matches. A page that lacks one never reaches `parse`."""
    within: str | None = None
    """A CSS selector for the parts of an article's page that are of use. Leaving out the rest is faster."""
    skip: str | Sequence[str] = ()
    """Regular expressions. A link in which one is found is not fetched."""
    hosts: str | Sequence[str] = ()
    """Where links and redirects may lead, besides the index's own host: `"*.example.org"`."""
    tracking: str | Sequence[str] = ("utm_*", "fbclid", "gclid")
    """Tracking parameters, which are removed from each link."""
    pages: int = 10
    """The most pages that are read of each index."""
    next_index: NextLink | None = None
    """The link from one index page to the next, for an address with no `{page}`."""
    next_page: NextLink | None = None
    """The link from one page of an article to the next."""
    refresh: Duration | None = None
    """For this long after an article was found, each run asks whether it has changed."""
    delay: float | Setting = 1.0
    """The seconds between two requests to one host, unless its robots.txt asks for more."""
    connections: int = 16
    timeout: Duration = TIMEOUT_SECONDS
    max_bytes: int = 10_000_000
    user_agent: str | None = None
    encoding: str | None = None
    """Overrides the encoding that the site declares."""
    exclude: str | Sequence[str] = ()
    include: str | Sequence[str] = ()
    hash: str | Sequence[str] = ()

    def __post_init__(self) -> None:
        for option in ("expect", "skip", "hosts", "tracking", "exclude", "include", "hash"):
            value = getattr(self, option)
            is_text = isinstance(value, str | list | tuple) and all(isinstance(each, str) and each for each in value)
            self._require(is_text, option, "a string, or a list of strings")
            object.__setattr__(self, option, as_names(value))
        self._require(all(isinstance(each, str | Setting) for each in self.indexes), "index", "an address or a Setting")
        self._require(callable(self.parse), "parse", "a function that takes a page and returns a dict")
        for option in ("links", "within"):
            self._require(isinstance(getattr(self, option), str | None), option, "a CSS selector")
        self._require(not any("/" in host for host in self.hosts), "hosts", 'names like "www.example.org"')
        for option in ("next_index", "next_page"):
            value = getattr(self, option)
            self._require(isinstance(value, str | None) or callable(value), option, "a CSS selector or a function")
        for option in ("pages", "connections", "max_bytes"):
            value = getattr(self, option)
            self._require(isinstance(value, int) and value > 0, option, "a whole number above 0")
        is_agent = self.user_agent is None or re.fullmatch(r"[!-~][ -~]*", str(self.user_agent))
        self._require(is_agent, "user_agent", "one line of ASCII text")
        if not isinstance(self.delay, Setting):
            self.delay_seconds()
        seconds(self.timeout, "timeout")
        if self.refresh is not None:
            seconds(self.refresh, "refresh")
        try:
            codecs.lookup(self.encoding or "utf-8")
            for pattern in self.skip:
                re.compile(pattern)
        except LookupError:
            raise UsageError(f"There is no encoding {self.encoding!r}.", 'Write it like "cp1252".') from None
        except re.error as error:
            raise UsageError(f"`skip` has {error.pattern!r}, which is not a regular expression: {error}.") from None

    def _require(self, condition: object, option: str, expected: str) -> None:
        if not condition:
            raise UsageError(f"A Website's `{option}` must be {expected}.")

    @property
    def masks_columns(self) -> bool:
        """Whether a page may hold a value that must not be stored."""
        return bool(self.exclude or self.include or self.hash)

    @property
    def indexes(self) -> list[Any]:
        return list(self.index) if isinstance(self.index, list | tuple) and self.index else [self.index]

    def delay_seconds(self) -> float:
        name, value = (self.delay.name, self.delay.get()) if isinstance(self.delay, Setting) else ("delay", self.delay)
        if re.fullmatch(r"\d*\.?\d+", str(value).strip()):
            return float(value)
        return seconds(value, name)
