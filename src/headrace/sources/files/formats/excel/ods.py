"""The details of the sheets in an ods file."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any
from zipfile import ZipFile

from lxml import etree

from headrace.sources.files.formats.content import cut_short
from headrace.sources.files.formats.excel.details import SHOWN_CODE, Details
from headrace.sources.files.formats.excel.formulas import Formulas
from headrace.sources.files.formats.limits import require_compact

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_TYPE = f"{_OFFICE}value-type"
_FORMULA = f"{_TABLE}formula"


def details(archive: ZipFile) -> Mapping[str, Details]:
    """The details of every sheet, by name. Raises if a sheet is too sparse."""
    found = defaultdict[str, Details](Details)
    rows, columns, count, top = set[int](), set[int](), 0, 0
    sheet = Details()
    for element in _rows_and_tables(archive):
        if element.tag == f"{_TABLE}table":
            require_compact(name := element.get(f"{_TABLE}name", ""), rows, columns, count)
            found[name], sheet = sheet, Details()
            rows, columns, count, top = set(), set(), 0, 0
            continue
        height, masks = _count(element, "rows-repeated"), dict[int, str]()
        for places, cell in _filled_cells(element):
            if cell.get(_FORMULA):
                _add_formula(cell, top, places[0], sheet.formulas)
            rows.update((top, top + height - 1))
            columns.update((places[0], places[-1]))
            count += len(places) * height
            if cell.get(_TYPE) == "float" and SHOWN_CODE.fullmatch(shown := cell.findtext("*") or ""):
                masks |= dict.fromkeys(places, re.sub(r"\d", "0", shown))
            if (tall := _count(cell, "rows-spanned")) > 1:
                last = (top + tall - 1, places[0] + _count(cell, "columns-spanned") - 1)
                sheet.merged.append(((top, places[0]), last))
        if masks:
            sheet.masks |= dict.fromkeys(range(top, top + height), masks)
        top += height
    return found


def _add_formula(cell: Any, row: int, column: int, formulas: Formulas) -> None:
    """Record a formula. A spreadsheet stores a result's display text, even if it is empty."""
    values = [value for name, value in cell.items() if name.startswith(_OFFICE) and name.endswith("value")]
    if values or len(cell):
        formulas.add(row, column, may_be_placeholder=values in (["0"], ["0.0"]) and not cell.findtext("*"))
    else:
        formulas.add_without_result(row, column)


def _rows_and_tables(archive: ZipFile) -> Iterator[Any]:
    """The row and table elements. Each table comes after its rows."""
    with archive.open("content.xml") as xml:
        try:
            tags = [f"{_TABLE}table-row", f"{_TABLE}table"]
            for _, element in etree.iterparse(xml, tag=tags, resolve_entities=False, huge_tree=True):
                yield element
                element.clear()
        except etree.XMLSyntaxError as error:
            raise cut_short(f" or damaged ({error.msg})") from None


def _filled_cells(row: Any) -> Iterator[tuple[range, Any]]:
    """The row's non-empty cells, each with the columns that it is repeated in."""
    places = range(0)
    for cell in row:
        places = range(places.stop, places.stop + _count(cell, "columns-repeated"))
        if cell.get(_TYPE) or cell.get(_FORMULA):
            yield places, cell


def _count(element: Any, what: str) -> int:
    """A cell's or row's repeat or span count, capped at a sheet's 2**24 rows or 2**14 columns."""
    text = element.get(f"{_TABLE}number-{what}", "")
    return min(max(1, int(text[:9])), 1 << (24 if "rows" in what else 14)) if text.isdecimal() else 1
