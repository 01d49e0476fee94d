"""Detecting a site's redesign, from failures in its newest articles."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import NamedTuple

from headrace.contracts.parts import Part
from headrace.errors import HeadraceError
from headrace.sources.website.addresses import Scope
from headrace.sources.website.articles import Articles
from headrace.sources.website.pages import Misfit
from headrace.sources.website.store import Link

_MISFITS_IN_A_ROW = 3
_REFUSED_IN_A_ROW = 5


class Redesign(NamedTuple):
    urls: set[str]
    """The links that are held until the parser is fixed."""
    error: HeadraceError


@dataclass(frozen=True)
class RedesignCheck:
    links: dict[str, Link]
    """The store's links, oldest first."""
    articles: Articles
    scope: Scope
    loaded: Mapping[str, Part]
    """The ledger's parts before this run."""
    has_row: Callable[[str], bool]

    def latest_misfits(self) -> dict[str, Misfit]:
        """The links that gave no record since the last good article, newest first."""
        misfits = {}
        for url in self._answered():
            if self.has_row(url) or not isinstance(record := self.articles.record(url), Misfit):
                break
            misfits[url] = record
        return misfits

    def redesign(self) -> Redesign | None:
        """The redesign, if several articles in a row gave no record, in one run or more. A single one is
        only rejected.
        """
        misfits = self.latest_misfits()
        waiting = {url: misfit for url, misfit in misfits.items() if url not in self.loaded}
        if not waiting:
            return None
        is_all_that_came = len(waiting) == sum(url not in self.loaded for url in self._answered()) > 1
        if len(misfits) < _MISFITS_IN_A_ROW and not is_all_that_came:
            return None
        ((reason, _),) = Counter(misfit.reason for misfit in waiting.values()).most_common(1)
        url = next(url for url, misfit in waiting.items() if misfit.reason == reason)
        error = HeadraceError(
            f"The newest {len(misfits):,} articles give no record. On {url}, {waiting[url]}",
            "If the site was redesigned, fix `expect` and `parse`. If these are not articles, add them to `skip`.",
        )
        return Redesign(set(waiting), error)

    def require_some_accepted(self, parts: Mapping[str, Part], pipeline: str) -> None:
        """Raise if validation rejects all the newest articles. In a large table, `max_rejects` would take weeks to
        trip.
        """
        newest = (parts[url] for url in self._answered() if url in parts)
        rejected = (part.name for part in takewhile(lambda part: part.read == part.rejected, newest))
        refused = (url for url in rejected if not isinstance(self.articles.record(url), Misfit))
        if len(urls := list(islice(refused, _REFUSED_IN_A_ROW))) == _REFUSED_IN_A_ROW:
            raise HeadraceError(
                f"A column or a check refuses each of the newest {len(urls)} articles, such as {urls[0]}.",
                f"`headrace rejects {pipeline}` tells why. They load once the pipeline is fixed.",
            )

    def _answered(self) -> Iterator[str]:
        """The links that gave a page, or were denied one, newest first."""
        for url, link in reversed(self.links.items()):
            page_is_lost = link.state == "new" and url in self.loaded and link.found > 0
            gave_page = link.state in ("kept", "denied") or page_is_lost or self.has_row(url)
            if gave_page and not self.scope.skips(url):
                yield url
