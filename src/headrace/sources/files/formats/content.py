"""A format's input, and the descriptions and errors that formats share."""

import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BufferedReader
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from headrace.arrow.batches import BATCH_BYTES
from headrace.errors import HeadraceError
from headrace.sources.files.formats.limits import require_small_expansion

START_BYTES = 4096


class Description(NamedTuple):
    """A file's detected format and layout, for `headrace inspect`."""

    facts: dict[str, object]


class CutShort(HeadraceError):
    """A truncated file."""


def cut_short(how: str, otherwise: str = "Otherwise get it again.") -> CutShort:
    return CutShort(f"it is cut short{how}.", f"If it is still being written, a later run will load it. {otherwise}")


def empty() -> HeadraceError:
    return HeadraceError("it is empty.", "If it is still being written, a later run will load it.")


@contextmanager
def unpacking() -> Iterator[None]:
    """Report decompression errors in the block as a truncated or damaged file."""
    try:
        yield
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if getattr(error, "errno", None):  # an I/O error, not a damaged file
            raise
        raise cut_short(f" or damaged ({error})") from None


@dataclass(frozen=True)
class Content:
    """A file's bytes, after unpacking. They can be read once."""

    name: str
    """The file's name without any compression suffix."""
    stream: IO[bytes]
    packed_size: int
    start: bytes
    """The first bytes, which have been taken from `stream`."""
    packings: tuple[str, ...] = ()
    """The compressions and archives that held it, outermost first."""
    member: str = ""
    """The file's name in its archive, if several files are read from there."""
    key: str | None = None
    """The option `member`, unless it has named a file in an archive."""
    notes: tuple[str, ...] = ()
    is_growing: Callable[[], bool] = field(default=lambda: False)
    """Whether the file has grown past what `stream` gives, so that the stream may end mid-row."""
    may_pause: bool = False
    """Whether the file extends one that was loaded before, as a log does. A partial last row is then only a reject."""

    @property
    def suffix(self) -> str:
        return self.name.rpartition(".")[2].partition("?")[0].lower()

    def chunks(self) -> Iterator[bytes]:
        size = 0
        with unpacking():
            chunk = self.start + (
                self.stream.read(BATCH_BYTES - START_BYTES) if len(self.start) == START_BYTES else b""
            )
            while chunk:
                require_small_expansion(size := size + len(chunk), self.packed_size)
                yield chunk
                chunk = self.stream.read(BATCH_BYTES) if len(chunk) == BATCH_BYTES else b""

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """A seekable stream, for formats with an index at the end. Packed content is unpacked to a temporary file."""
        if not self.packings and isinstance(self.stream, BufferedReader):
            self.stream.seek(0)
            yield self.stream
            return
        with TemporaryFile() as file:
            file.writelines(self.chunks())
            file.seek(0)
            yield file
