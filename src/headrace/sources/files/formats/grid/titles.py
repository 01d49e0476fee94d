"""The titles and comments above a header."""

from collections.abc import Sequence
from statistics import mode

from headrace.sources.files.formats.grid.cells import GridRow, is_value
from headrace.sources.files.formats.grid.first_row import is_data

_MOST_ROWS = 60


def below_title(rows: Sequence[GridRow]) -> int:
    """The place of the last row that could be a header and has only titles above it. No row is empty."""
    if comments := _comments(rows):
        return comments
    length = mode(len(row.cells) for row in rows[len(rows) // 3 :])
    if len(rows[0].cells) == length == rows[0].filled:  # as full as any row, which in the usual file is the header
        return int(len(rows) > 2 and _is_caption(*rows[:3]))
    start = 0
    for place, row in enumerate(rows[:_MOST_ROWS]):
        if row.filled < 2 or sum(map(is_value, row.cells)) * 2 >= row.filled:
            continue
        all_names = not any(map(is_value, row.cells))
        after_gap = place > 0 and row.line > rows[place - 1].line + 1
        over_values = place + 1 < len(rows) and any(map(is_value, rows[place + 1].cells))
        titles = (
            (above.filled * 2 <= row.filled and (all_names or after_gap or above.filled == 1 < row.filled - 1))
            or (all_names and after_gap and above.filled < row.filled)
            or (all_names and over_values and len(above.cells) != len(row.cells) == length)
            for above in rows[:place]
        )
        if place and all(titles) and (all_names or after_gap or not is_data(row, rows[place + 1 :])):
            start = place
    return start


def _comments(rows: Sequence[GridRow]) -> int:
    """How many lines that start with `#` stand above a row of names. A header may start so too, as `# of items`."""
    count = next((place for place, row in enumerate(rows) if not row.cells[0].startswith("#")), 0)
    if not 0 < count < len(rows) - 1:
        return 0
    last, names, below = rows[count - 1 : count + 2]
    if names.filled < len(below.cells) or names.has_figures:
        return 0
    is_prose = any(cell.startswith(" ") for cell in last.cells[1:]) and any(map(is_value, below.cells))
    return count if is_prose or len(last.cells) != len(names.cells) else 0


def _is_caption(top: GridRow, second: GridRow, third: GridRow) -> bool:
    """Whether a row as wide as the table is a title all the same: it stands apart, above a row of names."""
    if second.line == top.line + 1 or third.line > second.line + 1 or second.has_figures:
        return False
    if len(top.cells) == 1:
        return is_value(third.cells[0]) or len(top.cells[0].split()) > len(second.cells[0].split()) + 2
    return second.filled == top.filled and any(is_value(cell) or ": " in cell for cell in top.cells)
