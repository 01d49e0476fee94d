"""Rows of totals and subtotals. Total is also a company's name, so a figure must bear the label out."""

import math
import re
from collections import deque
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import cache

import numpy as np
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
_TRIAL = 50
"""If none of this many suspects is a subtotal, the others are not looked at."""
_LEVELS = 100
"""How many subtotals one of a higher level may sum up, unless it is that of the whole table."""


class _Label(Enum):
    CLEAR = auto()
    """`Subtotal`, or a gap beside `Total` or beside `North Total` below a row of `North`."""
    LIKELY = auto()
    """With only one of those signs, as a product called `Colgate Total` may have."""
    PLAIN = auto()
    """`Total` in a full row. Statistics count `2031,Total,90`, below the rows of men and women, as data."""
    NONE = auto()
    """Nothing but figures, after a gap."""


def subtotal_rows(cells: pa.Table, *, is_whole: bool) -> dict[int, bool]:
    """The places of the rows that seem to sum up those above, and whether that is beyond doubt.

    `is_whole` says that `cells` start the table.
    """
    suspects = _suspects(cells)
    found = _judged(cells, suspects[:_TRIAL], is_whole) if suspects else {}
    return _judged(cells, suspects, is_whole) if len(suspects) > _TRIAL and any(found.values()) else found


def _judged(cells: pa.Table, suspects: list[int], is_whole: bool) -> dict[int, bool]:
    rows = dict(zip(suspects, _texts(cells, suspects), strict=True))
    rows_above = _texts(cells, [max(0, place - 1) for place in suspects])
    labels = {
        place: label
        for (place, row), above in zip(rows.items(), rows_above, strict=True)
        if (label := _label(row, above)) and (place > 1 or label is _Label.CLEAR or _names_group(row, above))
    }
    claims = [place for place, label in labels.items() if label is not _Label.NONE]
    running = cache(lambda column: _running_sums(flat(cells[column][: suspects[-1] + 1]), labels))
    sums: list[int] = []
    starts = deque[int](maxlen=_LEVELS)
    for place, label in labels.items():
        figures = [(size, running(column)) for column, cell in enumerate(rows[place]) if (size := _size(cell))]
        if label is _Label.NONE:  # so each sum must be exact, and too large for chance
            exact = [abs(size) >= 100 and _adds_up(size, each, place, starts, 1e-9) for size, each in figures]
            is_sum = bool(exact) and all(exact)
        else:
            # A group may have begun before these rows. Then all that can be asked is that its sum is no smaller.
            may_be_cut = not is_whole and (
                label is _Label.CLEAR or place - 1 in sums[-1:] or place == claims[0] != claims[-1]
            )
            is_sum = any(
                _adds_up(size, each, place, starts, 0.001) or (may_be_cut and abs(size) >= abs(each[place]))
                for size, each in figures
            )
        if is_sum:
            sums.append(place)
        if is_sum or label is not _Label.NONE:
            starts.append(place + 1)
    # In a report most such rows add up. Among the rows of a firm called Total a few do, by chance.
    if len(set(sums).intersection(claims)) * 2 <= len(claims):
        sums = [place for place in sums if labels[place] is _Label.NONE or any(map(_SUBTOTAL.search, rows[place]))]
    may_be_chance = sums == [2] and labels[2] is _Label.NONE and "".join(rows[2]).isdigit()  # 100, 200, 300
    is_sure = any(labels[place] is not _Label.PLAIN for place in sums) and not may_be_chance
    doubts = (place for place in claims if any(map(_SUBTOTAL.search, rows[place])))
    return dict.fromkeys(doubts, False) | dict.fromkeys(sums, is_sure)


def _label(row: Sequence[str], above: Sequence[str]) -> _Label | None:
    """None for a row that is data whatever its figures are."""
    if all(is_number(cell) for cell in row if cell):
        return _Label.NONE
    pairs = list(zip(row, above, strict=True))
    if sum(1 for cell, over in pairs if cell and cell != over and not is_number(cell)) > 1:
        return None
    says_total, names_group = any(map(TOTAL.fullmatch, row)), _names_group(row, above)
    leaves_gap = any(over and not cell for cell, over in pairs)
    if any(map(_SUBTOTAL.search, row)) or (leaves_gap and (says_total or names_group)):
        return _Label.CLEAR
    return _Label.LIKELY if leaves_gap or names_group else _Label.PLAIN if says_total else None


def _running_sums(column: pa.Array, left_out: Iterable[int]) -> np.ndarray:
    """At each place, the sum of the numbers before it."""
    is_plain = pc.match_substring_regex(column, r"^-?\d{1,15}(?:\.\d\d?)?$")
    sizes = np.array(pc.if_else(is_plain, column, None).cast(pa.float64()).fill_null(0))
    others = pc.indices_nonzero(pc.invert(is_plain))
    sizes[others.to_numpy()] = list(map(_size, column.take(others).to_pylist()))
    sizes[list(left_out)] = 0
    return np.concatenate([[0], np.cumsum(sizes)])


def _adds_up(size: float, running: np.ndarray, place: int, starts: Iterable[int], tolerance: float) -> bool:
    """Whether it is the sum of the rows before `place`, from the first or from one of `starts`."""
    return bool((np.abs(running[place] - running[[0, *starts]] - size) <= abs(size) * tolerance).any())


def is_total(cells: Sequence[str], above: pa.Table, *, is_whole: bool) -> bool:
    """Whether a row at the end of a table sums up the rows `above` it, which may be the whole table."""
    label, *figures = [(place, cell) for place, cell in enumerate(cells) if cell]
    if not TOTAL.fullmatch(label[1]) or not all(is_number(cell) for _, cell in figures):
        return False
    most = 1.01 if is_whole else math.inf
    pairs = ((_size(cell), sum(map(_size, above[place].to_pylist()))) for place, cell in figures)
    return not figures or any(0 < abs(total) * 0.999 <= abs(size) <= abs(total) * most for size, total in pairs)


def mentions_total(text: bytes) -> bool:
    """A quick look, after which a label is still to be found."""
    return any(map(text.lower().__contains__, _STEMS))


def _suspects(cells: pa.Table) -> list[int]:
    """The rows with a label in their first value or their next two columns, and the few that start with a gap."""
    columns = cells.columns
    if len(columns) < 2:
        return []
    has_gaps = any(column.null_count for column in columns)
    searched = list(map(flat, columns[:3]))
    places = set()
    if searched[0].null_count:
        gaps, searched[0] = searched[0].is_null(), flat(pc.coalesce(*columns[:20]))
        if gaps.true_count * 2 < len(cells):
            are_figures = pc.match_substring_regex(searched[0], r"^\W*\d[^A-Za-z]*$")
            places.update(pc.indices_nonzero(pc.and_(gaps, are_figures)).to_pylist())
    for column in searched:
        # Subtotals leave gaps, or else come often. Most files have neither, and get away with a glance.
        if mentions_total(text_bytes(column)[: None if has_gaps else _GLANCE_BYTES].tobytes()):
            places.update(pc.indices_nonzero(pc.match_substring_regex(column, _LABEL)).to_pylist())
    return sorted(places)


def _texts(cells: pa.Table, places: Sequence[int]) -> list[list[str]]:
    rows = zip(*(column.to_pylist() for column in cells.take(places).columns), strict=True)
    return [[(cell or "").strip() for cell in row] for row in rows]


def _names_group(row: Sequence[str], above: Sequence[str]) -> bool:
    """As `North Total` does below `North`."""
    pairs = zip(row, above, strict=True)
    return any(
        over and (cell.startswith(f"{over} ") or cell.endswith(f" {over}")) and re.search(_LABEL, cell)
        for cell, over in pairs
    )


def _size(text: str | None) -> float:
    """A number in any usual spelling, roughly. 0 for other text."""
    if not text or not is_number(text):
        return 0
    number = re.sub(r"(?<=[1-9])[.,](?=\d{3}(?!\d))|(?<=\d0)[.,](?=\d{3}(?!\d))", "", text)
    digits = re.search(r"\d*\.?\d+", re.sub(r"[ ']", "", number).replace(",", "."))
    return (-1 if re.match(r"\s*[-(]", number) else 1) * float(digits[0]) if digits else 0
