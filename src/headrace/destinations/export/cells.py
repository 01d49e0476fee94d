"""A sheet's rows as XML. Text is never a formula or a link, and a value that a cell would change is written as text."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xlsxwriter.utility import xl_col_to_name

from headrace.arrow.batches import as_integers, flat
from headrace.arrow.types import TIMESTAMP, sql_type
from headrace.contracts.sql_types import base_type
from headrace.destinations.export.text import controls_in, joined, may_contain, spelled

_MAX_DIGITS = 15
_MAX_EXPONENT = 307
_MICROSECONDS_IN_A_DAY = 86_400_000_000
# Excel counts a 29 February 1900, and has no day before that year.
_DAY_ZERO, _FIRST_DAY, _LAST_DAY = (
    (day - date(1970, 1, 1)).days for day in (date(1899, 12, 30), date(1901, 1, 1), date.max)
)
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\t": "\t", "\n": "\n", "\r": "&#13;"}


def rows_xml(table: pa.Table, first_row: int, styles: Sequence[int]) -> pa.Array:
    """Each row's element. Rows count from 1, and `styles` has the index of each column's format."""
    rows = pa.array(np.arange(first_row, first_row + len(table))).cast(pa.string())
    cells = (
        joined(f'<c r="{xl_col_to_name(place)}', rows, _cells(field, flat(values), style)).fill_null("")
        for place, (field, values, style) in enumerate(zip(table.schema, table.columns, styles, strict=True))
    )
    return joined('<row r="', rows, '">', *cells, "</row>")


def _cells(field: pa.Field, values: pa.Array, style: int) -> pa.Array:
    """Each cell's XML after its address, or NULL for an empty cell."""
    if pa.types.is_boolean(values.type):
        return pc.if_else(values, '" t="b"><v>1</v></c>', '" t="b"><v>0</v></c>')
    cells = joined(f'" s="{style}"><v>' if style else '"><v>', _numbers(field, values), "</v></c>")
    if cells.null_count == values.null_count:
        return cells
    texts = joined('" t="inlineStr"><is><t xml:space="preserve">', _escaped(spelled(values)), "</t></is></c>")
    return pc.coalesce(cells, texts)


def _numbers(field: pa.Field, values: pa.Array) -> pa.Array:
    """Each value as a cell's number, or NULL if no number represents it exactly."""
    if values.type in (pa.date32(), TIMESTAMP):
        return _days(values)
    match base_type(sql_type(field)):
        case "smallint" | "integer" | "bigint" | "numeric":
            text = spelled(values)
            digits = pc.binary_length(pc.ascii_trim(pc.replace_substring(text, ".", ""), "-0"))
            is_in_range = pc.match_substring_regex(text, f"^[-.0-9]{{1,{_MAX_EXPONENT}}}$")
            return pc.if_else(pc.and_(is_in_range, pc.less_equal(digits, _MAX_DIGITS)), text, None)
        case "real" | "double precision":
            size = np.abs(values.cast(pa.float64()).fill_null(0).to_numpy())
            is_in_range = (size == 0) | ((size >= 10.0**-_MAX_EXPONENT) & (size < 10.0 ** (_MAX_EXPONENT + 1)))
            return pc.if_else(is_in_range, spelled(values), None)
    return pa.nulls(len(values), pa.string())


def _days(times: pa.Array) -> pa.Array:
    """Excel's serial day numbers. NULL for a time that is out of range, or finer than a millisecond."""
    ticks_in_a_day = 1 if times.type == pa.date32() else _MICROSECONDS_IN_A_DAY
    days, ticks = np.divmod(as_integers(times).fill_null(_FIRST_DAY * ticks_in_a_day - 1).to_numpy(), ticks_in_a_day)
    misfits = (days < _FIRST_DAY) | (days > _LAST_DAY) | (ticks % 1000 != 0)
    return pa.array(days + ticks / ticks_in_a_day - _DAY_ZERO, mask=misfits).cast(pa.string())


def _escaped(text: pa.Array) -> pa.Array:
    """Escape text for XML. A character that XML cannot hold is `_xHHHH_`, so text of that form is escaped too."""
    if may_contain(text, "_"):
        text = pc.replace_substring_regex(text, "_(x[0-9A-Fa-f]{4})", r"_x005F_\1")
    for character in ("&", "<", ">", *controls_in(text), "\ufffe", "\uffff"):
        if may_contain(text, character):
            text = pc.replace_substring(text, character, _ENTITIES.get(character, f"_x{ord(character):04X}_"))
    return text
