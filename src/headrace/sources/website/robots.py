"""A site's robots.txt, as RFC 9309 has it: a 4xx allows everything, and a 5xx or no answer allows nothing."""

import math
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from protego import Protego

from headrace.errors import HeadraceError
from headrace.sources.website.rate_limit import HostClosed

_KEPT_SECONDS = 86_400


class Robots:
    """The rules of one origin. `fetch` gives the file's bytes, or raises."""

    def __init__(self, folder: Path, origin: str, agent: str, fetch: Callable[[], bytes]) -> None:
        self._path = folder / f"{quote(origin, safe='')}.robots.txt"
        self._agent = agent
        self._fetch = fetch
        self._lock = threading.Lock()
        self._rules: Protego | None = None
        self._is_fresh = False
        self._error: HeadraceError | None = None
        with suppress(FileNotFoundError):
            if 0 <= time.time() - self._path.stat().st_mtime < _KEPT_SECONDS:
                self._rules = _parsed(self._path.read_bytes())

    def allows(self, url: str, *, fresh: bool) -> bool:
        """Whether `url` may be fetched. Unless `fresh`, a cached copy may allow it. Fetches the file at most once a
        run.
        """
        if not fresh and self._rules and self._rules.can_fetch(url, self._agent):
            return True
        with self._lock:
            if not self._is_fresh and not self._error:
                self._renew()
        if self._error:
            raise HostClosed(self._error.problem, self._error.way_on)
        assert self._rules
        return bool(self._rules.can_fetch(url, self._agent))

    @property
    def delay(self) -> float:
        """The seconds between requests that Crawl-delay and Request-rate ask for."""
        if not self._rules:
            return 0
        rate = self._rules.request_rate(self._agent)
        delay = max(
            self._rules.crawl_delay(self._agent) or 0, rate.seconds / rate.requests if rate and rate.requests else 0
        )
        return delay if math.isfinite(delay) else 0

    def _renew(self) -> None:
        try:
            content = self._fetch()
        except HeadraceError as error:
            self._error = error
            return
        draft = self._path.with_name(f"{os.getpid()}-{threading.get_ident()}.new")
        draft.write_bytes(content)
        draft.replace(self._path)
        self._rules, self._is_fresh = _parsed(content), True


def _parsed(content: bytes) -> Protego:
    return Protego.parse(content.decode("utf-8-sig", errors="replace"))
