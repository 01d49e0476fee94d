"""A stage's output: a folder of files and a manifest with their checksums, renamed into place."""

import io
import json
import os
import shutil
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeAlias, TypeVar

from xxhash import xxh3_64

T = TypeVar("T")
Steps: TypeAlias = Generator[None, None, None]
"""A stage's work, which pauses after each batch."""

MANIFEST = "manifest.json"
BLOCK_BYTES = 1 << 20


class File(NamedTuple):
    name: str
    checksum: str


class StageFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.unfinished = path.with_name("unfinished")
        self._is_verified = False

    def is_sound(self) -> bool:
        """Nothing is synced to disk, so a checkpoint of an earlier run is used only if its checksums match."""
        if not self._is_verified:
            with suppress(OSError, ValueError, KeyError, TypeError):
                self._is_verified = all(self.with_file(file, _checksum) == file.checksum for file in self.files())
        return self._is_verified

    def files(self) -> Iterable[File]:
        return list(map(File._make, self.manifest()["files"]))

    @property
    def facts(self) -> dict[str, Any]:
        """The stage's metadata, for the later stages."""
        return self.manifest()["facts"]

    def manifest(self) -> dict[str, Any]:
        text = (self.path / MANIFEST).read_text()
        if text != _with_checksum(text[len(_with_checksum("")) - 1 : -1]):
            raise ValueError("damaged manifest")
        return json.loads(text)["checkpoint"]

    def with_file(self, file: File, use: Callable[[Path], T]) -> T:
        return use(self.path / file.name)

    def write(self, facts: dict[str, Any]) -> None:
        """Make it, with no files."""
        with self.replacing() as folder:
            write_manifest(folder, {"files": [], "facts": facts})

    def link(self, source: "StageFolder") -> None:
        """Make it the same as another."""
        with self.replacing() as folder:
            for file in source.files():
                link(folder / file.name, source.path / file.name)
            write_manifest(folder, source.manifest())

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """Yields an empty folder. Once the block has filled that, it replaces every other checkpoint beside it."""
        shutil.rmtree(self.unfinished, ignore_errors=True)
        try:
            self.unfinished.mkdir(parents=True)
            yield self.unfinished
        except BaseException:
            shutil.rmtree(self.unfinished, ignore_errors=True)
            raise
        for old in self.path.parent.iterdir():
            if old != self.unfinished:
                shutil.rmtree(old, ignore_errors=True)
        self.unfinished.rename(self.path)
        self._is_verified = True


class HashingFile(io.RawIOBase):
    """A file that computes the checksum of what is written to it."""

    def __init__(self, file: IO[bytes]) -> None:
        self.hasher = xxh3_64()
        self._file = file

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.hasher.update(data)
        return self._file.write(data)


def write_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    (folder / MANIFEST).write_text(_with_checksum(json.dumps(manifest)))


def link(new: Path, old: Path) -> None:
    """Without a copy, where the file system allows."""
    try:
        os.link(old, new)
    except OSError:
        shutil.copyfile(old, new)


def _checksum(path: Path) -> str:
    hasher = xxh3_64()
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            hasher.update(block)
    return hasher.hexdigest()


def _with_checksum(manifest: str) -> str:
    return f'{{"checksum": "{xxh3_64(manifest.encode()).hexdigest()}", "checkpoint": {manifest}}}'
