"""Pairing stored rows with staged rows by their hashes, as multisets and in bounded memory."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np

# One row of a binary COPY of (hash, part, ctid), where each value follows its length.
_WIRE = np.dtype(
    {"names": ["hash", "part", "page", "slot"], "formats": [">u8", ">i8", ">u4", ">u2"], "offsets": [6, 18, 30, 34]}
)
_HEADER_BYTES = 19
_ROW = np.dtype([("hash", "u8"), ("part", "i8"), ("place", "i8")])
ROWS_IN_MEMORY = 500_000
_SPREAD = np.uint64(0x9E3779B97F4A7C15)


class Difference(NamedTuple):
    """Arrays of rows, each with its `part` and its `place`, which is its page times 65,536 plus its slot."""

    removed: np.ndarray
    added: np.ndarray
    moved: np.ndarray
    """Stored rows that now belong to another part, with the new part."""


def differences(stored: IO[bytes], staged: IO[bytes], scratch: Path) -> Iterator[Difference]:
    """Compare two files of binary COPY, one hash bucket at a time."""
    buckets = 1 + max(file.seek(0, 2) for file in (stored, staged)) // (_WIRE.itemsize * ROWS_IN_MEMORY)
    with TemporaryFile(dir=scratch) as old_spill, TemporaryFile(dir=scratch) as new_spill:
        for old, new in zip(_buckets(stored, buckets, old_spill), _buckets(staged, buckets, new_spill), strict=True):
            # Pair rows within their part first, so that a duplicate in another part does not move them.
            same_old, same_new = _pairs(*(rows["hash"] + rows["part"].astype("u8") * _SPREAD for rows in (old, new)))
            old, new = np.delete(old, same_old), np.delete(new, same_new)
            from_old, to_new = _pairs(old["hash"], new["hash"])
            moved = old[from_old]
            moved["part"] = new["part"][to_new]
            yield Difference(np.delete(old, from_old), np.delete(new, to_new), moved)


def _pairs(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions in both arrays of equal keys, each key paired at most once."""
    left_order, right_order = np.argsort(left), np.argsort(right)
    left, right = left[left_order], right[right_order]
    duplicates_before = np.arange(len(left)) - np.searchsorted(left, left)
    partner = np.searchsorted(right, left) + duplicates_before
    found = partner < len(right)
    found[found] = right[partner[found]] == left[found]
    return left_order[found], right_order[partner[found]]


def _buckets(file: IO[bytes], count: int, spill: IO[bytes]) -> Iterator[np.ndarray]:
    if count == 1:
        yield np.concatenate([np.empty(0, _ROW), *_chunks(file)])
        return
    bounds = []
    for rows in _chunks(file):
        bucket = (rows["hash"] >> np.uint64(32)) * np.uint64(count) >> np.uint64(32)
        starts = np.concatenate([[0], np.cumsum(np.bincount(bucket.astype(np.int64), minlength=count))])
        bounds.append(spill.tell() + starts * _ROW.itemsize)
        spill.write(rows[np.argsort(bucket.astype(np.uint16), kind="stable")].data)
    for number in range(count):
        pieces = [np.empty(0, _ROW)]
        for starts in bounds:
            spill.seek(starts[number])
            pieces.append(np.frombuffer(spill.read(starts[number + 1] - starts[number]), _ROW))
        yield np.concatenate(pieces)


def _chunks(file: IO[bytes]) -> Iterator[np.ndarray]:
    file.seek(_HEADER_BYTES)
    while len(data := file.read(_WIRE.itemsize * ROWS_IN_MEMORY)) >= _WIRE.itemsize:
        wire = np.frombuffer(data, _WIRE, len(data) // _WIRE.itemsize)
        rows = np.empty(len(wire), _ROW)
        rows["hash"], rows["part"] = wire["hash"], wire["part"]
        rows["place"] = wire["page"].astype("i8") << 16 | wire["slot"]
        yield rows
