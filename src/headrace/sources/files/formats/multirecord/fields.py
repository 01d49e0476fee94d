"""The offsets of the fields in a block of records. Values are copied only on demand."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from headrace.sources.files.formats.multirecord.framing import BETWEEN, Block

_LF = ord("\n")
_QUOTING_DELIMITERS = b",;\t|"
"""The delimiters that spreadsheets and databases write with quoting. With others, a quote is a plain character."""
_QUOTED = re.compile(rb'"(?<![^\xff\n]")(?:((?:[^"\n]++|"")*+)"(?=[\xff\n])|(?:[^"\n]++|"")*+\n)')


class Unclosed(Exception):
    """The record at this place in its block opens a quote, and does not close it."""


@dataclass(frozen=True)
class Fields:
    data: bytes
    delimiter: bytes
    ends: np.ndarray
    """Where each field ends: at a delimiter, or at its record's LF."""
    first: np.ndarray
    """For each record, the place in `ends` of its first field."""
    last: np.ndarray

    @classmethod
    def of(cls, block: Block) -> "Fields":
        data, delimiter = block.data, block.delimiter
        if delimiter in _QUOTING_DELIMITERS and b'"' in data:
            data, delimiter = _unquoted(data, delimiter), BETWEEN
        octets = np.frombuffer(data, np.uint8)
        is_end = octets == _LF
        is_end |= octets == ord(delimiter)
        ends = np.flatnonzero(is_end)
        last = np.flatnonzero(octets.take(ends) == _LF)
        return cls(data, delimiter, ends, _after(last), last)

    @property
    def counts(self) -> np.ndarray:
        return self.last - self.first + 1

    def types(self) -> pa.Array:
        return slices(self.data, _after(self.ends.take(self.last)), self.ends.take(self.first))

    def values(self, number: int, records: np.ndarray) -> pa.Array:
        """The field `number`, from 2 on, of these records. It is empty in those that are too short."""
        place, last = self.first.take(records) + (number - 1), self.last.take(records)
        stops = self.ends.take(np.minimum(place, last))
        return slices(self.data, np.where(place > last, stops, self.ends.take(place - 1, mode="clip") + 1), stops)

    def texts(self, records: np.ndarray, delimiter: bytes) -> list[str]:
        """The full text of these records, for rejects and messages."""
        stops = self.ends.take(self.last)
        whole = slices(self.data, _after(stops).take(records), stops.take(records)).view(pa.binary())
        return [text.replace(BETWEEN, delimiter).decode() for text in whole.to_pylist()]


def _after(stops: np.ndarray) -> np.ndarray:
    """The start offsets of consecutive spans that end at `stops`."""
    return np.concatenate([[0], stops[:-1] + 1])


def slices(data: bytes, starts: np.ndarray, stops: np.ndarray) -> pa.Array:
    """Spans of `data` as strings. They must be in order and must not overlap."""
    return pieces(data, starts, stops).take(integers(np.arange(0, 2 * len(starts), 2, dtype=np.int32)))


def pieces(data: bytes | np.ndarray, starts: np.ndarray, stops: np.ndarray) -> pa.Array:
    """A zero-copy array with each span at an even index, and the bytes between spans at the odd ones."""
    offsets = np.empty(2 * len(starts) + 1, np.int32)
    offsets[:-1:2], offsets[1::2], offsets[-1] = starts, stops, len(data)
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


def strings(values: list[bytes]) -> pa.Array:
    offsets = np.cumsum([0, *map(len, values)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(values), pa.py_buffer(offsets), pa.py_buffer(b"".join(values)))


def integers(values: np.ndarray) -> pa.Array:
    """An Arrow array, without `pa.array`, whose import of pandas takes as long as splitting two million records."""
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def int32s(values: pa.Array) -> np.ndarray:
    return np.frombuffer(values.buffers()[1], np.int32, len(values), 4 * values.offset)


def _unquoted(data: bytes, delimiter: bytes) -> bytes:
    """The data with BETWEEN for the delimiter, and without the quotes around whole fields."""

    def unquoted(found: re.Match[bytes]) -> bytes:
        if found[1] is None:
            raise Unclosed(data.count(b"\n", 0, found.start()))
        return found[1].replace(b'""', b'"').replace(BETWEEN, delimiter)

    return _QUOTED.sub(unquoted, data.replace(delimiter, BETWEEN))
