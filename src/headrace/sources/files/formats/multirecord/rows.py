"""The records of one type, as a pipeline's rows."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.types import tagged
from headrace.contracts.parts import Reject
from headrace.contracts.streams import Deferred, Note, Piece, Rows
from headrace.sources.files.formats.content import Content
from headrace.sources.files.formats.multirecord.fields import integers
from headrace.sources.files.formats.multirecord.records import (
    NO_TYPE,
    PARENT_KEY,
    REASONS,
    Records,
    header,
    read_records,
)
from headrace.sources.files.options import FileOptions


def read(content: Content, options: FileOptions, part: int) -> Iterator[Piece | Deferred]:
    types: set[str] = set()
    for records in read_records(content, options):
        types.update(records.types)
        if options.parent in (None, options.record):  # so that not every pipeline of the file rejects them
            untyped = np.flatnonzero(records.faults == NO_TYPE)
            for line, text in zip(
                records.lines[untyped].tolist(), records.fields.texts(untyped, records.delimiter), strict=True
            ):
                yield Reject(part, line, REASONS[NO_TYPE], text)
        if options.record in records.types:
            yield partial(_rows, records, options, part)
    if options.record not in types:
        others = ", ".join(sorted(filter(None, types))[:20])
        yield Note(f"no record has the type {options.record!r}." + f" Its types are: {others}." * bool(others))


def _rows(records: Records, options: FileOptions, part: int) -> list[Piece]:
    assert options.record is not None
    chosen = np.flatnonzero(records.codes == records.types.index(options.record))
    width = max(2, int(records.fields.counts[chosen].max()))
    columns = [records.fields.values(number, chosen) for number in range(2, width + 1)]
    if options.parent is not None:
        keys = pa.concat_arrays([pa.array([records.key_above], pa.string()), records.keys])
        columns.insert(0, keys.take(records.owners[chosen]))
    # The key is always text, so that it has one type in all of a file's tables.
    schema = pa.schema(
        pa.field(name, pa.string())
        if name == PARENT_KEY
        else tagged(pa.field(name, pa.string()), untyped=records.delimiter.decode())
        for name in header(width, options)
    )
    table = pa.table([pc.if_else(pc.equal(column, ""), None, column) for column in columns], schema)
    lines, faults = records.lines[chosen], records.faults[chosen]
    if not faults.any():
        return [Rows(table, part, integers(lines))]
    good, bad = np.flatnonzero(faults == 0), np.flatnonzero(faults)
    rejects = zip(lines[bad].tolist(), faults[bad].tolist(), table.take(bad).to_pylist(), strict=True)
    return [
        Rows(table.take(good), part, integers(lines[good])),
        *(Reject(part, line, REASONS[fault], original) for line, fault, original in rejects),
    ]
