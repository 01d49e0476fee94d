"""Detecting logs, code and prose. Any text parses as one column of lines, which is right only for a list or a log."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median

from headrace.errors import HeadraceError
from headrace.sources.files.formats.grid.cells import GridRow, is_value, kind

_LEVEL = r"(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|CRITICAL|FATAL|LOG)"
LOG_LINE = re.compile(
    rf"\[?\d{{4}}[-/]\d\d[-/]\d\d[ T][\d:]{{8}}(?:[.,]\d+)?[\dZ:+-]*\]? [^,;|\t\r\n]{{0,60}}?\b{_LEVEL}[\]:]* +[^\s,;|]"
    r"|[\w.:-]+ \S+ \S+ \[\d\d/\w{3}/\d{4}:"  # a web server's access log
    r"|[A-Z][a-z]{2} [ \d]\d [\d:]{8} [\w.-]+ [^\s,;]+: "  # syslog
)
"""The start of a log, whatever delimiters its lines hold."""
_EVENT = re.compile(rf"(?:.{{0,40}}?\d\d:\d\d:\d\d\S*|\[ *\d+\.\d+\]) .*[^\W\d]{{2}}.* \S|\[?{_LEVEL}[\]: ]+\S")
_KEY = re.compile(
    r'[\w.\[\]"-]+ *=(?= *[^=\s])|[^\W\d][\w."-]*(?:\s*:|  +-)(?= |$)|(?![\dA-F]+:)[A-Z][A-Z\d-]+[:;](?!//)'
)
_MARKUP = re.compile(
    r"""
    :\w+: | </?[A-Za-z][\w.]*[ >] | \[[^\W\d][^]]*\]$ | [!>][A-Za-z] | [A-Z]{3}\+.*'$  # a tag
    | (?:\#+|[-*>]|--|//)\ | /\* | \#[!a-z]+[ /] | ```  # a comment, a heading or a bullet
    | [\^{}()\[\];]+$ | -{2,}$ | ={2,}$ | .*\ -->\   # a mark between records or blocks
    | .*(?:[{(\[]|\)[;,:])$ | [\w.]+\(.*\)$  # code
    """,
    re.VERBOSE,
)
_AROUND_ROWS = re.compile(r"-\[ RECORD \d+ \]|COPY .* FROM stdin;$")
"""psql's expanded display and pg_dump's script, whose other lines look like rows."""
_KNOWN_START = re.compile(r"ISA\W\d\d\W|MSH\|\^~|!(?:TRNS|HDR|ACCNT)\t|(?:%.*\s+)*+(?i:@relation) ")
"""X12, HL7, QuickBooks' IIF and ARFF."""
_ADVICE = "If it is a table, say header=True (--header), or header=False (--no-header)."


def is_log(sample: str) -> bool:
    """Whether the first line and most others look like log entries. An indented line belongs to the one above."""
    if not _EVENT.match(sample[:200]):
        return False
    events = [bool(_EVENT.match(line[:200])) for line in sample.splitlines() if line[:1].strip()]
    return sum(events) * 2 > len(events)


def has_levels(sample: str) -> bool:
    return bool(re.search(rf"\b{_LEVEL}\b", sample))


def require_no_syntax(sample: str, rows: Sequence[GridRow], width: int, delimiter: str) -> None:
    """Raise if the lines hold tags, keys or code. `rows` are those of `sample`, from its header on."""
    lines = re.split("\r\n|\n|\r", sample, maxsplit=rows[-1].line)
    filled = [row for row in rows if row.filled]
    known = 1 if _KNOWN_START.match(sample) else None
    script = next((number for number, line in enumerate(lines, 1) if _AROUND_ROWS.match(line)), None)
    if line := known or script or (_odd_entry(lines, filled) if width == 1 else _odd_row(lines, filled, delimiter)):
        raise HeadraceError(f"it looks like code or tagged text, as in line {line}, and not a table.", _ADVICE)


def require_no_prose(rows: Sequence[GridRow], width: int) -> None:
    """Raise if the rows look like prose. For one column, or columns with ", " between them."""
    filled = [row for row in rows if row.filled]
    words = [" ".join(row.cells).split() for row in filled]
    top, is_wordy = words[0], median(map(len, words)) >= 4
    is_sentence = len(top) > 6 * width or (len(top) > 1 and (len(filled) == 1 == width or top[-1][-1] in ".!,"))
    has_paragraphs = width == 1 and any(not row.cells for row in rows[: len(filled)])
    is_even = sum(len(row.cells) == width for row in filled) >= 0.8 * len(filled)
    if (is_sentence and width == 1) or (is_wordy and (is_sentence or has_paragraphs or not is_even)):
        raise HeadraceError("it looks like prose, not a table.", _ADVICE)


def _odd_entry(lines: Sequence[str], rows: Sequence[GridRow]) -> int | None:
    """For one column: the first line that looks like code or markup, if too many do for a list."""
    texts = {row.line: lines[row.line - 1][:1000] for row in rows if not is_value(row.cells[0])}
    top = rows[0].line
    is_flush, ends_all = not lines[top - 1][:1].isspace(), all(len(row.cells) > 1 for row in rows)
    marked = {
        line
        for line, text in texts.items()
        if _MARKUP.match(text.strip())
        or (text.endswith(";") and not ends_all)
        or (is_flush and text.startswith(("  ", "\t")))
    }
    keys = {line: found[0] for line, text in texts.items() if (found := _KEY.match(text.strip()))}
    # A list's values may have keys, as `GO:0008150` and `Error: disk full`: all the same one, or below a header.
    odd = sorted(marked.union(keys if marked or (top in keys and len(set(keys.values())) > 1) else ()))
    ends_records = sum(not any(map(str.isalnum, texts[line])) for line in marked) > 1 + len(rows) // 30
    return odd[0] if len(odd) > 1 and (odd[0] == top or len(odd) * 3 > len(rows) or ends_records) else None


def _odd_row(lines: Sequence[str], rows: Sequence[GridRow], delimiter: str) -> int | None:
    """The first line that looks like code or markup, if most do, and they include the header or vary in width."""

    def is_syntax(row: GridRow) -> bool:
        text = lines[row.line - 1][:1000].strip().rstrip("" if delimiter == "," else delimiter)
        return bool(_MARKUP.match(text) or _KEY.match(text))

    if len(rows) == 1:
        return rows[0].line if re.search(r"[\w)]\{.*\}", lines[rows[0].line - 1][:1000]) else None  # minified
    lengths = Counter(len(row.cells) for row in rows)
    if max(lengths.values()) * 3 > len(rows) * 2 and not is_syntax(rows[0]):
        return None
    odd = [row.line for row in rows if is_syntax(row)]
    return odd[0] if len(odd) * 2 > len(rows) else None


def other_delimiter(lines: Sequence[str]) -> str | None:
    """A mark that splits each line of one column into as many pieces, with numbers or dates among them."""
    for mark in " ,;:" if len(lines) > 1 and kind(lines[1]) != "date" else "":
        rows = [line.split(mark.strip() or None) for line in lines]
        if len(rows[0]) > 1 and len(set(map(len, rows))) == 1 and any(map(is_value, rows[1])):
            return mark
    return None
