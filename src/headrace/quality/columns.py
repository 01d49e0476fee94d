"""The types that a pipeline's `columns` may declare."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from headrace.contracts.spelling import Spelling
from headrace.declarations import Declaration, as_names
from headrace.errors import UsageError, require_choice
from headrace.quality.reading import PERCENT


@dataclass(frozen=True, kw_only=True)
class Column(Declaration):
    required: bool = False
    """A row with no value here is rejected."""
    on_invalid: Literal["reject", "null"] = "reject"
    """What a value of another type does: it rejects its row, or it becomes NULL."""
    source: str | Sequence[str] = ()
    """The headers that the column may have in the source, besides its own name."""

    kinds: ClassVar[tuple[str, ...]]
    """The kinds of Reading that give this type."""
    sign: ClassVar[str] = ""
    """The unit sign of its numbers, such as %, in place of a currency."""

    def __post_init__(self) -> None:
        require_choice("on_invalid", self.on_invalid, ["reject", "null"])
        object.__setattr__(self, "source", as_names(self.source))
        self.spelling(Spelling())

    def spelling(self, default: Spelling) -> Spelling:
        """The source's spelling, with this column's overrides."""
        return default

    @property
    def assumed_zone(self) -> str:
        return ""


@dataclass(frozen=True, kw_only=True)
class Text(Column):
    """Kept as it is: `Text(required=True)`."""

    kinds = ("text",)


@dataclass(frozen=True, kw_only=True)
class Boolean(Column):
    """true, yes, t, y, on and 1, or their opposites, in any letter case."""

    kinds = ("boolean",)


@dataclass(frozen=True, kw_only=True)
class Json(Column):
    """JSON text, stored as jsonb."""

    kinds = ("json",)


@dataclass(frozen=True, kw_only=True)
class _Numeric(Column):
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a column whose values do not show it."""

    def spelling(self, default: Spelling) -> Spelling:
        return replace(default, decimal=self.decimal or default.decimal)


@dataclass(frozen=True, kw_only=True)
class Integer(_Numeric):
    """A whole number of 64 bits: `12`, `1,200`, `12.0`."""

    kinds = ("integer",)


@dataclass(frozen=True, kw_only=True)
class Number(_Numeric):
    """A floating-point number, for measurements."""

    kinds = ("float",)


@dataclass(frozen=True, kw_only=True)
class Money(_Numeric):
    """An exact decimal: `12.50`, `£1,200`, `1.200,50 €`, `(5.00)`."""

    kinds = ("decimal",)


@dataclass(frozen=True, kw_only=True)
class Percent(_Numeric):
    """An exact fraction: `4.5%` is 0.045. So is a workbook's percent cell."""

    kinds = ("decimal",)
    sign = PERCENT


@dataclass(frozen=True, kw_only=True)
class _Time(Column):
    format: str | None = None
    """A strptime format, for dates whose order is ambiguous, or "excel" for Excel's day numbers."""

    def spelling(self, default: Spelling) -> Spelling:
        own = Spelling(date_format=self.format)
        date_format, day_numbers = own.date_format or default.date_format, own.day_numbers or default.day_numbers
        return replace(default, date_format=date_format, day_numbers=day_numbers)


@dataclass(frozen=True, kw_only=True)
class Date(_Time):
    """A day: `Date()`, or `Date(format="%d/%m/%Y")`."""

    kinds = ("date",)


@dataclass(frozen=True, kw_only=True)
class Timestamp(_Time):
    """A day and time, to the microsecond. It has a zone if its values give one, or with `zone="Europe/Oslo"`."""

    zone: str | None = None
    """The zone of the values that give none."""

    kinds = ("timestamp", "instant")

    def __post_init__(self) -> None:
        from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

        super().__post_init__()
        try:
            ZoneInfo(self.zone or "UTC")
        except (ZoneInfoNotFoundError, ValueError):
            raise UsageError(f"There is no time zone {self.zone!r}.", 'Write it like "Europe/Oslo".') from None

    @property
    def assumed_zone(self) -> str:
        return self.zone or ""
