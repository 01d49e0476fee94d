"""Parquet, with each column's own type."""

from pathlib import Path
from typing import IO

import pyarrow as pa
from pyarrow import parquet

from headrace.arrow.batches import conform, flat
from headrace.arrow.decimals import to_decimal
from headrace.arrow.types import is_numeric_text, wider
from headrace.destinations.base import Change
from headrace.destinations.export.layout import Layout
from headrace.destinations.export.pieces import tables


def write(change: Change, layout: Layout, file: IO[bytes], scratch: Path) -> None:
    schema = pa.schema((field.name, _stored_type(field, change)) for field in change.schema)
    with parquet.ParquetWriter(file, schema) as writer:
        for table in tables(change):
            writer.write_table(conform(table, schema))


def _stored_type(field: pa.Field, change: Change) -> pa.DataType:
    """A column's Parquet type. A numeric held as text becomes a decimal, if one holds all its values."""
    if not is_numeric_text(field):
        return field.type
    widest = pa.field(field.name, pa.decimal128(1, 0))
    for batch in change.batches():
        decimals = to_decimal(flat(conform(batch, pa.schema([field]))[0]))
        widest = None if decimals is None else wider(widest, widest.with_type(decimals.type))
        if widest is None or not pa.types.is_decimal(widest.type):
            return field.type
    return widest.type
