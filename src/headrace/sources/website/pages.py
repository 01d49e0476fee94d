"""From fetched bytes to the page that the user's functions get, and from there to a record."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import soupsieve
from bs4 import BeautifulSoup, Tag, UnusualUsageWarning
from lxml import etree
from lxml.cssselect import CSSSelector, SelectorError
from w3lib.encoding import html_to_unicode

from headrace.contracts.functions import user_code
from headrace.errors import HeadraceError, UsageError
from headrace.sources.website.addresses import absolute
from headrace.sources.website.options import NextLink, SiteOptions
from headrace.sources.website.responses import Document

Record = dict[str, Any]

_UNDECODED = "\N{REPLACEMENT CHARACTER}"


class Page(BeautifulSoup):
    """A BeautifulSoup that knows its `url`. The further pages of an article follow the first in the same tree."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.url = ""
        self.unmatched: list[str] = []
        """The selectors that were tried on the whole page and found nothing."""
        self.is_garbled = False

    @classmethod
    def of(cls, document: Document, encoding: str | None, within: str | None = None) -> "Page":
        content_type = f"text/html; charset={encoding}" if encoding else document.content_type
        used, text = html_to_unicode(content_type, document.body)
        with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
            page = cls(_cut(text, within) if within else text, "lxml")
        page.url = document.url
        page.is_garbled = _UNDECODED in text and text.count(_UNDECODED) > document.body.decode(used, "ignore").count(
            _UNDECODED
        )
        return page

    def select(self, selector: str, *arguments: Any, **options: Any) -> Any:
        return self._noting(selector, super().select(selector, *arguments, **options))

    def select_one(self, selector: str, *arguments: Any, **options: Any) -> Any:
        return self._noting(selector, super().select_one(selector, *arguments, **options))

    def _noting(self, selector: str, found: Any) -> Any:
        if not found:
            self.unmatched.append(selector)
        return found

    def links(self, selector: str) -> list[str]:
        """The `href` of each element that matches, or else of the first link inside it, as it is written."""
        anchors = (each if each.has_attr("href") else each.find("a", href=True) for each in self.select(selector))
        return [str(anchor["href"]) for anchor in anchors if anchor]

    def address_of(self, link: str) -> str | None:
        """Where a link on this page leads, or None if that is not an http(s) address."""
        return absolute(link, self.base_url)

    @cached_property
    def base_url(self) -> str:
        base = self.head.find("base", href=True) if self.head else None
        return (absolute(str(base["href"]), self.url) if base else None) or self.url


class Misfit(NamedTuple):
    """Why a link gives no record. `reason` is the same for all links with the same fault."""

    reason: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.reason}.\n{self.detail}".strip()


def _cut(html: str, selector: str) -> str:
    """The HTML of the outermost matches, or else the whole page. lxml is far faster than building a soup."""
    tree = etree.HTML(html.encode(), etree.HTMLParser(encoding="utf-8", huge_tree=True))
    found = [] if tree is None else CSSSelector(selector, translator="html")(tree)
    if not found:
        return html
    matches = set(found)
    kept = [*tree.iterfind("head/base"), *(each for each in found if matches.isdisjoint(each.iterancestors()))]
    return "".join(etree.tostring(each, encoding="unicode", method="html", with_tail=False) for each in kept)


def check_selectors(site: SiteOptions) -> None:
    try:
        CSSSelector(site.within or "*", translator="html")
    except SelectorError as error:
        raise UsageError(f"`within` cannot be {site.within!r}.", f"{error}.") from None
    for selector in (site.links, site.next_index, site.next_page, *site.expect):
        try:
            if isinstance(selector, str):
                soupsieve.compile(selector)
        except (soupsieve.SelectorSyntaxError, NotImplementedError) as error:
            raise UsageError(f"{selector!r} is not a CSS selector.", f"{str(error).splitlines()[0]}.") from None


def following(page: Page, rule: "NextLink | None", option: str) -> str | None:
    """The address that `rule` leads to from this page."""
    if rule is None:
        return None
    with user_code(f"On {page.url}, `{option}`"):
        link = next(iter(page.links(rule)), None) if isinstance(rule, str) else rule(page)
    if not isinstance(link, str | None):
        raise HeadraceError(f"`{option}` returned {type(link).__name__}.", "Return an address, or None.")
    return page.address_of(link) if link else None


def record_of(site: SiteOptions, url: str, pages: Sequence[Page]) -> Record | Misfit:
    """The row for the link `url`. This modifies `pages`, which cannot be reused."""
    page, *further = pages
    if missing := [selector for selector in site.expect if not page.select_one(selector)]:
        return Misfit(f"nothing matches {_listed(missing)}")
    for each in further:
        if site.expect and not any(each.select_one(selector) for selector in site.expect):
            return Misfit(f"on a further page, nothing matches {_listed(site.expect)}", each.url)
        page.append(each)
    page.unmatched.clear()
    try:
        with user_code("`parse`"):
            result = site.parse(page)
    except HeadraceError as error:
        detail = "" if site.masks_columns else error.problem.strip()  # the message may quote such a value
        return Misfit(f"`parse` raised {type(error.__cause__ or error).__name__}{_unmatched(page)}", detail)
    if not isinstance(result, Mapping | None):
        return Misfit(f"`parse` returned {type(result).__name__}, not a dict")
    record = {name: _detached(value) for name, value in (result or {}).items()}
    if all(_is_blank(value) for name, value in record.items() if name != "url"):
        return Misfit(f"`parse` found nothing{_unmatched(page)}")
    if any(each.is_garbled for each in pages) and any(_UNDECODED in str(value) for value in record.values()):
        return Misfit(
            "the text is not in the encoding that the page declares", 'Name the right one: encoding="cp1252".'
        )
    return {"url": url, **record}


def _detached(value: Any) -> Any:
    """Copy text out of the tree, since a reference would keep the whole tree in memory."""
    return str(value) if isinstance(value, str | Tag) else value


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip()) or (isinstance(value, list) and not value)


def _unmatched(page: Page) -> str:
    return f", and nothing matches {_listed(page.unmatched)}" if page.unmatched else ""


def _listed(selectors: Sequence[str]) -> str:
    return " or ".join(map(repr, dict.fromkeys(selectors)))
