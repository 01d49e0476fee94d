"""A Parquet file as batches of rows."""

from collections.abc import Iterator
from functools import partial
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from headrace.arrow.batches import BATCH_BYTES, table_of
from headrace.arrow.types import tag, tagged
from headrace.arrow.values import Column, from_arrow
from headrace.contracts.names import distinct_headers
from headrace.contracts.streams import Note, Piece, Rows
from headrace.errors import HeadraceError
from headrace.sources.files.formats.content import Content, Description, cut_short
from headrace.sources.files.formats.limits import require_few_columns, require_small_expansion
from headrace.sources.files.formats.parquet.pandas_metadata import pandas_metadata
from headrace.sources.files.formats.parquet.times import int96_unit, require_gregorian
from headrace.sources.files.options import FileOptions

_MOST_CELLS = 500_000
_NOT_A_TIME = -(2**63)
"""NumPy's NaT, which some writers store as a plain integer."""


def read(content: Content, options: FileOptions, part: int) -> Iterator[Piece | Description]:
    """Read a Parquet file. A row's line is its number, counted from 1."""
    yield Description({"format": "Parquet"})
    with content.seekable() as stream:
        try:
            opened = partial(_opened, stream)
            file = opened("ns")
            require_small_expansion(_size(file), content.packed_size)
            _require_known_types(file)
            if (unit := int96_unit(file, opened)) != "ns":
                file = opened(unit)
            require_gregorian(file)
            yield from _rows(file, part)
        except OverflowError:
            raise HeadraceError("it has a date or time that is out of range.", "Save that column as text.") from None
        except pa.ArrowNotImplementedError as error:
            raise HeadraceError(f"it cannot be read ({error}).", "Save it with simpler types.") from None
        except (pa.ArrowInvalid, OSError, UnicodeError) as error:
            raise cut_short(f" or damaged ({str(error).partition('. ')[0].strip()})") from None


def _opened(stream: IO[bytes], int96_unit: str) -> parquet.ParquetFile:
    return parquet.ParquetFile(
        stream,
        buffer_size=1 << 16,
        pre_buffer=False,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit=int96_unit,
    )


def _size(file: parquet.ParquetFile) -> int:
    return sum(file.metadata.row_group(place).total_byte_size for place in range(file.num_row_groups))


def _rows(file: parquet.ParquetFile, part: int) -> Iterator[Piece]:
    count = file.metadata.num_rows
    pandas = pandas_metadata(file.schema_arrow, file.metadata.metadata or {}, count)
    yield from map(Note, pandas.notes)
    kept = {
        place: loaded
        for place, name in enumerate(file.schema_arrow.names)
        if (loaded := pandas.names.get(name, name)) is not None
    }
    names = [*kept.values(), *pandas.ranges]
    names = distinct_headers(names) if pandas.names or pandas.ranges else names
    require_few_columns(len(names))
    rows = min(_MOST_CELLS // max(1, len(names)), BATCH_BYTES * count // max(1, _size(file)))
    done = 0
    for batch in file.iter_batches(max(1, rows)) if count else [file.read()]:
        columns = [batch.column(place) for place in kept]
        for whole in pandas.ranges.values():
            steps = whole[done : done + len(batch)]
            columns.append(pa.arange(steps.start, steps.stop, steps.step))
        data = table_of(_column(*each, each[0] in pandas.durations) for each in zip(names, columns, strict=True))
        data.validate(full=True)
        yield Rows(data, part, pa.arange(done + 1, (done := done + len(batch)) + 1))


def _require_known_types(file: parquet.ParquetFile) -> None:
    for field in filter(_is_period, file.schema_arrow):
        raise HeadraceError(f"the column {field.name} holds pandas' periods.", "Save it as text or as dates.")
    for column in map(file.schema.column, range(len(file.schema))):
        if column.converted_type == "INTERVAL":  # Arrow gives its twelve bytes
            raise HeadraceError(f"the column {column.path} holds intervals.", "Save it as text or as seconds.")


def _is_period(field: pa.Field) -> bool:
    """Whether the field is a pandas period, which Arrow alone reads as a count since 1970."""
    return tag(field, "ARROW:extension:name") == "pandas.period" or "pandas.period" in str(field.type)


def _spelled(type_: pa.DataType) -> pa.DataType:
    """The nested type with strings for its nanosecond times, which Python's times cannot hold."""
    if pa.types.is_struct(type_):
        return pa.struct([field.with_type(_spelled(field.type)) for field in type_])
    if pa.types.is_map(type_):
        return pa.map_(_spelled(type_.key_type), _spelled(type_.item_type))
    if pa.types.is_nested(type_):
        return pa.large_list(_spelled(type_.value_type))
    return pa.string() if getattr(type_, "unit", "") == "ns" else type_


def _without_placeholders(times: pa.Array) -> pa.Array:
    numbers = times.cast(pa.int64())
    if pc.min(numbers).as_py() != _NOT_A_TIME:
        return times
    return pc.if_else(pc.equal(numbers, _NOT_A_TIME), None, times)


def _column(name: str, values: pa.Array, is_duration: bool) -> Column:
    """Convert one column. Times that PostgreSQL would round become text, as they would in a CSV file."""
    if is_duration and pa.types.is_time64(values.type):
        values = values.cast(pa.int64()).cast(pa.duration(values.type.unit))
    if pa.types.is_timestamp(values.type) or pa.types.is_duration(values.type):
        values = _without_placeholders(values)
    if pa.types.is_nested(values.type) and "[ns" in str(values.type):
        values = values.cast(_spelled(values.type))
    try:
        return from_arrow(name, values)
    except HeadraceError:
        if (unit := getattr(values.type, "unit", "")) in ("s", "ms"):
            raise OverflowError from None
        if unit != "ns":
            raise
    text = values.cast(pa.string())
    if pa.types.is_duration(values.type):
        text = pc.binary_join_element_wise(text, "ns", " ")
    return tagged(pa.field(name, pa.string()), untyped="plain"), text
