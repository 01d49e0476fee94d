"""Slicing a change's rows into tables for the format writers."""

from collections.abc import Iterator

import pyarrow as pa

from headrace.arrow.batches import conform
from headrace.destinations.base import Change


def tables(change: Change, cells: int = 1 << 20) -> Iterator[pa.Table]:
    """The rows with the full schema, in slices of at most `cells`, which stay small with their nulls filled in."""
    step = cells // max(1, len(change.schema))
    rows = 0
    for batch in change.batches():
        for start in range(0, len(batch), step):
            table = conform(batch.slice(start, step), change.schema)
            change.context.progress.show(f"writing, {(rows := rows + len(table)):,} of {change.rows:,} rows")
            yield table
