"""Spooling rows that cannot be interpreted until the end of their file is read."""

import pickle
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import IO, Generic, TypeVar

Row = TypeVar("Row")

_BYTES_AT_ONCE = 256 << 10


def spool_file() -> IO[bytes]:
    """An anonymous temporary file, which stays in memory while it is small."""
    return SpooledTemporaryFile(4 * _BYTES_AT_ONCE)


class Spool(Generic[Row]):
    """An append-only list that spills to `file`, which several spools may share."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._places: list[int] = []
        self._rows: list[Row] = []
        self._size = 0

    def add(self, row: Row, size: int) -> None:
        self._rows.append(row)
        self._size += size
        if self._size > _BYTES_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        if self._rows:
            self._places.append(self._file.seek(0, 2))
            pickle.dump(self._rows, self._file)
            self._rows, self._size = [], 0

    def __iter__(self) -> Iterator[Row]:
        for place in self._places:
            self._file.seek(place)
            yield from pickle.load(self._file)
        yield from self._rows
