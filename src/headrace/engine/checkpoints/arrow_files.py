"""The Arrow IPC files in a checkpoint's folder."""

import os
import shutil
from pathlib import Path
from typing import IO

import pyarrow as pa
from xxhash import xxh3_64

from headrace.arrow.values import ipc_options


class _HashingFile:
    """A file that computes the checksum of what is written to it."""

    closed = False

    def __init__(self, file: IO[bytes]) -> None:
        self.hasher = xxh3_64()
        self._file = file

    def write(self, data: bytes) -> int:
        self.hasher.update(data)
        return self._file.write(data)


def write(path: Path, table: pa.Table) -> str:
    """Returns the file's checksum."""
    with path.open("wb") as file:
        sink = _HashingFile(file)
        with pa.ipc.new_file(sink, table.schema, options=ipc_options(table)) as writer:
            writer.write_table(table)
    return sink.hasher.hexdigest()


def link(new: Path, old: Path) -> None:
    """Without a copy, where the file system allows."""
    try:
        os.link(old, new)
    except OSError:
        shutil.copyfile(old, new)


def read(path: Path) -> pa.Table:
    with pa.memory_map(str(path)) as file:
        return pa.ipc.open_file(file).read_all()


def checksum(path: Path) -> str:
    return xxh3_64(path.read_bytes()).hexdigest()
