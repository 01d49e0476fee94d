"""Splitting lines whose columns are aligned with spaces, or drawn with bars."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from operator import itemgetter

from headrace.contracts.options import option
from headrace.errors import HeadraceError
from headrace.sources.files.formats.delimited.rewriting import SEPARATOR, Rewriter, Rewritten
from headrace.sources.files.formats.grid.cells import is_value, kind

Span = tuple[int, int]
Measure = Callable[[str], int]

RULE = re.compile(r"(?=.*[-=─━═]{2})[-=+|,; \u2500-\u257f]+")
ROW_COUNT = re.compile(
    r" *[(\[]?\d[\d,]* (?:rows?|records?)(?:\(s\))?(?: affected| selected| in set| x \d+ columns)?[)\].]?"
    r"(?:, \d+ warnings?)?(?: \([\d.]+ sec\))?"
)
# The line of types below the header of an R tibble, or of a table from DuckDB.
_COLUMN_TYPES = re.compile(
    r"(?: +<(?!NA>)\w+>){2,}"
    r"|(?:│ +(?:u?int\d+|varchar|double|float|boolean|date|time[a-z_ ]*?|decimal\(\d+,\d+\)|uuid|json)(?:\[\])? +){2,}│"
)
_FRAME = re.compile("|".join(f"(?:{each.pattern})" for each in (RULE, ROW_COUNT, _COLUMN_TYPES)))
_DIGIT = re.compile(r"\d")
_FILLER = "\ufdd0"


def _display_width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


MEASURES: tuple[Measure, ...] = (len, _display_width, lambda character: len(character.encode()))
"""Ways to measure text: programs pad by characters, by display width, or by bytes."""


def lines_of(text: str) -> list[str]:
    """The lines, without line ends, trailing spaces, or the form feed that starts a page."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")
    return [line.lstrip("\f").rstrip(" ") for line in lines]


def is_frame(line: str) -> bool:
    """Whether it is a rule, or the count of rows that a program prints below a table."""
    return bool(_FRAME.fullmatch(line))


def spread(line: str, measure: Measure) -> str:
    """The line padded with fillers, so that each position by `measure` is one character."""
    return line if line.isascii() else "".join((each + _FILLER * 3)[: measure(each)] for each in line)


def _readings(line: str) -> Iterator[tuple[str, Callable[[int], int]]]:
    """The line under each measure that changes it, with a function from its positions back to those of `line`."""
    yield line, int
    if not line.isascii():
        for measure in MEASURES[1:]:
            if (places := spread(line, measure)) != line:
                yield places, partial(bisect_right, list(accumulate(map(measure, line))))


class Aligned(Rewriter):
    """Rules and counts of rows become empty lines. A line that does not fit the columns stays in one piece."""

    def __init__(self, widths: Sequence[int], first_line: int = 1, rule: str = "", *, stops: bool = False) -> None:
        """`rule` is the line below the header. With `stops`, a second table ends this one instead of raising."""
        self.widths, self.first_line, self._rule, self._stops = list(widths), first_line, rule, stops
        self._joined: dict[str, str] = {}

    def cut(self, line: str) -> list[str] | None:
        raise NotImplementedError

    def join_header(self, lines: Sequence[str], header: str) -> None:
        """Join the names of a multi-line header into `header`, which is one of its `lines`."""
        pieces = zip(*filter(None, map(self.cut, lines)), strict=True)
        names = SEPARATOR.join(" ".join(filter(None, each)) for each in pieces)
        self._joined = dict.fromkeys(lines, "") | {header: names}

    def rewrite(self, text: str, line: int) -> Rewritten:
        lines = lines_of(text)
        rows: list[str] = []
        for place, each in enumerate(lines):
            if not each or _FRAME.fullmatch(each):
                if self._starts_table(lines, place) and line + place > self.first_line + 1:
                    if self._stops:
                        return Rewritten("\n".join([*rows[:-1], ""]), is_end=True)
                    raise _second_table(self.first_line, line + place - 1)
                rows.append("")
            elif each in self._joined:
                rows.append(self._joined[each])
            elif line + place < self.first_line or (cells := self.cut(each)) is None:
                self._require_one_piece(each, line + place)
                rows.append(each)
            else:
                rows.append(SEPARATOR.join(cells))
        return Rewritten("\n".join([*rows, ""]))

    def _starts_table(self, lines: Sequence[str], place: int) -> bool:
        """Whether this is the rule below another header: one of other columns, or one that follows a count of rows."""
        if not (self._rule and place > 1 and RULE.fullmatch(lines[place]) and lines[place][0] == self._rule[0]):
            return False
        above, names = lines[place - 2 : place]
        if not names or is_frame(names) or (above and not is_frame(above)) or any(map(is_value, names.split())):
            return False
        return lines[place] != self._rule or self.cut(names) is None

    def _require_one_piece(self, line: str, number: int) -> None:
        """Raises for a line that does not fit, if the lines after it would then be misread."""

    def facts(self, delimited: dict[str, object]) -> dict[str, object]:
        return {"format": "aligned text", "widths": self.widths}


def _second_table(first: int, second: int) -> HeadraceError:
    choices = " or ".join(option("starts_at", line) for line in (first, second))
    return HeadraceError(f"it holds several tables, with headers in lines {first} and {second}.", f"Say {choices}.")


class Spaced(Aligned):
    """Columns with spaces between them."""

    misfit = "the row does not keep to the columns of the header"

    def __init__(self, gaps: Sequence[Span], widths: Sequence[int], first_line: int, rule: str, *, stops: bool) -> None:
        super().__init__(widths, first_line, rule, stops=stops)
        self._gaps = gaps
        starts, ends = [0, *(end for _, end in gaps)], [*(start for start, _ in gaps), None]
        self._cells = itemgetter(*map(slice, starts, ends), slice(0))
        self._between = itemgetter(*(slice(*gap) for gap in gaps), slice(0))
        self._figures: list[int] = []
        self._digits: list[int] = []
        self._most_splits = 0
        self._above_row_names = ""

    def learn(self, above_row_names: str, rows: Sequence[Sequence[str]]) -> None:
        """Learn from the first rows which columns hold numbers, to check later rows.

        `above_row_names` is the header, if it has no name for the first column.
        """
        columns = list(zip(*rows, strict=True))
        is_figure = (sum(" " not in cell and kind(cell) not in ("", "text") for cell in cells) for cells in columns)
        self._figures = [column for column, count in enumerate(is_figure) if column and count * 2 > len(rows)]
        self._digits = [column for column, cells in enumerate(columns) if all(map(_DIGIT.search, cells))]
        if self._figures and all(cell and " " not in cell for cells in columns[:-1] for cell in cells):
            is_last_free = len(columns) - 2 in self._digits and any(" " in cell for cell in columns[-1])
            self._most_splits = len(self._gaps) if is_last_free else -1
        self._above_row_names = above_row_names

    def cut(self, line: str) -> list[str] | None:
        if line.isascii() and not "".join(self._between(line)).strip():
            return self._checked([cell.strip(" ") for cell in self._cells(line)[:-1]]) or self._by_words(line)
        fitting: list[list[str]] = []
        for places, index in _readings(line):
            if (edges := self._edges(places)) is not None:
                cells = [line[start:end].strip(" ") for start, end in pairwise([0, *map(index, edges), len(line)])]
                fitting += filter(None, [self._checked(cells)])
        return min(fitting, key=lambda cells: cells.count(""), default=None) or self._by_words(line)

    def _by_words(self, line: str) -> list[str] | None:
        """Split at spaces, if each value is one word, as from `ps`, where a wide value shifts the others right."""
        cells = line.split(None, self._most_splits)
        fits = len(cells) == len(self.widths) and all(_DIGIT.search(cells[column]) for column in self._digits)
        return cells if fits and self._most_splits else None

    def _edges(self, line: str) -> list[int] | None:
        """The positions at which to split. A value may extend into a gap, if its end is unambiguous."""
        edges = []
        for start, end in self._gaps:
            if line[start:end].strip():
                wide = [found.start() for found in re.finditer("  +", line + "  ") if found.end() > start]
                wide = [max(place, start) for place in wide if place < end]
                if len(wide) != 1:
                    return None
                start = wide[0]
            edges.append(start)
        return edges

    def _checked(self, cells: list[str]) -> list[str] | None:
        """`cells`, or None if a word from the previous column has spilled in front of a number or a date."""
        for column in self._figures:
            if " " in cells[column] and cells[column - 1] and not is_value(cells[column]):
                first, *_, last = cells[column].split(" ")
                if kind(last) != "text" and not (len(first) < 4 and first.isupper()):  # as in `EUR 5`
                    return None
        return cells

    def rewrite(self, text: str, line: int) -> Rewritten:
        header = self._above_row_names
        for number, each in enumerate(lines_of(text) if header else (), line):
            wraps = each != header and each.startswith(" " * self._gaps[0][1]) and not is_frame(each)
            if number >= self.first_line and (wraps or each.startswith("..") or (each == header and " ... " in each)):
                raise HeadraceError(
                    f"line {number} shows that the table was wrapped or shortened to fit a screen.", "Save it as CSV."
                )
        return super().rewrite(text, line)


class Barred(Aligned):
    """Columns with bars between them, as psql and mysql print them."""

    misfit = Spaced.misfit

    def __init__(self, bar: str, joints: Sequence[int], first_line: int, rule: str, *, stops: bool) -> None:
        self._bar, self._joints = bar, joints
        self.marks_breaks = False
        """Whether a plus before a bar means that the value continues on the next line, as from psql."""
        self._is_boxed = bool(joints) and joints[0] == len(rule) - len(rule.lstrip())
        edges = joints if self._is_boxed else [0, *joints, len(rule)]
        super().__init__([end - start for start, end in pairwise(edges)], first_line, rule, stops=stops)

    def cut(self, line: str) -> list[str] | None:
        cells = self._padded_cells(line)
        if cells is None or (self.marks_breaks and "+" in line and self._continues(line, cells)):
            return None
        return [cell.strip(" ") for cell in (cells[1:-1] if self._is_boxed else cells)]

    def _padded_cells(self, line: str) -> list[str] | None:
        if line.count(self._bar) == len(self._joints):
            return None if self._is_boxed and not line.endswith(self._bar) else line.split(self._bar)
        for places, index in _readings(line):
            if all(places[joint : joint + 1] == self._bar for joint in self._joints):
                bounds = [-1, *map(index, self._joints), len(line)]
                return [line[start + 1 : end] for start, end in pairwise(bounds)]
        return None

    def _continues(self, line: str, cells: Sequence[str]) -> bool:
        is_full = line.endswith("+") and len(spread(line, _display_width)) == len(self._rule)
        return is_full or any(cell.startswith(" ") and cell.endswith("+") for cell in cells[:-1])

    def _require_one_piece(self, line: str, number: int) -> None:
        if number > self.first_line and self._padded_cells(line):
            raise HeadraceError(
                f"line {number} starts a value of several lines, which a printed table does not keep exactly.",
                "Save the table as CSV, as with psql --csv.",
            )


class Fixed(Aligned):
    """Columns of the widths that the user gave."""

    def __init__(self, widths: Sequence[int], sample: Sequence[str]) -> None:
        super().__init__(widths)
        edges = list(accumulate(widths, initial=0))
        self._length = edges[-1]
        self._cells = itemgetter(*(slice(*each) for each in pairwise(edges)), slice(0))
        self._spaced = [edge for edge in edges[1:-1] if sum(_joins(line, edge) for line in sample) * 2 < len(sample)]
        """The edges that have a space beside them in most lines."""
        self.misfit = f"the row does not keep to the widths, which add up to {self._length}"

    def cut(self, line: str) -> list[str] | None:
        if len(line) > self._length:
            return None
        for edge in self._spaced:
            if _joins(line, edge):
                before, after = line[:edge].rpartition(" "), line[edge:].partition(" ")[0]
                if before[0].endswith(" ") and (before[0].strip() or is_value(before[2] + after)):
                    return None  # the next column's value begins too early
        return [cell.strip(" ") for cell in self._cells(line)[:-1]]

    def rewrite(self, text: str, line: int) -> Rewritten:
        notes = (
            f"line {number} was cut after character {edge}, as the widths say, though most lines have a space there."
            for number, each in enumerate(lines_of(text), line)
            for edge in self._spaced
            if _joins(each, edge) and not is_frame(each) and self.cut(each)
        )
        first = next(notes, None)
        return super().rewrite(text, line)._replace(notes=(first,) if first else ())


def _joins(line: str, edge: int) -> bool:
    return len(line) > edge and not line[edge - 1].isspace() and not line[edge].isspace()
