"""The base of sources, destinations and column types: frozen values that are checked when they are made."""

from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from typing import Any, Self

from headrace.errors import UsageError, nearest


class Declaration:
    """Answers a misspelt option of a dataclass with the nearest valid one."""

    def __new__(cls, *args: Any, **options: Any) -> Self:
        if is_dataclass(cls) and "__dataclass_fields__" in vars(cls):
            valid = [field.name for field in fields(cls) if field.init]
            for option in options.keys() - valid:
                raise UsageError(f"{cls.__name__} has no option {option!r}.", nearest(option, valid))
        return object.__new__(cls)

    @property
    def is_built_in(self) -> bool:
        return type(self).__module__.startswith("headrace.")

    def fingerprint(self) -> str:
        """Changes with any option that changes the rows. A user's own class is covered by its code's fingerprint."""
        return repr(self) if self.is_built_in else type(self).__qualname__


def as_names(value: str | Sequence[str] | None) -> tuple[str, ...]:
    """One name or several, as a tuple."""
    return (value,) if isinstance(value, str) else tuple(value or ())
