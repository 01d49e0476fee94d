"""detikInet's articles. All that is known of the site's addresses and markup is in this file."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, cast

from headrace import Setting, Website

if TYPE_CHECKING:  # a run in which the news is not due never imports BeautifulSoup
    from bs4.element import NavigableString, Tag

    from headrace.sources.website.pages import Page

TITLE, AUTHOR, DATE = ".detail__title", ".detail__author", ".detail__date"
BODY = ".detail__body-text, .detail__body:not(:has(.detail__body-text))"

# A channel is named before the article's number, so that `/cyberlife/d-123/foto-langka` is still an article.
NOT_ARTICLES = [r"\b20\.detik\.com/", r"//[^/]+(/(?!d-\d)[^/]*)*/(fotoinet|foto|video|detiktv|tag)([-/]|$)"]

NOISE = """
    script, style, noscript, template, iframe, video, svg, form, button, ins,
    .paradetail, .parallaxindetail, .para_caption, .staticdetail_container, .skybanner, .noncontent,
    [class^=ads-], [id^=div-gpt-ad],
    .linksisip, .lihatjg,
    .embed, .aevp, .pip-vid, [class*=sisip_], .twitter-tweet, .instagram-media, .tiktok-embed,
    figure, [class^=pic_artikel],
    .toc, [class*=table-content], [class*=table-of-content], [id*=table-of-content],
    .detail__long-nav, .detail__multiple, .detail__anchor, .detail__body-tag
"""
# Editors also type these by hand, with no class. They count only as a whole paragraph or a whole bold element.
TYPED_NOISE = re.compile(
    r"""(?ix)
    baca\ juga \s* (:.*)?
    | (simak|saksikan|tonton|lihat) (\ juga|\ video(nya)?)+ \s* (:.* | ["“'‘].*["”'’:])
    | (\[gambas:[^]]*]\s*)+
    | (halaman\ )?(selanjutnya|berikutnya)\b.{0,100}>>
    | advertisement | scroll\ to\ \w+(\ with)?\ content | daftar\ isi
    """
)
INITIALS = re.compile(r"\([^()\d]{0,40}/[^()]{0,40}\)")

# A line break in HTML's source is only a space, so the real breaks get marks of their own.
NEW_PARAGRAPH, NEW_LINE = "\N{PARAGRAPH SEPARATOR}", "\N{LINE SEPARATOR}"
BLOCKS = {"p", "div", "h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "table", "blockquote", "pre", "section", "center"}
STARTS_WITH = {"br": NEW_LINE, "li": NEW_LINE, "tr": NEW_LINE, "td": " ", "th": " "}


def parse(page: Page) -> dict[str, str | None]:
    bodies = page.select(BODY)
    for number, body in enumerate(bodies):
        remove_noise(body)
        remove_dateline(body, is_first_page=number == 0)
    text = "\n\n".join(paragraph for body in bodies for paragraph in paragraphs(body))
    if not text:
        raise ValueError(f"{BODY} holds no text")
    byline = page.select_one(AUTHOR)
    return {
        "title": words(page.select_one(TITLE)),
        "author": author(words(byline)) if byline else None,
        "date": words(page.select_one(DATE)),
        "body": text,
    }


def author(byline: str) -> str | None:
    """`Sari Wulandari - detikInet` without the desk."""
    return re.sub(r"(?i)(^|\s*[-–]\s*)detik\w+$", "", byline.strip()) or None


def remove_noise(body: Tag) -> None:
    """Whole elements go, and no sentence is edited: text beside an advertisement is still the article's."""
    for element in body.select(NOISE):
        element.extract()
    for items in body.find_all(["ul", "ol"]):
        if is_table_of_contents(items):
            items.extract()
    for label in body.find_all(["strong", "b", "a"]):
        text = words(label)
        if TYPED_NOISE.fullmatch(text) or (label.parent is body and INITIALS.fullmatch(text)):
            if link := link_after(label):
                link.extract()
            if link or not text.endswith(":"):  # otherwise its whole line goes, in `paragraphs`
                label.extract()


def is_table_of_contents(items: Tag) -> bool:
    jumps = "".join(link.get_text() for link in items.select("a[href^='#']"))
    return "".join(jumps.split()) == "".join(items.get_text().split())


def link_after(label: Tag) -> Tag | None:
    """The link that a label such as `Baca juga:` introduces."""
    after = next((each for each in label.next_siblings if each.get_text().strip(": \n\t\xa0")), None)
    return cast("Tag", after) if getattr(after, "name", None) == "a" else None


def remove_dateline(body: Tag, is_first_page: bool) -> None:
    """`<strong>Jakarta</strong> - ` opens the text. Inside a later page's paragraph, that is a heading instead."""
    texts = (cast("NavigableString", text) for text in body.strings if text.strip())
    place, rest = next(texts, None), next(texts, None)
    bold = place.find_parent(["strong", "b"]) if place else None
    if not bold or not (is_first_page or bold.parent is body) or len(words(bold)) > 40:
        return
    if words(bold).endswith(("-", "–")):
        bold.extract()
    elif rest and (dash := re.match(r"\s*[-–—](\s|$)", rest)):
        bold.extract()
        rest.replace_with(rest[dash.end() :])


def paragraphs(body: Tag) -> list[str]:
    """A list or a table is one paragraph, with a line for each item. Two <br> in a row end a paragraph too."""
    for element in body.find_all():
        if element.name in BLOCKS:
            element.insert_before(NEW_PARAGRAPH)
            element.insert_after(NEW_PARAGRAPH)
        elif element.name in STARTS_WITH:
            element.insert_before(STARTS_WITH[element.name])
    found = []
    for block in re.split(rf"{NEW_PARAGRAPH}|{NEW_LINE}\s*{NEW_LINE}", body.get_text()):
        lines = (" ".join(line.split()) for line in block.split(NEW_LINE))
        if text := "\n".join(line for line in lines if line and not TYPED_NOISE.fullmatch(line)):
            found.append(text)
    return found[:-1] if found and INITIALS.fullmatch(found[-1]) else found


def words(element: Tag) -> str:
    return " ".join(element.get_text().split())


def next_page(page: Page) -> str | None:
    """The link in the page's own pager to its next page, which may be written `/2` or `?page=2`."""
    stem, number = numbered(page.url)
    successors = [(stem, number + 1), (f"{stem}/{number}", 2)]  # the address of a first page may end in a number
    for link in page.find_all("a", href=True):
        if re.match(r"(?i)\d+$|(halaman )?(selanjutnya|berikutnya)|next", words(link)):
            url = page.address_of(str(link["href"]))
            if url and numbered(url) in successors:
                return url
    return None


def next_index(page: Page) -> str:
    """The index was `/indeks/2` in 2024, and has been `/indeks?page=2` since. An address keeps the form that it has."""
    if url := next_page(page):
        return url
    if found := re.search(r"(?:[?&]page=|/indeks/)(\d*)(?=/?$|[?&])", page.url):
        return f"{page.url[: found.start(1)]}{int(found[1] or 1) + 1}{page.url[found.end(1) :]}"
    return f"{page.url}{'&' if '?' in page.url else '?'}page=2"


def numbered(url: str) -> tuple[str, int]:
    """An address without its query and page number, and that number."""
    path, _, query = url.partition("?")
    path = path.rstrip("/")
    if found := re.search(r"(?:^|&)page=(\d{1,3})\b", query):
        return path, int(found[1])
    stem, _, last = path.rpartition("/")
    return (stem, int(last)) if re.fullmatch(r"\d{1,3}", last) else (path, 1)


source = Website(
    Setting("NEWS_INDEX_URL", sample="data/sample/news"),
    pages=9,
    next_index=next_index,
    links="a.media__link",
    skip=NOT_ARTICLES,
    tracking=["utm_*", "tag_from"],
    within="[class*=detail], [class*=pagin]",
    expect=[TITLE, DATE, BODY],
    next_page=next_page,
    parse=parse,
    delay=Setting("NEWS_DELAY", default="1"),
)
