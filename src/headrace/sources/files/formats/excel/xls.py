"""The details of the sheets in an xls file."""

import io
import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import xlrd
from xlrd.compdoc import CompDoc

from headrace.errors import HeadraceError
from headrace.sources.files.formats.excel.details import Details, mask_of
from headrace.sources.files.formats.excel.formulas import Formulas
from headrace.sources.files.formats.limits import FREE_SPAN_CELLS, require_compact

# The record of a sheet's first row, its last, its first column and its last.
_DIMENSIONS = re.compile(rb"\0\x02\x0e\0(..\0\0..[\0\x01]\0.\0.[\0\x01])", re.DOTALL)
_FORMULA, _END, _SHEET, _CALCULATED_BY, _START = 0x06, 0x0A, 0x85, 0x1C1, 0x809
_ZERO, _EMPTY = bytes(8), b"\3\0\0\0\0\0\xff\xff"
_BLANK_FORMULA = re.compile(rb"\x06\0[^\0].{7}(?:%b|%b)" % (_ZERO, _EMPTY), re.DOTALL)
_CALCULATE_ON_LOAD = 2


def details(data: bytes) -> Mapping[str, Details]:
    """The details of every sheet, by name."""
    found = _formats(data)
    if _BLANK_FORMULA.search(data):
        with suppress(Exception):  # calamine reports a damaged file
            stream = CompDoc(data, io.StringIO(), ignore_workbook_corruption=True).get_named_stream("Workbook")
            for name, formulas in _formulas(stream):
                found[name].formulas = formulas
    return found


def _formulas(stream: bytes) -> Iterator[tuple[str, Formulas]]:
    """Each sheet's formulas. Only a spreadsheet application records which version calculated the workbook."""
    book = list(_records(stream, 0))
    is_calculated = any(kind == _CALCULATED_BY for kind, _ in book)
    for sheet in (record for kind, record in book if kind == _SHEET):
        formulas = Formulas()
        for kind, record in _records(stream, int.from_bytes(sheet[:4], "little")):
            if kind == _FORMULA:
                row, column, result, flags = struct.unpack_from("<HH2x8sH", record)
                is_stale = not is_calculated or (result == _ZERO and bool(flags & _CALCULATE_ON_LOAD))
                formulas.add(row, column, may_be_placeholder=is_stale and result in (_ZERO, _EMPTY))
        yield sheet[8:].decode("utf-16-le" if sheet[7] & 1 else "latin-1")[: sheet[6]], formulas


def _records(stream: bytes, place: int) -> Iterator[tuple[int, bytes]]:
    """The type and content of each record in the section that starts at `place`, including nested charts."""
    depth = 0
    while place + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, place)
        if not (depth := depth + (kind == _START) - (kind == _END)):
            return
        yield kind, stream[place + 4 : (place := place + 4 + size)]


def _formats(data: bytes) -> defaultdict[str, Details]:
    """Each sheet's masks. xlrd is slow, so it reads cells only if a format makes codes, or a sheet may be
    too sparse.
    """
    bounds = (struct.unpack("<IIHH", record) for record in _DIMENSIONS.findall(data))
    is_vast = any((bottom - top) * (right - left) > FREE_SPAN_CELLS for top, bottom, left, right in bounds)
    try:
        with xlrd.open_workbook(
            file_contents=data,
            logfile=io.StringIO(),
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
            ignore_workbook_corruption=True,
        ) as book:
            masks = [mask_of(book.format_map[style.format_key].format_str or "") for style in book.xf_list]
            sheets = book if is_vast or any(masks) else ()
            return defaultdict(Details, {sheet.name: _of_sheet(sheet, masks) for sheet in sheets})
    except HeadraceError:
        raise
    except Exception:  # noqa: BLE001 - xlrd fails in many ways on files of other programs, which calamine reads
        note = "its formats cannot be read, so codes may lack their leading zeros. Save it as xlsx."
        return defaultdict(lambda: Details(notes=[note]))


def _of_sheet(sheet: Any, masks: list[str]) -> Details:
    found, rows, columns = Details(), set[int](), list[int]()
    for row, cells in enumerate(sheet.get_rows()):
        for column, cell in enumerate(cells):
            if cell.value != "":
                rows.add(row)
                columns.append(column)
                if mask := masks[cell.xf_index]:
                    found.masks.setdefault(row, {})[column] = mask
    require_compact(sheet.name, rows, columns, len(columns))
    return found
