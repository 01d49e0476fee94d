"""The details of a sheet in an xlsx file."""

import re
from collections.abc import Iterator
from functools import cache, partial
from typing import Any
from zipfile import ZipFile

from lxml import etree

from headrace.sources.files.formats.excel.details import Details, mask_of
from headrace.sources.files.formats.limits import FREE_SPAN_CELLS, require_compact

# A cell's attributes, its formula, and what follows: a value, an inline string, or nothing.
_FORMULA = re.compile(
    rb"<(?:\w+:)?c\b([^>]*+)>\s*<(?:\w+:)?f\b[^>]*+(?:(?<=/)>|>([^<]*+)</[\w:]+>)"
    rb"\s*(?:<(?:\w+:)?(v|is)\b[^>]*+>([^<]*))?"
)
_PLACE = re.compile(rb"""\br=["']([A-Z]{1,3})(\d{1,7})""")
_TOTAL = re.compile(rb"(?i)=?(?:SUM\(|SUBTOTAL\(\d+, ?)\$?([A-Z]{1,3})\$?\d+:\$?\1\$?\d+\)")
_TOTALS_ARE_NULL = "its totals have never been calculated, so they are NULL."
_STALE = "//*[local-name() = 'calcPr'][@fullCalcOnLoad = '1' or @fullCalcOnLoad = 'true' or @calcOnSave = '0']"
_DIMENSION = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^>]*+(?<!/)>(?!</c>)')
_STYLED_CELL = rb'<(?:\w+:)?c (?=[^>]*?\bs="(%b)")[^>]*?\br="([A-Z]{1,3})(\d{1,7})"'


def details(archive: ZipFile, sheet: str) -> Details:
    found = Details()
    path = _path(archive, sheet)
    if path not in archive.namelist():
        return found
    _require_compact(archive, path, sheet)
    masks = _masks(archive)
    styled_cell = re.compile(_STYLED_CELL % b"|".join(masks))
    is_stale = bool(_parsed(archive, "xl/workbook.xml").xpath(_STALE))
    for chunk in _chunks(archive, path):
        if b"f>" in chunk:
            _add_formulas(chunk, found, is_stale)
        for style, column, row in styled_cell.findall(chunk) if masks else ():
            found.masks.setdefault(int(row) - 1, {})[_column(column)] = masks[style]
    return found


def _add_formulas(chunk: bytes, found: Details, is_stale: bool) -> None:
    """`is_stale` says that the workbook asks to be calculated when it is opened."""
    for attributes, formula, holder, value in _FORMULA.findall(chunk):
        has_result = value.strip() or holder == b"is" or (holder and b"str" in attributes)
        if has_result and not is_stale:
            continue
        place = _PLACE.search(attributes)
        row, column = (int(place[2]) - 1, _column(place[1])) if place else (0, 0)
        if has_result:
            found.formulas.add(row, column, may_be_placeholder=value in (b"0", b"0.0") and b't="b"' not in attributes)
        elif not (total := _TOTAL.fullmatch(formula)) or _column(total[1].upper()) != column:
            found.formulas.add_without_result(row, column)
        elif _TOTALS_ARE_NULL not in found.notes:  # the sum of its own column is not data
            found.notes.append(_TOTALS_ARE_NULL)


def _masks(archive: ZipFile) -> dict[bytes, str]:
    """The masks, by style index."""
    styles = _parsed(archive, "xl/styles.xml")
    formats = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/{*}numFmt")}
    masks = (mask_of(formats.get(each.get("numFmtId"), "")) for each in styles.iterfind("{*}cellXfs/{*}xf"))
    return {b"%d" % style: mask for style, mask in enumerate(masks) if mask}


def _require_compact(archive: ZipFile, path: str, sheet: str) -> None:
    stated = _DIMENSION.search(next(_chunks(archive, path), b""))
    if stated and (_column(stated[1]) + 1) * int(stated[2]) <= FREE_SPAN_CELLS:
        return
    columns, rows, count = set[int](), set[int](), 0
    for cells in filter(None, map(_FILLED_CELL.findall, _chunks(archive, path))):
        columns.update(_column(column) for column, _ in cells)
        rows.update((int(cells[0][1]) - 1, int(cells[-1][1]) - 1))
        count += len(cells)
    require_compact(sheet, rows, columns, count)


@cache
def _column(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters))) - 1


def _path(archive: ZipFile, sheet: str) -> str:
    book, relations = (_parsed(archive, name) for name in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels"))
    key = book.xpath("string(//*[local-name() = 'sheet'][@name = $name]/@*[local-name() = 'id'])", name=sheet)
    target = str(relations.xpath("string(*[@Id = $key]/@Target)", key=key))
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _parsed(archive: ZipFile, path: str) -> Any:
    xml = archive.read(path) if path in archive.namelist() else b"<missing/>"
    return etree.fromstring(xml, etree.XMLParser(resolve_entities=False, recover=True))


def _chunks(archive: ZipFile, path: str) -> Iterator[bytes]:
    """A sheet's XML, cut between its rows."""
    rest = b""
    with archive.open(path) as xml:
        for chunk in iter(partial(xml.read, 1 << 20), b""):
            rows, end, following = chunk.rpartition(b"row>")
            yield rest + rows + end
            rest = following
    yield rest
