"""Reading a file that may still be written to, such as a log."""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from headrace.errors import TransientError
from headrace.sources.files.formats.content import cut_short
from headrace.sources.files.formats.limits import MAX_RECORD_BYTES


def rewritten() -> TransientError:
    return TransientError("it changed while it was being read.", "A later run will load it, once it is written.")


class Prefix(io.FileIO):
    """A file that seems to end after its first `size` bytes, for a BufferedReader."""

    def __init__(self, path: Path, size: int) -> None:
        super().__init__(path)
        self._size = size

    def readinto(self, buffer: Any) -> int:
        wanted = memoryview(buffer)[: max(0, self._size - self.tell())]
        count = super().readinto(wanted) or 0
        if len(wanted) and not count:
            raise rewritten()
        return count

    def is_growing(self) -> bool:
        return os.fstat(self.fileno()).st_size > self._size


class UnpackedSoFar(io.RawIOBase):
    """A compressed stream whose end is not written yet. The stream's own `read` would raise, and lose its buffered
    data.
    """

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._stream.read1(min(len(buffer), 1 << 16))
        except EOFError:
            return 0
        buffer[: len(data)] = data
        return len(data)


def whole_lines(chunks: Iterable[bytes], is_growing: Callable[[], bool]) -> Iterator[bytes]:
    """UTF-8 text, without what follows its last line end if the file is growing."""
    rest, is_ended = b"", False
    for chunk in chunks:
        if rest or is_growing():
            chunk = rest + chunk
            end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
            chunk, rest = chunk[:end], chunk[end:]
        if chunk:
            is_ended = chunk.endswith((b"\n", b"\r"))
            yield chunk
        if len(rest) > MAX_RECORD_BYTES:
            raise cut_short(", inside a line")
    if rest and not is_ended:
        raise cut_short(", inside a line")
