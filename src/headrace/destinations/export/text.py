"""What the text formats share: formatting values as text, and writing lines in order."""

from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import as_text, flat, text_bytes
from headrace.destinations.base import Change
from headrace.destinations.export.pieces import tables
from headrace.system.threads import in_threads


def spelled(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The values as text, with no exponent in a decimal."""
    text = as_text(values)
    if pa.types.is_decimal(values.type) and may_contain(text, "E"):
        return pa.array([value and format(Decimal(value), "f") for value in text.to_pylist()], pa.string())
    return text


def may_contain(text: pa.Array, characters: str) -> bool:
    """Whether any value may contain one of these characters. Scans the buffer, far faster than value by value."""
    octets = text_bytes(text)
    return any((octets == character.encode()[0]).any() for character in characters)


def controls_in(text: pa.Array) -> list[str]:
    """The control characters that the values may contain."""
    octets = text_bytes(text)
    return list(map(chr, np.unique(octets[octets < ord(" ")]).tolist()))


def joined(*pieces: pa.Array | str, between: str = "") -> pa.Array:
    """Concatenate each row's pieces. The result is NULL if any piece is."""
    return flat(pc.binary_join_element_wise(*pieces, between))


def write_lines(change: Change, file: IO[bytes], lines_of: Callable[[pa.Table], pa.Array]) -> None:
    for lines in in_threads(partial(lines_of, table) for table in tables(change)):
        file.write(text_bytes(lines).data)
