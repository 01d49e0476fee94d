"""Delimiters of more than one byte, such as `~|~`, `||` and `¦`."""

import re
from collections.abc import Iterator, Sequence

from headrace.sources.files.formats.delimited.rewriting import SEPARATOR, Rewriter, Rewritten
from headrace.sources.files.formats.grid.cells import is_value
from headrace.sources.files.formats.grid.header import SAMPLE_ROWS

_MOST_TITLES = 20
_MARKS = re.compile(r"[|~^:;,#*@!$%&=<>\tþ¦§¬]{2,24}|þ|[^\0-\x7f\w\s\ufeff\ufffd]")
_BETWEEN_NAMES = re.compile(
    r"(?<=[^\W_])(?:[-_+/\\{\[(\t]+[|~^]+[-_+/\\}\])\t]+|[|~^#;:]{2,8}|<[A-Za-z]+>)(?=[^\W\d_])"
)
"""Marks that could also be a delimiter plus part of a value, so they count only between a header's names."""
_NEVER_IN_VALUES = "|~^þ¦§¬"


class LongDelimiter(Rewriter):
    def __init__(self, delimiter: str) -> None:
        self._delimiter = delimiter
        self.stand_ins = {SEPARATOR: delimiter}

    def rewrite(self, text: str, line: int) -> Rewritten:
        return Rewritten(text.replace(self._delimiter, SEPARATOR))

    def facts(self, delimited: dict[str, object]) -> dict[str, object]:
        return delimited | {"delimiter": self._delimiter}


def find_long_delimiter(sample: str) -> str | None:
    """The mark that splits the header, and the rows below it into as many values, where no single character does."""
    top = re.split("[\r\n]+", sample[:4096].lstrip(), maxsplit=_MOST_TITLES)[:_MOST_TITLES]
    candidates = {*_candidates("\n".join(top))}
    for line in top:
        if (found := _BETWEEN_NAMES.search(line)) and not any(map(is_value, line.split(found[0]))):
            candidates.add(found[0])
    if not candidates:
        return None
    unquoted = re.sub(r'"(?<![^\Wþ]")(?>(?:[^"]++|"")*)"', "x", sample)
    lines = [line for line in re.split("[\r\n]+", unquoted, maxsplit=SAMPLE_ROWS)[:SAMPLE_ROWS] if line.strip()]
    longest_first = sorted(candidates, key=lambda mark: (-len(mark), mark))
    return next((mark for mark in longest_first if _separates(mark, lines)), None)


def _candidates(text: str) -> Iterator[str]:
    """The possible delimiters. A run such as `,$` is a comma and part of a value, and `~|~~|~` holds an empty field."""
    for run in set(_MARKS.findall(text)):
        is_symmetric = run == run[::-1].translate(str.maketrans("<>", "><"))
        if run == ";;" or (run[0] not in ",;\t>" and (is_symmetric or not run.strip(_NEVER_IN_VALUES))):
            period = (run * 2).find(run, 1)
            yield from (each for each in (run, run[:period], run[:2] * (period == 1)) if len(each.encode()) > 1)


def _separates(mark: str, lines: Sequence[str]) -> bool:
    titles = next((place for place, line in enumerate(lines) if mark in line), len(lines))
    if not (rows := lines[titles:]) or titles > _MOST_TITLES:
        return False
    names, rest = rows[0].split(mark), rows[0].replace(mark, " ")
    if not _is_even(rows, mark, len(names) - 1) or any(each in rest for each in mark if each in _NEVER_IN_VALUES):
        return False
    others = [line.replace(mark, " ") for line in lines]
    for usual in ",;|\t":
        first = next((place for place, line in enumerate(others[: titles + 1]) if usual in line), None)
        count = 0 if first is None else others[first].count(usual)
        if count and count >= len(names) - 1 and _is_even(others[first:], usual, count):
            return False
    if len(set(mark)) > 1 or (mark[0] in _NEVER_IN_VALUES and (len(names) > 2 or not titles)):
        return True
    # `std::vector` and `10°C` may be the values of one column.
    has_header = all(re.match(r"\s*[^\W\d]", name) for name in names) and not any(map(is_value, names))
    if len(names) > 2:
        return has_header or (mark.isascii() and not titles)
    return has_header and not titles and not any(row.startswith(names[0] + mark) for row in rows[1:])


def _is_even(lines: Sequence[str], mark: str, count: int) -> bool:
    """Whether the lines below the first have `count` marks. One with none, such as a note, counts half."""
    counts = [line.count(mark) for line in lines[1:]]
    return counts.count(count) >= 0.6 * (len(counts) - counts.count(0) / 2)
