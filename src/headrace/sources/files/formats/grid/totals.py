"""Rows of totals and subtotals. Total is also a company's name, so a figure must bear the label out."""

import math
import re
from collections import deque
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc

from headrace.basics.batches import flat, text_bytes
from headrace.sources.files.formats.grid.cells import is_number

_WORD = r"(?:totals?|sum|summe|gesamt(?:summe|ergebnis)?|totale|totaal|suma|合計|итого)"
TOTAL = re.compile(rf"(?i)(?:grand |overall )?{_WORD} ?:?")
_SUBTOTAL = re.compile(r"(?i)\b(?:su[bm][- ]?totaa?l[es]?|sous-total|zwischensumme|teilsumme|grand total|小計)\b")
# As in `North Total` or `Total for March`. A German spreadsheet writes `Nord Ergebnis`.
_LABEL = rf"(?i)^[\s*]*(?:su[bm]-?|sous-|zwischen|teil)?{_WORD}(?:[\s:]|$)|(?:total|summe|ergebnis|[小合]計)[\s:*]*$"
_STEMS = [stem.encode() for stem in ("tota", "sum", "gesamt", "ergebnis", "計", "того", "ТОГО")]
_GLANCE_BYTES = 32 << 10
_LEVELS = 100
"""How many subtotals one of a higher level may sum up, unless it is that of the whole table."""


def subtotal_rows(cells: pa.Table, *, is_whole: bool) -> dict[int, bool]:
    """The places of the rows that seem to sum up the rows above, and whether that is beyond doubt.

    It is not for a full row such as `2031,Total,90` below those of men and women, which statistics count as data.
    `is_whole` says that `cells` start the table.
    """
    labelled = _labelled(cells)
    if not labelled:
        return {}
    rows = dict(zip(labelled, _texts(cells, labelled), strict=True))
    rows_above = _texts(cells, [max(0, place - 1) for place in labelled])

    @cache
    def running(column: int) -> list[float]:
        texts = enumerate(cells[column].to_pylist())
        return list(accumulate((0 if place in rows else _size(text) for place, text in texts), initial=0))

    found: dict[int, bool] = {}
    starts = deque[int](maxlen=_LEVELS)
    for (place, row), above in zip(rows.items(), rows_above, strict=True):
        pairs = list(zip(row, above, strict=True))
        words = [cell for cell, over in pairs if cell and cell != over and not is_number(cell)]
        says_so = any(_SUBTOTAL.search(cell) or _names_group(cell, above) for cell in row)
        # Any other label, such as `Total Recall`, takes a gap beside it and more than one row above.
        is_label = says_so or any(map(TOTAL.fullmatch, row)) or ("" in row and place > 1)
        if is_label and len(words) <= 1:
            stands_out = says_so or found.get(place - 1, False) or any(over and not cell for cell, over in pairs)
            may_be_cut = stands_out and not is_whole  # its group may have begun before these rows
            figures = [(figure, running(column)) for column, cell in enumerate(row) if (figure := _size(cell))]
            if any(_adds_up(figure, sums, place, starts, may_be_cut) for figure, sums in figures):
                found[place] = stands_out
            elif says_so:
                found[place] = False
        starts.append(place + 1)
    return found


def _adds_up(figure: float, running: Sequence[float], place: int, starts: Iterable[int], may_be_cut: bool) -> bool:
    """Whether it is the sum of the rows before `place`, from the first or from one of `starts`."""
    if may_be_cut and abs(figure) >= abs(running[place]):
        return True
    return any(math.isclose(figure, running[place] - running[start], rel_tol=0.001) for start in (0, *starts))


def is_total(cells: Sequence[str], above: pa.Table, *, is_whole: bool) -> bool:
    """Whether a row at the end of a table sums up the rows `above` it, which may be the whole table."""
    filled = [(place, cell) for place, cell in enumerate(cells) if cell]
    has_label = bool(TOTAL.fullmatch(filled[0][1]))
    figures = filled[has_label:]
    if not all(is_number(cell) for _, cell in figures):
        return False
    pairs = ((_size(cell), sum(map(_size, above[place].to_pylist()))) for place, cell in figures)
    if has_label:
        most = 1.01 if is_whole else math.inf
        return not figures or any(0 < abs(total) * 0.999 <= abs(size) <= abs(total) * most for size, total in pairs)
    # With no label, it must be the one row that lacks a first value, and its sums too large for chance.
    stands_out = is_whole and not cells[0] and not above[0].null_count
    return stands_out and all(abs(size) >= 100 and math.isclose(size, total) for size, total in pairs)


def _labelled(cells: pa.Table) -> list[int]:
    """The rows with a label in their first value, or in their second or third column."""
    has_gaps = any(column.null_count for column in cells.columns)
    columns = list(map(flat, cells.columns[:3]))
    if columns[0].null_count:
        columns[0] = flat(pc.coalesce(*cells.columns[:20]))
    places = set()
    for column in columns if len(columns) > 1 else ():
        # Subtotals leave gaps, or else come often. Most files have neither, and get away with a glance.
        text = text_bytes(column)[: None if has_gaps else _GLANCE_BYTES].tobytes().lower()
        if any(stem in text for stem in _STEMS):
            places.update(pc.indices_nonzero(pc.match_substring_regex(column, _LABEL)).to_pylist())
    return sorted(places)


def _texts(cells: pa.Table, places: Sequence[int]) -> list[list[str]]:
    rows = zip(*(column.to_pylist() for column in cells.take(places).columns), strict=True)
    return [[(cell or "").strip() for cell in row] for row in rows]


def _names_group(label: str, above: Sequence[str]) -> bool:
    """As `North Total` does below a row of `North`."""
    return bool(re.search(_LABEL, label)) and any(
        cell and not is_number(cell) and (label.startswith(f"{cell} ") or label.endswith(f" {cell}")) for cell in above
    )


def _size(text: str | None) -> float:
    """A number in any usual spelling, roughly. 0 for other text."""
    if not text or not is_number(text):
        return 0
    number = re.sub(r"(?<=[1-9])[.,](?=\d{3}(?!\d))|(?<=\d0)[.,](?=\d{3}(?!\d))", "", text)
    digits = re.search(r"\d*\.?\d+", re.sub(r"[ ']", "", number).replace(",", "."))
    return (-1 if re.match(r"\s*[-(]", number) else 1) * float(digits[0]) if digits else 0
