"""A header of several rows, as one row of names."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from headrace.sources.files.formats.grid.cells import GridRow, figure_columns, is_name
from headrace.sources.files.formats.grid.first_row import holds_units


def join_levels(rows: Sequence[GridRow], start: int) -> tuple[int, int, list[str]]:
    """The start and stop positions of the header's rows, and its names."""
    top, *below = rows[start:]
    if start and not top.follows_blank(rows[start - 1]) and (names := _stacked(rows[start - 1], top)):
        return start - 1, start + 1, names
    if len(below) > 1 and below[0].could_be_header and not holds_units(below[0], below[1]):
        if len(below) > 2 and (names := _of_pandas(top, *below[:3])):
            return start, start + 3, names
        if (names := _stacked(top, below[0])) and _holds_names(below[0], below[1:20]):
            return start, start + 2, names
    return start, start + 1, top.cells


def _stacked(upper: GridRow, lower: GridRow) -> list[str] | None:
    """The names joined with a row of groups above them, as `Sales,,Costs,` above `Q1,Q2,Q1,Q2`, or None.

    The rows are joined if two names repeat, or if the first name is missing and all others are in groups.
    """
    groups = [upper.cell(place) for place in range(len(lower.cells))]
    if not any(groups[1:]) or upper.has_values or any(":" in group for group in groups):
        return None
    # A name that is merged over both rows appears in each.
    names = ["" if cell.strip() == group else cell.strip() for group, cell in zip(groups, lower.cells, strict=True)]
    repeated = {name for name, count in Counter(filter(None, names)).items() if count > 1}
    for place, (before, name) in enumerate(pairwise(names), 1):
        if before and name and not groups[place] and (name in repeated or len(repeated) < 2):
            groups[place] = groups[place - 1]
    spanning = {group for group, following in pairwise(groups) if group and group == following}
    may_be_title = upper.filled == 1 or (upper.filled == 2 and lower.filled > 3)
    are_grouped = not names[0] and all(groups[at] in spanning for at, name in enumerate(names) if name)
    joined = [f"{group} {name}".strip() for group, name in zip(groups, names, strict=True)]
    are_distinct = len(set(filter(None, joined))) == sum(map(bool, joined))
    return joined if spanning and are_distinct and (len(repeated) > 1 or (are_grouped and not may_be_title)) else None


def _holds_names(row: GridRow, below: Sequence[GridRow]) -> bool:
    """Whether a second row holds names: it has words above numbers, or is the only row with an empty first cell."""
    lacks_id = not row.cell(0) and all(each.cell(0) for each in below)
    return lacks_id or sum(is_name(row.cell(at)) for at in figure_columns(below)) > 1


def _of_pandas(upper: GridRow, lower: GridRow, index: GridRow, data: GridRow) -> list[str] | None:
    """The names of a pandas header with two levels and a third row for the index's name. A constant level may be
    dropped.
    """
    levels = [[row.cell(at) for at in range(1, len(data.cells))] for row in (upper, lower)]
    are_names = all(map(is_name, levels[0] + levels[1])) and len(index.words) == 1 and is_name(index.cell(0))
    if not are_names or not data.has_figures or all(len(set(level)) == len(level) for level in levels):
        return None
    telling = [level for level in levels if len(set(level)) > 1 or not upper.cell(0)] or levels
    return [index.cell(0), *map(" ".join, zip(*telling, strict=True))]


def name_pieces(name: str, place: int, rows: Sequence[GridRow]) -> list[str]:
    """The pieces of a joined name: `Sales` and `Q1` for `Sales Q1`."""
    return [piece for row in rows for piece in (row.cell(place), name.removesuffix(" " + row.cell(place)))]
