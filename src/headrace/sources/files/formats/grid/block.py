"""A block of a grid's rows, as columns of text."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import text_bounds
from headrace.sources.files.formats.grid.cells import BLANKS, GridRow

_FEW_ROWS = 200


@dataclass(frozen=True)
class Cells:
    cells: pa.Table
    """At least as many columns as the header has names, each named by its position."""
    lines: np.ndarray
    ragged: Mapping[int, list[str]] = field(default_factory=dict)
    """The rows of a text file that do not fit the columns, by line."""

    def __add__(self, other: "Cells") -> "Cells":
        cells = pa.concat_tables([self.cells, other.cells], promote_options="default")
        return Cells(cells, np.concatenate([self.lines, other.lines]), {**self.ragged, **other.ragged})

    @cached_property
    def all_lines(self) -> np.ndarray:
        return np.union1d(self.lines, list(self.ragged)) if self.ragged else self.lines

    def rows(self, lines: Sequence[int] | np.ndarray) -> list[GridRow]:
        if not (lines := list(map(int, lines))):
            return []
        places = np.searchsorted(self.lines, [line for line in lines if line not in self.ragged])
        if len(places) > 20:
            texts = zip(*(column.to_pylist() for column in self.cells.take(places).columns), strict=True)
        else:  # `take` would join the chunks of whole columns
            texts = zip(*([column[at].as_py() for at in places] for column in self.cells.columns), strict=True)
        return [GridRow(line, self.ragged.get(line) or [cell or "" for cell in next(texts)]) for line in lines]

    def beside(self, line: float, count: int) -> Iterator[GridRow]:
        """Up to `count` rows below `line` or, if `count` is negative, above it, nearest first."""
        lines = self.all_lines[self.all_lines.searchsorted(line, "right") :]
        if count < 0:
            lines = self.all_lines[: self.all_lines.searchsorted(line)][::-1]
        return (self.rows([each])[0] for each in lines[: abs(count)])

    def where(self, column: int, test: Callable[[pa.Array], pa.Array | np.ndarray]) -> list[int]:
        """The lines whose cells in this column pass the test."""
        found = [np.asarray(test(chunk)) for chunk in self.cells[column].chunks if len(chunk)]
        return self.lines[np.concatenate(found)].tolist() if found else []

    def with_words(self, column: int, *, or_nulls: bool = False) -> list[int]:
        """The lines whose cells in this column start with a letter."""

        def is_word(cells: pa.Array) -> np.ndarray:
            found = _bytes_at(cells, text_bounds(cells)[:-1]) >= ord("A")
            return np.where(cells.is_null(), or_nulls, found) if cells.null_count else found

        return self.where(column, is_word)

    def with_any(self, column: int, words: set[str]) -> list[int]:
        """The lines whose cells in this column are among these words, apart from case and spaces."""
        return self.where(column, lambda cells: _is_in(cells, words))

    def without(self, lines: Iterable[int]) -> "Cells":
        if not (gone := set(lines)):
            return self
        keep = ~np.isin(self.lines, list(gone))
        ragged = {line: row for line, row in self.ragged.items() if line not in gone}
        return Cells(self.cells.filter(keep), self.lines[keep], ragged)


def _is_in(cells: pa.Array, words: set[str]) -> np.ndarray:
    """Which cells are among `words`. A test of the first and last byte rules most out cheaply."""
    if len(cells) <= _FEW_ROWS:  # for a few values, Python is faster than calls into Arrow
        return np.array([(cell or "").strip(BLANKS).lower() in words for cell in cells.to_pylist()])
    edges, bounds = np.zeros((256, 256), bool), text_bounds(cells)
    for word in words:
        forms = [each.encode() for each in (word, word.upper(), *BLANKS)]
        edges[np.ix_([each[0] for each in forms], [each[-1] for each in forms])] = True
    found = edges[_bytes_at(cells, bounds[:-1]), _bytes_at(cells, bounds[1:] - 1)]
    if found.any():
        found[found] = pc.is_in(pc.utf8_lower(pc.utf8_trim(cells.filter(found), BLANKS)), pa.array(words, pa.string()))
    return np.asarray(found)


def _bytes_at(cells: pa.Array, places: np.ndarray) -> np.ndarray:
    return np.frombuffer(cells.buffers()[2] or b"\0", np.uint8).take(places, mode="clip")
