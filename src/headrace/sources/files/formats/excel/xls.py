"""The details of a sheet in an xls file."""

import io
from typing import IO

import xlrd

from headrace.sources.files.formats.excel.details import Details, mask_of


def details(stream: IO[bytes], sheet: str) -> Details:
    """xlrd is slow, so it reads the cells only if the workbook has a format that matters."""
    found = Details()
    stream.seek(0)
    try:
        with xlrd.open_workbook(
            file_contents=stream.read(),
            logfile=io.StringIO(),
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
            ignore_workbook_corruption=True,
        ) as book:
            masks = [mask_of(book.format_map[style.format_key].format_str or "") for style in book.xf_list]
            for place, row in enumerate(book.sheet_by_name(sheet).get_rows() if any(masks) else ()):
                if own := {column: masks[cell.xf_index] for column, cell in enumerate(row) if masks[cell.xf_index]}:
                    found.masks[place] = own
    except Exception:  # noqa: BLE001 - xlrd fails in many ways on files of other programs, which calamine reads
        found.notes.append("its formats cannot be read, so codes may lack their leading zeros. Save it as xlsx.")
    return found
