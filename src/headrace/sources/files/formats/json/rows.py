"""JSON objects as batches of rows.

Python's parser infers the schema. Arrow's is many times faster, but rounds numbers unless it is given their type, and
reports no line for an error. So Arrow parses the objects after a batch, while they fit its schema.
"""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from headrace.arrow.batches import BATCH_BYTES
from headrace.arrow.decimals import to_decimal
from headrace.arrow.types import tag, tagged
from headrace.arrow.values import from_python, from_records, is_sparse, to_json
from headrace.contracts.parts import Reject
from headrace.contracts.streams import Piece, Rows
from headrace.errors import HeadraceError
from headrace.sources.files.formats.json.scanner import Scanner, Stretch, Value
from headrace.sources.files.formats.limits import require_few_columns

_CELLS_AT_ONCE = 500_000
_SPARSE_CELLS_AT_ONCE = 4_000_000
"""Sparse batches are larger, since each column's fixed cost far exceeds that of its few values."""
_BYTES_AT_ONCE = BATCH_BYTES // 2
_FIRST_BYTES = 64 << 10
_NEVER_ESCAPED = re.compile(r"[\w $%()#:.-]*", re.ASCII)


def batches(values: Iterator[Value], scanner: Scanner, part: int) -> Iterator[Piece]:
    """Batch `values`, which must come from `scanner`: the fast path advances it too."""
    rows: list[dict[str, Any]] = []
    lines: list[int] = []
    keys: dict[str, Any] = {}
    earlier_keys: set[str] = set()
    size, filled, most = 0, 0, _FIRST_BYTES
    for line, value, length, fault in values:
        if fault or not isinstance(value, dict):
            yield Reject(part, line, fault or "the row is not a JSON object", value if fault else to_json(value))
            continue
        rows.append(value)
        lines.append(line)
        keys.update(value)
        require_few_columns(len(keys))
        size, filled, cells = size + length, filled + len(value), len(rows) * len(keys)
        if keys and (size > most or cells > _CELLS_AT_ONCE):
            sparse = is_sparse(filled, cells)
            if sparse and size <= _BYTES_AT_ONCE and cells <= _SPARSE_CELLS_AT_ONCE:
                continue
            data = _table(rows, keys, earlier_keys)
            yield Rows(data, part, pa.array(lines))
            reach = min(_BYTES_AT_ONCE, size * _CELLS_AT_ONCE // cells)
            rows, lines, size, filled, most = [], [], 0, 0, min(2 * most, _BYTES_AT_ONCE)
            if sparse:  # the next objects are unlikely to need these columns
                earlier_keys.update(keys)
                keys = {}
                continue
            while _suits_arrow(data.schema) and (stretch := scanner.stretch(reach)):
                if (alike := _parsed_as(data.schema, stretch)) is None:
                    break
                scanner.skip(stretch)
                yield Rows(alike, part, pa.array(stretch.lines))
    if rows and not keys and not earlier_keys:
        raise HeadraceError("its objects are empty.", "Give each a key for every column.")
    if rows:
        yield Rows(_table(rows, keys, earlier_keys), part, pa.array(lines))


def _table(rows: list[dict[str, Any]], keys: dict[str, Any], earlier_keys: set[str]) -> pa.Table:
    require_few_columns(len(earlier_keys.union(keys)))
    return from_records(rows, keys or [min(earlier_keys)], _column)


def _column(name: str, values: list[Any]) -> tuple[pa.Field, pa.Array]:
    field, array = from_python(name, values)
    if tag(field, "sql") == "numeric" and (decimals := to_decimal(array)) is not None:
        return pa.field(name, decimals.type), decimals
    if pa.types.is_string(field.type) and not field.metadata:  # JSON has numbers, but its dates are strings
        return tagged(field, untyped="json"), array
    return field, array


def _suits_arrow(schema: pa.Schema) -> bool:
    """Whether Arrow can parse this schema: no nested or mixed column, and no decimal under a key that may
    be escaped.
    """
    return all(
        (not field.metadata or tag(field, "untyped") == "json")
        and (not pa.types.is_decimal(field.type) or _NEVER_ESCAPED.fullmatch(field.name))
        for field in schema
    )


def _parsed_as(schema: pa.Schema, stretch: Stretch) -> pa.Table | None:
    """Parse with Arrow. None unless every object is valid, and every value fits its column's type exactly."""
    if len(stretch.lines) * len(schema) > 4 * _CELLS_AT_ONCE:
        return None
    misfits = "|".join(_misfit(field.name, field.type) for field in schema if pa.types.is_decimal(field.type))
    try:
        if misfits and pc.match_substring_regex(pa.scalar(stretch.data), misfits).as_py():
            return None
        data = arrow_json.read_json(
            pa.BufferReader(stretch.data),
            arrow_json.ReadOptions(use_threads=False, block_size=len(stretch.data) + 1),
            arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        data.validate(full=True)
    except pa.ArrowInvalid:
        return None
    return pa.Table.from_arrays(data.columns, schema=schema) if len(data) == len(stretch.lines) else None


def _misfit(key: str, type_: pa.Decimal128Type) -> str:
    """A pattern for the values that Arrow might coerce to this decimal: strings, exponents and extra digits."""
    whole, fraction = type_.precision - type_.scale + 1, type_.scale + 1
    return rf'"{re.escape(key)}"\s*:\s*(?:"|[-\d.]+[eE]|-?\d{{{whole}}}|-?\d+\.\d{{{fraction}}})'
