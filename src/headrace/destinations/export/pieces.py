"""A change's rows, as the formats take them."""

from collections.abc import Iterator

import pyarrow as pa

from headrace.arrow.batches import conform
from headrace.destinations.base import Change


def tables(change: Change, cells: int = 1 << 20) -> Iterator[pa.Table]:
    """The rows with all the columns, in pieces that stay small when their gaps are spelled out."""
    step = cells // max(1, len(change.schema))
    rows = 0
    for batch in change.batches():
        for start in range(0, len(batch), step):
            table = conform(batch.slice(start, step), change.schema)
            change.context.progress.show(f"writing, {(rows := rows + len(table)):,} of {change.rows:,} rows")
            yield table
