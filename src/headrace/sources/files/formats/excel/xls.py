"""The details of the sheets in an xls file."""

import io
import re
import struct
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import xlrd

from headrace.basics.errors import HeadraceError
from headrace.sources.files.formats.excel.details import Details, mask_of
from headrace.sources.files.formats.limits import FREE_SPAN_CELLS, require_compact

# The record of a sheet's first row, its last, its first column and its last.
_DIMENSIONS = re.compile(rb"\0\x02\x0e\0(..\0\0..[\0\x01]\0.\0.[\0\x01])", re.DOTALL)


def details(data: bytes) -> Mapping[str, Details]:
    """For any sheet. xlrd is slow, so it reads the cells only if a format makes codes, or a sheet may be too sparse."""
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
