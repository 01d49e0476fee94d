"""Numbers as people write them. Each reader gives NULL for text that does not fit."""

import re
from decimal import Decimal
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import text_bounds, text_bytes
from headrace.arrow.decimals import to_decimal
from headrace.quality.reading import ANY_SIGN, PERCENT, Reading

CURRENCY = r"(?:[A-Z]?[A-QS-Z]|[ABE-Z]?R)?\p{Sc}"
"""A currency sign such as US$ or R$. Not DR$ or CR$, since whether a debit is negative depends on the books."""
NO_PERCENT_SIGN = r"^[^%]*[1-9][^%]*$"
"""A non-zero number with no percent sign. Zero is the same with the sign or without."""
_CURRENCY_WORD = r"USD|EUR|GBP|CHF|INR|IDR|JPY|CAD|AUD|Rp\.?|Rs\.?|kr\.?|zł|Kč"
_SPACE = "[ \u00a0\u202f\u2009]"
_MINUS = "[-−–]"
_NOT_FINITE = r"(?i)^[-+]?(?:nan|inf|infinity)$"
# These would pass for grouped digits: a telephone number and an IP address.
_LOOK_ALIKES = r"^(?:\d{3} \d{3} \d{3}|\d{1,3}(?:\.[012]\d\d){3})$"


# The bytes that need the slow path: letters of exponents and currencies, brackets, the typographic minus and the en
# dash.
_NEEDS_PATTERNS = np.array(
    [chr(octet) in "(\x88\x93" or (octet < 128 and chr(octet).isalpha()) for octet in range(256)]
)


def read_integers(text: pa.Array, reading: Reading) -> pa.Array:
    if not reading.style and (exact := _canonical_integers(text)) is not None:
        return exact
    plain = _plain(text, reading)
    if reading.declared:
        plain = pc.replace_substring_regex(_without_exponents(plain), r"(\d)\.0*$", r"\1")
    whole = _matching(plain, r"^-?0*\d{1,19}$").cast(pa.decimal128(19, 0))
    lowest, highest = (pa.scalar(Decimal(limit), whole.type) for limit in (-(2**63), 2**63 - 1))
    return _where(pc.and_(pc.greater_equal(whole, lowest), pc.less_equal(whole, highest)), whole).cast(pa.int64())


def _canonical_integers(text: pa.Array) -> pa.Array | None:
    try:
        text[:8].cast(pa.int64())  # a cast that fails is slow, so let it fail on a few values
        values = text.cast(pa.int64())
    except pa.ArrowInvalid:
        return None
    return values if values.cast(pa.string()).equals(text) else None


def read_decimals(text: pa.Array, reading: Reading) -> pa.Array:
    """Decimals, or their plain text if they exceed Arrow's precision."""
    min_scale = 2 if reading.declared else 0
    if reading.style != "," and _look_plain(text) and (decimals := to_decimal(text, min_scale=min_scale)) is not None:
        return decimals
    plain = _without_exponents(_plain(text, reading))
    if reading.sign == PERCENT:
        plain = pc.if_else(pc.match_substring(text, "%"), _hundredths(plain), plain)
    decimals = to_decimal(plain, min_scale=min_scale)
    return plain if decimals is None else decimals


def _hundredths(plain: pa.Array) -> pa.Array:
    """Divide by 100 by moving the point, so that no digit is lost."""
    padded = pc.replace_substring_regex(plain, r"^(-?)(.+)$", r"\1000\2")
    return pc.replace_substring_regex(padded, r"^(-?)0*(\d+)(\d\d)(?:\.|$)", r"\1\2.\3")


def _look_plain(text: pa.Array) -> bool:
    """Whether Arrow's cast accepts exactly the values that the pattern would. The pattern is several times slower."""
    octets = text_bytes(text)
    if not len(octets) or octets.min() < ord("-") or octets.max() > ord("9"):
        return False
    bounds = text_bounds(text)
    filled = bounds[1:] > bounds[:-1]
    starts, ends = bounds[:-1][filled] - bounds[0], bounds[1:][filled] - bounds[0]
    starts += octets[starts] == ord("-")
    first, second = octets.take(starts, mode="clip"), octets.take(starts + 1, mode="clip")
    is_code = (first == ord("0")) & (second != ord(".")) & (ends > starts + 1)
    return not is_code.any() and octets[ends - 1].min() >= ord("0")


def read_floats(text: pa.Array, reading: Reading) -> pa.Array:
    plain = _plain(text, reading)
    values = plain.cast(pa.float64())
    rounded = pc.greater_equal(pc.abs(values), 2.0**53)
    if pc.any(rounded).as_py():
        changed = [
            large and ("e" not in number.lower() or abs(value) == float("inf")) and Decimal(number) != Decimal(value)
            for large, number, value in zip(rounded.to_pylist(), plain.to_pylist(), values.to_pylist(), strict=True)
        ]
        values = _where(pc.invert(pa.array(changed, pa.bool_())), values)
    if values.null_count > text.null_count:
        values = pc.coalesce(values, _matching(text, _NOT_FINITE).cast(pa.float64()))
    return values


def _plain(text: pa.Array, reading: Reading) -> pa.Array:
    """The numbers that fit the reading, spelled like `-1234.5` or `1.2e+3`."""
    numbers = _matching(text, _pattern(reading.style, reading.sign, reading.declared))
    if not reading.style:
        return pc.utf8_ltrim(numbers, "+") if reading.declared and ord("+") in text_bytes(numbers) else numbers
    if not reading.declared:
        numbers = _where(pc.invert(pc.match_substring_regex(numbers, _LOOK_ALIKES)), numbers)
    octets = text_bytes(numbers)
    is_simple = len(octets) and not _NEEDS_PATTERNS[octets].any()
    numbers = _only_digits(numbers, octets, reading.style) if is_simple else _stripped(numbers, reading)
    if pc.any(pc.ends_with(numbers, "-")).as_py():  # a trailing minus, or the accounting dash for zero
        numbers = pc.replace_substring_regex(pc.replace_substring_regex(numbers, "^-$", "0"), r"^(.+)-$", r"-\1")
    return numbers


def _only_digits(numbers: pa.Array, octets: np.ndarray, mark: str) -> pa.Array:
    """Strip currency signs and group marks. A pass over the bytes is many times faster than a pattern."""
    is_kept = ((octets >= ord("0")) & (octets <= ord("9"))) | (octets == ord("-")) | (octets == ord(mark))
    bounds = text_bounds(numbers)
    kept_before = np.concatenate([np.zeros(1, np.int32), np.cumsum(is_kept, dtype=np.int32)])
    kept = octets[is_kept]
    kept[kept == ord(",")] = ord(".")
    plain = pa.StringArray.from_buffers(len(numbers), pa.py_buffer(kept_before[bounds - bounds[0]]), pa.py_buffer(kept))
    return _where(numbers.is_valid(), plain)


def _stripped(numbers: pa.Array, reading: Reading) -> pa.Array:
    numbers = pc.replace_substring_regex(numbers, "[(−–]", "-")
    signs = f"{CURRENCY}|{_CURRENCY_WORD}|" if reading.sign else ""
    numbers = pc.replace_substring_regex(numbers, rf"{signs}[^-\deE{reading.style}]", "")
    return pc.replace_substring(numbers, ",", ".") if reading.style == "," else numbers


@cache
def _pattern(style: str, sign: str, declared: bool) -> str:
    mark, group = (",", r"\.") if style == "," else (r"\.", ",")
    whole = r"\d+" if declared else r"0|[1-9]\d*"
    if style:
        thousands = "|".join(rf"(?:{between}\d{{3}})+" for between in (group, _SPACE, "['’]"))
        whole += rf"|[1-9]\d{{0,2}}(?:{thousands})|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    # Undeclared, 12E3 is more likely a code than a number.
    exponent = r"[eE][-+]?\d{1,3}"
    bare_exponent = exponent if declared else r"[eE][-+]\d{1,3}"
    number = rf"(?:(?:{whole})?{mark}\d+(?:{exponent})?|(?:{whole})(?:{bare_exponent})?)"
    if not style:
        return f"^{'[-+]' if declared else '-'}?{number}$"
    # Undeclared, (1) and 5- are more likely a footnote and a grade, and +4420 is a telephone number. 5+ is never 5.
    amount = number if declared else rf"(?:{whole}){mark}\d\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+"
    credit = number if declared else rf"(?:{whole}){mark}\d\d?"
    forms = [f"{_MINUS}?{number}", rf"\((?:{amount})\)", f"(?:{amount}){_SPACE}?{_MINUS}", rf"\+{_SPACE}?{credit}"]
    forms += [f"{_MINUS}{_SPACE}(?:{amount})", rf"(?:{whole}){mark}\d\d\+"]
    if sign:
        unit = re.escape(sign) if sign != ANY_SIGN else f"(?:{CURRENCY}{'|' + _CURRENCY_WORD if declared else ''})"
        either, space = f"(?:{_MINUS}|\\+)", f"{_SPACE}*"
        signed = rf"(?:{either}{space}{number}|{number}{space}{_MINUS}|\({number}\))"
        priced = f"(?:{unit}{space}{number}|{number}{space}{unit})"
        forms += [f"(?:{either}{space})?{priced}", f"{priced}{space}{_MINUS}", rf"\({priced}\)"]
        forms += [f"{unit}{space}{signed}", f"{signed}{space}{unit}"]
        forms += [] if sign == PERCENT else [f"{unit}{space}{_MINUS}", f"{_MINUS}{space}{unit}"]
    return f"^(?:{'|'.join(forms)})$"


def _without_exponents(plain: pa.Array) -> pa.Array:
    if text_bytes(plain).max(initial=0) < ord("E"):
        return plain
    return pa.array([number and format(Decimal(number), "f") for number in plain.to_pylist()], pa.string())


def currency_signs(text: pa.Array) -> set[str]:
    found = pc.struct_field(pc.extract_regex(text, f"(?P<sign>{CURRENCY})"), "sign")
    return set(pc.unique(found).drop_null().to_pylist())


def _matching(text: pa.Array, pattern: str) -> pa.Array:
    return _where(pc.match_substring_regex(text, pattern), text)


def _where(keep: pa.Array, values: pa.Array) -> pa.Array:
    return values if keep.false_count == 0 else pc.if_else(keep, values, pa.scalar(None, values.type))
