"""Detecting a delimited file's dialect and header from its first lines, or that it is not a table."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from statistics import mode
from typing import NamedTuple

from headrace.errors import HeadraceError
from headrace.sources.files.formats.delimited import other_text
from headrace.sources.files.formats.delimited.aligned import Fixed, Spaced, lines_of
from headrace.sources.files.formats.delimited.columns import AS_LINES, find_columns, is_delimited, require_not_aligned
from headrace.sources.files.formats.delimited.dialect import Dialect, find_dialect
from headrace.sources.files.formats.delimited.dumps import NULL, Dump, InDoubt, doubts, find_dump
from headrace.sources.files.formats.delimited.long_delimiter import LongDelimiter, find_long_delimiter
from headrace.sources.files.formats.delimited.rewriting import SEPARATOR
from headrace.sources.files.formats.grid.cells import GridRow
from headrace.sources.files.formats.grid.header import SAMPLE_ROWS, Header, find_header
from headrace.sources.files.formats.limits import require_few_columns
from headrace.sources.files.options import FileOptions

LINE_END = re.compile(rb"\r\n|\n|\r")
_SAMPLE_BYTES = 128 << 10
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\r\n]')
_LOG = Dialect(SEPARATOR)


class Layout(NamedTuple):
    dialect: Dialect
    header: Header
    width: int
    """How many values most rows have, counting empty ones at the end."""
    quotes_all: bool
    """Whether every value is quoted, so that `""` is null. Otherwise `""` is empty text, as in PostgreSQL."""
    line_end: str


def find_layout(start: bytes, options: FileOptions) -> Layout:
    """Detect the layout from the first bytes of a file."""
    end = LINE_END.search(start, _SAMPLE_BYTES)
    sample = start[: end.end() if end else None].decode(errors="replace")
    delimiter = options.delimiter
    if hint := _EXCEL_HINT.match(sample):
        delimiter, sample = delimiter or hint[1], sample[hint.end() - 1 :]
    start = start.rstrip(b"\\")  # the bytes may end in the middle of an escape
    dialect = _find_dialect(sample, delimiter, options)
    grid = list(islice(dialect.rows(sample), SAMPLE_ROWS))
    if dialect is not _LOG and not dialect.rewriter:
        dialect = _with_escapes(dialect, start, grid, options)
        grid = list(islice(dialect.rows(sample), SAMPLE_ROWS)) if dialect.rewriter else grid
    header = _find_header(sample, grid, dialect, options)
    rows = [row for row in grid if row.line >= header.first_line]
    if dialect is _LOG:
        header.notes.append("it is a log, so each line is one value. To split them, name a delimiter= (--delimiter).")
    elif not delimiter and not options.widths:
        _require_table(sample, rows, header, dialect, options)
    if dialect.delimiter == "\t" and not dialect.rewriter and not delimiter and len(header.names) > 1:
        in_doubt: InDoubt = "note" if header.is_present else "refuse"
        header.notes.extend(doubts(start, 1, in_doubt) if b"\\" in start else ())
        dialect = dialect._replace(in_doubt=dialect.in_doubt and in_doubt)
    top = next(islice(re.finditer(r"[^\r\n]*(?:\r\n|\n|\r|$)", sample), header.first_line - 1, None))[0]
    quotes_all = bool(dialect.quote) and not isinstance(dialect.rewriter, Dump)
    quotes_all = quotes_all and top.count(dialect.quote) >= 2 * len(header.names)
    if quotes_all and header.is_present and _has_row_names(rows):
        note = "the header has one name too few, so the first column was taken for row names, as R writes them."
        header = header._replace(names=["", *header.names], notes=[*header.notes, note])
    widths = Counter(len(row.cells) for row in rows if len(row.cells) >= len(header.names))
    line_end = "CRLF" if sample.count("\r\n") * 2 > sample.count("\n") else "CR" if top.endswith("\r") else "LF"
    return Layout(dialect, header, widths.most_common(1)[0][0], quotes_all, line_end)


def _find_header(sample: str, grid: Sequence[GridRow], dialect: Dialect, options: FileOptions) -> Header:
    starts_with_null = isinstance(dialect.rewriter, Dump) and NULL in re.split("[\r\n]", sample, maxsplit=1)[0]
    if dialect is _LOG or (starts_with_null and options.header is None):
        options = replace(options, header=False)
    header = find_header(grid, options)
    if isinstance(dialect.rewriter, Dump | Fixed) and not header.is_present:  # the last column may start with nulls
        lengths = (len(row.cells) for row in grid if row.cells and row.line >= header.first_line)
        require_few_columns(count := mode(lengths))
        return header._replace(names=[""] * count)
    return header


def _has_row_names(rows: Sequence[GridRow]) -> bool:
    top, *below = (row.cells for row in rows if row.cells)
    is_wider = len(below) > 1 and all(len(cells) == len(top) + 1 for cells in below)
    return (
        is_wider
        and all(top)
        and any(cells[-1] for cells in below[:2])
        and len({cells[0] for cells in below}) == len(below)
    )


def _find_dialect(sample: str, delimiter: str | None, options: FileOptions) -> Dialect:
    if options.widths:
        return Dialect(SEPARATOR, quote="", rewriter=Fixed(options.widths, list(filter(None, lines_of(sample)))))
    may_be_log = not delimiter and options.header is not True and options.starts_at is None
    if may_be_log and other_text.LOG_LINE.match(sample):
        return _LOG
    mark = delimiter or find_long_delimiter(sample)
    if mark and len(mark.encode()) > 1:
        dialect = find_dialect(sample.replace(mark, SEPARATOR), SEPARATOR)._replace(rewriter=LongDelimiter(mark))
    elif "\\" in sample and f"\t{NULL}" in sample:  # a dump's escaped line ends would hide its tabs
        dialect = find_dialect(sample.replace("\\\n", " "), delimiter)
    else:
        dialect = find_dialect(sample, delimiter)
    if delimiter:
        return dialect
    mark = mark or dialect.delimiter
    if may_be_log and other_text.is_log(sample) and not is_delimited(sample, mark):
        if not other_text.has_levels(sample):
            require_not_aligned(sample)
        return _LOG
    aligned = find_columns(sample, mark, options)
    return Dialect(SEPARATOR, quote="", rewriter=aligned) if aligned else dialect


def _with_escapes(dialect: Dialect, start: bytes, grid: Sequence[GridRow], options: FileOptions) -> Dialect:
    """The dialect, with a Dump if the text is one. Tab-separated text stays undecided until it shows a backslash."""
    has_header = options.header if options.header is not None else not any(row.has_figures for row in grid[:1])
    dump = find_dump(start, dialect.delimiter, is_declared=NULL in options.null, has_header=has_header)
    if dump and not dialect.padded:
        return Dialect(dialect.delimiter, rewriter=dump)
    return dialect._replace(in_doubt="keep") if dialect.delimiter == "\t" and b"\\" not in start else dialect


def _require_table(
    sample: str, rows: Sequence[GridRow], header: Header, dialect: Dialect, options: FileOptions
) -> None:
    """Raise unless the text looks like a table, since any text parses as one column. `header` or `starts_at` relaxes
    this.
    """
    width, is_vouched = len(header.names), options.header is not None or options.starts_at is not None
    if not is_vouched and not isinstance(dialect.rewriter, Dump):
        other_text.require_no_syntax(sample, rows, width, dialect.delimiter)
    if dialect.rewriter:
        if isinstance(dialect.rewriter, Spaced) and not header.is_present:
            require_not_aligned(sample)
        return
    if not is_delimited(sample, dialect.delimiter):
        require_not_aligned(sample)
    if width == 1 and (mark := other_text.other_delimiter([row.cells[0] for row in rows if row.filled])):
        way_on = f'say delimiter="{mark}" (--delimiter "{mark}")'
        is_likely = header.is_present and not is_vouched and len(rows) > 2
        if is_likely and re.fullmatch(rf"(?:\D+{mark}){{2}}\D+", rows[0].cells[0][:200]):
            raise HeadraceError(
                f"line {header.line} and those below it have as many {mark!r}, which may or may not separate values.",
                f"If it does, {way_on}. {AS_LINES}",
            )
        header.notes.append(f"it was read as one column. If it has more, {way_on}.")
    elif not is_vouched and (width == 1 or (dialect.padded and dialect.delimiter == ",")):
        other_text.require_no_prose(rows, width)
