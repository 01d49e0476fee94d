"""Where a table starts: at the line that `starts_at` gives, or below the titles."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from headrace.contracts.names import snake_case
from headrace.errors import HeadraceError
from headrace.sources.files.formats.grid.cells import (
    BALANCE,
    GridRow,
    figure_columns,
    is_name,
    is_number,
    kind,
    until_blank,
)
from headrace.sources.files.formats.grid.first_row import holds_units, is_data

_MOST_TITLES = 60


def from_start(rows: Iterable[GridRow], start: str | int | None) -> Iterator[GridRow]:
    """The rows from the line number `start`, or from the first header row that has the name `start`."""
    rows = iter(rows)
    if start is None:
        return rows
    name, alone = str(start).strip().lower(), None
    for row in filter(lambda row: row.filled, rows):
        if isinstance(start, int) and row.line >= start:
            return chain([row], rows)
        if alone and row.filled == 1 and not row.follows_blank(alone):
            return chain([alone, row], rows)
        words = () if isinstance(start, int) or row.has_values else row.words
        alone = row if name in words or name in map(snake_case, words) else None
        if alone and row.filled > 1:
            return chain([row], rows)
    problem = f"it ends before line {start}" if isinstance(start, int) else f"no header in it has the name {start!r}"
    raise HeadraceError(f"{problem}.", "Give `starts_at` (--starts-at) the header's line, or a name in it.")


def below_titles(rows: Sequence[GridRow]) -> int:
    """The header's position: the last row with only titles above it. The search stops at anything like a table."""
    lengths = Counter(len(row.cells) for row in rows[len(rows) // 3 :])
    width = max(lengths, key=lambda length: length * lengths[length])
    start = 0
    for place, row in enumerate(rows[:_MOST_TITLES]):
        above, below = rows[:place], rows[place + 1 :]
        if above and (_are_titles(above, row, below, width) or _is_caption(above, row, below)):
            start = place
        names_all = _names(row, width) == width > 1 and below and not below[0].follows_blank(row)
        if names_all or _is_table(until_blank(rows[place : place + 12])):
            break
    return start


def _are_titles(above: Sequence[GridRow], row: GridRow, below: Sequence[GridRow], width: int) -> bool:
    """Whether all rows `above` are titles: comments, labels with values, or at most half as full as `row`.

    Above an obvious header, a title need only have fewer names. `width` is how many cells the table's rows have.
    """
    if any(len(set(each.words) & set(row.words) - {""}) * 2 > row.filled > 1 for each in above[:-1]):
        return False  # the header of an earlier table
    if _is_plain_header(above[-1], row, below, width):
        as_full = [each for each in above if each.filled >= row.filled and not _is_comment(each, width)]
        if as_full and not figure_columns(below[:3]):
            return False  # with only words, a title looks like a header or data
        return not any(_names(each, width) or (not each.is_labelled and is_data(each, below)) for each in as_full)
    if row.has_values and not row.follows_blank(above[-1]) and (row.filled < 3 or is_data(row, below)):
        return False  # the first data row, below a header with empty cells
    others = (each for each in above if not (each.is_rule or _is_comment(each, width)))
    return all(each.filled < row.filled if each.is_labelled else each.filled * 2 <= row.filled for each in others)


def _is_plain_header(above: GridRow, row: GridRow, below: Sequence[GridRow], width: int) -> bool:
    """Whether the row is names after a blank line or above numbers. Right below another header, one such name is too
    few.
    """
    if row.has_values or row.filled < 2:
        return False
    figures = figure_columns(below[:3])
    least = 2 if len(above.cells) == width and _names(above, width) * 2 > row.filled else 1
    names_figures = len(figures) >= least and all(is_name(row.cell(at)) for at in figures)
    return row.follows_blank(above) or (names_figures and not holds_units(row, below[0]))


def _names(row: GridRow, width: int) -> int:
    """How many names it would give the table, if it could be the header."""
    return row.filled if row.could_be_header and len(row.cells) <= width and not _is_comment(row, width) else 0


def _is_comment(row: GridRow, width: int) -> bool:
    """Whether the row is a `#` comment. A header such as `# of items` is as wide as the table, with no space after a
    comma.
    """
    return row.cells[0].startswith("#") and (len(row.cells) != width or any(cell[:1] == " " for cell in row.cells))


def _is_caption(above: Sequence[GridRow], row: GridRow, below: Sequence[GridRow]) -> bool:
    """Whether a line before a blank one reads as a title, as `Report: sales`, though it is as full as the header."""
    top = above[0]
    stands_apart = len(above) == 1 and row.follows_blank(top) and below and not below[0].follows_blank(row)
    if not stands_apart or row.has_figures or row.filled != top.filled:
        return False
    if len(row.cells) > 1:
        return any(": " in cell for cell in top.cells)
    return below[0].has_values or len(top.cell(0).split()) > len(row.cell(0).split()) + 2


def _is_table(rows: Sequence[GridRow]) -> bool:
    """Whether the rows are a table: the two below the first have numbers or dates in one column, or start alike.

    An account's summary is a list of labels and values too, so a list needs four numbers and no balance.
    """
    top, *below = rows
    are_remarks = any(row.is_labelled for row in rows[:3]) or all(row.cell(0).startswith("#") for row in rows[:3])
    if len(below) < 2 or top.filled < 2 or are_remarks:
        return False
    first, second = below[:2]
    figures = [at for at in figure_columns([first]) if kind(first.cell(at)) == kind(second.cell(at))]
    if 0 in figures or not top.could_be_header:
        return 0 in figures or len(figures) > 1
    if top.filled > 2:
        return bool(figures) or (first.filled > 2 and first.words[:2] == second.words[:2])
    is_list = len(below) > 3 and all(is_number(row.cell(1)) and len(row.words) == 2 for row in below[:4])
    return is_list and not any(BALANCE.match(row.cell(0)) for row in below)
