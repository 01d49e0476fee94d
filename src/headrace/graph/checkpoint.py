"""A stage's output: a folder of Arrow IPC files and a manifest, renamed into place."""

import json
import os
import shutil
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeAlias, TypeVar

import pyarrow as pa
from xxhash import xxh3_64

from headrace.basics.batches import rejects_table
from headrace.basics.parts import Reject

T = TypeVar("T")
Steps: TypeAlias = Generator[None, None, None]
"""A stage's work, which pauses after each batch."""

MANIFEST = "manifest.json"
_REJECTS_PER_FILE = 20_000


class Entry(NamedTuple):
    file: str
    rows: int
    checksum: str
    schema: int
    """Its place among the checkpoint's distinct schemas."""


@dataclass
class Contents:
    entries: list[Entry] = field(default_factory=list)
    rejects: list[Entry] = field(default_factory=list)
    schemas: list[pa.Schema] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.unfinished = path.with_name("unfinished")
        self._contents: Contents | None = None
        self._trusted = False

    def is_sound(self) -> bool:
        """Nothing is synced to disk, so a checkpoint of an earlier run is used only if its checksums hold."""
        if not self._trusted:
            with suppress(OSError, ValueError, KeyError, TypeError):
                entries = [*self.contents.entries, *self.contents.rejects]
                self._trusted = all(self.with_file(entry, _checksum) == entry.checksum for entry in entries)
        return self._trusted

    @property
    def contents(self) -> Contents:
        self._contents = self._contents or self._read_manifest()
        return self._contents

    def _read_manifest(self) -> Contents:
        text = (self.path / MANIFEST).read_text()
        if text != _sealed(text[len(_sealed("")) - 1 : -1]):
            raise ValueError("damaged manifest")
        manifest = json.loads(text)["checkpoint"]
        entries, rejects = ([Entry._make(entry) for entry in manifest[key]] for key in ("batches", "rejects"))
        return Contents(entries, rejects, list(map(schema_from_text, manifest["schemas"])), manifest["facts"])

    @property
    def is_whole(self) -> bool:
        """False while batches are still being added."""
        return True

    @property
    def facts(self) -> dict[str, Any]:
        """What the stage has to tell the later ones."""
        return self.contents.facts

    @property
    def rows(self) -> int:
        return sum(entry.rows for entry in self.contents.entries)

    @property
    def schemas(self) -> list[pa.Schema]:
        return self.contents.schemas

    def entries(self) -> Iterator[Entry]:
        return iter(self.contents.entries)

    def batches(self) -> Iterator[pa.Table]:
        return (self.with_file(entry, _read) for entry in self.entries())

    def rejects(self) -> Iterator[pa.Table]:
        return (self.with_file(entry, _read) for entry in self.contents.rejects)

    def with_file(self, entry: Entry, use: Callable[[Path], T]) -> T:
        return use(self.path / entry.file)

    @contextmanager
    def writer(self) -> Iterator["Writer"]:
        """Once the new checkpoint is whole, it replaces every other in its folder."""
        try:
            writer = Writer(self.unfinished)
            yield writer
            writer.finish()
        except BaseException:
            shutil.rmtree(self.unfinished, ignore_errors=True)
            raise
        for old in self.path.parent.iterdir():
            if old != self.unfinished:
                shutil.rmtree(old, ignore_errors=True)
        self.unfinished.rename(self.path)
        self._contents, self._trusted = None, True


class Writer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.restart()

    def restart(self) -> None:
        """Discard what has been written."""
        self.contents = Contents()
        self._waiting: list[Reject] = []
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir()

    @property
    def facts(self) -> dict[str, Any]:
        return self.contents.facts

    @property
    def schemas(self) -> list[pa.Schema]:
        return self.contents.schemas

    def add(self, batch: pa.Table) -> None:
        file = f"{len(self.contents.entries):06}.arrow"
        checksum = _write(self._folder / file, batch)
        self.contents.entries.append(Entry(file, len(batch), checksum, self._place_of(batch.schema)))

    def link(self, source: Checkpoint, entry: Entry) -> None:
        """Add a batch of another checkpoint, unchanged and without a copy where the file system allows."""
        file = f"{len(self.contents.entries):06}.arrow"
        source.with_file(entry, partial(_link, self._folder / file))
        self.contents.entries.append(entry._replace(file=file, schema=self._place_of(source.schemas[entry.schema])))

    def reject(self, rejects: Iterable[Reject]) -> None:
        self._waiting += rejects
        if len(self._waiting) >= _REJECTS_PER_FILE:
            self._flush_rejects()

    def finish(self) -> None:
        self._flush_rejects()
        manifest = {
            "batches": self.contents.entries,
            "rejects": self.contents.rejects,
            "schemas": [schema_to_text(schema) for schema in self.schemas],
            "facts": self.facts,
        }
        (self._folder / MANIFEST).write_text(_sealed(json.dumps(manifest)))

    def _flush_rejects(self) -> None:
        if self._waiting:
            file = f"rejects-{len(self.contents.rejects):06}.arrow"
            checksum = _write(self._folder / file, rejects_table(self._waiting))
            self.contents.rejects.append(Entry(file, len(self._waiting), checksum, 0))
            self._waiting = []

    def _place_of(self, schema: pa.Schema) -> int:
        for place in reversed(range(len(self.schemas))):
            if schema.equals(self.schemas[place], check_metadata=True):
                return place
        self.schemas.append(schema)
        return len(self.schemas) - 1


def schema_to_text(schema: pa.Schema) -> str:
    return schema.serialize().to_pybytes().hex()


def schema_from_text(text: str) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(text)))


class _Summing:
    """A file that sums what is written to it."""

    closed = False

    def __init__(self, file: IO[bytes]) -> None:
        self.hasher = xxh3_64()
        self._file = file

    def write(self, data: bytes) -> int:
        self.hasher.update(data)
        return self._file.write(data)


def _write(path: Path, table: pa.Table) -> str:
    with path.open("wb") as file:
        sink = _Summing(file)
        with pa.ipc.new_file(sink, table.schema) as writer:
            writer.write_table(table)
    return sink.hasher.hexdigest()


def _link(new: Path, old: Path) -> None:
    try:
        os.link(old, new)
    except OSError:
        shutil.copyfile(old, new)


def _read(path: Path) -> pa.Table:
    with pa.memory_map(str(path)) as file:
        return pa.ipc.open_file(file).read_all()


def _sealed(manifest: str) -> str:
    return f'{{"checksum": "{xxh3_64(manifest.encode()).hexdigest()}", "checkpoint": {manifest}}}'


def _checksum(path: Path) -> str:
    return xxh3_64(path.read_bytes()).hexdigest()
