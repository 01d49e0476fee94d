"""What a format is given, and what it may give besides rows, rejects, notes and jobs."""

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
    """What a file turned out to be, for `headrace inspect`."""

    facts: dict[str, object]


class CutShort(HeadraceError):
    """A file that ends too soon."""


def cut_short(how: str, otherwise: str = "Otherwise get it again.") -> CutShort:
    return CutShort(f"it is cut short{how}.", f"If it is still being written, a later run will load it. {otherwise}")


def empty() -> HeadraceError:
    return HeadraceError("it is empty.", "If it is still being written, a later run will load it.")


@contextmanager
def unpacking() -> Iterator[None]:
    """Around any call that reads packed bytes."""
    try:
        yield
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if getattr(error, "errno", None):  # the disk's fault, and not the file's
            raise
        raise cut_short(f" or damaged ({error})") from None


@dataclass(frozen=True)
class Content:
    """A file's bytes, after unpacking. They can be read once."""

    name: str
    """With the suffix of its format."""
    stream: IO[bytes]
    packed_size: int
    start: bytes
    """The first bytes, which have been taken from `stream`."""
    packings: tuple[str, ...] = ()
    """What it was packed in, outermost first."""
    member: str = ""
    """Its name in an archive, if several files are read from there."""
    key: str | None = None
    """The option `member`, unless it has named a file in an archive."""
    notes: tuple[str, ...] = ()
    is_growing: Callable[[], bool] = field(default=lambda: False)
    """Whether more has been written than `stream` gives, so that it may end anywhere."""
    may_pause: bool = False
    """It begins with what an earlier run loaded, as a log does. Half a row at its end is then only a reject."""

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
        """For the formats that keep their index at the end. What is packed goes to a file that has no name."""
        if not self.packings and isinstance(self.stream, BufferedReader):
            self.stream.seek(0)
            yield self.stream
            return
        with TemporaryFile() as file:
            file.writelines(self.chunks())
            file.seek(0)
            yield file
