"""Reading a file of COPY's output, text or binary, to show its values as PostgreSQL would in UTC."""

import math
import re
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from typing import IO, NamedTuple
from uuid import UUID

from headrace.clients.postgres.binary_copy import HEADER, TRAILER
from headrace.contracts.sql_types import base_type

Row = list[bytes | None]

_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v"}
_NOT_FINITE = {0xC000: "NaN", 0xD000: "Infinity", 0xF000: "-Infinity"}
_DAYS_IN_400_YEARS = 146_097
_MICROSECONDS_IN_A_DAY = 86_400_000_000
_INSTANT = "timestamp with time zone"


class CopyReader(NamedTuple):
    types: Sequence[str]
    """As `format_type` names them. In the binary format, only those of `binary_copy.TYPES`."""
    is_binary: bool

    def rows(self, path: Path) -> Iterator[Row]:
        """The rows, with their values not yet decoded."""
        with path.open("rb") as file:
            yield from _binary_rows(file) if self.is_binary else _text_rows(file)

    def texts(self, row: Row) -> list[str | None]:
        return [None if value is None else self._text(value, sql) for value, sql in zip(row, self.types, strict=True)]

    def _text(self, value: bytes, sql: str) -> str:
        type_ = base_type(sql)
        if self.is_binary:
            text = _DECODERS.get(type_, bytes.decode)(value)
        else:
            text = re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value.decode())
        if type_ == "boolean":
            return "true" if text == "t" else "false"
        # An instant travels in UTC, with no zone.
        return re.sub(r"(:[\d.]+)( BC)?$", r"\1+00\2", text) if type_ == _INSTANT else text


def _text_rows(file: IO[bytes]) -> Iterator[Row]:
    for line in file:
        yield [None if value == b"\\N" else value for value in line[:-1].split(b"\t")]


def _binary_rows(file: IO[bytes]) -> Iterator[Row]:
    read, number = file.read, int.from_bytes
    read(len(HEADER))
    while (width := read(2)) not in (TRAILER, b""):
        yield [None if (size := number(read(4), signed=True)) < 0 else read(size) for _ in range(number(width))]


def _integer(value: bytes) -> int:
    return int.from_bytes(value, signed=True)


def _float(value: bytes) -> str:
    """The fewest digits that give the same bytes."""
    form = "!f" if len(value) == 4 else "!d"
    [number] = struct.unpack(form, value)
    if not math.isfinite(number):
        return repr(number).replace("nan", "NaN").replace("inf", "Infinity")
    for rounded in (float(f"{number:.{digits}e}") for digits in range(17)):
        with suppress(OverflowError):  # rounded up, past the largest real
            if struct.pack(form, rounded) == value:
                break
    return repr(rounded).removesuffix(".0")


def _numeric(value: bytes) -> str:
    """It has digits in base 10,000, of which `weight + 1` come before the point."""
    count, weight, sign, scale = struct.unpack_from("!HhHH", value)
    if sign in _NOT_FINITE:
        return _NOT_FINITE[sign]
    digits = "0000" * (-weight - 1) + "".join(f"{each:04}" for each in struct.unpack_from(f"!{count}H", value, 8))
    point = 4 * max(weight + 1, 0)
    digits = digits.ljust(point + scale, "0")
    return f"{'-' * bool(sign)}{digits[:point].lstrip('0') or 0}.{digits[point : point + scale]}".removesuffix(".")


def _time(microseconds: int) -> str:
    seconds, fraction = divmod(microseconds, 10**6)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}" + f".{fraction:06}".rstrip("0").rstrip(".")


def _moment(value: bytes) -> str:
    """A date in days, or a timestamp in microseconds, since 2000. Its year may be beyond Python's."""
    number, limit, has_time = _integer(value), 1 << (8 * len(value) - 1), len(value) == 8
    if number in (-limit, limit - 1):
        return "-infinity" if number < 0 else "infinity"
    days, microseconds = divmod(number, _MICROSECONDS_IN_A_DAY if has_time else 1)
    cycles, days = divmod(days, _DAYS_IN_400_YEARS)
    day = date(2000, 1, 1) + timedelta(days)
    year, time = day.year + 400 * cycles, f" {_time(microseconds)}" * has_time
    return f"{year:04}-{day:%m-%d}{time}" if year > 0 else f"{1 - year:04}-{day:%m-%d}{time} BC"


_DECODERS: dict[str, Callable[[bytes], str]] = {
    "boolean": lambda value: "t" if any(value) else "f",
    **dict.fromkeys(["smallint", "integer", "bigint"], lambda value: str(_integer(value))),
    **dict.fromkeys(["real", "double precision"], _float),
    "numeric": _numeric,
    "bytea": lambda value: "\\x" + value.hex(),
    "uuid": lambda value: str(UUID(bytes=value)),
    "jsonb": lambda value: value[1:].decode(),  # after a version number
    "time without time zone": lambda value: _time(_integer(value)),
    **dict.fromkeys(["date", "timestamp without time zone", _INSTANT], _moment),
}
"""Any other type is its text."""
