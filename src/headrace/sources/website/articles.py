"""Fetching articles into the store, and reading their records back from it."""

import time
from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import Any

from xxhash import xxh3_128_hexdigest

from headrace.contracts.context import Context
from headrace.contracts.parts import digest
from headrace.errors import HeadraceError, TransientError
from headrace.sources.website.client import Client
from headrace.sources.website.options import SiteOptions
from headrace.sources.website.pages import Misfit, Page, Record, following, record_of
from headrace.sources.website.parallel_requests import Coroutine, run_concurrently
from headrace.sources.website.rate_limit import HostClosed
from headrace.sources.website.responses import Document, Refusal
from headrace.sources.website.store import Link, Store

_MOST_PAGES = 50
_RECORDS_IN_MEMORY = 2000
_GIVE_UP_AFTER_RUNS = 5
_GIVE_UP_AFTER_SECONDS = 86_400


class Articles:
    """The articles of one run. `has_row` says whether a link has a row in the table, which no later
    response removes.
    """

    def __init__(
        self, site: SiteOptions, client: Client, store: Store, context: Context, has_row: Callable[[str], bool]
    ) -> None:
        self._site, self._client, self._store, self._context, self._has_row = site, client, store, context, has_row
        self._records: dict[str, Record | Misfit] = {}
        self._finished = 0
        self.asked: set[str] = set()
        self.errors: dict[str, HeadraceError] = {}
        """The error of each link that will be retried."""
        self.outdated: dict[str, str] = {}
        """The links that keep their row though they no longer give one, with the reason."""
        self.any_fitted = False

    def fetch(self, urls: Sequence[str]) -> None:
        """Fetch these links, except those that this run has already requested."""
        urls = [url for url in dict.fromkeys(urls) if url not in self.asked]
        self.asked.update(urls)

        def show() -> None:
            self._context.progress.show(f"fetching, {self._finished:,} of {len(self.asked):,} articles")

        run_concurrently((self._fetch_one(self._store.links[url]) for url in urls), self._site.connections, show)

    def record(self, url: str) -> Record | Misfit:
        """The record of a link that has had a response, or why it has none."""
        link = self._store.links[url]
        if link.state != "kept":
            return Misfit("its page is no longer kept" if link.state == "new" else f"the link {link.detail}")
        if url in self._records:
            return self._records[url]
        pages = [Page.of(document, self._site.encoding, self._site.within) for document in self._store.documents(url)]
        return self._cache(url, record_of(self._site, url, pages))

    def _cache(self, url: str, record: Record | Misfit) -> Record | Misfit:
        """Cache the record, so that an ordinary run parses each page once."""
        self._records.pop(url, None)
        if len(self._records) < _RECORDS_IN_MEMORY or isinstance(record, Misfit):
            self._records[url] = record
        return record

    def _fetch_one(self, link: Link) -> Coroutine:
        known = self._store.documents(link.url) if link.state == "kept" else []
        answered = link._replace(asked=time.time(), due=False, failures=0)
        try:
            documents, pages = yield from self._pages(link.url, known)
        except Refusal as refusal:
            self._refuse(answered, refusal)
        except HeadraceError as error:
            self._postpone(link, error)
        else:
            self._keep(answered, documents, record_of(self._site, link.url, pages), is_same=documents == known)
        self._finished += 1

    def _pages(self, url: str, known: list[Document]) -> Generator[Any, Document, tuple[list[Document], list[Page]]]:
        """Fetch all the pages of an article, or raise: a partial article would look complete."""
        documents: list[Document] = []
        pages: list[Page] = []
        visited: set[str] = set()
        after: str | None = url
        while after and after not in visited:
            if len(documents) == _MOST_PAGES:
                raise Refusal(f"has more than {_MOST_PAGES} pages")
            old = known[len(documents)] if len(documents) < len(known) else None
            try:
                document = yield partial(self._client.article, after, old)
            except Refusal as refusal:
                raise (Refusal(f"has a further page that {refusal.reason}") if documents else refusal) from None
            if any(document.url == each.url or document.body == each.body for each in documents):
                break
            visited |= {after, document.url}
            documents.append(document)
            pages.append(Page.of(document, self._site.encoding, self._site.within))
            after = following(pages[-1], self._site.next_page, "next_page")
        return documents, pages

    def _keep(self, link: Link, documents: list[Document], record: Record | Misfit, is_same: bool) -> None:
        final = documents[0].url
        if isinstance(record, Misfit):
            if self._has_row(link.url):
                self._keep_old_row(link, record.reason)
                return
        elif not self._has_row(link.url) and self._is_duplicate(link.url, final):
            self._refuse(link, Refusal("leads to the same article as another link", "skipped"))
            return
        else:
            self.any_fitted = True
        self._cache(link.url, record)
        if is_same:
            self._store.save([link])
            return
        fingerprint = digest([(each.content_type, xxh3_128_hexdigest(each.body)) for each in documents])
        target = final if final != link.url and not isinstance(record, Misfit) else ""
        self._store.keep(link._replace(state="kept", detail=fingerprint, target=target), documents)

    def _is_duplicate(self, url: str, final: str) -> bool:
        others = {final, *self._store.redirecting_to(final)} - {url}
        links = self._store.links
        return any(self._has_row(other) or (other in links and links[other].state == "kept") for other in others)

    def _refuse(self, link: Link, refusal: Refusal) -> None:
        if self._has_row(link.url):
            self._keep_old_row(link, f"the link {refusal.reason}")
        else:
            self._store.keep(link._replace(state=refusal.verdict, detail=refusal.reason, target=""), [])

    def _keep_old_row(self, link: Link, reason: str) -> None:
        self.outdated[link.url] = reason
        self._store.save([link])

    def _postpone(self, link: Link, error: HeadraceError) -> None:
        """Leave the link for a later run. After enough failures, give it up, or it would fail every run."""
        if isinstance(error, TransientError) and not isinstance(error, HostClosed):
            link = link._replace(failures=link.failures + 1)
            if link.failures >= _GIVE_UP_AFTER_RUNS and time.time() - link.found > _GIVE_UP_AFTER_SECONDS:
                cause = error.problem.partition(" ")[2].rstrip(".")
                self._refuse(link._replace(asked=time.time(), due=False), Refusal(f"was given up: it {cause}"))
                return
            self._store.save([link])
        self.errors[link.url] = error
