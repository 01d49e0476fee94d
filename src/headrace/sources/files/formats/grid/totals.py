"""Rows of totals and subtotals. Total is also a company's name, so a figure must bear the label out."""

import math
import re
from collections import deque
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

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
_CONVINCING = 4
"""The weight of evidence at which rows are set aside. A label counts 1, and `_weight` tells what a figure counts."""


class _Label(Enum):
    BARE = auto()
    """`Subtotal` or `Grand Total`, and no other word in the row."""
    LIKELY = auto()
    """`Subtotal`, `North Total` below a row of `North`, or `Total` beside a gap where other rows have none."""
    PLAIN = auto()
    """`Total` in a full row, or after an id of its own. Statistics count `2031,Total,90` as data."""
    NONE = auto()
    """Nothing but figures, after a gap."""


class _Sums(NamedTuple):
    """At each place of a column, what stands before it."""

    totals: np.ndarray
    counts: np.ndarray
    """Of the numbers other than 0."""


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
    are_full = [
        (column.null_count - column.take(suspects).null_count) * 10 <= len(cells) - len(suspects)
        for column in cells.columns
    ]
    labels = {
        place: label
        for (place, row), above in zip(rows.items(), rows_above, strict=True)
        if (place or not is_whole) and (label := _label(row, above, are_full))
    }
    weights = _weights(cells, rows, labels, is_whole)
    bare = {place for place in weights if labels[place] is _Label.BARE}
    unlabelled = {place for place, label in labels.items() if label is _Label.NONE}
    sums = set(bare)
    # In a report most such rows add up. Among the rows of a firm called Total, or with no id, a few do by chance.
    for alike in (unlabelled, labels.keys() - unlabelled):
        found = alike & weights.keys()
        are_several = (is_whole or bare) and len(found - unlabelled) > 1
        if len(found) * 2 > len(alike) and (are_several or any(map(weights.get, found))):
            sums |= found
    is_convincing = len(sums) > 2 or sum(weights[place] + (place not in unlabelled) for place in sums) >= _CONVINCING
    is_sure = bool(bare) or (is_convincing and any(labels[place] is not _Label.PLAIN for place in sums))
    doubts = (place for place in labels if any(map(_SUBTOTAL.search, rows[place])))
    return dict.fromkeys(doubts, False) | dict.fromkeys(sums, is_sure)


def _label(row: Sequence[str], above: Sequence[str], are_full: Sequence[bool]) -> _Label | None:
    """None for a row that is data whatever its figures are. `are_full` tells the columns that seldom have gaps."""
    words = [column for column, cell in enumerate(row) if cell and not is_number(cell)]
    if not words:
        return _Label.NONE
    if sum(row[column] != above[column] for column in words) > 1:
        return None
    has_own_id = any(row[column] not in ("", above[column]) for column in range(words[0]))
    says_subtotal = any(map(_SUBTOTAL.search, row))
    leaves_gap = any(is_full and not cell for cell, is_full in zip(row, are_full, strict=True))
    if not has_own_id and (says_subtotal or leaves_gap or _names_group(row, above)):
        return _Label.BARE if says_subtotal and len(words) == 1 else _Label.LIKELY
    return _Label.PLAIN if says_subtotal or any(map(TOTAL.fullmatch, row)) else None


def _weights(cells: pa.Table, rows: dict[int, list[str]], labels: dict[int, _Label], is_whole: bool) -> dict[int, int]:
    """The rows that add up, each with how hard that is to put down to chance."""
    running = cache(lambda column: _running_sums(flat(cells[column][: max(labels) + 1]), labels))
    least = 100 if len(labels) == 1 else 0  # a lone 3 with no label, below 1 and 2, is not worth a note
    weights: dict[int, int] = {}
    starts = deque[int](maxlen=_LEVELS)
    for place, label in labels.items():
        row = rows[place]
        first = next((column for column, cell in enumerate(row) if cell and not is_number(cell)), 0)
        figures = [(size, running(column)) for column in range(first, len(row)) if (size := _size(row[column]))]
        tolerance = 1e-9 if label is _Label.NONE else 0.001
        found = [_weight(size, sums, place, starts, tolerance) for size, sums in figures]
        if label is _Label.NONE:
            found = [] if None in found or any(abs(size) < least for size, _ in figures) else found
        elif not is_whole and (label is not _Label.PLAIN or not starts):
            found += [_weight_if_cut(size, sums, place) for size, sums in figures]
        if known := [weight for weight in found if weight is not None]:
            weights[place] = sum(known)
        if known or label is not _Label.NONE:
            starts.append(place + 1)
    return weights


def _running_sums(column: pa.Array, left_out: Iterable[int]) -> _Sums:
    is_plain = pc.match_substring_regex(column, r"^-?\d{1,15}(?:\.\d\d?)?$")
    sizes = np.array(pc.if_else(is_plain, column, None).cast(pa.float64()).fill_null(0))
    others = pc.indices_nonzero(pc.invert(is_plain))
    sizes[others.to_numpy()] = list(map(_size, column.take(others).to_pylist()))
    sizes[list(left_out)] = 0
    sizes = np.concatenate([[0], sizes])
    return _Sums(np.cumsum(sizes), np.cumsum(sizes != 0))


def _weight(size: float, sums: _Sums, place: int, starts: Iterable[int], tolerance: float) -> int | None:
    """None unless it is the sum of the rows before `place`, from the first or from one of `starts`.

    100 and 200 often make 300 by chance, so each significant digit counts, and each row beyond the second.
    """
    firsts = np.array([0, *starts])
    firsts = firsts[np.abs(sums.totals[place] - sums.totals[firsts] - size) <= abs(size) * tolerance]
    if not len(firsts):
        return None
    count = int(sums.counts[place] - sums.counts[firsts[0]])
    digits = f"{abs(size):.9e}".partition("e")[0].replace(".", "").rstrip("0")
    return len(digits) + count - 2 if count > 1 else 0


def _weight_if_cut(size: float, sums: _Sums, place: int) -> int | None:
    """A group may have begun before these rows. Then all that can be asked is that its sum is no smaller."""
    if abs(size) < abs(sums.totals[place]):
        return None
    return int(sums.counts[place]) // 25 if abs(size) >= np.abs(sums.totals[: place + 1]).max() else 0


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
