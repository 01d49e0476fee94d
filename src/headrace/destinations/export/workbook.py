"""An Excel workbook. XlsxWriter writes all but the data rows, since it takes them slowly, one cell at a time."""

import re
import shutil
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import IO
from zipfile import ZIP64_LIMIT, ZIP_DEFLATED, ZipFile

import pyarrow as pa
import pyarrow.compute as pc
from xlsxwriter import Workbook
from xlsxwriter.utility import xl_range

from headrace.arrow.batches import text_bytes
from headrace.arrow.types import TIMESTAMP
from headrace.destinations.base import Change
from headrace.destinations.export.cells import rows_xml
from headrace.destinations.export.layout import Layout
from headrace.destinations.export.pieces import tables
from headrace.destinations.export.text import spelled
from headrace.errors import HeadraceError
from headrace.system.threads import in_threads

_MAX_ROWS = 1_048_575
_MAX_COLUMNS = 16_384
_MAX_CHARACTERS = 32_767
_CELLS_AT_ONCE = 1 << 17
_SHEET = "xl/worksheets/sheet1.xml"
_NUMBER_FORMATS = {pa.date32(): "yyyy-mm-dd", TIMESTAMP: "yyyy-mm-dd hh:mm:ss"}
_ADVICE = "Export to .csv or .parquet, or make it smaller in the transform."


def write(change: Change, layout: Layout, file: IO[bytes], scratch: Path) -> None:
    for count, limit, what in ((change.rows, _MAX_ROWS, "rows"), (len(change.schema), _MAX_COLUMNS, "columns")):
        if count > limit:
            raise HeadraceError(f"A sheet holds {limit:,} {what} of data, and there are {count:,}.", _ADVICE)
    members, styles = _without_rows(change.schema)
    extent = xl_range(0, 0, change.rows, max(0, len(change.schema) - 1)).encode()
    head, *tail = re.sub(rb'(?<=<dimension ref=")[^"]*', extent, members.pop(_SHEET)).partition(b"</sheetData>")
    with (scratch / "sheet").open("w+b") as sheet, ZipFile(file, "w", ZIP_DEFLATED, compresslevel=3) as archive:
        sheet.write(head)
        sheet.writelines(text_bytes(rows).data for rows in in_threads(_jobs(change, styles)))
        sheet.writelines(tail)
        for name, content in members.items():
            with archive.open(name, "w") as member:  # unlike `writestr`, this stores no timestamp
                member.write(content)
        with archive.open(_SHEET, "w", force_zip64=sheet.tell() > ZIP64_LIMIT) as member:
            sheet.seek(0)
            shutil.copyfileobj(sheet, member)


def _without_rows(schema: pa.Schema) -> tuple[dict[str, bytes], list[int]]:
    """The files inside the workbook, and the index of each column's format."""
    content = BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # fixed, so that the same rows give the same bytes
        bold = book.add_format({"bold": True})
        formats = {type_: book.add_format({"num_format": each}) for type_, each in _NUMBER_FORMATS.items()}
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for column, field in enumerate(schema):
            width = max(len(field.name) + 2, 20 if pa.types.is_timestamp(field.type) else 12)
            sheet.set_column(column, column, width, formats.get(field.type))
            sheet.write_string(0, column, field.name, bold)
    with ZipFile(content) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return members, [formats[type_].xf_index if type_ in formats else 0 for type_ in schema.types]


def _jobs(change: Change, styles: list[int]) -> Iterator[Callable[[], pa.Array]]:
    done = 0
    for table in tables(change, _CELLS_AT_ONCE):
        _require_short_texts(table, done)
        yield partial(rows_xml, table, done + 2, styles)
        done += len(table)


def _require_short_texts(table: pa.Table, rows_before: int) -> None:
    """Raise if a text is too long for a cell. Excel counts UTF-16 units, which never outnumber UTF-8 bytes."""
    for name, values in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_string(values.type) or pa.types.is_binary(values.type):
            text = spelled(values)
            for row in pc.indices_nonzero(pc.greater(pc.binary_length(text), _MAX_CHARACTERS)).to_pylist():
                if len(text[row].as_py().encode("utf-16-le")) > 2 * _MAX_CHARACTERS:
                    raise HeadraceError(
                        f"A cell holds {_MAX_CHARACTERS:,} characters,"
                        f" and {name} has more in row {rows_before + row + 1:,}.",
                        _ADVICE,
                    )
