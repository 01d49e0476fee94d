"""MHTML: web pages as the parts of a MIME message. The standard library's parser would hold them all in memory."""

import binascii
import re
from collections.abc import Callable, Iterator
from email.message import Message
from email.parser import BytesHeaderParser
from functools import partial
from itertools import chain, islice, takewhile
from typing import IO

from headrace.sources.files.formats.content import cut_short
from headrace.sources.files.formats.limits import MAX_RECORD_BYTES, record_too_long

_BYTES_AT_ONCE = 1 << 16
_MOST_HEADERS = 200
_DECODERS: dict[str, Callable[[bytes], bytes]] = {"base64": binascii.a2b_base64, "quoted-printable": binascii.a2b_qp}


def parts(stream: IO[bytes]) -> Iterator[tuple[Message, Iterator[bytes]]]:
    """Each part's headers, and its decoded bytes in chunks."""
    lines = _lines(stream)
    first = next(line for line in lines if line.strip(b"\xef\xbb\xbf \t\r\n"))
    message = _headers(chain([first.removeprefix(b"\xef\xbb\xbf").lstrip()], lines))
    if not (boundary := message.get_boundary()):
        yield message, _decoded(lines, message)
        return
    mark, is_ended = b"--" + boundary.encode(errors="replace"), False

    def body() -> Iterator[bytes]:
        nonlocal is_ended
        for line in lines:
            if line.startswith(mark) and (rest := line[len(mark) :].strip()) in (b"", b"--"):
                is_ended = bool(rest)
                return
            yield line
        raise cut_short(" (its last boundary is missing)")

    unread = body()
    while True:
        for _ in unread:
            pass
        if is_ended:
            return
        headers = _headers(unread := body())
        yield headers, _decoded(unread, headers)


def _lines(stream: IO[bytes]) -> Iterator[bytes]:
    for number, line in enumerate(iter(partial(stream.readline, MAX_RECORD_BYTES), b""), 1):
        if len(line) == MAX_RECORD_BYTES:
            raise record_too_long(number)
        yield from [line] if line.endswith(b"\n") else line.replace(b"\r", b"\n").splitlines(keepends=True)


def _headers(lines: Iterator[bytes]) -> Message:
    filled = takewhile(bytes.strip, lines)
    return BytesHeaderParser().parsebytes(b"".join(islice(filled, _MOST_HEADERS)))


def _decoded(lines: Iterator[bytes], headers: Message) -> Iterator[bytes]:
    encoding = str(headers.get("Content-Transfer-Encoding", "")).strip().lower()
    chunk = bytearray()
    for line in chain(lines, [b""]):
        chunk += re.sub(rb"\s", b"", line) if encoding == "base64" else line
        if line and (len(chunk) < _BYTES_AT_ONCE or (encoding == "base64" and len(chunk) % 4)):
            continue
        try:
            yield _DECODERS.get(encoding, bytes)(bytes(chunk))
        except binascii.Error as error:
            raise cut_short(f" or damaged ({error})") from None
        chunk.clear()
