"""Detecting a file's format. Its first bytes count for more than its name, which is often wrong or missing."""

import re

from headrace.errors import HeadraceError
from headrace.sources.files.formats.archives import ZIP_START
from headrace.sources.files.formats.content import Content
from headrace.sources.files.formats.text import encoding_of
from headrace.sources.files.options import FileOptions

_BINARY_FORMATS = {
    "parquet": re.compile(rb"PAR1(?:[\0-\x08\x15-\x19]|$)"),
    "excel": re.compile(ZIP_START + rb"|\xd0\xcf\x11\xe0"),
}
_OTHER_FILES = {
    "a PDF document": rb"%PDF-",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP",
    "an SQLite database": rb"SQLite format 3\0",
    "a 7z or RAR archive": rb"7z\xbc\xaf|Rar!\x1a",
    "an RTF document": rb"\{\\rtf",
    "a pointer to a file in Git LFS": rb"version https://git-lfs",
}
_OTHER_FILE = re.compile(b"|".join(b"(%s)" % start for start in _OTHER_FILES.values()), re.DOTALL)
_PROLOGUE = r"(?:\s*(?:<\?.*?>|<!--.*?-->|<!doctype[^\[>]*(?:\[.*?\])?\s*>))*+\s*"
_SHEET_MARKUPS = {
    "HTML": re.compile(
        rf"(?is)<!doctype html|{_PROLOGUE}<(?:html|head|body|title|table|div|script|style|link|meta|form|frameset"
        r"|center|h[1-6]|p|pre|br)[\s>/]|<(?:b|font|span|img|strong)[\s>].*<table[\s>]"
        r'|[^<>\n\t,;|"{\[]+<(?:br\b.*<)?table[\s>]'  # a title, which could not be a row of values
    ),
    "Excel 2003 XML": re.compile(rf"(?is){_PROLOGUE}<(?:\w+:)?Workbook\s[^>]*office:spreadsheet"),
    "MHTML": re.compile(
        r"(?i)(?=(?:.+\n)*?MIME-Version: *1)(?:[\w-]+:.*\n|[ \t].*\n)*?Content-Type:\s*(?:multipart/|text/html)"
    ),
}
_MARKUP = re.compile(r"<[?!]|<([\w:.-]+)(?:\s+[\w:.-]+=|>\s*<|>[^<]*</\1>)")
_JSON = re.compile(
    r'(?:\[\s*)?\{\s*(?:"(?:[^"\\]|\\.)*"\s*:|\}\s*[\]\n,]|$)|\[\s*(?:\[\s*(?:["\d-]|null|true|false)|\]\s*$|$)'
)
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19]")


def format_of(content: Content, options: FileOptions) -> str:
    """The name of the module that reads this content."""
    for name, signature in _BINARY_FORMATS.items():
        if signature.match(content.start):
            return name
    if found := _OTHER_FILE.match(content.start):
        raise not_a_table(list(_OTHER_FILES)[(found.lastindex or 1) - 1])
    text = start_of(content, options)
    if markup_of(text):
        return "markup"
    if _MARKUP.match(text):
        raise not_a_table("XML")
    if options.record is not None:
        return "multirecord"
    if options.delimiter is None:
        _require_text(text)
        if _JSON.match(text) or content.suffix in ("json", "jsonl", "ndjson"):
            return "json"
    return "parquet" if content.suffix == "parquet" else "delimited"


def start_of(content: Content, options: FileOptions) -> str:
    return content.start.decode(encoding_of(content, options.encoding), errors="replace").lstrip("\ufeff \t\r\n")


def markup_of(start: str) -> str | None:
    """For text that may be a sheet in HTML, MHTML or Excel 2003 XML, which of these it is."""
    if "<" not in start[:200] and ":" not in start[:40]:
        return None
    start = start if "\n" in start else start.replace("\r", "\n")
    return next((name for name, pattern in _SHEET_MARKUPS.items() if pattern.match(start)), None)


def not_a_table(what: str) -> HeadraceError:
    return HeadraceError(f"it is {what}, not a table.", "Give it delimited text, a workbook, JSON or Parquet.")


def _require_text(text: str) -> None:
    """Raise for binary data. A few NULs, or a control character as the delimiter, still count as text."""
    controls = _CONTROLS.findall(text)
    if controls.count("\0") > max(8, len(text) // 4):
        raise HeadraceError(
            "it is not text, or it is UTF-16 with no byte-order mark.",
            'If it is UTF-16, say encoding="utf-16-le" (--encoding).',
        )
    if len(set(controls)) > 3 and len(controls) * 50 > len(text):
        raise not_a_table("binary data")
