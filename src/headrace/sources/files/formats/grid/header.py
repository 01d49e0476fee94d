"""Finding the header in the first rows of a grid, be it a text file or a sheet."""

from collections.abc import Sequence
from statistics import mode
from typing import NamedTuple

from headrace.errors import HeadraceError
from headrace.sources.files.formats.content import empty
from headrace.sources.files.formats.grid.cells import BALANCE, GridRow, figure_columns, until_blank
from headrace.sources.files.formats.grid.first_row import holds_units, is_data, may_be_data
from headrace.sources.files.formats.grid.levels import join_levels, name_pieces
from headrace.sources.files.formats.grid.start import below_titles
from headrace.sources.files.formats.limits import MAX_CELLS, require_few_columns
from headrace.sources.files.options import FileOptions

SAMPLE_ROWS = 200
_MOST_UNNAMED = 10


class Header(NamedTuple):
    names: list[str]
    """The column names. A row with a value beyond these is rejected."""
    top_line: int
    first_line: int
    """The line of the header's last row, or of the first data row if there is no header."""
    is_present: bool
    notes: list[str]
    rows: set[tuple[str, ...]]
    """The words of each header row, to recognize it on a further page."""
    titles: list[GridRow]
    has_units: bool
    figures: list[int]
    """The columns that hold numbers or dates."""
    key: int | None
    """The column of the date or id with which each row starts, if there is one. A margin may stand before it."""
    unnamed: int
    """How many empty cells follow its last name."""
    spare: int
    """How many of the unnamed cells are in `names`. They become columns only if they hold a value."""
    short_width: int
    """The rows' width, if all are narrower than the header. Otherwise 0."""
    pieces: dict[str, list[str]]
    nearby: list[str]
    """For `pieces` and `nearby`, see `Heading`."""

    @property
    def line(self) -> int | None:
        return self.first_line if self.is_present else None


def find_header(grid: Sequence[GridRow], options: FileOptions) -> Header:
    """Find the header in the first rows of a grid. With `starts_at`, the rows must come from `from_start`."""
    require_few_columns(max((len(row.cells) for row in grid[:2]), default=0), MAX_CELLS)
    rows = [row for row in grid if row.filled]
    if not rows:
        raise empty()
    is_free = options.header is None and options.starts_at is None
    start = below_titles(rows) if is_free else 0
    start, stop, cells = join_levels(rows, start) if options.header is None else (0, 1, rows[0].cells)
    top = rows[stop - 1]
    if top.broken:
        line = "its header" if options.starts_at else f"line {top.line}, its header,"
        raise HeadraceError(f"{line} has a quote that is not closed.", "Fix that line.")
    is_present, notes = options.header is not False, list[str]()
    if is_free and stop == start + 1:
        is_present, notes = _judge_first_row(top, rows[stop:])
    if start:
        notes.insert(0, _title_note(rows, start, has_header=is_present))
    below = until_blank(rows[stop:]) if is_present else rows[start:]
    names = [name.strip() for name in cells] if is_present else [""] * mode(len(row.cells) for row in below)
    count = _column_count(names, below, stray_values=len(below) / 2 if is_present else 0)
    require_few_columns(count)
    unnamed = min(len(names) - count, _MOST_UNNAMED) * is_present
    spare = unnamed if options.header else 0
    lengths = [len(row.cells) for row in rows[stop:]]
    short_width = max(lengths) if len(lengths) > 1 and 1 < mode(lengths) == max(lengths) < count else 0
    if short_width:
        notes.append(f"its header has {count} names, and its rows {short_width} values, so the last columns are empty.")
    has_units = is_present and len(below) > 1 and holds_units(below[0], below[1])
    nearby = rows[: stop - 1] + [row for row in rows[stop : stop + 1] if not row.has_figures]
    records = [row for row in below[:8] if not _is_aside(row)]
    figures = figure_columns(records)
    return Header(
        names=names[: count + spare],
        top_line=rows[start].line,
        first_line=top.line,
        is_present=is_present,
        notes=notes,
        rows={row.words for row in rows[start : stop + has_units] if is_present},
        titles=rows[:start],
        has_units=has_units,
        figures=figures,
        key=next((at for at in figures[:1] if count > 1 and not any(names[:at] + records[0].cells[:at])), None),
        unnamed=unnamed,
        spare=spare,
        short_width=short_width,
        pieces={name: name_pieces(name, at, rows[start:stop]) for at, name in enumerate(names) if stop > start + 1},
        nearby=[cell for row in nearby for cell in row.cells],
    )


def _title_note(rows: Sequence[GridRow], start: int, *, has_header: bool) -> str:
    lines = f"line {rows[0].line} was" if start == 1 else f"lines {rows[0].line} to {rows[start - 1].line} were"
    header = f", and line {rows[start].line} for the header" if has_header else ""
    return f"{lines} taken for a title{header}."


def _judge_first_row(top: GridRow, below: Sequence[GridRow]) -> tuple[bool, list[str]]:
    """Whether the row is a header, and any notes for the user about that."""
    if is_data(top, below):
        note = "looks like data, so there is no header. If it is one, say header=True (--header)."
        return False, [f"line {top.line} {note}"]
    doubt = (
        f"line {top.line} was taken for the header, though it is like the rows below it."
        " If it is data, say header=False (--no-header). If not, header=True (--header) ends this note."
    )
    return True, [doubt] if may_be_data(top, below) else []


def _is_aside(row: GridRow) -> bool:
    """Whether the row is a balance or a section's heading, and so says nothing of the columns' types."""
    return bool(BALANCE.match(row.cell(0))) or (row.filled == 1 and not row.has_figures)


def _column_count(names: list[str], below: Sequence[GridRow], *, stray_values: float) -> int:
    """The number of columns, without those that trailing separators make: unnamed, and with only stray values."""
    count = len(names)
    while count > 1 and not names[count - 1] and sum(bool(row.cell(count - 1)) for row in below) <= stray_values:
        count -= 1
    return count
