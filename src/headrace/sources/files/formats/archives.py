"""Compressed files, which are told by their first bytes."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from headrace.basics.batches import BATCH_BYTES
from headrace.basics.errors import HeadraceError
from headrace.sources.files.formats.limits import FREE_EXPANSION_BYTES, MAX_EXPANSION

_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile)


@dataclass(frozen=True)
class Content:
    """A file's bytes, after unpacking."""

    name: str
    """With the suffix of its format."""
    stream: IO[bytes]
    packed_size: int

    def chunks(self) -> Iterator[bytes]:
        size = 0
        try:
            while chunk := self.stream.read(BATCH_BYTES):
                size += len(chunk)
                if size > FREE_EXPANSION_BYTES + MAX_EXPANSION * self.packed_size:
                    raise HeadraceError(
                        f"it unpacks to over {MAX_EXPANSION:,} times its size.", "If it is sound, unpack it first."
                    )
                yield chunk
        except _DAMAGE as error:
            raise _damaged(error) from None


def unpacked(path: Path, name: str) -> Iterator[Content]:
    """The file itself, or what is packed in it."""
    with path.open("rb") as file:
        start, size = file.peek(8), path.stat().st_size
        if start.startswith(b"\x1f\x8b"):
            with gzip.open(file) as stream:
                yield Content(name.removesuffix(".gz"), stream, size)  # type: ignore[arg-type]
        elif start.startswith(b"PK\x03\x04"):
            try:
                with zipfile.ZipFile(file) as archive:
                    member = _only_member(archive)
                    yield Content(member.filename, archive.open(member), size)
            except _DAMAGE as error:
                raise _damaged(error) from None
        else:
            yield Content(name, file, size)


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not any(piece.startswith((".", "__MACOSX")) for piece in member.filename.split("/"))
    ]
    if len(members) != 1:
        raise HeadraceError(f"it holds {len(members)} files, not one.", "Unpack it, and name the files to load.")
    return members[0]


def _damaged(error: Exception) -> HeadraceError:
    return HeadraceError(
        f"it is cut short or damaged ({error}).", "If it is still being written, a later run will load it."
    )
