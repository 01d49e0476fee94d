"""What the XML inside an xlsx file tells, and calamine does not, or only at a high price."""

import re
from collections.abc import Iterator
from functools import partial
from typing import IO
from zipfile import ZipFile

from lxml import etree

from headrace.basics.errors import HeadraceError
from headrace.sources.files.formats.content import unpacking
from headrace.sources.files.formats.limits import FREE_SPAN_CELLS, MAX_SPAN_PER_VALUE

_NO_RESULT = re.compile(rb'(?<! t="str")><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_DIMENSION = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^>]*+(?<!/)>(?!</c>)')
_BOOK, _RELATIONS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"


def is_ods(stream: IO[bytes]) -> bool:
    with unpacking(), ZipFile(stream) as archive:
        return "content.xml" in archive.namelist()


def lacks_results(stream: IO[bytes], sheet: str) -> bool:
    """A program that writes formulas leaves their results out, and calamine gives such cells as empty."""
    return any(map(_NO_RESULT.search, _chunks(stream, sheet)))


def require_compact(stream: IO[bytes], sheet: str) -> None:
    """calamine takes memory for every cell between a sheet's first value and its last, empty or not."""
    stated = _DIMENSION.search(next(_chunks(stream, sheet), b""))
    if stated and _column_number(stated[1]) * int(stated[2]) <= FREE_SPAN_CELLS:
        return
    columns, rows, count = set[bytes](), set[int](), 0
    for cells in filter(None, map(_FILLED_CELL.findall, _chunks(stream, sheet))):
        columns.update(column for column, _ in cells)
        rows.update((int(cells[0][1]), int(cells[-1][1])))
        count += len(cells)
    places = sorted(columns, key=_column_number)
    span = count and (_column_number(places[-1]) - _column_number(places[0]) + 1) * (max(rows) - min(rows) + 1)
    if span > FREE_SPAN_CELLS + MAX_SPAN_PER_VALUE * count:
        raise HeadraceError(
            f"the sheet {sheet} reaches to column {places[-1].decode()} and row {max(rows):,}, but is nearly empty.",
            "Delete the cells far from its table.",
        )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _chunks(stream: IO[bytes], sheet: str) -> Iterator[bytes]:
    """A sheet's XML. Nothing for a zip of another kind, such as ods."""
    with unpacking(), ZipFile(stream) as archive:
        names = archive.namelist()
        if _BOOK not in names or _RELATIONS not in names:
            return
        parser = etree.XMLParser(resolve_entities=False, recover=True)
        book, relations = (etree.fromstring(archive.read(name), parser) for name in (_BOOK, _RELATIONS))
        key = book.xpath("string(//*[local-name() = 'sheet'][@name = $name]/@*[local-name() = 'id'])", name=sheet)
        target = str(relations.xpath("string(*[@Id = $key]/@Target)", key=key))
        if (path := target[1:] if target.startswith("/") else f"xl/{target}") in names:
            with archive.open(path) as xml:
                yield from iter(partial(xml.read, 1 << 20), b"")
