"""A table whose cells may span rows and columns. It is spooled until the whole file is read and a table is chosen."""

import re
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

from headrace.sources.files.formats.choosing import Outline
from headrace.sources.files.formats.excel.formulas import Formulas
from headrace.sources.files.formats.grid.cells import GridRow, is_number
from headrace.sources.files.formats.limits import (
    MAX_CELLS,
    MAX_RECORD_BYTES,
    record_too_long,
    require_compact,
    require_few_columns,
)
from headrace.sources.files.formats.spool import Spool

_WITH_MARK = re.compile(r"\D{0,4}\d+(?:[.,' ]\d{2,3})*([.,])(\d+)\D{0,4}")
_DATE = re.compile(r"\d\d?\.\d\d\.(?:\d\d){1,2}|\d{4}\.\d\d\.\d\d\.?")


class Cell(NamedTuple):
    text: str
    is_exact: bool = False
    """Whether `text` is a stored number, rather than its display text."""
    width: int = 1
    height: int = 1
    column: int | None = None
    """The cell's column, from 0. By default, the next free one."""


class Table:
    def __init__(self, name: str, file: IO[bytes]) -> None:
        self.name = name
        self.is_hidden = False
        self.hidden_lines = set[int]()
        self.formulas = Formulas()
        self.height = self.width = 0
        """The number of non-empty rows, and the most non-empty cells in a row."""
        self._rows = Spool[tuple[int, list[str], list[int]]](file)
        self._values = 0
        self._tall: dict[int, tuple[str, int]] = {}
        """For each column with a row span, the text to repeat and the span's last line."""
        self._has_exact_numbers = self._has_marks = False
        self._comma_columns = set[int]()

    def add(self, line: int, cells: Iterable[Cell]) -> list[str]:
        """Add a row, and return it with its spans expanded. Text repeats down a row span, but not a number, which would
        count twice.
        """
        tall = self._tall = {column: above for column, above in self._tall.items() if line <= above[1]}
        row, exact = list[str](), list[int]()
        for text, is_exact, width, height, column in cells:
            while len(row) in tall if column is None else len(row) < column:
                row.append(tall[len(row)][0] if len(row) in tall else "")
            if height > 1:
                is_label = width == 1 and not is_exact and (not is_number(text) or re.match(r"0\d", text))
                tall |= dict.fromkeys(range(len(row), len(row) + width), (text if is_label else "", line + height - 1))
            if is_exact:
                exact.append(len(row))
            elif ("." in text or "," in text) and (marked := _WITH_MARK.fullmatch(text)) and not _DATE.fullmatch(text):
                self._has_marks = True
                if marked[1] == "," and len(marked[2]) != 3:
                    self._comma_columns.add(len(row))
            self._values += bool(text)
            row.append(text)
            if width > 1:
                row += [""] * (width - 1)
            if len(row) > MAX_CELLS:
                require_few_columns(len(row), MAX_CELLS)
        if not any(row):
            return []
        row += (tall[column][0] if column in tall else "" for column in range(len(row), max(tall, default=-1) + 1))
        self._keep(line, row, exact)
        return row

    def _keep(self, line: int, row: list[str], exact: list[int]) -> None:
        if (size := sum(map(len, row))) > MAX_RECORD_BYTES:
            raise record_too_long(line)
        self.height, self.width = self.height + 1, max(self.width, len(row) - row.count(""))
        require_compact(self.name, (0, self.height - 1), (0, len(row) - 1), self._values)
        self._has_exact_numbers |= bool(exact)
        self._rows.add((line, row, exact), size + 8 * len(row))

    def close(self) -> None:
        self._rows.flush()

    @property
    def outline(self) -> Outline:
        return Outline(self.name, self.height, self.width, self.is_hidden)

    @property
    def separator(self) -> str:
        """The `untyped` tag of its columns."""
        if not self._has_exact_numbers:
            return ";"
        return "sheet" if self._has_marks else "plain"

    def rows(self, decimal: str | None) -> Iterator[GridRow]:
        """The rows. Stored numbers take the decimal mark of the numbers that were written as text."""
        for line, row, exact in self._rows:
            for column in exact if self._has_marks else ():
                row[column] = row[column].replace(".", decimal or ("," if column in self._comma_columns else "."))
            yield GridRow(line, row)
