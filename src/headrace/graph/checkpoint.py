"""A stage's output: a folder of Arrow IPC files and a manifest, renamed into place."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow as pa
from xxhash import xxh3_64

from headrace.basics.batches import rejects_table
from headrace.basics.parallel import in_threads
from headrace.basics.parts import Reject

MANIFEST = "manifest.json"
_REJECTS_PER_FILE = 20_000


class Entry(NamedTuple):
    file: str
    rows: int
    checksum: str
    schema: int
    """Its place among the checkpoint's distinct schemas."""


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._trusted = False

    def is_sound(self) -> bool:
        """Nothing is synced to disk, so a checkpoint of an earlier run is used only if its checksums hold."""
        if not self._trusted:
            with suppress(OSError, ValueError, KeyError, TypeError):
                entries = [*self.entries, *map(Entry._make, self._manifest["rejects"])]
                self._trusted = all(_checksum(self.path / entry.file) == entry.checksum for entry in entries)
        return self._trusted

    @cached_property
    def _manifest(self) -> dict[str, Any]:
        text = (self.path / MANIFEST).read_text()
        if text != _sealed(text[len(_sealed("")) - 1 : -1]):
            raise ValueError("damaged manifest")
        return json.loads(text)["checkpoint"]

    @property
    def facts(self) -> dict[str, Any]:
        """What the stage has to tell the later ones."""
        return self._manifest["facts"]

    @property
    def entries(self) -> list[Entry]:
        return [Entry._make(entry) for entry in self._manifest["batches"]]

    @property
    def rows(self) -> int:
        return sum(entry.rows for entry in self.entries)

    @cached_property
    def schemas(self) -> list[pa.Schema]:
        return [schema_from_text(text) for text in self._manifest["schemas"]]

    def batches(self) -> Iterator[pa.Table]:
        return (_read(self.path / entry.file) for entry in self.entries)

    def rejects(self) -> Iterator[pa.Table]:
        return (_read(self.path / entry[0]) for entry in self._manifest["rejects"])

    @contextmanager
    def writer(self) -> Iterator["Writer"]:
        """Once the new checkpoint is whole, it replaces every other in its folder."""
        unfinished = self.path.with_name("unfinished")
        try:
            writer = Writer(unfinished)
            yield writer
            writer.finish()
        except BaseException:
            shutil.rmtree(unfinished, ignore_errors=True)
            raise
        for old in self.path.parent.iterdir():
            if old != unfinished:
                shutil.rmtree(old, ignore_errors=True)
        unfinished.rename(self.path)
        vars(self).pop("_manifest", None)
        vars(self).pop("schemas", None)
        self._trusted = True


class Writer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.restart()

    def restart(self) -> None:
        """Discard what has been written."""
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir()
        self.facts: dict[str, Any] = {}
        self.schemas: list[pa.Schema] = []
        self._batches: list[Entry] = []
        self._rejects: list[Entry] = []
        self._waiting: list[Reject] = []

    def add(self, batch: pa.Table) -> None:
        file = f"{len(self._batches):06}.arrow"
        self._batches.append(Entry(file, len(batch), _write(self._folder / file, batch), self._place_of(batch.schema)))

    def add_all(self, batches: Iterable[pa.Table]) -> None:
        """Each is written in a thread, while this one makes the next."""
        list(in_threads((partial(self.add, batch) for batch in batches), threads=1))

    def link(self, source: Checkpoint, entry: Entry) -> None:
        """Add a batch of another checkpoint, unchanged and without a copy where the file system allows."""
        file = f"{len(self._batches):06}.arrow"
        try:
            os.link(source.path / entry.file, self._folder / file)
        except OSError:
            shutil.copyfile(source.path / entry.file, self._folder / file)
        self._batches.append(entry._replace(file=file, schema=self._place_of(source.schemas[entry.schema])))

    def reject(self, rejects: Iterable[Reject]) -> None:
        self._waiting += rejects
        if len(self._waiting) >= _REJECTS_PER_FILE:
            self._flush_rejects()

    def finish(self) -> None:
        self._flush_rejects()
        schemas = [schema_to_text(schema) for schema in self.schemas]
        manifest = {"batches": self._batches, "rejects": self._rejects, "schemas": schemas, "facts": self.facts}
        (self._folder / MANIFEST).write_text(_sealed(json.dumps(manifest)))

    def _flush_rejects(self) -> None:
        if self._waiting:
            file = f"rejects-{len(self._rejects):06}.arrow"
            self._rejects.append(
                Entry(file, len(self._waiting), _write(self._folder / file, rejects_table(self._waiting)), 0)
            )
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


def _read(path: Path) -> pa.Table:
    with pa.memory_map(str(path)) as file:
        return pa.ipc.open_file(file).read_all()


def _sealed(manifest: str) -> str:
    return f'{{"checksum": "{xxh3_64(manifest.encode()).hexdigest()}", "checkpoint": {manifest}}}'


def _checksum(path: Path) -> str:
    return xxh3_64(path.read_bytes()).hexdigest()
