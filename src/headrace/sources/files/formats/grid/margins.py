"""The rows around a table that are not part of it: its totals, notes, and the titles of further pages."""

import re
from collections.abc import Container

import pyarrow as pa

from headrace.sources.files.formats.grid.cells import is_value
from headrace.sources.files.formats.grid.totals import TOTAL, is_total

_MOST_ROWS = 12
_NOTE = re.compile(
    r"(?i)(?:sources?|notes?|quelle|total \w+)\s*:|[*#©]+ ?\w+ |(?:generated|exported|printed|created) (?:on|at|by)\b"
    r"|end of (?:file|report|data)|\(?\d+ (?:rows?|records?)\b|page \d+ of|```|\x1a"
)


def is_note(text: str) -> bool:
    return bool(_NOTE.match(text.strip()))


def footer_rows(data: pa.Table, lines: pa.Array, sums: Container[int], *, is_whole: bool) -> dict[int, str]:
    """Among the last rows of a file, which may be the whole of it, the places of those that are not data, and why.

    `sums` are the places that are already known to hold totals.
    """
    found: dict[int, str] = {}
    if data.num_columns < 2 or len(data) < 3 or _ends_as_usual(data):
        return found
    waiting: list[int] = []
    for place in range(len(data) - 1, max(1, len(data) - 1 - _MOST_ROWS), -1):
        cells = [(column[place].as_py() or "").strip() for column in data.columns]
        if place in sums or is_total(cells, data[:place], is_whole=is_whole):
            found |= dict.fromkeys(waiting, "the row is a note below the table") | {place: "the row holds the totals"}
            break
        if any(cells[1:]) or is_value(cells[0]):
            break
        waiting.append(place)
        after_gap = lines[place].as_py() > lines[place - 1].as_py() + 1 and len(cells[0].split()) > 3
        if is_note(cells[0]) or (after_gap and not any("\n" in (c[place - 1].as_py() or "") for c in data.columns)):
            found |= dict.fromkeys(waiting, "the row is a note below the table")
    return found


def title_rows(cells: pa.Table, header: int) -> dict[int, str]:
    """The places of the titles above a header that is repeated at the place `header`."""
    found = {}
    for place in range(header - 1, max(-1, header - 1 - _MOST_ROWS), -1):
        texts = (column[place].as_py() or "" for column in cells.columns)
        words = next(texts).split()
        if any(map(str.strip, texts)) or 0 < len(words) < 4:
            break
        found[place] = "the row is a title"
    return found


def _ends_as_usual(data: pa.Table) -> bool:
    first, second = data[0][-1].as_py(), data[1][-1].as_py()
    return bool(first and second and second.strip() and not TOTAL.fullmatch(first.strip()))
