"""Finding the columns of aligned text, where a header or the rule below it shows them."""

import io
import re
from collections.abc import Sequence
from itertools import chain, islice, pairwise, takewhile

import numpy as np

from headrace.errors import HeadraceError
from headrace.sources.files.formats.delimited.aligned import (
    MEASURES,
    ROW_COUNT,
    RULE,
    Aligned,
    Barred,
    Spaced,
    Span,
    is_frame,
    lines_of,
    spread,
)
from headrace.sources.files.formats.grid.cells import is_value, kind
from headrace.sources.files.formats.grid.header import SAMPLE_ROWS
from headrace.sources.files.formats.limits import MAX_COLUMNS
from headrace.sources.files.options import FileOptions

AS_LINES = "To load each line as one value, name a delimiter that the file lacks."
_MOST_TITLES = 60
_TOP_CHARACTERS = 32 << 10
_BY_CHANCE = 5
"""Up to this many rows may have a space in the same position by chance."""
_MOST_PLACES = 8 << 20
_WIDE_GAP = re.compile(r"\S  +\S")
_CODE = re.compile(r"[={};]|->|[(,]$|^ *- ")
_JOINT = re.compile(r"[^-=─━═ ]")
_IN_A_VALUE = re.compile(r"(?<=\d),(?=\d)|(?<=[^\W\d]), (?=[^\W\d])")


def find_columns(sample: str, delimiter: str, options: FileOptions) -> Aligned | None:
    """The splitter for aligned text, or None for other text. `delimiter` is the best candidate that was found."""
    stops = options.starts_at is not None
    top = _top(sample)
    headers: list[int] = []
    has_values = False
    for place, (above, line, below) in enumerate(zip(["", *top], top, top[1:], strict=False)):
        is_ruled = line and RULE.fullmatch(below) and not is_frame(line)
        is_boxed = above.startswith(("+-", "┌")) and line.startswith(("|", "│"))  # with or without a header
        if (is_ruled or is_boxed) and (bars := _barred(sample, place, below if is_ruled else above, stops)):
            return bars
        if _is_delimited(line, below, delimiter):
            break
        if is_ruled and _may_be_header(line) and len(below.split()) > 1 and not (headers and has_values):
            return _ruled(lines_of(sample), place, stops)
        is_first = not _WIDE_GAP.search(above) or is_frame(above)
        if is_first and (_may_be_header(line) or (not place and line and (options.header or stops))):
            headers.append(place)
        has_values = bool(line) and (has_values or (bool(_WIDE_GAP.search(line)) and not _may_be_header(line)))
    if not headers or options.header is False or "  " not in sample:
        return None
    lines, best = lines_of(sample), None
    for place in headers:
        if (spaced := _spaced(lines, place, stops)) and (not best or len(spaced.widths) > len(best.widths)):
            best = spaced
            if stops or all(lines[place + 1 : place + 4]):  # otherwise it may be a block of titles
                break
    return best


def is_delimited(sample: str, delimiter: str) -> bool:
    return any(_is_delimited(line, below, delimiter) for line, below in pairwise(filter(None, _top(sample))))


def _top(sample: str) -> list[str]:
    return lines_of("".join(islice(io.StringIO(sample[:_TOP_CHARACTERS], newline=""), _MOST_TITLES)))


def require_not_aligned(sample: str) -> None:
    """Raise if the text looks aligned, but its columns cannot be detected."""
    if "  " not in sample:
        return
    numbered = [(number, line) for number, line in enumerate(lines_of(sample), 1) if line and not is_frame(line)]
    wide = [(number, line) for number, line in numbered if _WIDE_GAP.search(line) and not _is_quoted(line)]
    if len(wide) < 2 or len(wide) * 2 < len(numbered):
        return
    table = [line for number, line in numbered if number >= wide[0][0]]
    used = _used(table)
    runs = _runs(used > len(table) // 10)
    starts = [
        start
        for (_, end), (start, stop) in pairwise(runs)
        if used[start : stop if start == end + 1 else None].max() * 2 > len(table)
    ]
    widths = [end - start for start, end in pairwise([0, *starts, len(used)])]
    pieces = {len(re.split("  +", line.strip())) for line in table}
    is_ragged = len(wide) == len(numbered) and len(pieces) == 1 and max(pieces) > len(widths)
    if starts and not is_ragged:
        problem = "are aligned with spaces, but no header shows where the columns are"
        way_on = f"Check these widths, and say widths={widths} (--widths {','.join(map(str, widths))})."
    elif is_ragged:
        problem = "have runs of spaces between them, but keep to no columns"
        way_on = 'Save it with a delimiter. If each run is of two spaces, say delimiter="  " (--delimiter "  ").'
    else:
        return
    raise HeadraceError(f"from line {wide[0][0]} its values {problem}.", f"{way_on} {AS_LINES}")


def _is_delimited(line: str, below: str, delimiter: str) -> bool:
    """Whether both lines have the delimiter. The comma of `12,50` or `Berg, Ann` may be part of a value."""
    if delimiter not in line or delimiter not in below:
        return False
    names = line.replace(", ", " ") if _WIDE_GAP.search(line) else line
    return delimiter in _IN_A_VALUE.sub("", f"{names}\n{below}")


def _may_be_header(line: str) -> bool:
    return " " in line.strip() and "\t" not in line and not (is_frame(line) or _is_quoted(line) or _has_values(line))


def _is_quoted(line: str) -> bool:
    """Whether the whole line is one quoted CSV value."""
    return line[:1] == line[-1:] == '"' and '"' not in line[1:-1].replace('""', "")


def _has_values(line: str) -> bool:
    return any(map(is_value, line.split()))


def _barred(sample: str, place: int, rule: str, stops: bool) -> Barred | None:
    lines = lines_of(sample)
    header = lines[place]
    joints = [found.start() for found in _JOINT.finditer(rule)]
    bar = "│" if "│" in header else next((mark for mark in ",;" if mark in rule), "|")
    if not joints:  # one column
        is_counted = any(map(ROW_COUNT.fullmatch, lines)) or header.startswith(" ")
        is_drawn = is_counted and not rule.strip("-") and len(header.split()) == 1
    elif rule.strip(f"{bar}- "):
        is_drawn = header.count(bar) == len(joints)
    else:  # delimited text, unless it is padded as sqlcmd does it
        is_drawn = joints[0] > 0 and "  " in header and " " not in rule and '"' not in sample
        is_drawn = is_drawn and joints == [found.start() for found in re.finditer(re.escape(bar), header)]
    if not is_drawn:
        return None
    barred = Barred(bar, joints, place + 1, rule, stops=stops)
    barred.marks_breaks = bar not in rule and not re.search(rf"\S{re.escape(bar)}", header)
    return barred


def _ruled(lines: Sequence[str], place: int, stops: bool) -> Spaced:
    if not (spaced := _spaced(lines, place, stops)):
        raise HeadraceError(
            f"its rows do not keep to the columns that line {place + 2} draws.",
            "Save it with a delimiter, as with sqlcmd -s.",
        )

    def holds_names(line: str) -> bool:
        has_gap = line.startswith("  ") or _WIDE_GAP.search(line)
        return bool(has_gap and ":" not in line and not is_frame(line) and not _has_values(line) and spaced.cut(line))

    if above := list(takewhile(holds_names, reversed(lines[:place]))):
        spaced.join_header([*reversed(above), lines[place]], lines[place])
    return spaced


def _spaced(lines: Sequence[str], place: int, stops: bool) -> Spaced | None:
    """The columns that the line at `place` names, if the lines below keep to them."""
    header, *below = lines[place:]
    rule = below[0] if below and RULE.fullmatch(below[0]) else ""
    has_dashes = len(rule.split()) > 1
    filled = [line for line in below if line and not is_frame(line)]
    if not has_dashes and not (filled and (below[0] or _has_values(filled[0]))):
        return None
    start = below.index(filled[0]) if filled else 0
    counted = any(map(ROW_COUNT.fullmatch, below[:start]))
    rows = [] if counted else list(takewhile(lambda line: line and not is_frame(line), below[start:]))
    if not (has_dashes or "  " in header or sum(bool(_WIDE_GAP.search(line)) for line in rows) * 3 > len(rows)):
        return None
    top, *body = _as_padded([rule if has_dashes else header, *rows])
    gaps = _gaps(top, body, is_rule=has_dashes)
    if not 0 < len(gaps) < MAX_COLUMNS:
        return None
    edges = [0, *(end for _, end in gaps), max(map(len, (top, *body)))]
    spaced = Spaced(gaps, [end - start for start, end in pairwise(edges)], place + 1, rule, stops=stops)
    names, fitting = spaced.cut(header), [cells for cells in map(spaced.cut, rows[:SAMPLE_ROWS]) if cells]
    if not names or (rows and len(fitting) * 2 <= len(rows[:SAMPLE_ROWS])):
        return None
    # With no rule below the header, later paragraphs must fit too, and the header must not look like code.
    further = [] if rule else filled[len(rows) : SAMPLE_ROWS]
    if sum(not spaced.cut(line) for line in further) > len(fitting) + 2 or (not rule and _CODE.search(header)):
        return None
    if place and not rule and re.search(r"\d", header) and not any(map(is_value, chain.from_iterable(fitting))):
        return None  # the line may just as well be a list's first value, such as an address
    spaced.learn("" if names[0] else header, [cells for cells in fitting if any(cells[1:])])
    if fitting and not (names[0] or any(fitting[0][1:])) and kind(fitting[0][0]) == "text":
        spaced.join_header([header, rows[0]], header)  # pandas gives its index's name a line of its own
    return spaced


def _as_padded(lines: list[str]) -> list[str]:
    """The lines spread by the measure that aligns them best: with the fewest distinct word edges."""
    if all(map(str.isascii, lines)):
        return lines

    def edges(lines: list[str]) -> int:
        return len(
            {edge for line in lines for found in re.finditer(r"(?<= )\S|\S(?= |$)", line) for edge in found.span()}
        )

    return min(([spread(line, measure) for line in lines] for measure in MEASURES), key=edges)


def _gaps(top: str, rows: Sequence[str], *, is_rule: bool) -> list[Span]:
    """For each two adjacent names, the span between them that the rows leave empty. Empty if that is ambiguous."""
    used = _used([top, *rows]) - _used([top], max(map(len, (top, *rows))))
    words = [found.span() for found in re.finditer(r"\S+", top)]
    strays = len(rows) // 3
    gaps, unsure = [], []
    if words[0][0] > 1 and used[:2].max() * 3 > len(rows) * 2 and (gap := _emptiest(used, 0, words[0][0], strays)):
        row_names = {row[: gap[0]] for row in rows}  # as R and pandas print them
        if gap[1] - gap[0] > 1 or (len(row_names) * 2 > len(rows) and "date" not in map(kind, row_names)):
            gaps.append(gap)
    for place, ((before, start), (end, after)) in enumerate(pairwise(words), 1):
        is_apart = is_rule or end - start > 1
        ends_numbers = sum(row[start - 1 : start].isdigit() for row in rows) * 2 > len(rows)
        most = strays if is_apart or ends_numbers else len(rows) // 10
        if not (gap := _emptiest(used, start, end, most, is_flush=used[end] == used[end:after].max())):
            if is_apart:
                return []
        elif is_apart:
            gaps.append(gap)
        elif used[gaps[-1][1] if gaps else 0 : start].any() and _starts_name(used, words[place : place + 2]):
            sides = [(row[before:start], row[end:after]) for row in rows]
            both = [left[-1] + right[0] for left, right in sides if left.strip() and right.strip()]
            if not both or not all(map(str.isalpha, both)):
                gaps.append(gap)
            elif len(both) == len(rows):
                gaps.append(gap)
                if len(rows) <= _BY_CHANCE and not all(left.isupper() for left, _ in sides):
                    unsure.append(gap)
    # `Full Name` above `Anna Berg` is one column, where most others stand further apart.
    sure = [gap for gap in gaps if gap not in unsure]
    if sum(end - start > 1 for start, end in sure) * 2 >= len(sure):
        gaps = sure
    columns = pairwise([0, *(end for _, end in gaps), len(used)])
    return [] if not is_rule and any(_holds_two(rows, start, end) for start, end in columns) else gaps


def _starts_name(used: np.ndarray, words: Sequence[Span]) -> bool:
    """Whether the first of two words has values below it, or begins a name whose values stand at its right."""
    (start, end), (following, last) = words[0], words[-1]
    return bool(used[start:end].any() or (following == end + 1 and used[following] < used[last - 1]))


def _emptiest(used: np.ndarray, start: int, end: int, most: int, *, is_flush: bool = False) -> Span | None:
    """The widest run of the positions that fewest rows use. On a tie, one that touches a name.

    `is_flush` says that the next column's values start where its name does.
    """
    least = used[start:end].min()
    if least > most:
        return None
    runs = _runs(used[start:end] == least)
    left, right = max(
        reversed(runs), key=lambda run: (run[1] - run[0], is_flush and run[1] == end - start, run[0] == 0)
    )
    return start + left, start + right


def _holds_two(rows: Sequence[str], start: int, end: int) -> bool:
    """Whether a column has another inside it, which the header does not name."""
    cells = [row[start:end] for row in rows]
    is_split = sum(bool(_WIDE_GAP.search(cell)) for cell in cells) * 2 > len(cells)
    return is_split and any(right - left > 1 for (_, left), (right, _) in pairwise(_runs(_used(cells) > 0)))


def _used(lines: Sequence[str], length: int = 0) -> np.ndarray:
    """For each position, how many lines have a character other than a space there."""
    length = max(length, *map(len, lines), 1)
    lines = lines[: max(1, _MOST_PLACES // length)]
    places = "".join(line.ljust(length) for line in lines).encode("ascii", "replace")
    return np.asarray((np.frombuffer(places, np.uint8).reshape(-1, length) != ord(" ")).sum(axis=0))


def _runs(marks: np.ndarray) -> list[Span]:
    edges = np.flatnonzero(np.diff(marks, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
