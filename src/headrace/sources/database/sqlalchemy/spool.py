"""One scratch file for the rows of all the tables that a session reads."""

import os
import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_128

Batch = list[tuple[Any, ...]]
"""The driver's own values for each column. SQLAlchemy's types would round some, and refuse others."""

_BATCH_BYTES = 4 << 20
_FIRST_BATCH_ROWS = 16
_MOST_BATCH_ROWS = 20_000


class Spool:
    def __init__(self, folder: Path) -> None:
        # The file has no name, so a kill leaves nothing behind and nobody else can write to it.
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115

    def write(self, fetch: Callable[[int], Batch]) -> "Batches":
        """`fetch` is asked for a number of rows, until it gives nothing."""
        content, extents, rows = xxh3_128(), [], _FIRST_BATCH_ROWS
        while batch := fetch(rows):
            content.update(data := pickle.dumps(batch))
            extents.append((self._file.tell(), self._file.write(data)))
            rows = max(1, min(_MOST_BATCH_ROWS, 4 * rows, rows * _BATCH_BYTES // len(data)))
        self._file.flush()
        return Batches(self._file.fileno(), extents, content.hexdigest())

    def close(self) -> None:
        self._file.close()


class Batches:
    """One result in the spool. It can be read many times, and by several threads."""

    def __init__(self, descriptor: int, extents: list[tuple[int, int]], digest: str) -> None:
        self._descriptor, self._extents, self.digest = descriptor, extents, digest

    def __iter__(self) -> Iterator[Batch]:
        return (pickle.loads(os.pread(self._descriptor, size, start)) for start, size in self._extents)


class Result(NamedTuple):
    names: Sequence[str]
    types: Sequence[Any]
    """SQLAlchemy's, as the database declares them. None where it does not."""
    batches: Batches
    dialect: str
    query: str
    """Empty for a table."""
