"""Cutting a file into blocks of whole records, however its records end."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from headrace.errors import HeadraceError
from headrace.sources.files.formats.content import Content, cut_short
from headrace.sources.files.formats.limits import MAX_RECORD_BYTES
from headrace.sources.files.formats.multirecord import bai2
from headrace.sources.files.formats.text import utf8_chunks
from headrace.sources.files.options import FileOptions

BETWEEN = b"\xff"
"""A placeholder for the delimiter, where values may contain the real one. No UTF-8 text has this byte."""

_BLOCK_BYTES = 1 << 20
_SAMPLE_BYTES = 64 << 10
_LINE_ENDS = (b"\n", b"\r", "\N{NEXT LINE}".encode())  # the last is EBCDIC's line end, decoded
_PADDING = b" \t\r\n\x1a"
# X12's first record has 16 fields, the last of one character. The next character is the record terminator.
_X12_HEADER = re.compile(rb"\s*ISA([^\w\s])(?:(?:(?!\1).)*\1){15}.(.)", re.DOTALL)


class Block(NamedTuple):
    data: bytes
    """Records, each of which ends in LF."""
    delimiter: bytes
    lines: np.ndarray | None = None
    """Each record's line, if the records are not on consecutive lines."""


def blocks(content: Content, options: FileOptions) -> Iterator[Block]:
    chunks = utf8_chunks(content, options.encoding)
    first = next(chunks, b"")
    sample, chunks = first[:_SAMPLE_BYTES], chain([first], chunks)
    if not first.strip(_PADDING):
        return
    delimiter = _delimiter(sample, options)
    if terminator := _terminator(sample, delimiter):
        yield from (Block(data, delimiter) for data in _terminated(chunks, terminator))
    elif delimiter == b"," and bai2.HEADER.match(sample):
        for records, lines in bai2.records(_lines(chunks, sample)):
            yield Block(b"".join(BETWEEN.join(fields) + b"\n" for fields in records), BETWEEN, np.array(lines))
    else:
        yield from (Block(data, delimiter) for data in _lines(chunks, sample))


def _delimiter(sample: bytes, options: FileOptions) -> bytes:
    """The `delimiter` option, or else the character that follows the first record's type."""
    if options.delimiter is None:
        if found := re.search(rb'(?m)^"?[A-Za-z0-9]+"?([*|,;\t^~#])', sample):
            return found[1]
        raise HeadraceError("its delimiter is not clear.", "Name it with delimiter= (--delimiter).")
    if options.delimiter.encode() not in sample:
        raise HeadraceError(
            f"its first records do not hold the delimiter {options.delimiter!r}.",
            'Fix delimiter= (--delimiter). If the file is in EBCDIC, add encoding="cp037" (--encoding).',
        )
    return options.delimiter.encode()


def _terminator(sample: bytes, delimiter: bytes) -> bytes:
    """The record terminator, or b"" if records end with their lines."""
    if header := _X12_HEADER.match(re.sub(rb"[\r\n]", b"", sample[:512])):
        return b"" if header[2].isalnum() or header[2].isspace() or not header[2].isascii() else header[2]
    if len(sample) == _SAMPLE_BYTES:  # its last line is cut
        sample = sample[: max(map(sample.rfind, b"~\r\n")) + 1]
    endings = {line.rstrip(_PADDING)[-1:] for line in sample.splitlines()} - {b""}
    return b"~" if endings == {b"~"} and delimiter != b"~" else b""


def _lines(chunks: Iterable[bytes], sample: bytes) -> Iterator[bytes]:
    end = next((end for end in _LINE_ENDS if end in sample), b"\n")
    for data in _cut(chunks, end):
        if end != b"\n":
            data = data.replace(end, b"\n")
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        yield data if data.endswith(b"\n") else data.rstrip(b"\x1a") + b"\n"


def _terminated(chunks: Iterable[bytes], terminator: bytes) -> Iterator[bytes]:
    """Blocks of records that end in `terminator`. Line breaks are dropped: some senders wrap at 80 characters."""
    for data in _cut(chunks, terminator):
        if data.endswith(terminator):
            yield data.translate(bytes.maketrans(terminator, b"\n"), b"\r\n")
        elif data.strip(_PADDING):
            raise cut_short(f": its last record does not end in {terminator.decode()!r}")


def _cut(chunks: Iterable[bytes], end: bytes) -> Iterator[bytes]:
    """Pieces that each stop after an `end`, and then whatever follows the last `end`."""
    rest = b""
    for chunk in chunks:
        start = 0
        for stop in range(_BLOCK_BYTES, len(chunk) + _BLOCK_BYTES, _BLOCK_BYTES):
            if (place := chunk.rfind(end, start, stop)) >= 0:
                yield rest + memoryview(chunk)[start : (start := place + len(end))]
                rest = b""
        rest += chunk[start:]
        if len(rest) > MAX_RECORD_BYTES:
            raise HeadraceError(
                f"a record is longer than the limit of {MAX_RECORD_BYTES >> 20} MB.", "Check how its records end."
            )
    if rest:
        yield rest
