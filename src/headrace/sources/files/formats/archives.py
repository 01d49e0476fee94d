"""Compressed files and archives, which are detected by their first bytes."""

import bz2
import gzip
import lzma
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from io import BufferedReader
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from headrace.errors import HeadraceError
from headrace.sources.files.data_files import is_data
from headrace.sources.files.formats.content import START_BYTES, Content, cut_short, unpacking
from headrace.sources.files.formats.growth import Prefix, UnpackedSoFar
from headrace.sources.files.formats.limits import MAX_PACKINGS, require_small_expansion
from headrace.sources.files.table_formats import require_no_table_among

ZIP_START = b"PK\x03\x04"

_COMPRESSIONS: dict[str, tuple[re.Pattern[bytes], Callable[[IO[bytes]], Any]]] = {
    "gz": (re.compile(rb"\x1f\x8b"), gzip.open),
    "bz2": (re.compile(rb"BZh[1-9][1\x17]"), bz2.open),
    "xz": (re.compile(rb"\xfd7zXZ"), lzma.open),
    "zst": (re.compile(rb"\x28\xb5\x2f\xfd|[P-_]\x2a\x4d\x18"), partial(pa.CompressedInputStream, compression="zstd")),
}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_NOT_DATA = re.compile(
    r"(?i)(?:^|/)(?:read_?me|licen[cs]e|copying|notice|changelog)[^/]*$|\.(?:md|pdf|html?|xml|docx?|rtf|png|jpe?g)$"
)


def unpacked(
    path: Path, name: str, member: str | None = None, size: int | None = None, *, may_pause: bool = False
) -> Iterator[Content]:
    """The file itself, or what is packed in it. `member` names the files to take from an archive.

    With `size`, only so many bytes are read of a file that may have grown since.
    """
    if size is None:
        with path.open("rb") as file:
            yield from _unpacked(Content(name, file, path.stat().st_size, file.read(START_BYTES)), member)
        return
    with Prefix(path, size) as prefix, BufferedReader(prefix) as file:
        content = Content(name, file, size, file.read(START_BYTES), is_growing=prefix.is_growing, may_pause=may_pause)
        yield from _unpacked(content, member)


def gunzipped(path: Path) -> Iterator[bytes]:
    """The file's bytes with one layer of gzip removed."""
    with path.open("rb") as file:
        packed = Content("", file, path.stat().st_size, b"")
        yield from _inside(packed, "gz", "", _COMPRESSIONS["gz"][1](file)).chunks()


def _unpacked(content: Content, member: str | None) -> Iterator[Content]:
    if len(content.packings) > MAX_PACKINGS:
        raise HeadraceError(
            f"it is packed more than {MAX_PACKINGS} times over, which is the limit.", "Unpack it first."
        )
    for kind, (signature, opened) in _COMPRESSIONS.items():
        if signature.match(content.start):
            with content.seekable() as file, opened(file) as stream:
                name = re.sub(rf"(?i)\.{kind}(?:\?.*)?$", "", content.name)
                so_far = BufferedReader(UnpackedSoFar(stream)) if content.is_growing() else stream
                yield from _unpacked(_inside(content, kind, name, so_far), member)
            return
    if content.start.startswith((ZIP_START, b"PK\x05\x06")):
        yield from _zip(content, member)
    elif content.start[257:263] in (b"ustar\0", b"ustar "):
        yield from _tar(content, member)
    else:
        yield replace(content, key=member) if member else content


def _inside(outer: Content, packing: str, name: str, stream: IO[bytes]) -> Content:
    with unpacking():
        return replace(
            outer, name=name, stream=stream, start=stream.read(START_BYTES), packings=(*outer.packings, packing)
        )


def _zip(content: Content, member: str | None) -> Iterator[Content]:
    with content.seekable() as file:
        try:
            archive = zipfile.ZipFile(file)
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            raise cut_short(" or damaged (the list of its contents is missing)") from None
        require_small_expansion(sum(entry.file_size for entry in archive.infolist()), content.packed_size)
        names = set(archive.namelist())
        if names & _WORKBOOK_PARTS and names & {"[Content_Types].xml", "mimetype"}:
            file.seek(len(content.start))
            yield replace(content, stream=file)
        elif "[Content_Types].xml" in names:
            raise HeadraceError("it is an Office document, not a table.", "Save the table as a workbook or as CSV.")
        else:
            entries = {entry.filename: entry for entry in archive.infolist() if entry.filename[-1:] not in "/"}
            yield from _members(content, "zip", entries, partial(_open_in_zip, archive), member)


def _open_in_zip(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    try:
        with unpacking():
            return archive.open(entry)
    except RuntimeError:
        why = "needs a password" if entry.flag_bits & 1 else "is packed by an unusual method"
        raise HeadraceError(f"{entry.filename} in it {why}.", "Unpack it first.") from None


def _tar(content: Content, member: str | None) -> Iterator[Content]:
    with content.seekable() as file:
        try:
            archive = tarfile.TarFile(fileobj=file)
            entries = {entry.name.removeprefix("./"): entry for entry in archive if entry.isfile()}
        except tarfile.TarError as error:
            raise cut_short(f" or damaged ({error})") from None
        file.seek(archive.offset)
        if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):  # tarfile accepts a missing end marker
            raise cut_short(" or damaged (its end is missing)")
        require_small_expansion(sum(entry.size for entry in entries.values()), content.packed_size)
        yield from _members(content, "tar", entries, archive.extractfile, member)


def _members(
    archive: Content, packing: str, entries: Mapping[str, Any], opened: Callable[[Any], Any], pattern: str | None
) -> Iterator[Content]:
    names = sorted(name for name in entries if is_data(name, pattern or ""))
    data = [name for name in names if not _NOT_DATA.search(name)]
    is_key = pattern and len(data) == 1 and ".json" in data[0].lower() and not any(_is_named(n, pattern) for n in names)
    key, pattern = (pattern, None) if is_key else (None, pattern)
    require_no_table_among((name for name in names if not pattern or _is_named(name, pattern)), entries)
    chosen = _chosen(names, pattern)
    others = [] if pattern else [name for name in names if name not in chosen]
    notes = (f"{chosen[0]} was read, and not {listed(others)}.",) if others else ()
    for name in chosen:
        with opened(entries[name]) as stream:
            inner = _inside(archive, packing, name, stream)
            yield from _unpacked(replace(inner, member=name if len(chosen) > 1 else "", notes=notes), key)


def _chosen(names: list[str], pattern: str | None) -> list[str]:
    """The members to read. Several are read only with a pattern, as they may be different tables."""
    if not names:
        raise HeadraceError("it holds no file.", "Get it again.")
    if pattern:
        if found := [name for name in names if _is_named(name, pattern)]:
            return found
        raise HeadraceError(f"it holds no file {pattern!r}.", f"Choose from: {listed(names)}.")
    data = [name for name in names if not _NOT_DATA.search(name)] or names
    if len(data) > 1:
        raise HeadraceError(
            f"it holds {len(data):,} files: {listed(data)}.",
            f'Name one with member= (--member), or load several as one table with member="*{Path(data[0]).suffix}".',
        )
    return data


def _is_named(name: str, pattern: str) -> bool:
    return matches(name, pattern) or matches(name.rpartition("/")[2], pattern)


def matches(name: str, pattern: str) -> bool:
    """Match a glob, ignoring case. Only `*` and `?` are wildcards."""
    return fnmatchcase(name.lower(), pattern.lower().replace("[", "[[]"))


def listed(names: list[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")
