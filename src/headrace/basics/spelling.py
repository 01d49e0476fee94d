"""What the user says about how a source writes numbers and dates."""

from dataclasses import dataclass

from headrace.basics.errors import UsageError, require_choice


@dataclass(frozen=True)
class Spelling:
    decimal: str | None = None
    date_format: str | None = None

    def __post_init__(self) -> None:
        if self.decimal is not None:
            require_choice("The decimal mark", self.decimal, [".", ","])
        if self.date_format is not None and not any(code in self.date_format for code in ("%Y", "%y", "%G")):
            raise UsageError(
                f"The date format {self.date_format!r} has no year.", 'Use the codes of strptime, like "%d/%m/%Y".'
            )
