"""The links in an RSS or Atom feed or a sitemap."""

import gzip
import re
import zlib
from io import BytesIO
from typing import Any, NamedTuple
from urllib.parse import urljoin

from lxml import etree

from headrace.sources.website.responses import Document, Refusal, too_large

_STRAY_AMPERSAND = re.compile(
    rb"(<!\[CDATA\[.*?(?:]]>|\Z))|&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);)", re.DOTALL
)
_TEXT_SITEMAP = re.compile(rb"(?i)(?:\xef\xbb\xbf)?\s*https?://")


class Feed(NamedTuple):
    links: list[str]
    sitemaps: dict[str, str]
    """The sitemaps that a sitemap index lists, each with its `lastmod`."""


def read_feed(document: Document, limit: int) -> Feed:
    """Parse a feed or a sitemap. Raises Refusal if the document is neither."""
    body = _unpacked(document.body, limit)
    if _TEXT_SITEMAP.match(body):
        return Feed(_text_links(body), {})
    root = _root(body)
    match etree.QName(root).localname:
        case "rss" | "RDF":
            return Feed([_rss_link(item) for item in root.iter("{*}item")], {})
        case "feed":
            return Feed([_atom_link(entry) for entry in root.iterfind("{*}entry")], {})
        case "urlset":
            return Feed([_text(url, "loc") for url in root.iterfind("{*}url")], {})
        case "sitemapindex":
            return Feed([], {_text(each, "loc"): _text(each, "lastmod") for each in root.iterfind("{*}sitemap")})
    raise Refusal("is not a feed or a sitemap, and an HTML index needs `links`")


def _unpacked(body: bytes, limit: int) -> bytes:
    if not body.startswith(b"\x1f\x8b"):
        return body
    try:
        body = gzip.GzipFile(fileobj=BytesIO(body)).read(limit + 1)
    except (OSError, EOFError, zlib.error):
        raise Refusal("is a damaged gzip file") from None
    if len(body) > limit:
        raise too_large(limit)
    return body


def _text_links(body: bytes) -> list[str]:
    """A sitemap of plain text has a whole address on each line. Any other line is an entry with no link."""
    try:
        lines = [line.decode("utf-8-sig").strip() for line in body.splitlines()]
    except UnicodeDecodeError:
        raise Refusal("is a sitemap of plain text that is not UTF-8") from None
    return [line if line.lower().startswith(("http://", "https://")) else "" for line in lines if line]


def _root(body: bytes) -> Any:
    """Parse the XML. Feeds often have a bare & or an HTML entity: both become text, and no entity is expanded."""
    body = _STRAY_AMPERSAND.sub(lambda found: found[1] or b"&amp;", body.lstrip())
    try:
        return etree.fromstring(body, etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True))
    except etree.XMLSyntaxError as error:
        raise Refusal(f"is not a feed or a sitemap ({error.msg}), and an HTML index needs `links`") from None


def _text(parent: Any, name: str) -> str:
    """The text of the child in the parent's namespace, so that neither `atom:link` nor `image:loc` matches."""
    return str(parent.findtext(etree.QName(etree.QName(parent).namespace, name).text, "")).strip()


def _rss_link(item: Any) -> str:
    is_address = item.find("guid[@isPermaLink='false']") is None
    return _text(item, "link") or (_text(item, "guid") if is_address else "")


def _atom_link(entry: Any) -> str:
    for link in entry.iterfind("{*}link[@href]"):
        if link.get("rel", "alternate") == "alternate":
            try:
                return str(urljoin(link.base or "", link.get("href")))
            except ValueError:
                return ""
    return ""
