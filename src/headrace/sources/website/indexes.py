"""Walking the indexes for links that the store does not have."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, timedelta

from headrace.contracts.context import Context
from headrace.contracts.parts import digest
from headrace.errors import HeadraceError
from headrace.sources.website.addresses import PAGE, Scope, absolute, host_of, index_page
from headrace.sources.website.client import Client
from headrace.sources.website.feeds import read_feed
from headrace.sources.website.options import SiteOptions
from headrace.sources.website.pages import Page, following
from headrace.sources.website.responses import Document, Refusal
from headrace.sources.website.store import Link, Store

_ASK_AGAIN_SECONDS = 86_400
_DEEPEST_SITEMAP = 3
_ON_ANOTHER_HOST = "is on a host that is not in `hosts`"


class Walk:
    """One run's crawl of the indexes. Its links are saved in one transaction, so a killed crawl skips none."""

    def __init__(self, site: SiteOptions, scope: Scope, client: Client, store: Store, context: Context) -> None:
        self._site, self._scope, self._client, self._store, self._context = site, scope, client, store, context
        self._marks: dict[str, str] = {}
        self._is_caught_up = False
        self.seen: dict[str, None] = {}
        """The links to articles, newest first."""
        self.skipped: defaultdict[str, dict[str, None]] = defaultdict(dict)
        """The other links, by reason."""
        self.errors: list[HeadraceError] = []

    def run(self, indexes: Sequence[str]) -> None:
        site = self._site
        rules = digest(
            site.max_bytes, site.links, site.skip, site.hosts, site.tracking, site.pages, site.next_index is None
        )
        for index in indexes:
            # Stop at known links only if the last walk finished, under the same rules.
            mark, errors = digest("walked", index_page(index, 2)), len(self.errors)
            self._is_caught_up = self._store.mark(mark) == rules and not self._context.options.force
            try:
                if site.links:
                    self._read_pages(index, site.links)
                else:
                    self._read_feeds(index)
            except HeadraceError as error:
                self.errors.append(error)
            self._marks[mark] = rules if len(self.errors) == errors else ""
        self._save(has_new_rules=self._store.mark("rules") != rules, marks=self._marks | {"rules": rules})

    def _read_pages(self, index: str, selector: str) -> None:
        url, met = index_page(index, 1), set[str]()
        for number in range(1, self._site.pages + 1):
            if not (document := self._get(url, may_be_missing=number > 1)):
                return
            page = Page.of(document, self._site.encoding)
            links = [link for link in page.links(selector) if not link.strip().startswith("#")]
            if not links and number == 1:
                raise HeadraceError(
                    f"No link on {url} matches {selector!r}.", "If the site was redesigned, fix `links`."
                )
            if self._ends_at(links, page.base_url, met, number):
                return
            after = index_page(index, number + 1) if PAGE in index else None
            if not (after := after or following(page, self._site.next_index, "next_index")):
                return
            url = after

    def _read_feeds(self, index: str) -> None:
        met = set[str]()
        for number in range(1, self._site.pages + 1 if PAGE in index else 2):
            url = index_page(index, number)
            if self._ends_at(self._feed_links(url, {url}, 0, may_be_missing=number > 1), url, met, number):
                return

    def _feed_links(self, url: str, visited: set[str], depth: int, may_be_missing: bool = False) -> list[str]:
        """The links of a feed, a sitemap, or the sitemaps that a sitemap index lists. Empty if it is unchanged."""
        mark, target = digest("etag", url), digest("target", url)
        etag = self._store.mark(mark) if self._is_caught_up else ""
        known = Document(self._store.mark(target) or url, "", etag, "", b"") if etag else None
        if not (document := self._get(url, may_be_missing, known)) or document is known:
            return []
        try:
            feed = read_feed(document, self._site.max_bytes)
        except Refusal as refusal:
            raise _unusable(url, refusal) from None
        self._marks[mark] = "" if feed.sitemaps else document.etag  # a sitemap can change while its index does not
        self._marks[target] = document.url  # an ETag is valid only for this URL
        links = [(absolute(link, document.url) or link) if link else "(an entry with no link)" for link in feed.links]
        for written, lastmod in feed.sitemaps.items():
            child = absolute(written, document.url) or written
            mark = digest("lastmod", child)
            if child in visited or (lastmod and self._is_caught_up and self._store.mark(mark) == lastmod):
                continue
            visited.add(child)
            if self._reason_to_skip(absolute(child)):
                links.append(child)  # so that it is reported as skipped
                continue
            try:
                if depth == _DEEPEST_SITEMAP:
                    raise _unusable(child, Refusal(f"lies more than {_DEEPEST_SITEMAP} sitemap indexes deep"))
                links += self._feed_links(child, visited, depth + 1)
                self._marks[mark] = lastmod if _is_settled(lastmod) else ""
            except HeadraceError as error:
                self.errors.append(error)
        return links

    def _get(self, url: str, may_be_missing: bool, known: Document | None = None) -> Document | None:
        self._context.progress.show(f"reading the index, {len(self.seen):,} links so far")
        try:
            return self._client.index(url, known)
        except Refusal as refusal:
            if may_be_missing and refusal.status in (204, 404, 410):
                return None
            if may_be_missing and refusal.verdict == "disallowed":
                self.skipped[refusal.reason][url] = None
                return None
            raise _unusable(url, refusal) from None

    def _ends_at(self, links: Iterable[str], base: str, met: set[str], number: int) -> bool:
        """Take an index page's links. The walk ends when they were all `met` on earlier pages, or are all known."""
        wanted, elsewhere, count = [], [], len(met)
        for link in links:
            address = absolute(link, base if self._site.links else "")
            url = self._scope.untracked(address) if address else link
            if url in met:
                continue
            met.add(url)
            if reason := self._reason_to_skip(address):
                self.skipped[reason][url] = None
                elsewhere += [url] if reason == _ON_ANOTHER_HOST else []
            else:
                wanted.append(url)
        if elsewhere and not wanted and number == 1:
            raise HeadraceError(
                f"The links on {base} lead only to other hosts.",
                f"To follow them, declare hosts=[{host_of(elsewhere[0])!r}].",
            )
        self.seen.update(dict.fromkeys(wanted))
        known = [url in self._store.links for url in wanted]
        if self._is_caught_up and number == self._site.pages > 1 and known and not any(known):
            raise HeadraceError(
                f"Even {base}, the last of the {number} index pages that are read, has only new links."
                " Articles beyond it may be missed.",
                "Raise `pages` to fetch them. To keep up from now on, that or a shorter `every` will do.",
            )
        return len(met) == count or (self._is_caught_up and bool(known) and all(known))

    def _reason_to_skip(self, url: str | None) -> str:
        if url is None:
            return "is not an http(s) address"
        return "matches `skip`" if self._scope.skips(url) else "" if self._scope.allows(url) else _ON_ANOTHER_HOST

    def _save(self, has_new_rules: bool, marks: dict[str, str]) -> None:
        now, changed = time.time(), []
        for url in reversed(self.seen):
            link = self._store.links.get(url)
            if link is None:
                changed.append(Link(url, now))
                continue
            # Retry links that are still on the index, as they may be fixed. Those that robots.txt forbids cost one
            # request in all.
            may_have_changed = has_new_rules or link.state == "disallowed" or now - link.asked > _ASK_AGAIN_SECONDS
            if link.state not in ("new", "kept") and may_have_changed:
                changed.append(link._replace(due=True))
        self._store.save(changed, marks)


def _unusable(url: str, refusal: Refusal) -> HeadraceError:
    way_on = f"Check the address, in which {PAGE} stands for the page number." if refusal.status == 404 else ""
    return HeadraceError(f"The index {url} {refusal.reason}.", way_on or "Check the address and the declaration.")


def _is_settled(lastmod: str) -> bool:
    """Whether `lastmod` would show a further change. A bare date does so only once that day is over in every zone."""
    return bool(re.search(r"T\d\d:\d\d", lastmod)) or lastmod < str(date.today() - timedelta(days=2))[: len(lastmod)]
