"""Parquet, whose columns keep their types."""

from collections.abc import Iterator

import pyarrow as pa
from pyarrow import parquet

from headrace.basics.batches import BATCH_BYTES, table_of
from headrace.basics.errors import HeadraceError
from headrace.basics.values import from_arrow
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
            # pandas saves the row numbers of a filtered frame under such a name.
            names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
            require_few_columns(len(names))
            size = sum(file.metadata.row_group(place).total_byte_size for place in range(file.num_row_groups))
            require_small_expansion(size, content.packed_size)
            rows = min(_MOST_CELLS // max(1, len(names)), BATCH_BYTES * file.metadata.num_rows // max(1, size))
            line = 1
            for batch in file.iter_batches(max(1, rows)) if file.metadata.num_rows else [file.read()]:
                columns = zip(batch.schema.names, batch.columns, strict=True)
                data = table_of(from_arrow(name, values) for name, values in columns if name in names)
                data.validate(full=True)
                yield Rows(data, part, pa.arange(line, line := line + len(batch)))
        except pa.ArrowNotImplementedError as error:
            raise HeadraceError(f"it cannot be read ({error}).", "Save it with simpler types.") from None
        except (pa.ArrowInvalid, OSError, UnicodeError) as error:
            raise cut_short(f" or damaged ({str(error).partition('. ')[0].strip()})") from None
