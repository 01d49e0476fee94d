"""Exact numbers: from their text to Arrow's decimals."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import text_bounds, text_bytes
from headrace.arrow.types import MAX_DECIMAL_DIGITS

USUAL_WHOLE_DIGITS = 12


def most_digits(text: pa.Array) -> tuple[int, int]:
    """The most digits before and after the point, in numbers with no exponent. A sign and the point count as before."""
    lengths, places = _lengths_and_scales(text)
    return int((lengths - places).max(initial=1)), int(places.max(initial=0))


def without_end_zeros(text: pa.Array) -> pa.Array:
    """`1.50` as `1.5`, and `2.00` as `2`."""
    return pc.replace_substring_regex(text, r"(\.\d*[1-9])0+$|\.0+$", r"\1")


def has_one_scale(text: pa.Array) -> bool:
    places = _lengths_and_scales(text)[1]
    return bool((places == places[:1]).all())


def _lengths_and_scales(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    text = text.drop_null() if text.null_count else text
    if not len(text):
        return np.zeros(0, int), np.zeros(0, int)
    bounds = text_bounds(text)
    ends, points = bounds[1:] - bounds[0], np.flatnonzero(text_bytes(text) == ord("."))
    rows = slice(None) if len(points) == len(text) else np.searchsorted(ends, points, side="right")
    places = np.zeros(len(text), int)
    places[rows] = ends[rows] - points - 1
    return bounds[1:] - bounds[:-1], places


def to_decimal(text: pa.Array, *, min_scale: int = 0) -> pa.Array | None:
    """Numbers like `-12.50` as decimals that hold every digit. None if they need too many, or one is not finite."""
    whole, scale = most_digits(text)
    scale = max(scale, min_scale)
    precision = whole + scale
    if precision > MAX_DECIMAL_DIGITS:
        return None
    # Pad the precision, so that a column's batches usually get the same type.
    precision = max(precision, min(USUAL_WHOLE_DIGITS + scale, MAX_DECIMAL_DIGITS))
    try:
        return text.cast(pa.decimal128(precision, scale))
    except pa.ArrowInvalid:
        return None
