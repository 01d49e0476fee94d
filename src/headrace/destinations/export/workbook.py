"""An Excel workbook. Text is never a formula or a link, and a value that a cell would change is written as text."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from headrace.basics.errors import HeadraceError
from headrace.basics.types import base_type, sql_type
from headrace.destinations.base import Change
from headrace.destinations.export.layout import Layout, tables
from headrace.destinations.export.text import spelled

_MAX_ROWS = 1_048_575
_MAX_COLUMNS = 16_384
_MAX_CHARACTERS = 32_767
_MAX_DIGITS = 15
_FIRST_YEAR = 1901
"""Excel counts a 29 February 1900, and has no day before that year."""
_ROWS_AT_ONCE = 4096
_WAY_ON = "Export to .csv or .parquet, or make it smaller in the transform."


def write(change: Change, layout: Layout, file: IO[bytes], scratch: Path) -> None:
    for count, limit, what in ((change.rows, _MAX_ROWS, "rows"), (len(change.schema), _MAX_COLUMNS, "columns")):
        if count > limit:
            raise HeadraceError(f"A sheet holds {limit:,} {what} of data, and there are {count:,}.", _WAY_ON)
    book = Workbook(file, {"constant_memory": True, "tmpdir": str(scratch), "use_zip64": True})
    book.set_properties({"created": datetime(2000, 1, 1)})  # fixed, so that the same rows give the same bytes
    sheet = book.add_worksheet()
    day, instant = (book.add_format({"num_format": each}) for each in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"))
    writers = {
        str: (sheet.write_string, None),
        bool: (sheet.write_boolean, None),
        Decimal: (sheet.write_number, None),
        _AllDigits: (sheet.write_number, None),
        date: (sheet.write_datetime, day),
        datetime: (sheet.write_datetime, instant),
    }
    bold = book.add_format({"bold": True})
    sheet.freeze_panes(1, 0)
    for column, field in enumerate(change.schema):
        sheet.set_column(column, column, max(len(field.name) + 2, 20 if pa.types.is_timestamp(field.type) else 12))
        sheet.write_string(0, column, field.name, bold)
    for row, cells in enumerate(_rows(change), 1):
        for column, value in enumerate(cells):
            if isinstance(value, str) and len(value.encode("utf-16-le")) > 2 * _MAX_CHARACTERS:
                name = change.schema.names[column]
                raise HeadraceError(
                    f"A cell holds {_MAX_CHARACTERS:,} characters, and {name} has more in row {row:,}.", _WAY_ON
                )
            if value is not None:
                write_cell, style = writers[type(value)]
                write_cell(row, column, value, style)
    try:
        book.close()
    except FileCreateError as error:
        raise error.args[0] from None


def _rows(change: Change) -> Iterator[tuple[Any, ...]]:
    kinds = [_CELLS.get(base_type(sql_type(field)), str) for field in change.schema]
    for table in tables(change):
        for batch in table.to_batches(_ROWS_AT_ONCE):
            columns = (
                [text and cell(text) for text in spelled(values).to_pylist()]
                for cell, values in zip(kinds, batch.columns, strict=True)
            )
            yield from zip(*columns, strict=True)


class _AllDigits(float):
    """xlsxwriter formats a number with 16 digits, and a float may need 17."""

    def __format__(self, specification: str) -> str:
        return repr(self)


def _float(text: str) -> _AllDigits | str:
    return _AllDigits(text) if _is_in_range(Decimal(text)) else text


def _exact(text: str) -> Decimal | str:
    number = Decimal(text)
    return number if _is_in_range(number) and len(text.replace(".", "").strip("-0")) <= _MAX_DIGITS else text


def _is_in_range(number: Decimal) -> bool:
    return number.is_finite() and abs(number.adjusted()) < 308


def _time(text: str) -> date | str:
    """A cell keeps milliseconds."""
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        if moment.year >= _FIRST_YEAR and moment.microsecond % 1000 == 0:
            return moment if " " in text else moment.date()
    return text


_CELLS: dict[str, Any] = {
    "boolean": lambda text: text == "true",
    **dict.fromkeys(("smallint", "integer", "bigint", "numeric"), _exact),
    **dict.fromkeys(("real", "double precision"), _float),
    **dict.fromkeys(("date", "timestamp without time zone"), _time),
}
