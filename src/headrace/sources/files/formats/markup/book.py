"""Decoding a file of markup, and choosing its tables."""

import codecs
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import IO

from w3lib.encoding import html_body_declared_encoding, resolve_encoding

from headrace.contracts.parts import Reject
from headrace.contracts.streams import Piece
from headrace.sources.files.formats.choosing import named_sheets, only_sheet
from headrace.sources.files.formats.content import Content, Description
from headrace.sources.files.formats.grid.rows import TO_KEEP
from headrace.sources.files.formats.grid.stream import read_rows
from headrace.sources.files.formats.markup import mime
from headrace.sources.files.formats.markup.html import Page
from headrace.sources.files.formats.markup.pages import tables_of
from headrace.sources.files.formats.markup.spreadsheet_xml import worksheets
from headrace.sources.files.formats.markup.table import Table
from headrace.sources.files.formats.recognise import markup_of, not_a_table, start_of
from headrace.sources.files.formats.spool import spool_file
from headrace.sources.files.formats.text import decoded, encoding_of
from headrace.sources.files.options import FileOptions

_BYTES_AT_ONCE = 1 << 16


def read(content: Content, options: FileOptions, part: int) -> Iterator[Piece | Description]:
    markup = markup_of(start_of(content, options))
    with spool_file() as file:
        tables = _tables(markup, content, options, file)
        names = [table.name for table in tables]
        if options.sheet is None:
            name, notes = only_sheet([table.outline for table in tables])
            chosen = [tables[names.index(name)]]
            yield from notes
        else:
            wanted = set(named_sheets(names, options.sheet))
            chosen = [table for table in tables if table.name in wanted]
            if markup != "Excel 2003 XML":  # a pattern does not select a page's layout tables
                chosen = [table for table in chosen if not table.is_hidden] or chosen
        yield Description({"format": markup, "sheet": chosen[0].name, "sheets": names})
        for table in [table for table in chosen if table.height] or chosen[:1]:
            table.formulas.require_calculated(table.name)
            yield from _pieces(table, options, part)


def _pieces(table: Table, options: FileOptions, part: int) -> Iterator[Piece | Description]:
    """The table's rows. A hidden row may be a template or a further page, so it becomes a reject."""
    hidden = set() if options.totals == "keep" else table.hidden_lines
    shown = (row for row in table.rows(options.decimal) if row.line not in hidden)
    yield from read_rows(shown, options, part, table.separator)
    for line, cells, _ in table.rows(options.decimal) if hidden else ():
        if line in hidden:
            yield Reject(part, line, "the row is hidden" + TO_KEEP, [cell or None for cell in cells])


def _tables(markup: str | None, content: Content, options: FileOptions, file: IO[bytes]) -> Sequence[Table]:
    if markup == "MHTML":
        with content.seekable() as stream:
            pages = [
                (
                    str(headers.get("Content-Location", "")),
                    _page(_utf8(body, options.encoding or resolve_encoding(headers.get_content_charset(""))), file),
                )
                for headers, body in mime.parts(stream)
                if headers.get_content_type() == "text/html"
            ]
        if not pages:
            raise not_a_table("a MIME message with no web page")
    else:
        marked = encoding_of(content, options.encoding)
        is_told = options.encoding or marked != "utf-8" or content.start.startswith(codecs.BOM_UTF8)
        chunks = _utf8(content.chunks(), marked if is_told else None)
        if markup != "HTML":
            return worksheets(chunks, file)
        pages = [("", _page(chunks, file))]
    return tables_of(pages, is_chosen=options.sheet is not None)


def _page(chunks: Iterator[bytes], file: IO[bytes]) -> Page:
    page = Page(file)
    page.read(chunks)
    return page


def _utf8(chunks: Iterator[bytes], encoding: str | None) -> Iterator[bytes]:
    """The chunks as UTF-8, from `encoding` or the declared one. A declaration that is legible as ASCII rules out
    UTF-16.
    """
    first = next(chunks, b"")
    declared = html_body_declared_encoding(first[:4096].lstrip()) or "UTF-8"
    encoding = encoding or ("UTF-8" if declared.startswith(("utf-16", "utf-32", "utf-8")) else declared)
    for text in decoded(chain([first.removeprefix(codecs.BOM_UTF8)], chunks), encoding):
        for start in range(0, len(text), _BYTES_AT_ONCE):
            yield text[start : start + _BYTES_AT_ONCE].encode()
