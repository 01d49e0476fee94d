"""The reader behind `Files(record=...)` and `headrace split`: each record's type, its parent, and its line."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace.errors import HeadraceError, nearest
from headrace.sources.files.formats.content import Content
from headrace.sources.files.formats.limits import MAX_COLUMNS
from headrace.sources.files.formats.multirecord.fields import Fields, Unclosed, int32s
from headrace.sources.files.formats.multirecord.framing import BETWEEN, Block, blocks
from headrace.sources.files.formats.text import wrong_encoding
from headrace.sources.files.options import FileOptions
from headrace.system.threads import in_threads

MAX_TYPES = 1_000
MAX_TYPE_BYTES = 32
PARENT_KEY = "parent_key"

BLANK, NO_TYPE, NO_PARENT, NO_KEY = 1, 2, 3, 4
REASONS = {
    NO_TYPE: "the first field is not a record type",
    NO_PARENT: "no parent record is above it",
    NO_KEY: "the parent record has no key",
}


@dataclass(frozen=True)
class Records:
    """A block's records. Each NumPy array has one value for each record."""

    fields: Fields
    delimiter: bytes
    """The file's own delimiter."""
    types: list[str]
    codes: np.ndarray
    """The index of each record's type in `types`."""
    faults: np.ndarray
    """0, BLANK, or one of the REASONS."""
    owners: np.ndarray
    """Each record's parent in the block, counted from 1. 0 is the last parent before the block."""
    keys: pa.Array
    """The keys of the block's parents."""
    lines: np.ndarray
    key_above: str | None = None


def header(width: int, options: FileOptions) -> list[str]:
    """The names of the columns for records of `width` fields."""
    return [PARENT_KEY] * (options.parent is not None) + [f"field_{number}" for number in range(2, width + 1)]


def read_records(content: Content, options: FileOptions) -> Iterator[Records]:
    line, key = 1, None
    types: set[str] = set()
    for block, records in in_threads(partial(_parsed, block, options) for block in blocks(content, options)):
        if isinstance(records, Exception):
            raise _explained(records, line)
        lines = records.lines + line if block.lines is None else block.lines
        line += len(lines)
        types.update(records.types)
        _require_limits(records, lines, types)
        if options.parent is not None and not (key and key.strip()):
            records.faults[(records.owners == 0) & (records.faults == 0)] = NO_PARENT if key is None else NO_KEY
        yield replace(records, lines=lines, key_above=key)
        key = records.keys[-1].as_py() if len(records.keys) else key
    if options.parent is not None and key is None and (found := list(filter(_is_type, types))):
        raise HeadraceError(
            f"it has no record of the parent type {options.parent!r}.",
            f"{nearest(options.parent, found)} Fix parent= (--parent).",
        )


def _parsed(block: Block, options: FileOptions) -> tuple[Block, Records | Unclosed | UnicodeDecodeError]:
    """Parse a block. An error is returned, not raised, as its line is unknown until earlier blocks are parsed."""
    try:
        if block.delimiter != BETWEEN and not block.data.isascii():
            block.data.decode()
        fields = Fields.of(block)
    except (Unclosed, UnicodeDecodeError) as cause:
        return block, cause
    encoded = fields.types().dictionary_encode()
    spellings = [spelling.strip() for spelling in encoded.dictionary.to_pylist()]
    places = {name: place for place, name in enumerate(dict.fromkeys(spellings))}
    codes = np.array([places[name] for name in spellings], np.int32).take(int32s(encoded.indices))
    faults = np.array([0 if _is_type(name) else NO_TYPE for name in places], np.uint8).take(codes)
    delimiter = block.delimiter.replace(BETWEEN, b",")
    if "" in places:
        untyped = np.flatnonzero(codes == places[""])
        padding = " \t" + delimiter.decode()
        faults[untyped[[not text.strip(padding) for text in fields.texts(untyped, delimiter)]]] = BLANK
    is_parent = codes == (-1 if options.parent is None else places.get(options.parent, -1))
    owners = np.cumsum(is_parent, dtype=np.int32)
    keys = fields.values(options.key_field or 2, np.flatnonzero(is_parent))
    if not (sizes := int32s(pc.binary_length(pc.utf8_trim_whitespace(keys)))).all():
        faults[np.concatenate([[False], sizes == 0]).take(owners) & (faults == 0)] = NO_KEY
    return block, Records(fields, delimiter, list(places), codes, faults, owners, keys, np.arange(len(codes)))


def _is_type(name: str) -> bool:
    return 0 < len(name.encode()) <= MAX_TYPE_BYTES and name.isprintable()


def _require_limits(records: Records, lines: np.ndarray, types: set[str]) -> None:
    if len(types) > MAX_TYPES:
        raise HeadraceError(
            f"its first field has over {MAX_TYPES:,} different values, so it is not a record type.",
            "Check the delimiter, and that this is a file of mixed records.",
        )
    counts = records.fields.counts
    if counts.max() > MAX_COLUMNS:
        raise HeadraceError(
            f"the record at line {lines[counts.argmax()]} has more than the limit of {MAX_COLUMNS:,} fields.",
            "Check how its records end.",
        )


def _explained(fault: Unclosed | UnicodeDecodeError, first_line: int) -> HeadraceError:
    if isinstance(fault, UnicodeDecodeError):
        return wrong_encoding(fault, first_line)
    return HeadraceError(
        f"a quote in line {first_line + fault.args[0]} is not closed.",
        "Close it. In a file of mixed records, a value cannot span lines.",
    )
