"""Exact numbers: from their text to Arrow's decimals."""

import pyarrow as pa
import pyarrow.compute as pc

USUAL_WHOLE_DIGITS = 12


def scales(text: pa.Array) -> pa.Array:
    """The digits after the point in each number, which has no exponent."""
    point = pc.find_substring(text, ".")
    return pc.if_else(pc.less(point, 0), 0, pc.subtract(pc.subtract(pc.binary_length(text), point), 1))


def to_decimal(text: pa.Array, *, min_scale: int = 0, max_digits: int = 38) -> pa.Array | None:
    """Numbers like `-12.50` as decimals that hold every digit. None if they need too many, or one is not finite."""
    places = scales(text)
    scale = max(min_scale, pc.max(places).as_py() or 0)
    precision = (pc.max(pc.subtract(pc.binary_length(text), places)).as_py() or 1) + scale
    if precision > max_digits:
        return None
    # One type for all the batches of a column, as far as may be.
    precision = max(precision, min(USUAL_WHOLE_DIGITS + scale, max_digits, 38))
    try:
        return text.cast((pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale))
    except pa.ArrowInvalid:
        return None
