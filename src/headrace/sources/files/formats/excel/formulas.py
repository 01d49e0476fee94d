"""Detecting formulas that were never calculated. Libraries write a formula with no result, or a placeholder."""

from collections import Counter

from headrace.errors import HeadraceError


class Formulas:
    """The formulas of one sheet. Rows and columns count from 0."""

    def __init__(self) -> None:
        self._without_result: tuple[int, int] | None = None
        self._first_rows: dict[int, int] = {}
        self._doubtful = Counter[int]()
        self._calculated = set[int]()

    def add(self, row: int, column: int, *, may_be_placeholder: bool) -> None:
        if may_be_placeholder:
            self._first_rows.setdefault(column, row)
            self._doubtful[column] += 1
        else:
            self._calculated.add(column)

    def add_without_result(self, row: int, column: int) -> None:
        self._without_result = self._without_result or (row, column)

    def require_calculated(self, sheet: str) -> None:
        """Raise if results are missing. A 0 is real if its column has another result, or it is a lone total."""
        placeholders = (
            (self._first_rows[column], column)
            for column, count in self._doubtful.items()
            if column not in self._calculated and (count > 1 or not self._calculated)
        )
        if cell := self._without_result or min(placeholders, default=None):
            from xlsxwriter.utility import xl_rowcol_to_cell

            raise HeadraceError(
                f"the sheet {sheet} has formulas that have never been calculated, as in {xl_rowcol_to_cell(*cell)}.",
                "Open it in a spreadsheet, let it calculate (Ctrl+Shift+F9 in LibreOffice), and save it as xlsx.",
            )
