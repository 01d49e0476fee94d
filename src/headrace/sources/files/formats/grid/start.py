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
    until_gap,
)
from headrace.sources.files.formats.grid.first_row import holds_units, is_data

_MOST_TITLES = 60


def from_start(rows: Iterable[GridRow], start: str | int | None) -> Iterator[GridRow]:
    """The rows from the line that `starts_at` gives, or from the first row of names that holds it and is no title."""
    rows = iter(rows)
    if start is None:
        return rows
    name, alone = str(start).strip().lower(), None
    for row in filter(lambda row: row.filled, rows):
        if isinstance(start, int) and row.line >= start:
            return chain([row], rows)
        if alone and row.filled == 1 and not row.follows_gap(alone):
            return chain([alone, row], rows)
        words = () if isinstance(start, int) or row.has_values else row.words
        alone = row if name in words or name in map(snake_case, words) else None
        if alone and row.filled > 1:
            return chain([row], rows)
    problem = f"it ends before line {start}" if isinstance(start, int) else f"no header in it has the name {start!r}"
    raise HeadraceError(f"{problem}.", "Give `starts_at` (--starts-at) the header's line, or a name in it.")


def below_titles(rows: Sequence[GridRow]) -> int:
    """The header is the last row that has only titles above it. A table is no title, so the search ends at one."""
    lengths = Counter(len(row.cells) for row in rows[len(rows) // 3 :])
    width = max(lengths, key=lambda length: length * lengths[length])
    start = 0
    for place, row in enumerate(rows[:_MOST_TITLES]):
        above, below = rows[:place], rows[place + 1 :]
        if above and (_are_titles(above, row, below, width) or _is_caption(above, row, below)):
            start = place
        names_all = _names(row, width) == width > 1 and below and not below[0].follows_gap(row)
        if names_all or _is_table(until_gap(rows[place : place + 12])):
            break
    return start


def _are_titles(above: Sequence[GridRow], row: GridRow, below: Sequence[GridRow], width: int) -> bool:
    """A title is a comment, a label with its values, or at most half as full as the header.

    Above a plain header it need only have fewer names. `width` is how many cells the table's rows have.
    """
    if any(len(set(each.words) & set(row.words) - {""}) * 2 > row.filled > 1 for each in above[:-1]):
        return False  # the header of an earlier table
    if _is_plain_header(above[-1], row, below, width):
        as_full = [each for each in above if each.filled >= row.filled and not _is_comment(each, width)]
        if as_full and not figure_columns(below[:3]):
            return False  # among words, nothing tells it from a header or from data
        return not any(_names(each, width) or (not each.is_labelled and is_data(each, below)) for each in as_full)
    if row.has_values and not row.follows_gap(above[-1]) and (row.filled < 3 or is_data(row, below)):
        return False  # the first row of data, below a header with gaps
    others = (each for each in above if not (each.is_rule or _is_comment(each, width)))
    return all(each.filled < row.filled if each.is_labelled else each.filled * 2 <= row.filled for each in others)


def _is_plain_header(above: GridRow, row: GridRow, below: Sequence[GridRow], width: int) -> bool:
    """Names that follow a gap or stand above figures. Right below another header, one such word may be a value."""
    if row.has_values or row.filled < 2:
        return False
    figures = figure_columns(below[:3])
    least = 2 if len(above.cells) == width and _names(above, width) * 2 > row.filled else 1
    names_figures = len(figures) >= least and all(is_name(row.cell(at)) for at in figures)
    return row.follows_gap(above) or (names_figures and not holds_units(row, below[0]))


def _names(row: GridRow, width: int) -> int:
    """How many names it would give the table, if it could be the header."""
    return row.filled if row.could_be_header and len(row.cells) <= width and not _is_comment(row, width) else 0


def _is_comment(row: GridRow, width: int) -> bool:
    """A header may start with `#` too, as `# of items`, but is as wide as the table and has no space after a comma."""
    return row.cells[0].startswith("#") and (len(row.cells) != width or any(cell[:1] == " " for cell in row.cells))


def _is_caption(above: Sequence[GridRow], row: GridRow, below: Sequence[GridRow]) -> bool:
    """A line that stands apart is a title, though as full as the header, if it reads as one: `Report: sales`."""
    top = above[0]
    stands_apart = len(above) == 1 and row.follows_gap(top) and below and not below[0].follows_gap(row)
    if not stands_apart or row.has_figures or row.filled != top.filled:
        return False
    if len(row.cells) > 1:
        return any(": " in cell for cell in top.cells)
    return below[0].has_values or len(top.cell(0).split()) > len(row.cell(0).split()) + 2


def _is_table(rows: Sequence[GridRow]) -> bool:
    """A row above two that have figures of one kind in a column, or start with the same two words.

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
