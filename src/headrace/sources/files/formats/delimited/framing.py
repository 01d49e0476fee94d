"""Cutting delimited text into blocks of whole records, each with its true line number.

Arrow's parser gives no line numbers, lets an unclosed quote swallow the rest of a file, and loses a quoted line end
that straddles two of its blocks. So it is given one block at a time, holding only records that are well formed.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from headrace.sources.files.formats.delimited.dialect import Dialect
from headrace.sources.files.formats.delimited.dumps import doubts, find_dump
from headrace.sources.files.formats.delimited.rewriting import rewritten
from headrace.sources.files.formats.limits import MAX_RECORD_BYTES, record_too_long

_LF, _CR = 10, 13
_IS_TEXT = ~np.isin(np.arange(256), [_LF, _CR])
_MOST_OPEN_LINES = 100
"""A quote that stays open for more lines at a growing file's end is stray, and must not hide the rows after it."""


class Block(NamedTuple):
    data: bytes | memoryview
    lines: np.ndarray
    """The line on which each record in `data` starts. An empty line is no record."""
    broken: list[tuple[int, bytes]]
    """The lines that were left out for a misplaced quote."""
    padded: bool
    """Whether `data` still has spaces beside its delimiters."""
    is_last: bool = False
    unfinished_line: int | None = None
    """The line of the file's last record, if no line end follows it."""
    notes: tuple[str, ...] = ()
    dialect: Dialect | None = None
    """The block's dialect, if it differs from the one detected in the file's first lines."""


def blocks(chunks: Iterable[bytes], dialect: Dialect, line: int, is_growing: Callable[[], bool]) -> Iterator[Block]:
    """Cut `chunks`, which start at `line`, into blocks. A growing file's incomplete last record is left out."""
    if not dialect.rewriter:
        yield from _blocks(iter(chunks), dialect, line, is_growing)
        return
    notes: list[str] = []
    told = 0
    for block in _blocks(rewritten(chunks, dialect.rewriter, line, notes), dialect.plain, line, is_growing):
        yield block._replace(notes=tuple(notes[told:1]), dialect=dialect)
        told = len(notes)


def _blocks(chunks: Iterator[bytes], dialect: Dialect, line: int, is_growing: Callable[[], bool]) -> Iterator[Block]:
    rest = b""
    for chunk, following in pairwise(chain(chunks, [None])):
        data = rest + (chunk or b"")
        if dialect.in_doubt and 0 <= data.find(b"\\") < (data.rfind(b"\n") if following else len(data)):
            start = data[: data.rfind(b"\n") + 1] if following else data
            dump = find_dump(start, dialect.delimiter)
            notes = () if dump else tuple(doubts(start, line, dialect.in_doubt))
            settled = Dialect(dialect.delimiter, rewriter=dump) if dump else dialect.plain
            for block in blocks(chain([data], filter(None, [following]), chunks), settled, line, is_growing):
                yield block._replace(notes=notes + block.notes)
                notes = ()
            return
        if following is None and is_growing():
            block, used, _ = _frame(data, dialect, line, is_last=False)
            if data.count(b"\n", used) <= _MOST_OPEN_LINES:
                yield block
                return
        if following is None:
            is_ended = data.endswith((b"\n", b"\r"))
            block, _, _ = _frame(data if is_ended else data + b"\n", dialect, line, is_last=True)
            last = max([0, *block.lines[-1:].tolist(), *(number for number, _ in block.broken[-1:])])
            yield block._replace(is_last=True, unfinished_line=None if is_ended else last)
            return
        block, used, line = _frame(data, dialect, line, is_last=False)
        rest = data[used:]
        if used:
            yield block
        if len(rest) > MAX_RECORD_BYTES:
            raise record_too_long(line)


def _frame(data: bytes, dialect: Dialect, line: int, *, is_last: bool) -> tuple[Block, int, int]:
    """The whole records in `data`, how many bytes they take, and the number of the next line."""
    octets = np.frombuffer(data, np.uint8)
    breaks = np.flatnonzero(octets == _LF)
    if b"\r" in data:
        returns = np.flatnonzero((octets if is_last else octets[:-1]) == _CR)
        alone = returns[octets.take(returns + 1, mode="clip") != _LF]
        breaks = np.union1d(breaks, alone) if len(alone) else breaks
    if not len(breaks):
        return Block(b"", breaks, [], False), 0, line
    ends = np.arange(len(breaks))
    if dialect.quote and dialect.quote.encode() in data:
        quotes = np.flatnonzero(octets[: breaks[-1]] == ord(dialect.quote))
        if (
            dialect.padded
            or not _are_regular(octets, quotes, dialect)
            or (is_last and len(quotes) % 2)
            or (dialect.backslash and b"\\" in data)
        ):
            return _frame_slowly(data[: breaks[-1] + 1], breaks, dialect, line, is_last)
        ends = np.flatnonzero(np.searchsorted(quotes, breaks) % 2 == 0)
        if not len(ends):
            return Block(b"", ends, [], False), 0, line
    stops = breaks[ends]
    starts = np.concatenate([[0], stops[:-1] + 1])
    lines = (np.concatenate([[0], ends[:-1] + 1]) + line)[_IS_TEXT[octets[starts]]]
    used = int(stops[-1]) + 1
    return Block(memoryview(data)[:used], lines, [], dialect.padded), used, line + int(ends[-1]) + 1


def _are_regular(octets: np.ndarray, quotes: np.ndarray, dialect: Dialect) -> bool:
    """Whether quotes only open and close values, so that counting them tells which line ends are inside one."""
    is_edge = ~_IS_TEXT
    is_edge[ord(dialect.delimiter)] = is_edge[ord(dialect.quote)] = True
    return bool(is_edge[octets.take(quotes[0::2] - 1, mode="clip")].all() and is_edge[octets[quotes[1::2] + 1]].all())


def _frame_slowly(
    data: bytes, breaks: np.ndarray, dialect: Dialect, line: int, is_last: bool
) -> tuple[Block, int, int]:
    """Like `_frame`, one record at a time, for text with inch marks, unclosed quotes, padding or backslashes."""
    patterns = _patterns(dialect)
    records, starts, broken = [], [], []
    position = 0
    while position < len(data):
        if found := patterns.record.match(data, position):
            if (record := _standard(found[0], dialect)) != b"\n":
                records.append(record)
                starts.append(position)
            position = found.end()
        elif not is_last and patterns.unfinished.match(data, position):
            break
        else:
            number = int(np.searchsorted(breaks, position))
            broken.append((line + number, data[position : breaks[number]].rstrip(b"\r")))
            position = int(breaks[number]) + 1
    block = Block(b"".join(records), np.searchsorted(breaks, starts) + line, broken, False)
    return block, position, line + int(np.searchsorted(breaks, position))


class _Patterns(NamedTuple):
    record: re.Pattern[bytes]
    unfinished: re.Pattern[bytes]
    value: re.Pattern[bytes]


@cache
def _patterns(dialect: Dialect) -> _Patterns:
    quote, between, pad = dialect.quote, re.escape(dialect.delimiter), " *+" if dialect.padded else ""
    # Groups are atomic rather than possessive, and a record captures none, to avoid two bugs in Python 3.11.
    text = rf"[^{quote}\\]++|\\[\s\S]" if dialect.backslash else f"[^{quote}]++"
    inside = f"(?>(?:{text}|{quote}{quote})*)"
    quoted, plain = f"{quote}{inside}{quote}", rf"(?!{quote})[^{between}\r\n]*+"
    value = f"{pad}(?:{quoted}{pad}|{plain})"
    leading = f"(?>(?:{value}{between})*)"
    sources = (
        rf"{leading}{value}(?:\r\n|\n|\r)",
        rf"{leading}{pad}{quote}{inside}\Z",
        f"{pad}(?:({quoted}){pad}|({plain}))(?:{between}|$)",
    )
    return _Patterns(*(re.compile(source.encode()) for source in sources))


def _standard(record: bytes, dialect: Dialect) -> bytes:
    """A record without padding, with its quotes doubled, and ending in LF so that no two line ends run together."""
    record = record.rstrip(b"\r\n")
    if dialect.padded or (dialect.backslash and b"\\" in record):
        quote, delimiter = dialect.quote.encode(), dialect.delimiter.encode()

        def rewritten(found: re.Match[bytes]) -> bytes:
            quoted, plain = found.groups(b"")
            if dialect.backslash:
                quoted = re.sub(rb"\\([\\" + quote + rb"])", lambda pair: pair[1] * (1 + (pair[1] == quote)), quoted)
            return (
                quoted
                + (plain.rstrip(b" ") if dialect.padded else plain)
                + (delimiter if found[0].endswith(delimiter) else b"")
            )

        record = _patterns(dialect).value.sub(rewritten, record)
    return record + b"\n"
