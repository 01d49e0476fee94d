"""Opening a workbook, and choosing its sheets."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import IO
from zipfile import ZipFile

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from headrace.contracts.streams import Note, Piece
from headrace.errors import HeadraceError
from headrace.sources.files.formats.archives import ZIP_START
from headrace.sources.files.formats.choosing import Outline, named_sheets, only_sheet
from headrace.sources.files.formats.content import Content, Description, cut_short, unpacking
from headrace.sources.files.formats.excel import ods, xls, xlsb, xlsx
from headrace.sources.files.formats.excel.details import Details
from headrace.sources.files.formats.excel.sheet import Sheet, read_sheet
from headrace.sources.files.options import FileOptions

SheetLoader = Callable[[str], Sheet]


def read(content: Content, options: FileOptions, part: int) -> Iterator[Piece | Description]:
    """Read a workbook. A row's line is its number in the sheet."""
    try:
        with content.seekable() as stream, unpacking():
            details_of, has_merged = _kind(stream, content.start)
            stream.seek(0)
            with CalamineWorkbook.from_filelike(stream) as book:

                def load(name: str) -> Sheet:
                    details = details_of(name)  # first, as it refuses a sheet that would fill the memory
                    cells = book.get_sheet_by_name(name, load_merged_cells=has_merged)
                    details.merged += cells.merged_cell_ranges if has_merged else []
                    return Sheet(name, cells, details)

                wanted = options.sheet
                sheets, notes = _only_table(book, load) if wanted is None else (_named(book, load, wanted), [])
                yield Description({"format": "workbook", "sheet": sheets[0].name, "sheets": book.sheet_names})
    except PasswordError:
        raise HeadraceError("it needs a password.", "Save it without one.") from None
    except CalamineError as error:
        if "limit exceeded" in str(error):
            raise HeadraceError(
                "a sheet spans more than 100 million cells, which is the limit.", "Delete the cells far from its table."
            ) from None
        raise cut_short(f", damaged or no workbook ({error})") from None
    yield from notes
    yield from map(Note, dict.fromkeys(note for sheet in sheets for note in sheet.details.notes))
    for sheet in sheets:
        yield from read_sheet(sheet, options, part)


def _kind(stream: IO[bytes], start: bytes) -> tuple[Callable[[str], Details], bool]:
    """How to get a sheet's details, and whether calamine knows its merged cells.

    calamine loads every sheet of xls and ods when it opens the file, so those are checked first.
    """
    if not start.startswith(ZIP_START):
        return xls.details(stream.read()).__getitem__, True
    archive = ZipFile(stream)
    if "content.xml" in archive.namelist():
        return ods.details(archive).__getitem__, False
    return partial((xlsb if "xl/workbook.bin" in archive.namelist() else xlsx).details, archive), True


def _sheets(book: CalamineWorkbook) -> list[str]:
    return [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]


def _named(book: CalamineWorkbook, load: SheetLoader, wanted: str | int) -> list[Sheet]:
    sheets = list(map(load, named_sheets(_sheets(book), wanted)))
    _require_calculated(sheets)
    return [sheet for sheet in sheets if sheet.cells.height] or sheets[:1]


def _only_table(book: CalamineWorkbook, load: SheetLoader) -> tuple[list[Sheet], list[Note]]:
    sheets = {name: load(name) for name in _sheets(book)}
    if not any(sheet.cells.height for sheet in sheets.values()):
        _require_calculated(sheets.values())
    hidden = {sheet.name for sheet in book.sheets_metadata if sheet.visible != SheetVisibleEnum.Visible}
    name, notes = only_sheet(
        [Outline(name, sheet.cells.height, sheet.cells.width, name in hidden) for name, sheet in sheets.items()]
    )
    _require_calculated([sheets[name]])
    return [sheets[name]], notes


def _require_calculated(sheets: Iterable[Sheet]) -> None:
    for sheet in sheets:
        sheet.details.formulas.require_calculated(sheet.name)
