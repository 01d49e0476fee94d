"""Delimited text, as PostgreSQL writes it: a NULL is an empty field, and empty text is `""`."""

from collections.abc import Iterable
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import text_bytes
from headrace.destinations.base import Change
from headrace.destinations.export.layout import Layout
from headrace.destinations.export.text import joined, may_contain, spelled, write_lines


def write(change: Change, layout: Layout, file: IO[bytes], scratch: Path) -> None:
    if layout.header and change.schema.names:
        file.write(text_bytes(_lines((pa.array([name]) for name in change.schema.names), layout.delimiter)).data)
    write_lines(change, file, lambda table: _lines(table.columns, layout.delimiter))


def _lines(columns: Iterable[pa.Array], delimiter: str) -> pa.Array:
    """Format rows as lines. Arrow's CSV writer quotes all text, which breaks tools that split at the delimiter."""
    *cells, last = (_quoted(spelled(column), delimiter).fill_null("") for column in columns)
    return joined(*cells, joined(last, "\n"), between=delimiter)


def _quoted(text: pa.Array, delimiter: str) -> pa.Array:
    needs_quotes = pc.equal(text, "")
    if may_contain(text, delimiter + '"\r\n\\'):
        # Alone on a line, \. ends a COPY.
        needs_quotes = pc.match_substring_regex(text, rf'[\x{ord(delimiter):02x}"\r\n]|^(\\\.)?$')
    if not needs_quotes.true_count:
        return text
    return pc.if_else(needs_quotes, joined('"', pc.replace_substring(text, '"', '""'), '"'), text)
