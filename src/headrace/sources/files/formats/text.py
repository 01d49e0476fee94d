"""A text file's bytes as UTF-8. The encoding is never guessed."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from headrace.errors import HeadraceError
from headrace.sources.files.formats.content import Content, CutShort, cut_short
from headrace.sources.files.formats.growth import whole_lines

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def encoding_of(content: Content, named: str | None) -> str:
    """The encoding of the byte-order mark, or else the `named` one, or else UTF-8."""
    return next((name for mark, name in _MARKS.items() if content.start.startswith(mark)), named or "utf-8")


def utf8_chunks(content: Content, encoding: str | None) -> Iterator[bytes]:
    """The text as UTF-8 chunks, which may end inside a character. UTF-8 input is not validated here."""
    return whole_lines(_as_utf8(content, encoding), content.is_growing)


def _as_utf8(content: Content, encoding: str | None) -> Iterator[bytes]:
    chunks = content.chunks()
    first = next(chunks, b"")
    encoding = encoding_of(content, encoding)
    chunks = chain([first.removeprefix(codecs.BOM_UTF8)], chunks)
    if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
        yield from chunks
        return
    yield from map(str.encode, decoded(chunks, encoding, content.is_growing))


def decoded(
    chunks: Iterable[bytes], encoding: str = "UTF-8", may_be_cut: Callable[[], bool] = lambda: False
) -> Iterator[str]:
    """Decode the chunks. With `may_be_cut`, a partial character at the end is dropped."""
    line = 1
    try:
        for text in codecs.iterdecode(chunks, encoding):
            line += text.count("\n")
            yield text
    except UnicodeError as error:
        fault = wrong_encoding(error, line, encoding)
        if not (isinstance(fault, CutShort) and may_be_cut()):
            raise fault from None


def wrong_encoding(error: UnicodeError, first_line: int, encoding: str = "UTF-8") -> HeadraceError:
    """The error for a failure to decode text that starts at `first_line`."""
    if isinstance(error, UnicodeDecodeError) and error.reason in ("unexpected end of data", "truncated data"):
        return cut_short(", inside a character", "If it is whole, name its encoding with encoding= (--encoding).")
    before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
    line = first_line + max(before.count(b"\n"), before.count(b"\r"))
    return HeadraceError(
        f"line {line} is not {encoding}.",
        'Name the file\'s encoding with encoding= (--encoding). From Excel or Windows it is usually "cp1252".',
    )
