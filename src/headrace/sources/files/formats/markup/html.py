"""Parsing an HTML page's tables, and the signs that distinguish an export from a website's page."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from typing import IO

from lxml import etree

from headrace.errors import HeadraceError
from headrace.sources.files.formats.choosing import Outline
from headrace.sources.files.formats.grid.cells import GridRow, kind
from headrace.sources.files.formats.limits import MAX_CELLS, MAX_NESTING, MAX_RECORD_BYTES, record_too_long
from headrace.sources.files.formats.markup.table import Cell, Table
from headrace.sources.files.formats.markup.values import stored_or_shown

_SAMPLE_ROWS = 50
_BYTES_PER_PARSER = 8 << 20
_ROW_END = re.compile(rb"(?i)</tr>")
_BREAK = "\0"
"""A placeholder for a line break, since newlines in markup are only spaces. The parser never emits this character."""
_BLOCKS = {"br", "p", "div", "li", "h1", "h2", "h3", "h4", "h5", "h6"}
_UNSEEN = {"script", "style", "title", "select", "textarea", "xml", "template"}
_HIDDEN = re.compile(r"(?i)display\s*:\s*none")
_QUOTED = re.compile(r'="([^"]*)"')
_SHEET_NAME = re.compile(r'<x:Name>([^<]*)</x:Name>\s*(?:<x:WorksheetSource HRef="([^"]*)"|<x:WorksheetOptions)')


class HtmlTable(Table):
    """An HTML table. A row's line is its number in the table."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__("", file)
        self.has_header_cells = False
        self.has_links = self.has_fields = False
        self.sample: list[list[str]] = []
        self.section = ""
        """The open `thead`, `tbody` or `tfoot`."""
        self.text: list[str] | None = None
        """The text of the open cell."""
        self._attributes: Mapping[str, str] = {}
        self._cells: list[Cell] | None = None
        self._footer: list[list[Cell]] = []
        self._line = self._header_cells = self._full_rows = self._index_line = 0
        self._is_row_hidden = False
        self._index_names: list[str] = []

    @property
    def outline(self) -> Outline:
        """A header with no rows is still a table, as in a statement for a quiet month."""
        return super().outline._replace(height=self.height + self.has_header_cells)

    @property
    def is_in_row(self) -> bool:
        return self._cells is not None

    @property
    def is_grid(self) -> bool:
        return self._full_rows > 1

    @property
    def has_figures(self) -> bool:
        """Whether most rows have a number in one column, or a date. Rows with a label such as `Code:` do not count."""
        rows = (row for row in self.sample if not row[0].endswith(":"))
        kinds = Counter(
            (column, kind(text).replace("year", "number")) for row in rows for column, text in enumerate(row)
        )
        most = max((count for (_, name), count in kinds.items() if name in ("number", "date")), default=0)
        return most > 1 and most * 2 > len(self.sample)

    def rows(self, decimal: str | None) -> Iterator[GridRow]:
        """The rows. pandas puts its index's names in a row of their own, which is merged into the one above."""
        for row in super().rows(decimal):
            if row.line == self._index_line - 1:
                yield row._replace(cells=self._index_names + row.cells[len(self._index_names) :])
            elif row.line != self._index_line:
                yield row

    def start_row(self, *, is_hidden: bool = False) -> None:
        self.end_row()
        self._cells, self._header_cells, self._is_row_hidden = [], 0, is_hidden

    def start_cell(self, tag: str, attributes: Mapping[str, str]) -> None:
        if self._cells is None:
            self.start_row()
        elif self.text is not None:
            self.end_cell()
        self.text, self._attributes = [], attributes
        self._header_cells += tag == "th"

    def end_cell(self) -> None:
        if self.text is None or self._cells is None:
            return
        text, said, self.text = _shown(self.text), self._attributes, None
        if text.startswith("=") and (quoted := _QUOTED.fullmatch(text)):  # how exports keep a code's zeros
            text = quoted[1]
        if not said:
            self._cells.append(Cell(text))
            return
        is_exact = False
        if said.get("x:str"):
            text = said["x:str"].removeprefix("'")
        elif "x:num" in said or "sdval" in said:
            text, is_exact = stored_or_shown(said.get("x:num") or said.get("sdval") or text, text)
        if "x:fmla" in said and not text and "x:str" not in said:
            self.formulas.add_without_result(self._line, len(self._cells))
        self._cells.append(Cell(text, is_exact, _span(said.get("colspan"), 1000), _span(said.get("rowspan"), 65_534)))

    def end_row(self) -> None:
        self.end_cell()
        cells, self._cells = self._cells, None
        if cells is None:
            return
        self.has_header_cells |= self._header_cells >= max(2, len(cells) - 1)
        if self.section == "tfoot" and not self.is_grid and len(self._footer) < _SAMPLE_ROWS:  # it may precede the body
            self._footer.append(cells)
            return
        self._add_row(cells)
        if self._is_row_hidden and self._header_cells < len(cells):
            self.hidden_lines.add(self._line)
        if self.section == "thead" and 1 < self._line == len(self.sample):
            above, row = self.sample[-2:]
            names = list(takewhile(bool, row))
            if names and not any(above[: len(names)] + row[len(names) :]) and len(names) < len(row) == len(above):
                self._index_line, self._index_names = self._line, names

    def require_small_row(self, size: int) -> None:
        """Raise if a row is too large. `size` is roughly the bytes of markup since the last row ended."""
        if size > MAX_RECORD_BYTES or len(self._cells or ()) > 100 * MAX_CELLS:
            raise record_too_long(self._line + 1)

    def close(self) -> None:
        self.end_row()
        for cells in self._footer:
            self._add_row(cells)
        super().close()

    def _add_row(self, cells: list[Cell]) -> None:
        self._line += 1
        if (row := self.add(self._line, cells)) and len(self.sample) < _SAMPLE_ROWS:
            self.sample.append(row)
        self._full_rows += len(row) - row.count("") > 1


class Page:
    """A parser target: lxml calls `start`, `data`, `comment` and `end`, so that no tree is built."""

    def __init__(self, file: IO[bytes]) -> None:
        self.tables: list[HtmlTable] = []
        """The non-empty tables, in the order in which they end."""
        self.title = self.headline = ""
        self.frames: list[str] = []
        self.sheet_names: list[tuple[str, str]] = []
        """Each sheet's name, with the address of its page if that is another."""
        self.is_by_excel = self.has_password = self.is_cut = False
        self.has_text = self.has_fields = False
        self.links = 0
        """`has_text`, `has_fields` and `links` cover only what is outside the tables."""
        self._file = file
        self._open: list[HtmlTable] = []
        self._unseen = ""
        self._is_in_headline = self._is_raised = False
        self._waiting = 0

    def read(self, chunks: Iterable[bytes]) -> None:
        """Parse the page from `chunks` of UTF-8."""
        parser, end, held = self._parser(), b"", 0
        for chunk in chunks:
            self._waiting, held = self._waiting + len(chunk), held + len(chunk)
            start = 0
            if held > _BYTES_PER_PARSER and (row_end := _ROW_END.search(chunk)):
                parser.feed(chunk[: row_end.start()])
                is_in_row, start = self._is_in_row(), row_end.end()
                parser.feed(row_end[0])
                if is_in_row and not self._is_in_row():  # so the tag was not in a comment or a script
                    parser, held = self._parser(), 0
            parser.feed(chunk[start:])
            end = (end + chunk[-200:])[-200:]
            (self._open[-1] if self._open else HtmlTable(self._file)).require_small_row(self._waiting)
        parser.feed(b"<br>" * 4)  # the parser looks ahead, and has not yet given the last tag
        self.is_cut = bool(self._open) and not re.search(rb"(?i)</(?:body|html)>\s*$", end)
        parser.close()
        while self._open:
            self.is_cut = True
            self._end_table()

    def _parser(self) -> etree.HTMLParser:
        """A new parser, nested in as many tables as are open. libxml2 keeps all its input, so it is replaced between
        rows.
        """
        tables, self._open = self._open, []
        parser = etree.HTMLParser(target=self, encoding="utf-8", no_network=True, huge_tree=True)
        parser.feed(b"<tr><td>".join([b"<table>"] * len(tables)) + b"<!-- the parser looks ahead -->")
        self._open = tables
        return parser

    def _is_in_row(self) -> bool:
        return bool(self._open) and self._open[-1].is_in_row

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        table = self._open[-1] if self._open else None
        if table and tag in ("td", "th"):
            table.start_cell(tag, attributes)
        elif table and tag == "tr":
            table.start_row(is_hidden=not self.is_by_excel and _is_hidden(attributes))
            self._waiting = 0
        elif table and tag in ("thead", "tbody", "tfoot"):
            table.end_row()
            table.section = tag
        elif tag == "table":
            if table and table.text is None:  # the one before was never closed
                self._end_table()
            if len(self._open) > MAX_NESTING:
                raise HeadraceError(f"its tables are nested more than {MAX_NESTING} deep.", "Save it as xlsx.")
            self._open.append(HtmlTable(self._file))
        else:
            self._start_other(tag, attributes, table)
            if table and table.text is not None and not self._unseen:
                self._start_in_cell(tag, attributes, table.text)

    def _start_in_cell(self, tag: str, attributes: Mapping[str, str], text: list[str]) -> None:
        """Keep a cell's text as a browser shows it, except Excel's hidden spans, which hold the overflow of a long
        text.
        """
        if tag == "sup":
            self._is_raised = True
        elif tag == "input" and attributes.get("type", "text").lower() in ("text", "number", "date"):
            text.append(attributes.get("value", ""))
        elif tag == "span" and not self.is_by_excel and not "".join(text[-3:]).strip() and _is_hidden(attributes):
            self._unseen = tag  # a hidden sort key

    def _start_other(self, tag: str, attributes: Mapping[str, str], table: HtmlTable | None) -> None:
        if tag in _BLOCKS:
            self._is_in_headline |= tag in ("h1", "h2") and not self.headline
            if table and table.text:
                table.text.append(_BREAK)
        elif tag in _UNSEEN:
            self._unseen = self._unseen or tag
        elif tag == "html":
            self.is_by_excel |= "urn:schemas-microsoft-com:office:excel" in attributes.values()
        elif tag == "meta":
            self.is_by_excel |= attributes.get("content", "").startswith(("Excel.Sheet", "Microsoft Excel"))
        elif tag == "frame":
            self.frames.append(attributes.get("src", ""))
        type_ = attributes.get("type", "").lower() if tag == "input" else "hidden"
        is_field, is_link = type_ != "hidden" or tag in ("select", "button"), tag == "a" and "href" in attributes
        self.has_password |= type_ == "password"
        if table:
            table.has_fields, table.has_links = table.has_fields or is_field, table.has_links or is_link
        else:
            self.has_fields, self.links = self.has_fields or is_field, self.links + is_link

    def data(self, text: str) -> None:
        if self._unseen:
            if self._unseen == "title":
                self.title = (self.title + text)[:200]
            return
        if self._is_in_headline:
            self.headline = (self.headline + text)[:200]
        if not self._open:
            self.has_text = self.has_text or bool(text.strip())
        elif (cell := self._open[-1].text) is not None:
            if self._is_raised and cell and cell[-1][-1:].isdecimal() and text[:1].isdecimal():
                cell.append("^")  # keeps a footnote or an exponent out of the number
            cell.append(text)
        self._is_raised = False

    def comment(self, text: str) -> None:
        self.sheet_names += _SHEET_NAME.findall(text)

    def end(self, tag: str) -> None:
        table = self._open[-1] if self._open else None
        if table and tag in ("td", "th"):
            table.end_cell()
        elif table and tag == "tr":
            table.end_row()
        elif table and tag in ("thead", "tfoot"):
            table.end_row()
            table.section = ""
        elif table and tag == "table":
            self._end_table()
        elif tag == self._unseen:
            self._unseen = ""
        elif tag in _BLOCKS:
            self._is_in_headline &= tag not in ("h1", "h2")
            if table and table.text:
                table.text.append(_BREAK)

    def close(self) -> None:
        pass

    def _end_table(self) -> None:
        """Close the open table. One of a single row or column inside a cell becomes that cell's text."""
        table = self._open.pop()
        table.close()
        outer = self._open[-1] if self._open else None
        is_text = not table.is_grid and not table.has_header_cells and table.height < _SAMPLE_ROWS
        if outer and outer.text is not None and is_text:
            outer.text += (_BREAK + " ".join(row) + _BREAK for row in table.sample)
            outer.has_fields, outer.has_links = outer.has_fields or table.has_fields, outer.has_links or table.has_links
        elif table.height:
            self.tables.append(table)


def _shown(pieces: list[str]) -> str:
    text = " ".join("".join(pieces).split())
    return "\n".join(filter(None, map(str.strip, text.split(_BREAK)))) if _BREAK in text else text


def _is_hidden(attributes: Mapping[str, str]) -> bool:
    return "hidden" in attributes or bool(_HIDDEN.search(attributes.get("style", "")))


def _span(stated: str | None, most: int) -> int:
    return max(1, min(int(stated[:9]), most)) if stated and (stated := stated.strip()).isdecimal() else 1
