"""Whether the first row of a table names its columns, or is data like the rows below it."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from headrace.basics.names import snake_case
from headrace.sources.files.formats.grid.cells import GridRow, form, kind

_COMPARED_ROWS = 50
_USUAL_NAME = re.compile(
    r"(?:^|_)(?:id|key|code|\w*name|title|label|type|kind|class|category|group|status|value|field|column|word|text"
    r"|description|comment|note|remark|item|product|user|customer|city|state|country|region|address|e?mail"
    r"|source|target|from|to)s?(?:_|$)"
)


def is_data(top: GridRow, below: Sequence[GridRow]) -> bool:
    return _shares_forms(top, below) or _shares_figures(top, below) or _shares_words(top, below)


def may_be_data(top: GridRow, below: Sequence[GridRow]) -> bool:
    """Whether it is a row of words that nothing tells from those below: no usual name, and the same letter case."""
    if not _is_words_above_words(top, below):
        return False
    cases = ((_case(cell.strip()), map(_case, _under(below, column))) for column, cell in enumerate(top.cells))
    return all(case in others for case, others in cases if case)


def _case(text: str) -> tuple[bool, ...]:
    return (text.islower(), text.isupper(), text[0].isupper(), "_" in text) if text else ()


def _under(below: Sequence[GridRow], column: int) -> list[str]:
    return [cell for row in below[:_COMPARED_ROWS] if (cell := row.cell(column))]


def _is_words_above_words(top: GridRow, below: Sequence[GridRow]) -> bool:
    if not below or below[0].has_figures or any(_USUAL_NAME.search(snake_case(cell)) for cell in top.cells):
        return False
    columns = (_under(below, column) for column in range(len(top.cells)))
    return not any(
        sum(kind(cell) != "text" or bool(form(cell)) for cell in cells) * 2 > len(cells) for cells in columns
    )


def _shares_words(top: GridRow, below: Sequence[GridRow]) -> bool:
    """Whether some word comes again in its column, in a row that is no repeat of the header."""
    if not _is_words_above_words(top, below):
        return False
    names = [cell.strip() for cell in top.cells]
    for row in below:
        same = [name == row.cell(column) for column, name in enumerate(names) if name]
        if any(same) and not (same[0] and same[-1]):
            return True
    return False


def _shares_forms(top: GridRow, below: Sequence[GridRow]) -> bool:
    """Whether some cell has the form of all those below it, and none is a word above numbers or dates."""
    alike = False
    for column, cell in enumerate(top.cells if any(map(form, top.cells)) else ()):
        under = _under(below, column)
        if under and kind(cell) == "text" and not form(cell) and "text" not in map(kind, under):
            return False
        alike = alike or (form(cell) is not None and set(map(form, under)) == {form(cell)})
    return alike


def _shares_figures(top: GridRow, below: Sequence[GridRow]) -> bool:
    """Whether it has numbers or dates in just the columns in which the rows below have them."""
    kinds = list(map(kind, top.cells))
    if "number" not in kinds and "date" not in kinds:
        return False
    if not below:
        return True
    counting = [cell.strip() for cell in top.cells if kind(cell) == "number"]
    if (
        len(counting) > 2
        and all(map(str.isdigit, counting))
        and all(int(b) == int(a) + 1 for a, b in pairwise(counting))
    ):
        return kinds[0] == "number" and counting[0] != "0"  # months or questions by number, or the columns of pandas
    agrees = False
    for column, own in enumerate(kinds):
        seen = Counter(map(kind, _under(below, column)))
        usual = seen.most_common(1)[0][0] if seen else ""
        if own and usual not in ("", "text") and {own, usual} != {"year", "number"} and own != usual:
            return False
        agrees = agrees or (own in ("number", "date") and bool(seen[own] + seen["year"]))
    return agrees
