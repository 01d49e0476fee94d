"""Text that Arrow cannot parse, such as aligned columns, is rewritten as delimited text with the same line numbers."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, pairwise
from typing import NamedTuple

from headrace.sources.files.formats.limits import MAX_RECORD_BYTES, record_too_long
from headrace.sources.files.formats.text import wrong_encoding

SEPARATOR = "\x1f"
"""ASCII's unit separator, for rewritten text that has no delimiter of one byte."""


class Rewritten(NamedTuple):
    text: str
    notes: tuple[str, ...] = ()
    is_end: bool = False
    """The table ends here, though the file goes on."""


class Rewriter:
    stand_ins: Mapping[str, str] = {}
    """The placeholders in the rewritten text, and the text that each stands for in a value."""
    misfit = ""
    """The reason for rejecting a line that `rewrite` has left in one piece."""

    def rewrite(self, text: str, line: int) -> Rewritten:
        """Rewrite `text`, which is whole lines, the first of them numbered `line`."""
        raise NotImplementedError

    def facts(self, delimited: dict[str, object]) -> dict[str, object]:
        """What `headrace inspect` shows in place of the facts of the rewritten text."""
        raise NotImplementedError

    def whole(self, data: bytes) -> int:
        """How many bytes can be rewritten before more is read."""
        return data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1

    def restored(self, value: str) -> str:
        for stand_in, meaning in self.stand_ins.items():
            value = value.replace(stand_in, meaning)
        return value


def rewritten(chunks: Iterable[bytes], rewriter: Rewriter, line: int, notes: list[str]) -> Iterator[bytes]:
    """The chunks, rewritten. The rewriter's notes are appended to `notes`."""
    rest = b""
    for chunk, following in pairwise(chain(chunks, [None])):
        data = rest + (chunk or b"")
        end = len(data) if following is None else rewriter.whole(data)
        data, rest = data[:end], data[end:]
        try:
            text = data.decode()
        except UnicodeDecodeError as error:
            raise wrong_encoding(error, line) from None
        if text:
            is_ended = text.endswith(("\n", "\r"))
            result = rewriter.rewrite(text if is_ended else text + "\n", line)
            notes += result.notes
            yield (result.text if is_ended or result.is_end else result.text.removesuffix("\n")).encode()
            if result.is_end:
                return
            line += result.text.count("\n") or result.text.count("\r")
        if len(rest) > MAX_RECORD_BYTES:
            raise record_too_long(line)
