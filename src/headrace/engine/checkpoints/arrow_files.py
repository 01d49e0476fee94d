"""The Arrow IPC files in a checkpoint's folder."""

from pathlib import Path

import pyarrow as pa

from headrace.arrow.values import ipc_options
from headrace.engine.checkpoints.folder import HashingFile


def write(path: Path, table: pa.Table) -> str:
    """Returns the file's checksum."""
    with path.open("wb") as file:
        sink = HashingFile(file)
        with pa.ipc.new_file(sink, table.schema, options=ipc_options(table)) as writer:
            writer.write_table(table)
    return sink.hasher.hexdigest()


def read(path: Path) -> pa.Table:
    with pa.memory_map(str(path)) as file:
        return pa.ipc.open_file(file).read_all()
