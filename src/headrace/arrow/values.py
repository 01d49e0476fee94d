"""Python values and foreign Arrow types, as the column types that Headrace stores."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from itertools import chain
from json.encoder import encode_basestring
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import flat, table_of
from headrace.arrow.decimals import to_decimal
from headrace.arrow.types import MAX_DECIMAL_DIGITS, SQL_TYPES, TIMESTAMP, TIMESTAMP_UTC, tagged, text_field
from headrace.errors import HeadraceError

Column = tuple[pa.Field, pa.Array]

_STORED_AS = {
    pa.int8(): pa.int16(),
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.large_string(): pa.string(),
    pa.string_view(): pa.string(),
    pa.large_binary(): pa.binary(),
    pa.binary_view(): pa.binary(),
    pa.date64(): pa.date32(),
}


def is_sparse(values: int, cells: int) -> bool:
    """Whether a table is large, and nearly all NULL."""
    return cells > max(100_000, 32 * values)


def ipc_options(table: pa.Table) -> pa.ipc.IpcWriteOptions:
    """Compress only a sparse table, whose NULLs take as much room as values. Others can be read without a copy."""
    cells = len(table) * table.num_columns
    sparse = is_sparse(cells - sum(column.null_count for column in table.columns), cells)
    return pa.ipc.IpcWriteOptions(compression="zstd" if sparse else None, use_threads=False)


def from_records(
    records: Iterable[Mapping[str, Any]],
    keys: Collection[str] = (),
    column: Callable[[str, list[Any]], Column] | None = None,
) -> pa.Table:
    """Dicts as a table. A key that a dict lacks is NULL.

    `keys` are the columns, if the caller knows them, and `column` stands in for `from_python`.
    """
    rows, column = list(records), column or from_python
    keys = keys or dict.fromkeys(chain.from_iterable(rows))
    if not is_sparse(sum(map(len, rows)), len(rows) * len(keys)):
        return table_of(column(str(key), [row.get(key) for row in rows]) for key in keys)
    places = defaultdict(list)
    for place, row in enumerate(rows):
        for key in row:
            places[key].append(place)

    def spread(key: str) -> Column:
        field, values = column(str(key), [rows[place][key] for place in places[key]])
        indices = np.full(len(rows), -1, np.int32)
        indices[places[key]] = np.arange(len(values))
        return field, values.take(pa.array(indices, mask=indices < 0))

    return table_of(map(spread, keys))


def from_python(name: str, values: Sequence[Any]) -> Column:
    """A column of Python values. Nested ones become JSON. A mix of kinds becomes text that is yet to be typed."""
    kinds = set(map(type, values)) - {type(None)}
    if any(issubclass(kind, dict | list | tuple) or kind.__name__ == "ndarray" for kind in kinds):
        return text_field(name, "jsonb"), _texts(values, to_json)
    if kinds == {UUID}:
        return text_field(name, "uuid"), _texts(values, str)
    if kinds <= {Decimal, int} and (Decimal in kinds or any(value and abs(value) >= 2**63 for value in values)):
        return text_field(name, "numeric"), _texts(values, plain_text)
    if not _mixes_times(values, kinds) and not (bool in kinds and len(kinds) > 1) and kinds != {str, bytes}:
        try:
            return from_arrow(name, pa.array(values))
        except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
            pass
    return tagged(pa.field(name, pa.string()), untyped=""), _texts(values, plain_text)


def _mixes_times(values: Sequence[Any], kinds: set[type]) -> bool:
    """Whether times are mixed. Arrow would truncate to a date, read a naive time as UTC, or drop a time's zone."""
    if not any(issubclass(kind, date | time) for kind in kinds):
        return False
    zoned = {getattr(value, "tzinfo", None) is not None for value in values if value is not None}
    same_kind = len(kinds) == 1 or all(issubclass(kind, datetime) for kind in kinds)
    return not same_kind or len(zoned) > 1 or (time in kinds and True in zoned)


def _texts(values: Sequence[Any], spell: Any) -> pa.Array:
    return pa.array([None if value is None else spell(value) for value in values], pa.string())


def plain_text(value: Any) -> str:
    if isinstance(value, Decimal) and abs(value.adjusted()) < 400:
        return format(value, "f")
    return str(value).lower() if isinstance(value, bool) else str(value)


def to_json(value: Any) -> str:
    """JSON in which a Decimal keeps all its digits."""
    if isinstance(value, str):
        return encode_basestring(value)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{to_json(str(key))}: {to_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(to_json, value)) + "]"
    if hasattr(value, "tolist"):
        return to_json(value.tolist())
    if isinstance(value, Decimal) and value.is_finite():
        return str(value)
    if isinstance(value, float) and not math.isfinite(value):
        return f'"{value}"'
    if isinstance(value, bytes):
        return json.dumps("\\x" + value.hex())
    return json.dumps(value, ensure_ascii=False, default=str)


def from_arrow(name: str, values: pa.Array | pa.ChunkedArray) -> Column:
    """A column of any Arrow type, as one that PostgreSQL has."""
    values = flat(values)
    type_ = values.type
    if type_ in SQL_TYPES or pa.types.is_null(type_):
        return pa.field(name, type_), values
    if pa.types.is_dictionary(type_):
        return from_arrow(name, values.dictionary_decode())
    if isinstance(type_, pa.JsonType):
        return text_field(name, "jsonb"), values.storage.cast(pa.string())
    if pa.types.is_nested(type_) or isinstance(type_, pa.UuidType):
        return from_python(name, values.to_pylist(maps_as_pydicts="lossy"))
    if pa.types.is_decimal(type_):
        return _from_decimal(name, values)
    stored = _stored_type(type_)
    if stored is None:
        raise HeadraceError(f"The column {name} has the type {type_}, which cannot be stored.", "Convert it to text.")
    try:
        return pa.field(name, stored), values.cast(stored)
    except pa.ArrowInvalid:
        raise HeadraceError(
            f"The column {name} holds times finer than a microsecond, which PostgreSQL would round.",
            'Round them, as with .dt.round("us"), or convert them to text.',
        ) from None


def _from_decimal(name: str, values: pa.Array) -> Column:
    type_ = values.type
    if type_.precision <= MAX_DECIMAL_DIGITS and 0 <= type_.scale <= type_.precision:
        stored = pa.decimal128(type_.precision, type_.scale)
        return pa.field(name, stored), values.cast(stored)
    text = values.cast(pa.string())
    if pc.any(pc.match_substring(text, "E")).as_py():
        text = _texts(values.to_pylist(), plain_text)
    narrow = to_decimal(text)
    return (text_field(name, "numeric"), text) if narrow is None else (pa.field(name, narrow.type), narrow)


def _stored_type(type_: pa.DataType) -> pa.DataType | None:
    if pa.types.is_timestamp(type_):
        return TIMESTAMP_UTC if type_.tz else TIMESTAMP
    if pa.types.is_time(type_):
        return pa.time64("us")
    if pa.types.is_duration(type_):
        return pa.duration("us")
    if pa.types.is_fixed_size_binary(type_):
        return pa.binary()
    return _STORED_AS.get(type_)
