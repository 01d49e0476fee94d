"""A website, opened for one run: an article is a part, and listing the parts is the crawl."""

import time
from collections.abc import Container, Iterator, Mapping, Sequence, Sized

from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger
from headrace.contracts.parts import Part, Reject
from headrace.contracts.streams import Listing, Piece, Reader, Rows, StreamInfo, Unreadable
from headrace.errors import HeadraceError, UsageError
from headrace.settings import Setting, redact
from headrace.sources.samples import resolve
from headrace.sources.website.addresses import Scope, index_page, is_address
from headrace.sources.website.articles import Articles
from headrace.sources.website.client import Client
from headrace.sources.website.indexes import Walk
from headrace.sources.website.options import SiteOptions
from headrace.sources.website.pages import Misfit, Record, check_selectors
from headrace.sources.website.redesign import RedesignCheck
from headrace.sources.website.sample import SAMPLE_URL, SampleSite
from headrace.sources.website.store import Link, Store, store_faults
from headrace.system.durations import seconds

_BATCH_ROWS = 500


class SiteReader(Reader):
    def __init__(self, site: SiteOptions, context: Context) -> None:
        check_selectors(site)
        if site.masks_columns and context.mode.equals_source:
            raise UsageError(
                "A Website with `exclude`, `include` or `hash` keeps no pages, so it cannot fill a mirror.",
                'Use mode="append" or "merge".',
            )
        self._site, self._context = site, context
        self._indexes, sample_for, sample = _addresses(site, context)
        location = redact(index_page(self._indexes[0], 1))
        self.info = StreamInfo(location=location, sample_for=sample_for, has_columns_per_part=False)
        self._scope = Scope(site, self._indexes)
        self._client = Client(site, self._scope, context.project.folder("hosts"), sample)
        self._path = context.project.folder("pages", context.folder_name) / ("sample.db" if sample else "pages.db")
        with store_faults(self._path):
            self._store = Store(self._path, keeps_pages=not site.masks_columns)
        self._articles = Articles(site, self._client, self._store, context, self._has_row)

    def listing(self, ledger: Ledger, known: Mapping[str, Part]) -> Listing:
        self._loaded = known if ledger.last_load.sample == bool(self.info.sample_for) else {}
        self._redesign_check = RedesignCheck(
            self._store.links, self._articles, self._scope, self._loaded, self._has_row
        )
        with store_faults(self._path):
            # Links in the ledger count as known, even if the store was lost.
            self._store.save(Link(url, 0) for url in self._loaded if url not in self._store.links)
            walk = Walk(self._site, self._scope, self._client, self._store, self._context)
            walk.run(self._indexes)
            self._fetch(walk.seen)
            redesign = self._redesign_check.redesign()
        self._note_other_links(walk)
        errors = [*([redesign.error] if redesign else []), *walk.errors, *self._articles.errors.values()]
        held = redesign.urls if redesign else set()
        parts = [Part(link.url, link.detail) for link in self._store.links.values() if self._is_part(link)]
        return Listing(
            [part for part in parts if part.name not in held],
            faults=list({error.problem: error for error in errors}.values()),
        )

    def read(self, parts: Sequence[Part], *, remote: bool) -> Iterator[Piece]:
        import pyarrow as pa

        from headrace.arrow.values import from_records

        for start in range(0, len(parts), _BATCH_ROWS):
            records: dict[int, Record] = {}
            for number, part in enumerate(parts[start : start + _BATCH_ROWS], start):
                self._context.progress.show(f"parsing, {number:,} of {len(parts):,} articles")
                with store_faults(self._path):
                    record = self._articles.record(part.name)
                if isinstance(record, Misfit):
                    yield self._set_aside(part, record)
                else:
                    records[part.id] = record
            if records:
                yield Rows(from_records(records.values()), pa.array(records, pa.int64()))

    def committed(self, parts: Sequence[Part]) -> None:
        known = {**self._loaded, **{part.name: part for part in parts}}
        with store_faults(self._path):
            self._redesign_check.require_some_accepted(known, self._context.owner.name)

    def close(self) -> None:
        self._client.close()
        self._store.close()

    def _has_row(self, url: str) -> bool:
        """Whether the table keeps a row for this link. A mirror does so only while the page is in the store."""
        part = self._loaded.get(url)
        if part is None or part.read == part.rejected:
            return False
        return not self._context.mode.equals_source or self._store.links[url].state == "kept"

    def _is_part(self, link: Link) -> bool:
        if link.state != "kept" and (link.state not in ("rejected", "denied") or self._has_row(link.url)):
            return False
        return link.url in self._loaded or not self._scope.skips(link.url)

    def _fetch(self, on_index: Container[str]) -> None:
        """Fetch the links that are due, and retry the latest misfits, which may have been a maintenance page.

        Each run retries the newest misfit, and the others once the site gives good pages.
        """
        misfits = self._redesign_check.latest_misfits()
        doubtful = list(misfits) if misfits.keys() - self._loaded.keys() else []
        links = [link for link in self._store.links.values() if self._is_due(link, on_index)]
        links.sort(key=lambda link: link.failures)  # otherwise dead links could close the host in every run
        due = [link.url for link in links if self._scope.allows(link.url) and not self._scope.skips(link.url)]
        self._articles.fetch([*due, *doubtful[:1]])
        if self._articles.any_fitted:
            self._articles.fetch(doubtful)

    def _is_due(self, link: Link, on_index: Container[str]) -> bool:
        if self._has_row(link.url):
            if self.info.sample_for or (self._context.options.force and link.state != "kept" and link.url in on_index):
                return True
            refresh = self._site.refresh
            return refresh is not None and time.time() - link.found < seconds(refresh, "refresh")
        if self._context.options.force:
            return link.state != "kept" or isinstance(self._articles.record(link.url), Misfit)
        was_rejected = link.url in self._loaded and not self._context.mode.equals_source
        return link.due or (link.state == "new" and not was_rejected)

    def _set_aside(self, part: Part, misfit: Misfit) -> Reject | Unreadable:
        if self._has_row(part.name) and not self._context.options.allow_shrink:
            way_on = (
                "Fix `expect` and `parse`, so that they read the earlier pages too. Or, to leave these rows as they"
                f" are, delete {self._path.parent}; to reject them, run once with --allow-shrink."
            )
            return Unreadable(part.id, HeadraceError(f"{part.name} gave a row before, and now {misfit}", way_on))
        detail = {"detail": misfit.detail} if misfit.detail else {}
        return Reject(part.id, None, misfit.reason, {"url": part.name, **detail})

    def _note_other_links(self, walk: Walk) -> None:
        """Report the links that are neither new rows nor rejects."""
        note, articles = self._context.note, self._articles
        for url in {**walk.seen, **dict.fromkeys(sorted(articles.asked))}:
            if (link := self._store.links[url]).state in ("skipped", "disallowed"):
                walk.skipped[link.detail][url] = None
        for reason, urls in walk.skipped.items():
            note(f"Skipped {next(iter(urls))[:200]}: it {reason}.{_likewise(urls)}")
        if articles.outdated:
            url, reason = min(articles.outdated.items())
            note(f"{url} keeps its row, though now {reason}.{_likewise(articles.outdated)}")
        if articles.errors:
            note(f"Links that are due for another try: {len(articles.errors):,}.")


def _likewise(urls: Sized) -> str:
    return f" Likewise {len(urls) - 1:,} more." if len(urls) > 1 else ""


def _addresses(site: SiteOptions, context: Context) -> tuple[list[str], str, SampleSite | None]:
    """The indexes, and, if a sample stands in for them, the unset setting and that sample."""
    addresses = []
    for index in site.indexes:
        place, sample_for = resolve(index)
        if sample_for:
            return [SAMPLE_URL], sample_for, SampleSite(context.project.root / place)
        if not is_address(place):
            name = index.name if isinstance(index, Setting) else "The index"
            raise UsageError(f"{name} is not an http(s) address.", "Write it like https://example.org/news.")
        addresses.append(place)
    return addresses, "", None
