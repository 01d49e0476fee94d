"""The cells of one sheet, as rows of text."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from itertools import dropwhile, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineSheet, CellError

from headrace.arrow.values import plain_text
from headrace.contracts.streams import Piece
from headrace.sources.files.formats.content import Description
from headrace.sources.files.formats.excel.details import Details, masked, number_text
from headrace.sources.files.formats.grid.block import Cells
from headrace.sources.files.formats.grid.cells import GridRow
from headrace.sources.files.formats.grid.header import SAMPLE_ROWS, find_header
from headrace.sources.files.formats.grid.rows import table_rows
from headrace.sources.files.formats.grid.start import from_start
from headrace.sources.files.formats.limits import MAX_CELLS, require_few_columns
from headrace.sources.files.options import FileOptions

_CELLS_AT_ONCE = 200_000


class Sheet(NamedTuple):
    name: str
    cells: CalamineSheet
    details: Details


def read_sheet(sheet: Sheet, options: FileOptions, part: int) -> Iterator[Piece | Description]:
    width = sheet.cells.width
    require_few_columns(width, MAX_CELLS)
    grid = (GridRow(line, [_text(cell) or "" for cell in row]) for line, row in _rows(sheet))
    header = find_header(list(islice(from_start(grid, options.starts_at), SAMPLE_ROWS)), options)
    yield Description({"header_line": header.line})
    floats: list[list[pa.Array]] = [[] for _ in range(width)]
    others: list[list[pa.Array]] = [[] for _ in range(width)]
    lines: list[int] = []
    rows = dropwhile(lambda found: found[0] < header.first_line + header.is_present, _rows(sheet))
    while batch := dict(islice(rows, _CELLS_AT_ONCE // width)):
        lines += batch
        for place, cells in enumerate(zip(*batch.values(), strict=True)):
            floats[place].append(pa.array([number_text(c) if type(c) is float else None for c in cells], pa.string()))
            others[place].append(pa.array([None if type(c) is float else _text(c) for c in cells], pa.string()))
    columns = [_joined(*pair, options.decimal) for pair in zip(floats, others, strict=True)]
    cells = pa.table([values for values, _ in columns], [str(place) for place in range(width)])
    separators = [separator for _, separator in columns]
    yield from table_rows([Cells(cells, np.array(lines, np.int64))], header, options, part, separators)


def _rows(sheet: Sheet) -> Iterator[tuple[int, list[object]]]:
    """The non-empty rows, each with its number. They start at the first non-empty column.

    A label or date that is merged over several rows is repeated in each. A number is not, as it would count twice.
    """
    margin = sheet.cells.start[1] if sheet.cells.start else 0
    tall = defaultdict(list)
    for (top, left), (bottom, right) in sheet.details.merged:
        if left == right and 0 <= left - margin < sheet.cells.width:
            tall[top].append((left - margin, bottom))
    labels: dict[int, tuple[object, int]] = {}
    for place, cells in enumerate(sheet.cells.iter_rows(preserve_errors=True, empty_as_none=True)):
        row: list[object] = list(cells)
        if row.count(None) == len(row):
            continue
        for column, mask in sheet.details.masks.get(place, {}).items():
            if 0 <= column - margin < len(row):
                row[column - margin] = _code(row[column - margin], mask)
        if labels:
            labels = {column: label for column, label in labels.items() if place <= label[1]}
            for column, (value, _) in labels.items():
                row[column] = value if row[column] is None else row[column]
        for column, last in tall.get(place, ()):
            if type(row[column]) not in (int, float):
                labels[column] = row[column], last
        yield place + 1, row


def _code(cell: object, mask: str) -> object:
    """Format a whole number by its mask. Other values are unchanged, since a mask would round a fraction."""
    if isinstance(cell, int | float) and not isinstance(cell, bool) and cell >= 0 and cell % 1 == 0:
        return masked(int(cell), mask)
    return cell


def _joined(floats: list[pa.Array], others: list[pa.Array], decimal: str | None) -> tuple[pa.ChunkedArray, str]:
    """A column's text, and its `untyped` tag. Numeric cells take the decimal mark of the numbers stored as text."""
    numbers, texts = pa.chunked_array(floats, pa.string()), pa.chunked_array(others, pa.string())
    if texts.null_count == len(texts):
        return numbers, "plain"
    if not pc.any(pc.match_substring_regex(texts, r"\d[.,]\d")).as_py():
        return pc.coalesce(numbers, texts), "plain"
    has_commas = pc.any(pc.match_substring_regex(texts, r"^\D{0,4}[\d. ]+,(?:\d\d?|\d{4,})\D{0,4}$")).as_py()
    mark = decimal or ("," if has_commas else ".")
    return pc.coalesce(pc.replace_substring(numbers, ".", mark), texts), "sheet"


def _text(cell: object) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell or None
    if isinstance(cell, float):
        return number_text(cell)
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, timedelta):
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        return f"{'-' * (cell < timedelta())}{hours}{str(rest)[1:]}"
    return plain_text(cell)
