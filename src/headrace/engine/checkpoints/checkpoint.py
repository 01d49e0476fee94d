"""A checkpoint of Arrow batches, with one IPC file for each."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from headrace.arrow.batches import even_batches, is_same, rejects_table
from headrace.contracts.parts import Reject
from headrace.engine.checkpoints import arrow_files
from headrace.engine.checkpoints.folder import File, StageFolder, link, write_manifest
from headrace.engine.checkpoints.folder import Steps as Steps

_REJECTS_PER_FILE = 20_000
_BYTES_WORTH_SHARING = 500_000


class Entry(NamedTuple):
    """A batch."""

    files: list[File]
    """Each column is in the first that has it. Any further ones are the earlier stages' files of the same rows."""
    rows: int
    schema: int
    """An index into the checkpoint's distinct schemas."""


@dataclass
class Contents:
    entries: list[Entry] = field(default_factory=list)
    rejects: list[File] = field(default_factory=list)
    schemas: list[pa.Schema] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)


class Checkpoint(StageFolder):
    _contents: Contents | None = None

    def files(self) -> list[File]:
        return [*(file for entry in self.entries() for file in entry.files), *self.contents.rejects]

    @property
    def contents(self) -> Contents:
        self._contents = self._contents or self._read_manifest()
        return self._contents

    def _read_manifest(self) -> Contents:
        manifest = self.manifest()
        return Contents(
            [Entry(list(map(File._make, files)), rows, schema) for files, rows, schema in manifest["batches"]],
            list(map(File._make, manifest["rejects"])),
            list(map(schema_from_text, manifest["schemas"])),
            manifest["facts"],
        )

    @property
    def is_whole(self) -> bool:
        """False while batches are still being added."""
        return True

    @property
    def facts(self) -> dict[str, Any]:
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
        return map(self.batch, self.entries())

    def batch(self, entry: Entry) -> pa.Table:
        tables, schema = [self.with_file(file, arrow_files.read) for file in entry.files], self.schemas[entry.schema]
        if tables[0].schema.equals(schema, check_metadata=True):
            return tables[0]
        columns = {name: table[name] for table in reversed(tables) for name in table.schema.names}
        return pa.Table.from_arrays([columns[name] for name in schema.names], schema=schema)

    def rejects(self) -> Iterator[pa.Table]:
        return (self.with_file(file, arrow_files.read) for file in self.contents.rejects)

    @contextmanager
    def writer(self) -> Iterator["Writer"]:
        with self.replacing() as folder:
            writer = Writer(folder)
            yield writer
            writer.finish()
        self._contents = None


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
        self._enter([self._written(self._name(0), batch)], len(batch), batch.schema)

    def add_result(self, source: Checkpoint, entry: Entry, result: pa.Table) -> None:
        """Add what a stage has made of a batch of `source`. The columns that it left alone are not written again."""
        given = source.batch(entry)
        names = set(given.schema.names).intersection(result.schema.names)
        shared = [name for name in names if is_same(given[name], result[name])]
        if given.select(shared).get_total_buffer_size() < _BYTES_WORTH_SHARING:
            for batch in even_batches([result]):
                self.add(batch)
            return
        own = [self._written(self._name(0), result.drop_columns(shared))] if len(shared) < result.num_columns else []
        self._enter([*own, *self._linked(source, entry, len(own))], len(result), result.schema)

    def link(self, source: Checkpoint, entry: Entry) -> None:
        """Add a batch of another checkpoint, unchanged."""
        self._enter(self._linked(source, entry, 0), entry.rows, source.schemas[entry.schema])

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
        write_manifest(self._folder, manifest)

    def _flush_rejects(self) -> None:
        if self._waiting:
            name = f"rejects-{len(self.contents.rejects):06}.arrow"
            self.contents.rejects.append(self._written(name, rejects_table(self._waiting)))
            self._waiting = []

    def _name(self, depth: int) -> str:
        return f"{len(self.contents.entries):06}{'.earlier' * depth}.arrow"

    def _written(self, name: str, table: pa.Table) -> File:
        return File(name, arrow_files.write(self._folder / name, table))

    def _linked(self, source: Checkpoint, entry: Entry, depth: int) -> list[File]:
        links = [file._replace(name=self._name(depth + place)) for place, file in enumerate(entry.files)]
        for file, new in zip(entry.files, links, strict=True):
            source.with_file(file, partial(link, self._folder / new.name))
        return links

    def _enter(self, files: list[File], rows: int, schema: pa.Schema) -> None:
        self.contents.entries.append(Entry(files, rows, self._place_of(schema)))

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
