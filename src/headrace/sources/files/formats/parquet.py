"""Parquet, whose columns keep their types."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from headrace.basics.batches import BATCH_BYTES, table_of
from headrace.basics.errors import HeadraceError
from headrace.basics.types import tag, tagged
from headrace.basics.values import Column, from_arrow
from headrace.sources.base import Piece, Rows
from headrace.sources.files.formats.content import Content, Description, cut_short
from headrace.sources.files.formats.limits import require_few_columns, require_small_expansion
from headrace.sources.files.options import FileOptions

_MOST_CELLS = 500_000


def read(content: Content, options: FileOptions, part: int) -> Iterator[Piece | Description]:
    """A row's line is its number, counted from 1."""
    yield Description({"format": "Parquet"})
    with content.seekable() as stream:
        try:
            file = parquet.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True)
            names = [field.name for field in file.schema_arrow if not _is_row_number(field)]
            require_few_columns(len(names))
            for field in filter(_is_period, file.schema_arrow):
                raise HeadraceError(f"the column {field.name} holds pandas' periods.", "Save it as text or as dates.")
            size = sum(file.metadata.row_group(place).total_byte_size for place in range(file.num_row_groups))
            require_small_expansion(size, content.packed_size)
            rows = min(_MOST_CELLS // max(1, len(names)), BATCH_BYTES * file.metadata.num_rows // max(1, size))
            line = 1
            for batch in file.iter_batches(max(1, rows)) if file.metadata.num_rows else [file.read()]:
                columns = zip(batch.schema.names, batch.columns, strict=True)
                data = table_of(_column(name, values) for name, values in columns if name in names)
                data.validate(full=True)
                yield Rows(data, part, pa.arange(line, line := line + len(batch)))
        except pa.ArrowNotImplementedError as error:
            raise HeadraceError(f"it cannot be read ({error}).", "Save it with simpler types.") from None
        except (pa.ArrowInvalid, OSError, UnicodeError) as error:
            raise cut_short(f" or damaged ({str(error).partition('. ')[0].strip()})") from None


def _is_row_number(field: pa.Field) -> bool:
    """pandas saves an index with no name under such a one. An index of dates or labels is data."""
    return bool(field.name.startswith("__index_level_") and pa.types.is_integer(field.type))


def _is_period(field: pa.Field) -> bool:
    """Without pandas, these read as the count of periods since 1970."""
    return tag(field, "ARROW:extension:name") == "pandas.period" or "pandas.period" in str(field.type)


def _spelled(type_: pa.DataType) -> pa.DataType:
    """A nested type with text for its nanoseconds, which Python's times cannot hold."""
    if pa.types.is_struct(type_):
        return pa.struct([field.with_type(_spelled(field.type)) for field in type_])
    if pa.types.is_map(type_):
        return pa.map_(_spelled(type_.key_type), _spelled(type_.item_type))
    if pa.types.is_nested(type_):
        return pa.large_list(_spelled(type_.value_type))
    return pa.string() if getattr(type_, "unit", "") == "ns" else type_


def _column(name: str, values: pa.Array) -> Column:
    """Times that PostgreSQL would round become text, as they would in a CSV file."""
    if pa.types.is_nested(values.type) and "[ns" in str(values.type):
        values = values.cast(_spelled(values.type))
    try:
        return from_arrow(name, values)
    except HeadraceError:
        if getattr(values.type, "unit", "") != "ns":
            raise
    text = values.cast(pa.string())
    if pa.types.is_duration(values.type):
        text = pc.binary_join_element_wise(text, "ns", " ")
    return tagged(pa.field(name, pa.string()), untyped="plain"), text
