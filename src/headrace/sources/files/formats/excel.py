"""Workbooks: xlsx, xlsb, xls and ods. Cells are read as text, so a sheet gives what its CSV would."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotLoaded,
    MergedCellsNotSupported,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from headrace.basics.errors import HeadraceError
from headrace.basics.values import plain_text
from headrace.sources.base import Note, Piece
from headrace.sources.files.formats.archives import ZIP_START, listed, matches
from headrace.sources.files.formats.content import Content, Description, cut_short
from headrace.sources.files.formats.grid import grid_rows
from headrace.sources.files.formats.header import SAMPLE_ROWS, GridRow, find_header
from headrace.sources.files.formats.limits import MAX_CELLS, require_few_columns
from headrace.sources.files.formats.xlsx import is_ods, lacks_results, require_compact
from headrace.sources.files.options import FileOptions

_CELLS_AT_ONCE = 200_000

SheetLoader = Callable[[str], CalamineSheet]


def read(content: Content, options: FileOptions, part: int) -> Iterator[Piece | Description]:
    """A row's line is its number in the sheet."""
    try:
        with content.seekable() as stream, CalamineWorkbook.from_filelike(stream) as book:
            is_zip = content.start.startswith(ZIP_START)

            def load(name: str) -> CalamineSheet:
                if is_zip:
                    require_compact(stream, name)
                return book.get_sheet_by_name(name, load_merged_cells=not is_zip or not is_ods(stream))

            sheets, others = _only_table(book, load) if options.sheet is None else _named(book, load, options.sheet)
            yield Description({"format": "workbook", "sheet": sheets[0].name, "sheets": book.sheet_names})
            if is_zip and any(lacks_results(stream, sheet.name) for sheet in sheets):
                yield Note(
                    "it has formulas that have never been calculated, and they are gaps. Save it from a spreadsheet."
                )
    except PasswordError:
        raise HeadraceError("it needs a password.", "Save it without one.") from None
    except CalamineError as error:
        if "limit exceeded" in str(error):
            raise HeadraceError(
                "a sheet spans more than 100 million cells, which is the limit.", "Delete the cells far from its table."
            ) from None
        raise cut_short(f", damaged or no workbook ({error})") from None
    if others:
        yield Note(f"the sheet {sheets[0].name} was read, and not {listed(others)}. To choose, say sheet= (--sheet).")
    for sheet in sheets:
        yield from _read_sheet(sheet, options, part)


def _sheets(book: CalamineWorkbook) -> list[str]:
    return [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]


def _named(book: CalamineWorkbook, load: SheetLoader, wanted: str | int) -> tuple[list[CalamineSheet], list[str]]:
    names = _sheets(book)
    found = [name for name in names if isinstance(wanted, str) and matches(name.strip(), wanted.strip())]
    found = found or [name for place, name in enumerate(names, 1) if str(wanted) in (str(place), name)][:1]
    if not found:
        raise HeadraceError(f"it has no sheet {wanted!r}.", f"Choose from: {listed(names)}.")
    sheets = list(map(load, found))
    return [sheet for sheet in sheets if sheet.height] or sheets[:1], []


def _only_table(book: CalamineWorkbook, load: SheetLoader) -> tuple[list[CalamineSheet], list[str]]:
    """The one sheet that can be meant, and the names of the others that hold something."""
    sheets = list(map(load, _sheets(book)))
    filled = [sheet for sheet in sheets if sheet.height]
    if not filled:
        raise HeadraceError("it is empty.", "Put the table in its first sheet.")
    hidden = {sheet.name for sheet in book.sheets_metadata if sheet.visible != SheetVisibleEnum.Visible}
    shown = [sheet for sheet in filled if sheet.name not in hidden] or filled
    tables = [sheet for sheet in shown if sheet.width > 1 and sheet.height > 1] or shown
    if len(tables) > 1:
        raise HeadraceError(
            f"it has {len(tables)} sheets with data: {listed([sheet.name for sheet in tables])}.",
            'Name one with sheet= (--sheet), or load them all as one table with sheet="*".',
        )
    return tables, [sheet.name for sheet in filled if sheet is not tables[0]]


def _read_sheet(sheet: CalamineSheet, options: FileOptions, part: int) -> Iterator[Piece | Description]:
    require_few_columns(sheet.width, MAX_CELLS)
    top = enumerate(_rows(sheet), 1)
    grid = (GridRow(line, [_text(cell) or "" for cell in row]) for line, row in top if row.count(None) < len(row))
    header = find_header(list(islice(grid, SAMPLE_ROWS)), options.header)
    yield Description({"header_line": header.line})
    yield from map(Note, header.notes)
    floats: list[list[pa.Array]] = [[] for _ in range(sheet.width)]
    others: list[list[pa.Array]] = [[] for _ in range(sheet.width)]
    first = header.first_line + header.is_present
    rows = islice(_rows(sheet), first - 1, None)
    while batch := list(islice(rows, _CELLS_AT_ONCE // sheet.width)):
        for place, cells in enumerate(zip(*batch, strict=True)):
            floats[place].append(pa.array([_number(c) if type(c) is float else None for c in cells], pa.string()))
            others[place].append(pa.array([None if type(c) is float else _text(c) for c in cells], pa.string()))
    columns = [_merged(*pair, options.decimal) for pair in zip(floats, others, strict=True)]
    cells = pa.table([values for values, _ in columns], [str(place) for place in range(sheet.width)])
    separators = [separator for _, separator in columns]
    yield from grid_rows(cells, pa.arange(first, first + len(cells)), header, part, separators, is_last=True)


def _rows(sheet: CalamineSheet) -> Iterator[list[object]]:
    """From the sheet's first row, and from its first column that holds something.

    A label or date that is merged over several rows belongs to each. A number does not, as it would count twice.
    """
    tall = _tall_cells(sheet)
    labels: dict[int, tuple[object, int]] = {}
    for place, cells in enumerate(sheet.iter_rows(preserve_errors=True, empty_as_none=True)):
        row: list[object] = list(cells)
        if labels and row.count(None) < len(row):
            labels = {column: label for column, label in labels.items() if place <= label[1]}
            for column, (value, _) in labels.items():
                row[column] = value if row[column] is None else row[column]
        for column, last in tall.get(place, ()):
            if type(row[column]) not in (int, float):
                labels[column] = row[column], last
        yield row


def _tall_cells(sheet: CalamineSheet) -> dict[int, list[tuple[int, int]]]:
    """By their first row, the column and the last row of the cells that are merged downward."""
    tall = defaultdict(list)
    margin = sheet.start[1] if sheet.start else 0
    with suppress(MergedCellsNotLoaded, MergedCellsNotSupported):
        for (top, left), (bottom, right) in sheet.merged_cell_ranges:
            if left == right and 0 <= left - margin < sheet.width:
                tall[top].append((left - margin, bottom))
    return tall


def _merged(floats: list[pa.Array], others: list[pa.Array], decimal: str | None) -> tuple[pa.ChunkedArray, str]:
    """A column's text, and its `untyped` tag. Numbers that were typed as text set the mark of the real ones."""
    numbers, texts = pa.chunked_array(floats, pa.string()), pa.chunked_array(others, pa.string())
    if not pc.any(pc.match_substring_regex(texts, r"\d[.,]\d")).as_py():
        return pc.coalesce(numbers, texts), "plain"
    has_commas = pc.any(pc.match_substring_regex(texts, r"^\D{0,4}[\d. ]+,(?:\d\d?|\d{4,})\D{0,4}$")).as_py()
    mark = decimal or ("," if has_commas else ".")
    return pc.coalesce(pc.replace_substring(numbers, ".", mark), texts), ";"


def _number(value: float) -> str:
    """Every digit, except the noise of arithmetic: 0.1 + 0.2 is 0.3, as the sheet shows it."""
    if value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    text = repr(value)
    if len(text) > 16 and (short := f"{value:.12g}") == f"{value:.15g}":
        text = short
    return format(Decimal(text), "f").removesuffix(".0") if "e" in text or abs(value) >= 1e15 else text


def _text(cell: object) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell or None
    if isinstance(cell, float):
        return _number(cell)
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, timedelta):
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        return f"{'-' * (cell < timedelta())}{hours}{str(rest)[1:]}"
    return plain_text(cell)
