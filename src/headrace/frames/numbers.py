"""A nullable column of numbers or booleans that loses no digit.

Each value is kept as its nearest float, with NaN for a null. A float stands for exactly one number of up to 15 digits,
so only a longer number is also kept as an int or a Decimal.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from headrace.arrow.decimals import most_digits
from headrace.arrow.types import fixed_scale, is_numeric_text, tag

BOOLEAN, WHOLE, FLOAT = pa.bool_(), pa.int64(), pa.float64()
MIXED = pa.string()
"""The type of a column that was assigned values other than numbers. It keeps every value as an object."""

FLOAT_DIGITS = 15
LIMIT = 10.0**FLOAT_DIGITS
MAX_FLOAT_SCALE = 22
"""A float holds the powers of ten up to this one exactly."""
UNROUNDED = Context(prec=MAX_PREC, Emin=MIN_EMIN, Emax=MAX_EMAX)


def decimal_type(scale: int) -> pa.DataType:
    """The type of a decimal column. `scale` is the least number of places that each value is stored with."""
    return pa.decimal256(76, scale)


@dataclass(eq=False)
class Origin:
    """A column as the function was given it."""

    field: pa.Field
    values: pa.Array

    @cached_property
    def type(self) -> pa.DataType:
        if not is_numeric_text(self.field) and not pa.types.is_decimal(self.field.type):
            return self.field.type
        scale = fixed_scale(self.field)
        scale = most_digits(self.values)[1] if scale is None else scale
        return decimal_type(max(scale, int(tag(self.field, "scale") or 0)))

    @cached_property
    def floats(self) -> np.ndarray:
        values = self.values
        if (units := _short_units(values)) is not None:
            floats = units / 10.0**values.type.scale
            return np.where(np.asarray(values.is_null()), np.nan, floats) if values.null_count else floats
        if pa.types.is_decimal(values.type) or values.type == pa.float32():
            values = values.cast(pa.string())  # Arrow's own cast does not give the nearest float
        return values.cast(FLOAT, safe=False).to_numpy(zero_copy_only=False)

    @cached_property
    def exact(self) -> np.ndarray | None:
        if not pa.types.is_integer(self.type) and not pa.types.is_decimal(self.type):
            return None
        is_long = ~np.isnan(self.floats) & ~Numbers(self.type, self.floats).units()[1]
        if not is_long.any():
            return None
        values, exact = self.values.filter(is_long), np.full(len(is_long), None)
        if pa.types.is_integer(self.type):
            exact[is_long] = values.to_numpy()
        else:
            exact[is_long] = list(map(Decimal, values.cast(pa.string()).to_pylist()))
        return exact


class Numbers:
    """A column of exact numbers. `type` is the Arrow type that it will be stored as, if its values still fit."""

    origin: Origin | None = None
    rows: np.ndarray | None = None
    """Each value's row in the origin, or -1. None if the values are the origin's, in order."""
    is_edited = False

    def __init__(self, type_: pa.DataType, floats: np.ndarray, exact: np.ndarray | None = None) -> None:
        self.type, self.floats, self.exact = type_, floats, exact

    @classmethod
    def of_origin(cls, origin: Origin, rows: np.ndarray | None = None) -> "Numbers":
        """Wrap `origin` lazily, so that a column that is only filtered or renamed is never converted."""
        numbers = cls.__new__(cls)
        numbers.type, numbers.origin, numbers.rows = origin.type, origin, rows
        return numbers

    @cached_property
    def floats(self) -> np.ndarray:
        assert self.origin
        return _taken(self.origin.floats, self.rows, np.nan)

    @cached_property
    def exact(self) -> np.ndarray | None:
        """An int or a Decimal for each value that is too long for a float, and None for the others."""
        assert self.origin
        return None if self.origin.exact is None else _taken(self.origin.exact, self.rows, None)

    @classmethod
    def of(cls, values: Any, type_: pa.DataType) -> "Numbers":
        """Any values, as `type_` if it can hold them. A float counts as its shortest decimal text."""
        given = values if isinstance(values, Numbers) else infer_numbers(values)
        if given.gaps.all():
            return cls(type_, given.floats.copy(), np.full(len(given), None) if type_ == MIXED else None)
        if given.type == FLOAT and pa.types.is_integer(type_) and cls(WHOLE, given.floats).fits()[~given.gaps].all():
            return cls(type_, given.floats)
        if pa.types.is_floating(type_) and (pa.types.is_floating(given.type) or given.is_whole) and given.exact is None:
            return cls(type_, given.floats)
        if given.is_whole and pa.types.is_integer(type_):
            return cls(type_, given.floats, given.exact)
        if pa.types.is_decimal(type_) and given.is_decimal and given is not values:
            return given.as_type(type_)  # an assigned Decimal does not change the column's scale
        return given.as_type(common_type(type_, given.type))

    def __len__(self) -> int:
        if self.origin:
            return len(self.origin.values if self.rows is None else self.rows)
        return len(self.floats)

    @property
    def is_whole(self) -> bool:
        return pa.types.is_integer(self.type)

    @property
    def is_decimal(self) -> bool:
        return pa.types.is_decimal(self.type)

    @property
    def scale(self) -> int:
        return self.type.scale if self.is_decimal else 0

    @property
    def gaps(self) -> np.ndarray:
        return np.isnan(self.floats)

    @cached_property
    def has_gaps(self) -> bool:
        return bool(self.gaps.any())

    @property
    def is_long(self) -> np.ndarray:
        """Which values are kept in `exact`."""
        return np.zeros(len(self), bool) if self.exact is None else pd.notna(self.exact)

    @property
    def places(self) -> np.ndarray:
        """`rows`, always as an array."""
        return np.arange(len(self)) if self.rows is None else self.rows

    def units(self) -> tuple[np.ndarray, np.ndarray]:
        """Each value in units of the last place, and whether that count is exact."""
        if self.scale > MAX_FLOAT_SCALE:
            return self.floats, self.floats == 0
        with np.errstate(all="ignore"):
            units = np.rint(self.floats * 10.0**self.scale)
            fits = (np.abs(units) < LIMIT) & (units / 10.0**self.scale == self.floats)
        return units, fits if self.exact is None else fits & ~self.is_long

    def fits(self) -> np.ndarray:
        return self.units()[1]

    def is_exact(self) -> np.ndarray:
        """Which values are exact: not null, not infinite, and not an inexact float such as a quotient."""
        return self.fits() | (self.is_long & np.isfinite(self.floats))

    def objects(self) -> np.ndarray:
        """Each value as a Python object, and None for a null."""
        objects, rest = np.full(len(self), None), ~self.gaps & ~self.is_long
        if self.is_decimal:
            objects[rest] = [Decimal(repr(value)) for value in self.floats[rest].tolist()]
        elif self.is_whole:
            objects[rest] = self.floats[rest].astype(int)
        else:
            objects[rest] = self.floats[rest].astype(bool if self.type == BOOLEAN else float)
        return objects if self.exact is None else np.where(rest, objects, self.exact)

    def as_type(self, type_: pa.DataType) -> "Numbers":
        """The same values as `type_`, which must be able to hold them."""
        if type_ == self.type:
            return self
        if type_ == MIXED:
            objects = self.objects()
            if self.is_decimal:
                objects[~self.gaps] = [padded(value, self.scale) for value in objects[~self.gaps]]
            return Numbers(MIXED, np.where(self.gaps, np.nan, 0.0), objects)
        numbers = Numbers(type_, self.floats, self.exact)
        if numbers.is_decimal:
            is_number = self.is_exact() if self.is_decimal else np.isfinite(self.floats)
            if (is_long := is_number & ~numbers.fits()).any():
                numbers.exact = np.full(len(self), None)
                numbers.exact[is_long] = list(map(Decimal, map(str, self.take(np.flatnonzero(is_long)).objects())))
        return numbers

    def take(self, places: np.ndarray) -> "Numbers":
        """A copy. The place -1 gives a null."""
        if self.origin and not self.is_edited:
            return Numbers.of_origin(self.origin, places if self.rows is None else _taken(self.rows, places, -1))
        exact = None if self.exact is None else _taken(self.exact, places, None)
        taken = Numbers(self.type, _taken(self.floats, places, np.nan), exact)
        if self.origin:
            taken.origin, taken.rows, taken.is_edited = self.origin, _taken(self.places, places, -1), True
        return taken

    def copy(self) -> "Numbers":
        if self.origin and not self.is_edited:
            return Numbers.of_origin(self.origin, self.rows)
        copy = Numbers(self.type, self.floats.copy(), None if self.exact is None else self.exact.copy())
        copy.origin, copy.rows, copy.is_edited = self.origin, self.rows, True
        return copy

    def put(self, key: Any, new: "Numbers", *, is_scalar: bool) -> None:
        """Set values in place. `new` must have been made for this column's type, by `of`."""
        own, pick = self.as_type(new.type), 0 if is_scalar else slice(None)
        floats, exact = own.floats, own.exact
        floats[key] = new.floats[pick]
        if exact is not None or new.exact is not None:
            exact = np.full(len(floats), None) if exact is None else exact
            exact[key] = None if new.exact is None else new.exact[pick]
        self.type, self.floats, self.exact, self.is_edited = new.type, floats, exact, True
        vars(self).pop("has_gaps", None)

    @staticmethod
    def concat(pieces: Sequence["Numbers"]) -> "Numbers":
        origin = pieces[0].origin
        if origin and all(piece.origin is origin and not piece.is_edited for piece in pieces):
            return Numbers.of_origin(origin, np.concatenate([piece.places for piece in pieces]))
        filled = [piece for piece in pieces if not piece.gaps.all()] or pieces
        type_ = common_type(*(piece.type for piece in filled))
        pieces = [piece.as_type(type_) for piece in pieces]
        joined = Numbers(type_, np.concatenate([piece.floats for piece in pieces]))
        if any(piece.exact is not None for piece in pieces):
            joined.exact = np.concatenate([np.full(len(p), None) if p.exact is None else p.exact for p in pieces])
        return joined


def common_type(*types: pa.DataType) -> pa.DataType:
    if len(set(types)) == 1:
        return types[0]
    if MIXED in types or BOOLEAN in types:
        return MIXED
    if scales := [each.scale for each in types if pa.types.is_decimal(each)]:
        return decimal_type(max(scales))
    return max(types, key=lambda each: each.bit_width) if all(map(pa.types.is_integer, types)) else FLOAT


def padded(value: Decimal, scale: int) -> Decimal:
    """The value with `scale` places, or as many more as its digits need."""
    if not value.is_finite():
        return value
    places = max(scale, -int(value.normalize(UNROUNDED).as_tuple().exponent))
    return value.quantize(Decimal(1).scaleb(-places), context=UNROUNDED)


def _short_units(values: pa.Array) -> np.ndarray | None:
    """The integers behind Arrow's decimals, if floats hold them all exactly. Otherwise None."""
    if not pa.types.is_decimal128(values.type) or not 0 <= values.type.scale <= MAX_FLOAT_SCALE or not len(values):
        return None
    halves = np.frombuffer(values.buffers()[1], np.int64, count=2 * len(values), offset=16 * values.offset)
    low, high = halves[::2], halves[1::2]
    is_short = (high == low >> 63).all() and low.min() > -LIMIT and low.max() < LIMIT
    return low if is_short else None


def _taken(values: np.ndarray, places: np.ndarray | None, gap: Any) -> np.ndarray:
    if places is None:
        return values.copy()
    taken = values.take(places) if len(values) else np.empty(len(places), values.dtype)
    taken[places < 0] = gap
    return taken


def infer_numbers(values: Any) -> Numbers:
    """Values of any kind as Numbers, with an inferred type."""
    kind = getattr(getattr(values, "dtype", None), "kind", "O")
    if kind in "biuf" and isinstance(values, np.ndarray):
        floats = values.astype(np.float64)
        is_long = np.abs(floats) >= LIMIT
        exact = _only(values, is_long) if kind in "iu" else None
        return Numbers({"b": BOOLEAN, "f": FLOAT}.get(kind, WHOLE), floats, exact)
    objects = np.fromiter(values, object, len(values))
    gaps = pd.isna(objects)
    objects[gaps] = None
    types = {_type_of(each) for each in set(map(type, objects[~gaps]))} or {FLOAT}
    type_ = common_type(*types)
    if type_ == MIXED:
        return Numbers(MIXED, np.where(gaps, np.nan, 0.0), objects)
    numbers = Numbers(type_, np.where(gaps, np.nan, objects).astype(np.float64))
    if numbers.is_decimal:
        objects[~gaps] = [Decimal(str(each)) for each in objects[~gaps]]
        scale = max((-each.as_tuple().exponent for each in objects[~gaps] if each.is_finite()), default=0)
        numbers.type = decimal_type(max(scale, 0))
        is_long = ~gaps & ~numbers.fits()
    else:
        is_long = np.array([_type_of(type(each)) == WHOLE and abs(each) >= LIMIT for each in objects], bool)
        objects[is_long] = list(map(int, objects[is_long]))
    numbers.exact = _only(objects, is_long)
    return numbers


def _only(values: np.ndarray, is_long: np.ndarray) -> np.ndarray | None:
    if not is_long.any():
        return None
    exact = np.full(len(values), None)
    exact[is_long] = values[is_long]
    return exact


def _type_of(kind: type) -> pa.DataType:
    if issubclass(kind, bool | np.bool_):
        return BOOLEAN
    if issubclass(kind, int | np.integer) and not issubclass(kind, np.timedelta64):
        return WHOLE
    if issubclass(kind, float | np.floating):
        return FLOAT
    return decimal_type(0) if issubclass(kind, Decimal) else MIXED
