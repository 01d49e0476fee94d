"""Null words: text that stands for a missing value."""

from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import LINE, PART, flat, table_of, text_bytes
from headrace.arrow.types import tag

_USUAL_WORDS = ["null", "\\n", "n/a", "#n/a"]


def usual_nulls(text: pa.Array) -> pa.Array | None:
    """Which values of trimmed text are NULL, \\N, N/A or #N/A, in any case. None when none is."""
    octets = text_bytes(text)
    highest = octets.max(initial=0)
    if not any(highest >= letter and letter in octets for letter in b"Nn"):  # far cheaper than comparing words
        return None
    gaps = pc.is_in(pc.ascii_lower(text), pa.array(_USUAL_WORDS))
    return gaps if gaps.true_count else None


def named_nulls(field: pa.Field, values: pa.Array, words: Sequence[str]) -> pa.Array | None:
    """Which values are one of the words of the option `null`. A word such as -999 also matches a typed number."""
    if not words or field.name in (PART, LINE) or tag(field, "sql") == "jsonb":
        return None
    if pa.types.is_string(field.type):
        values = pc.utf8_trim_whitespace(values)
    elif not any(is_(field.type) for is_ in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)):
        return None
    wanted = []
    for word in words:
        with suppress(pa.ArrowInvalid):
            wanted.append(pa.scalar(word.strip()).cast(field.type))
    gaps = pc.is_in(values, pa.array(wanted, field.type))
    return gaps if gaps.true_count else None


def without(values: pa.Array, gaps: pa.Array | None) -> pa.Array:
    return values if gaps is None else pc.if_else(gaps, pa.scalar(None, values.type), values)


def without_named_nulls(batch: pa.Table, words: Sequence[str]) -> pa.Table:
    if not words:
        return batch
    columns = zip(batch.schema, map(flat, batch.columns), strict=True)
    return table_of((field, without(values, named_nulls(field, values, words))) for field, values in columns)
