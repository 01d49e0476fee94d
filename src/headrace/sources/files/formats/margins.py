"""The rows around a table that are not part of it: its totals, notes, and the titles of further pages."""

import math
import re
from collections.abc import Sequence

import pyarrow as pa

from headrace.sources.files.formats.header import is_number, is_value

_MOST_ROWS = 12
_TOTAL = re.compile(r"(?i)(?:grand |overall )?(?:totals?|sum|summe|gesamt(?:summe)?|totale|totaal|suma|合計|итого) ?:?")
_NOTE = re.compile(
    r"(?i)(?:sources?|notes?|quelle|total \w+)\s*:|[*#©]+ ?\w+ |(?:generated|exported|printed|created) (?:on|at|by)\b"
    r"|end of (?:file|report|data)|\(?\d+ (?:rows?|records?)\b|page \d+ of|```|\x1a"
)


def is_note(text: str) -> bool:
    return bool(_NOTE.match(text.strip()))


def footer_rows(data: pa.Table, lines: pa.Array, *, is_whole: bool) -> dict[int, str]:
    """Among the last rows of a file, which may be the whole of it, the places of those that are not data, and why."""
    found: dict[int, str] = {}
    if data.num_columns < 2 or len(data) < 3 or _ends_as_usual(data):
        return found
    waiting: list[int] = []
    for place in range(len(data) - 1, max(1, len(data) - 1 - _MOST_ROWS), -1):
        cells = [(column[place].as_py() or "").strip() for column in data.columns]
        if _is_total(cells, data[:place], is_whole):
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
    return bool(first and second and second.strip() and not _TOTAL.fullmatch(first.strip()))


def _is_total(cells: Sequence[str], above: pa.Table, is_whole: bool) -> bool:
    """Total is also a company's name, so a figure must bear the label out."""
    most = 1.01 if is_whole else math.inf
    label, *figures = [(place, cell) for place, cell in enumerate(cells) if cell]
    if not _TOTAL.fullmatch(label[1]) or not all(is_number(cell) for _, cell in figures):
        return False
    sums = (
        sum(_roughly(text) for text in above[place].to_pylist() if text and is_number(text)) for place, _ in figures
    )
    return not figures or any(
        0 < abs(total) * 0.999 <= abs(_roughly(cell)) <= abs(total) * most
        for total, (_, cell) in zip(sums, figures, strict=True)
    )


def _roughly(number: str) -> float:
    """A number's size, in any usual spelling."""
    number = re.sub(r"(?<=[1-9])[.,](?=\d{3}(?!\d))|(?<=\d0)[.,](?=\d{3}(?!\d))", "", number)
    digits = re.search(r"\d*\.?\d+", re.sub(r"[ ']", "", number).replace(",", "."))
    return (-1 if re.match(r"\s*[-(]", number) else 1) * float(digits[0]) if digits else 0
