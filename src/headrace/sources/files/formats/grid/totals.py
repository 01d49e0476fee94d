"""Detecting rows of totals, which have a label such as `Total`, or none, and hold the sum of the rows above.

"Total" can also be a company or a category, so all rows with one label share one verdict, across blocks.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import flat, text_bytes
from headrace.errors import HeadraceError
from headrace.sources.files.formats.grid.block import Cells
from headrace.sources.files.formats.grid.cells import GridRow, form, is_number, kind

_WORD = r"(?:totals?|sum|summe|gesamt(?:summe|ergebnis)?|totale|totaal|suma|合計|итого)"
_SUB = r"su[bm][- ]?totaa?l[es]?|sous-total|zwischensumme|teilsumme|grand total|小計"
_LABELS = {
    "subtotal": rf"^[\s*]*(?:{_SUB})(?:[\s:*]|$)|(?:^|\s)(?:{_SUB})[\s:*]*$|^total: [a-z]",
    "total": rf"^[\s*]*(?:overall )?{_WORD}[\s:*]*$",
    "name": rf"^[\s*]*{_WORD}[\s:]|(?:total|summe|ergebnis|[小合]計)[\s:*]*$",  # as in `North Total`
}
_PATTERNS = {label: re.compile(pattern, re.I) for label, pattern in _LABELS.items()}
_STEMS = [stem.encode() for stem in ("tota", "sum", "gesamt", "ergebnis", "計", "того", "ТОГО")]
_SEARCHED_END_BYTES = 32 << 10
_ENOUGH_MISSES = 50
_REACH = 200
"""How many rows, and how many earlier totals, a sum may reach back over, unless it is that of the whole table."""
_Vote = Literal["total", "chance", "doubt", "data", None]
"""One row's evidence. `chance` is a round sum of two or three rows, and `doubt` a clear label with no sum."""


class _Candidate(NamedTuple):
    row: GridRow
    above: GridRow
    column: int
    label: str
    """A key of `_LABELS`, or empty if the row has none."""
    has_key: bool
    """Whether it has more than a label and numbers: a cell before the label, a word, a date, or its group's year."""


@dataclass
class _Label:
    """What the rows with one label in one column have shown so far."""

    line: int = 0
    votes: Counter[_Vote] = field(default_factory=Counter)
    is_rejected: bool | None = None
    """Whether the label's first rows were rejected. Its later rows must be treated the same."""

    @property
    def sums(self) -> int:
        return self.votes["total"] + self.votes["chance"]

    @property
    def is_settled(self) -> bool:
        """Whether the label is surely data, so that its other rows need no check."""
        return self.votes["data"] >= max(_ENOUGH_MISSES, 2 * self.sums) and not self.is_rejected

    def is_total(self, all_sums: int) -> bool | None:
        """True if all the label's rows add up, False if most do not, and None if that is inconclusive."""
        if self.votes["data"]:
            return False if self.votes["data"] > self.sums + self.votes["doubt"] else None
        if self.votes["total"] or (self.votes["chance"] and all_sums > 1):
            return True
        return None if self.votes["chance"] or self.votes["doubt"] else False


class Totals:
    def __init__(self, choice: str | None) -> None:
        self._choice = choice
        self._labels: dict[tuple[int, str], _Label] = defaultdict(_Label)
        self._before: Cells | None = None
        self._earlier: list[int] = []
        self._blocks = 0
        self.category: int | None = None
        """The line of a row that adds up, but was kept as data because it is as full as the others: `2031,Total,90`."""

    def lines(self, block: Cells, *, is_last: bool) -> list[int]:
        """The lines of the totals in the table's next block. Raises at the last block if a label is ambiguous."""
        found = [] if self._choice == "keep" else self._candidates(block)
        if found:
            self._count(self._before + block if self._before else block, found, is_last)
        self._blocks, self._before, self._earlier = self._blocks + 1, block, [each.row.line for each in found]
        all_sums = sum(each.sums for each in self._labels.values() if not each.votes["data"])
        for (_, label), each in self._labels.items():
            verdict = each.is_total(all_sums)
            if self._choice == "reject":
                verdict = verdict is not False or bool(label)
            if each.is_rejected is None:
                each.is_rejected = verdict or (verdict is None and not each.votes["data"])
            if is_last and verdict != each.is_rejected:
                raise HeadraceError(
                    f"line {each.line} may hold a total of the rows above it, or data.",
                    'For all such rows, say totals="reject" (--totals reject) or totals="keep" (--totals keep).',
                )
        return [each.row.line for each in found if self._labels[each.column, each.label].is_rejected]

    def _candidates(self, block: Cells) -> list[_Candidate]:
        settled = {key for key, each in self._labels.items() if each.is_settled and self._choice is None}
        lines = _suspects(block, settled, None if self._choice else 3, is_known=bool(self._labels or self._choice))
        both = self._before + block if self._before and lines else block
        above = both.rows(both.lines[np.maximum(np.searchsorted(both.lines, lines) - 1, 0)])
        pairs = zip(block.rows(lines), above, strict=True)
        return [each for pair in pairs if (each := _candidate(*pair, is_forced=self._choice == "reject"))]

    def _count(self, block: Cells, found: list[_Candidate], is_last: bool) -> None:
        places = np.searchsorted(block.lines, self._earlier + [each.row.line for each in found])
        running = cache(lambda column: _running_sums(flat(block.cells[column]), places))
        gaps = (column.null_count - column.take(places).null_count for column in block.cells.columns)
        full = [at for at, count in enumerate(gaps) if count * 10 <= len(block.lines) - len(places)]
        for number, each in enumerate(found, len(self._earlier)):
            if (label := self._labels[each.column, each.label]).is_settled:
                continue
            place, groups = int(places[number]), places[:number][-_REACH:] + 1
            starts, ends = not self._blocks and not place, is_last and place == len(block.lines) - 1
            # A group may have begun before these blocks, and an export may list only the top names above its total.
            may_be_cut = ends and place > 3 and 0 in full and not each.label and not is_number(each.above.cell(0))
            span = partial(_span, label=each.label, groups=groups, is_partial=self._blocks > 1 or may_be_cut)
            sizes = ((at, _number(cell)) for at, cell in enumerate(each.row.cells) if at >= each.column)
            stop = len(block.lines) if starts else place  # the first row may total those below it
            spans = [(span(running(at), size, stop), size) for at, size in sizes if size]
            is_full = all(map(each.row.cell, full))
            vote = _vote(each, spans, is_outermost=starts or ends, is_full=is_full)
            if is_full and _may_be_category(each):
                self.category = self.category or (each.row.line if vote in ("total", "chance") else None)
                vote = "data"
            label.line = label.line or each.row.line
            label.votes[vote] += 1


def _candidate(row: GridRow, above: GridRow, *, is_forced: bool) -> _Candidate | None:
    """The row as a candidate total, if it has a label or an empty first cell, and no id or word that the row above
    lacks.
    """
    row = row._replace(cells=[cell if cell.strip(" -") else "" for cell in row.cells])  # reports write `--` for null
    words = [at for at, cell in enumerate(row.cells) if kind(cell) in ("text", "date") and form(cell) != "time"]
    labels = ((at, label) for at in words for label, each in _PATTERNS.items() if each.search(row.cells[at]))
    column, label = next(labels, (0, ""))
    keys = {at for at in (*range(column), *words) if row.cell(at) and at != column}
    own = {at for at in keys if row.cell(at) != above.cell(at) and (at in words or label != "subtotal")}
    if (row.cell(0) and not label) or (own and not (is_forced and label in ("subtotal", "total"))):
        return None
    has_key = bool(keys) or any(kind(cell) == "year" and cell == above.cell(at) for at, cell in enumerate(row.cells))
    return _Candidate(row, above, column, label, has_key)


def _may_be_category(found: _Candidate) -> bool:
    """Whether the label may be a category, as in `2031,Total,90`. `Subtotal` is not, nor is `North Total` below
    `North`.
    """
    names_group = f" {found.above.cell(found.column)} " in f" {found.row.cell(found.column)} " and found.label == "name"
    return found.has_key and found.label != "subtotal" and not names_group


def _vote(found: _Candidate, spans: list[tuple[int, float]], *, is_outermost: bool, is_full: bool) -> _Vote:
    """A row's vote. A total holds the sum of two rows or more. Unlabelled and mid-table, all its numbers must be sums.

    `spans` has, for each number, how many rows it is the sum of, and the number.
    """
    is_plain = not found.has_key and (found.label == "subtotal" or (found.label == "total" and is_outermost))
    sums = [(count, size) for count, size in spans if count > 1]
    if sums and (found.label or is_outermost or all(count for count, _ in spans)):
        is_round = all(count < 4 and float(f"{size:.2g}") == size for count, size in sums)
        return "chance" if is_round and not is_plain else "total"
    is_plain = is_plain and (found.label == "subtotal" or not is_full)
    if all(count == 1 for count, _ in spans):  # a group of one row, or a repeated number
        return "total" if is_plain else None
    if is_plain:
        return "doubt"
    return None if found.label == "subtotal" else "data"


def _span(sums: np.ndarray, size: float, place: int, label: str, groups: np.ndarray, is_partial: bool) -> int:
    """How many rows above `place` add up to `size`, or 0. With `is_partial`, rows may be missing, so it may
    be larger.
    """
    totals, counts = sums
    starts = np.append(0, groups)
    starts = starts[np.abs(totals[place] - totals[starts] - size) <= abs(size) * (1e-3 if label else 1e-9)]
    if not len(starts) and label in ("subtotal", "total"):  # a tax line may lie between it and the previous total
        starts = np.arange(max(0, place - _REACH), max(0, place - 1))
        starts = starts[np.abs(totals[place] - totals[starts] - size) <= abs(size) * 1e-9]
    if len(starts):
        return int(counts[place] - counts[starts[0]])
    return int(counts[place]) if is_partial and abs(size) >= np.abs(totals[: place + 1]).max() else 0


def _running_sums(column: pa.Array, left_out: np.ndarray) -> np.ndarray:
    """For each position in a column, the sum of the numbers before it, and how many of those are not 0."""
    is_plain = pc.match_substring_regex(column, r"^-?\d{1,15}(?:\.\d\d?)?$")
    sizes = np.array(pc.if_else(is_plain, column, None).cast(pa.float64()).fill_null(0))
    others = pc.indices_nonzero(pc.invert(is_plain))
    sizes[others.to_numpy()] = list(map(_number, column.take(others).to_pylist()))
    sizes[left_out] = 0
    sizes = np.concatenate([[0], sizes])
    return np.cumsum([sizes, sizes != 0], axis=1)


def says_total(row: GridRow) -> bool:
    return any(_PATTERNS[label].search(row.first[1]) for label in ("subtotal", "total"))


def mentions_total(text: bytes) -> bool:
    """A fast prefilter: whether the text may contain a total's label."""
    return any(map(text.lower().__contains__, _STEMS))


def _suspects(block: Cells, settled: set[tuple[int, str]], width: int | None, *, is_known: bool) -> list[int]:
    """The lines with a label in their first value or `width` columns, and, if few, those with an empty first cell."""
    columns = block.cells.columns
    if len(columns) < 2:
        return []
    searched = list(map(flat, columns[:width]))
    places = set()
    if searched[0].null_count:
        gaps, searched[0] = searched[0].is_null(), flat(pc.coalesce(*columns[:20]))
        if gaps.true_count * 2 < len(gaps) and (0, "") not in settled:
            are_figures = pc.match_substring_regex(searched[0], r"^\W*\d[^A-Za-z]*$")
            places.update(pc.indices_nonzero(pc.and_(gaps, are_figures)).to_pylist())
    # Totals have empty cells, recur or come last. Most files have none, so without a sign only both ends are searched.
    is_likely = is_known or any(column.null_count for column in columns)
    for at, column in enumerate(searched):
        text = text_bytes(column)
        seen = (
            text.tobytes()
            if is_likely
            else text[:_SEARCHED_END_BYTES].tobytes() + text[-_SEARCHED_END_BYTES:].tobytes()
        )
        labels = "|".join(pattern for label, pattern in _LABELS.items() if (at, label) not in settled)
        if labels and mentions_total(seen):
            places.update(pc.indices_nonzero(pc.match_substring_regex(column, labels, ignore_case=True)).to_pylist())
    return block.lines[sorted(places)].tolist()


def _number(text: str | None) -> float:
    """A number in any usual spelling, roughly. 0 for other text."""
    if not text or not is_number(text):
        return 0
    number = re.sub(r"(?<=[1-9])[.,](?=\d{3}(?!\d))|(?<=\d0)[.,](?=\d{3}(?!\d))", "", text)
    digits = re.search(r"\d*\.?\d+", re.sub(r"[ ']", "", number).replace(",", "."))
    return (-1 if re.match(r"\s*[$€£¥₹]?[-(]", number) else 1) * float(digits[0]) if digits else 0
