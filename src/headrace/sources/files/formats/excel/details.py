"""The details of a sheet that calamine does not report: number formats, merged cells and formulas."""

import re
from dataclasses import dataclass, field
from decimal import Decimal

from headrace.sources.files.formats.excel.formulas import Formulas

Span = tuple[tuple[int, int], tuple[int, int]]
"""The row and the column of a first and a last cell. Here and below they count from 0."""

SHOWN_CODE = re.compile(r"(?:[A-Z]{1,5}-?)?0\d[\d /-]*|[A-Z]{1,5}-?\d+|\d+(?:-\d+)+")
"""A number that its format shows as a code, such as `00123` or `AB-17`."""
_DECORATION = re.compile(r'\[\$-\w+\]|;@$|["\\]')
_FRACTION = re.compile(r"[0#]/[0#]")
_MASK = re.compile(r"(?:[A-Z]{1,5}-?)?0[0# /-]*[0#]")


@dataclass
class Details:
    masks: dict[int, dict[int, str]] = field(default_factory=dict)
    """The number format, by row and column, of each number that is shown as a code."""
    merged: list[Span] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    formulas: Formulas = field(default_factory=Formulas)


def number_text(value: float) -> str:
    """A number's text with every digit, except floating-point noise: 0.1 + 0.2 is 0.3, as the sheet shows it."""
    if value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    text = repr(value)
    if len(text) > 16 and (short := f"{value:.12g}") == f"{value:.15g}":
        text = short
    return format(Decimal(text), "f").removesuffix(".0") if "e" in text or abs(value) >= 1e15 else text


def mask_of(number_format: str) -> str:
    """`00000-0000` for a format that makes a code of a number by giving it leading zeros. Otherwise empty."""
    if _FRACTION.search(number_format):
        return ""
    mask = _DECORATION.sub("", number_format)
    return mask.replace("#", "0") if _MASK.fullmatch(mask) else ""


def masked(number: int, mask: str) -> str:
    """The number as the sheet shows it. Digits that the mask has no room for stand at its first zero."""
    prefix, *between = mask.split("0")
    digits = str(number).zfill(len(between))
    spare = len(digits) - len(between)
    return prefix + digits[:spare] + "".join(map(str.__add__, digits[spare:], between))
