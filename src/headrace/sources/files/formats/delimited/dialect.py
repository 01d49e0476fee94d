"""Finding how a delimited file separates and quotes its values."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import dropwhile, islice
from typing import NamedTuple

from headrace.sources.files.formats.delimited.dumps import InDoubt
from headrace.sources.files.formats.delimited.rewriting import SEPARATOR, Rewriter
from headrace.sources.files.formats.grid.cells import GridRow, is_value, until_blank
from headrace.sources.files.formats.grid.header import SAMPLE_ROWS
from headrace.sources.files.formats.limits import MAX_RECORD_BYTES

# On a tie the earlier wins, since the later ones are more common inside values.
_USUAL = "\t;|,"
_RARE = "#*~^\x01\x1f"


class Dialect(NamedTuple):
    delimiter: str = ","
    quote: str = '"'
    """Empty if values are never quoted."""
    backslash: bool = False
    """A quote inside a value is written `\\"`."""
    padded: bool = False
    """Spaces stand beside each delimiter, and are not part of the values."""
    rewriter: Rewriter | None = None
    """Set if the text must be rewritten to have this dialect."""
    in_doubt: InDoubt | None = None
    """Set while tab-separated text has shown no backslash, so that it may still turn out to be a dump."""

    @property
    def plain(self) -> "Dialect":
        """The dialect of the text after it is rewritten."""
        return self._replace(rewriter=None, in_doubt=None)

    def facts(self) -> dict[str, object]:
        """The dialect's details, for `headrace inspect`."""
        facts = {name: getattr(self, name) for name in ("delimiter", "quote", "backslash", "padded")}
        return self.rewriter.facts(facts) if self.rewriter else facts

    @property
    def misfit(self) -> str:
        """The reject reason for a line that the rewriter could not split. Empty without a rewriter."""
        return self.rewriter.misfit if self.rewriter else ""

    def rows(self, text: str) -> Iterator[GridRow]:
        """Parse in Python, for a sample or irregular lines. A row with a broken quote has one cell, which
        is its line.
        """
        if self.rewriter:
            for row in self.plain.rows(self.rewriter.rewrite(text, 1).text):
                yield row._replace(cells=list(map(self.rewriter.restored, row.cells)))
            return
        lines = io.StringIO(text, newline="").readlines()
        start = 0
        while start < len(lines):
            csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
            reader = csv.reader(
                islice(lines, start, None),
                delimiter=self.delimiter,
                quotechar=self.quote or None,
                quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
                escapechar="\\" if self.backslash else None,
                skipinitialspace=self.padded,
                strict=not self.padded,  # strict mode refuses a space after a closing quote
            )
            first = start
            try:
                for cells in reader:
                    yield GridRow(start + 1, [cell.rstrip(" ") for cell in cells] if self.padded else cells)
                    start = first + reader.line_num
            except csv.Error:
                yield GridRow(start + 1, [lines[start]], broken=True)
                start += 1


def find_dialect(sample: str, delimiter: str | None) -> Dialect:
    """The dialect under which the sample's rows are most alike in length."""
    candidates = [delimiter] if delimiter else [each for each in _USUAL + _RARE if each in sample]
    top = re.split("[\r\n]", sample[:8192].lstrip(), maxsplit=1)[0]
    scores = {}
    for each in sorted(candidates, key=lambda each: each not in top):
        dialects = list(_variations(each, sample))
        if len(candidates) == len(dialects) == 1 and each in _USUAL and each in top:
            return dialects[0]
        for dialect in dialects:
            scores[dialect] = _score(dialect, sample)
            if scores[dialect] == 1 and each in _USUAL:
                return dialect
    usual = {dialect: score for dialect, score in scores.items() if delimiter or dialect.delimiter in _USUAL}
    for choices, least in ((usual, 0.0), (scores, 0.9)):
        best = max(choices, key=scores.__getitem__, default=None)
        if best and (delimiter or scores[best] > least):
            return best
    # One column, in which the usual delimiters are part of the values.
    return Dialect(next((each for each in "\t\x1f" if each not in sample), ","))


def _variations(delimiter: str, sample: str) -> Iterator[Dialect]:
    separator = re.escape(delimiter)
    padded = False
    if delimiter != " " and (f"{delimiter} " in sample or f" {delimiter}" in sample):
        unquoted = re.sub(r'"[^"]*"', '""', sample[:8192])
        after, before = rf'{separator}[^\s"{separator}]', rf'[^\s"{separator}]{separator}'
        sides = ((f"{delimiter} ", after), (f" {delimiter}", before))
        padded = any(spaced in unquoted and not re.search(tight, unquoted) for spaced, tight in sides)
    plain = Dialect(delimiter, padded=padded)
    if delimiter in ("\t", SEPARATOR) and '"' in sample and _is_unquoted(sample, delimiter):
        yield plain._replace(quote="")
        return
    if re.search(rf"\n'[^'\n]*'{separator} ?'[^'\n]*'(?:{separator}|\r?$)", "\n" + sample, re.MULTILINE):
        yield plain._replace(quote="'")
    yield plain
    if '\\"' in sample:
        yield plain._replace(backslash=True)
    if f"{delimiter}'" in sample or sample.startswith("'"):
        yield plain._replace(quote="'")


def _is_unquoted(sample: str, delimiter: str) -> bool:
    """Whether quotes are plain characters, as in much tab-separated text: all lines are equally wide, and most quotes
    unbalanced.
    """
    rows = [line.split(delimiter) for line in re.split("[\r\n]+", sample) if line]
    if len(set(map(len, rows))) > 1 or any(cell.startswith('"') for cell in rows[0]) or '\\"' in sample:
        return False
    quoted = [bool(re.fullmatch(r'"(?:[^"]|"")*"', cell)) for row in rows for cell in row if cell.startswith('"')]
    return quoted.count(False) > quoted.count(True)


def _score(dialect: Dialect, sample: str) -> float:
    """The share of the rows that have the most common length above one."""
    rows = [row for row in islice(dialect.rows(sample), SAMPLE_ROWS) if any(map(str.strip, row.cells))]
    rows = list(dropwhile(lambda row: row.cells[0].startswith("# "), rows)) or rows  # a comment may hold any delimiter
    lengths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    if not lengths:
        return 0
    length, count = lengths.most_common(1)[0]
    first = next(place for place, row in enumerate(rows) if len(row.cells) > 1)
    if first and not rows[0].broken:
        # A title above a table, or the header of one column whose values hold the delimiter?
        above, row = rows[first - 1], rows[first]
        after_blank = row.line > above.line + 1
        below = rows[first:]
        if after_blank or length > 2:  # disclaimers or another table may follow a gap
            below = list(until_blank(below))
        all_split = sum(len(each.cells) > 1 for each in below) >= 0.8 * len(below)
        has_values = [any(map(is_value, each.cells)) for each in below[:10]]
        has_header = not has_values[0] or (has_values.count(False) == 1 and has_values[-1])
        if not all_split or (not after_blank and (not has_header or len(below) == 1) and length < 4):
            return 0
        is_list = dialect.padded and dialect.delimiter in ",;" and len(above.cells[0].split()) <= 2  # as in "Lee, Ann"
        if (
            is_list
            and first == 1
            and not after_blank
            and not any(is_value(cell) for row in below for cell in row.cells)
        ):
            return 0
    return count / len(rows)
