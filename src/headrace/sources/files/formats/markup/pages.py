"""Telling an exported sheet from a login page, an error page or any other page of a website."""

import re
from collections.abc import Sequence
from html import unescape
from urllib.parse import unquote

from headrace.contracts.options import option
from headrace.errors import HeadraceError
from headrace.sources.files.formats.content import cut_short
from headrace.sources.files.formats.markup.html import HtmlTable, Page
from headrace.sources.files.formats.recognise import not_a_table

_ERROR_WORDS = re.compile(
    r"(?i)^[45]\d\d\b|^index of /|\b(?:error|exception|log[ -]?[io]n|sign[ -]?[io]n|denied|forbidden|unauthori[sz]ed"
    r"|not found|unavailable|bad gateway|bad request|timed? ?out|session (?:has )?expired|blocked)\b"
)
_FEW_LINKS = 2
_FEW_ROWS = 5


def tables_of(pages: Sequence[tuple[str, Page]], *, is_chosen: bool) -> list[HtmlTable]:
    """All the tables, with names. `pages` come with their addresses, and `is_chosen` says that `sheet` names one."""
    first = pages[0][1]
    stated = {unquote(address).rpartition("/")[2]: unescape(name) for name, address in first.sheet_names}
    tables: list[HtmlTable] = []
    for address, page in pages:
        if (file_name := unquote(address).rpartition("/")[2]) == "tabstrip.htm":
            continue
        name = stated.get(file_name) or stated.get("") if len(page.tables) == 1 else None
        for table in page.tables:
            tables.append(table)
            table.name = name or str(len(tables))
        data = set(_data_tables(page))
        for table in page.tables:
            table.is_hidden = table not in data
    if not tables and first.frames and first.is_by_excel:
        raise HeadraceError(
            f"it holds no cells, and only points to {unquote(first.frames[0])}.",
            "Load that file, or open this one in a spreadsheet and save it as xlsx.",
        )
    if not tables or (not is_chosen and all(table.is_hidden for table in tables)):
        raise _no_sheet(first, tables)
    if any(page.is_cut for _, page in pages):
        raise cut_short(", inside a table")
    return tables


def _data_tables(page: Page) -> list[HtmlTable]:
    """The tables that look like data. The fallback is all tables of a page that Excel wrote, or that holds nothing
    else.
    """
    if page.is_by_excel:
        return list(filter(_is_data, page.tables)) or page.tables
    is_error_page = _ERROR_WORDS.search(page.title.strip()) or _ERROR_WORDS.search(page.headline.strip())
    if is_error_page or page.has_password or page.has_fields or page.links > _FEW_LINKS:
        return []
    is_bare = not (page.title.strip() or page.has_text)
    plain = (table for table in page.tables if is_bare and not table.has_links and not _is_message(table))
    return list(filter(_is_data, page.tables)) or [table for table in plain if table.height + table.width > 2]


def _is_data(table: HtmlTable) -> bool:
    """Whether the table has a column of numbers or dates, a row of header cells, or three columns with no link."""
    is_wide = table.is_grid and table.width > 2 and not table.has_links
    return table.has_figures or ((table.has_header_cells or is_wide) and not _is_message(table))


def _is_message(table: HtmlTable) -> bool:
    """Whether the table is a form or a short error message. Under a wide header, `Login` or `Error` is a column."""
    is_short = table.height <= _FEW_ROWS and not (table.has_header_cells and table.width > 2)
    return table.has_fields or (
        is_short and any(_ERROR_WORDS.search(text) for row in table.sample for text in row if not text.isdecimal())
    )


def _no_sheet(page: Page, tables: list[HtmlTable]) -> HeadraceError:
    """The error for a page with no data table. It quotes the title, which on an error page names the cause."""
    title = " ".join((page.title.strip() or page.headline).split())[:80]
    error = not_a_table(f"a web page ({title!r})" if title else "a web page")
    if page.has_password or not any(table.height + table.width > 2 for table in tables):
        return error
    place = tables.index(max(tables, key=lambda table: (table.is_grid, table.height))) + 1
    return HeadraceError(error.problem, f"If a table on it is what you want, say {option('sheet', place)}.")
