"""Options for reading a file, which override detection. `Files(...)` and the command line take the same ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from headrace.contracts.spelling import Spelling
from headrace.declarations import Declaration
from headrace.errors import UsageError, require_choice


@dataclass(frozen=True, kw_only=True)
class FileOptions(Declaration):
    encoding: str | None = None
    """The encoding of a text file that is not UTF-8 and has no byte-order mark."""
    delimiter: str | None = None
    header: bool | None = None
    """Whether the first row names the columns. None looks for the header, below any title."""
    starts_at: str | int | None = None
    """The header's line, or a name that it holds. The table ends where another begins."""
    totals: Literal["keep", "reject"] | None = None
    """What becomes of the rows that are labelled as totals. "keep" also loads balances, headings and hidden rows."""
    widths: Sequence[int] | None = None
    """The columns' widths in characters, for text that has no delimiter."""
    null: str | Sequence[str] = ()
    """The words that mean null, in any column."""
    sheet: str | int | None = None
    """A workbook's sheet: its name, its position counted from 1, or a pattern such as "*"."""
    member: str | None = None
    """In an archive, the file to read, or a pattern. In a JSON object, the key of its list of rows."""
    date_format: str | None = None
    decimal: str | None = None
    record: str | None = None
    """In a file of mixed record types, the type to read. Each record's first field is its type."""
    parent: str | None = None
    """The record type that starts a parent."""
    key_field: int | None = None
    """The field of a parent record, counted from 1, that holds its key."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "null", (self.null,) if isinstance(self.null, str) else self.null)
        if not isinstance(self.null, list | tuple) or not all(isinstance(word, str) for word in self.null):
            raise UsageError(f"`null` cannot be {self.null!r}.", 'Give a list of words, such as ["-", "n/a"].')
        object.__setattr__(self, "null", tuple(self.null))
        if self.widths is not None:
            if not isinstance(self.widths, list | tuple) or not self.widths or not all(map(_is_count, self.widths)):
                raise UsageError(f"`widths` cannot be {self.widths!r}.", "Give each column's width, as in [6, 14, 8].")
            if self.delimiter is not None:
                raise UsageError("`widths` is for text with no delimiter.", "Remove `widths` or `delimiter`.")
            if self.record is not None:
                raise UsageError("`record` is for text with a delimiter.", "Remove `widths` or `record`.")
            object.__setattr__(self, "widths", tuple(self.widths))
        is_name = isinstance(self.starts_at, str) and self.starts_at.strip()
        if not (self.starts_at is None or is_name or _is_count(self.starts_at)):
            raise UsageError(
                f"`starts_at` cannot be {self.starts_at!r}.", "Give the header's line, counted from 1, or a name in it."
            )
        if self.totals is not None:
            require_choice("totals", self.totals, ["keep", "reject"])
        self.spelling()
        if self.delimiter in ("\\t", "tab"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None:
            if not isinstance(self.delimiter, str) or not self.delimiter or set(self.delimiter) & set('"\r\n'):
                raise UsageError(f"The delimiter cannot be {self.delimiter!r}.", 'Give one such as ";" or "~|~".')
            if self.record is not None and len(self.delimiter.encode()) > 1:
                raise UsageError(
                    f"With `record`, the delimiter cannot be {self.delimiter!r}.", 'Give one ASCII character: ";".'
                )
        if not isinstance(self.header, bool | None):
            raise UsageError(f"`header` cannot be {self.header!r}.", "Say True or False. A title above it is skipped.")
        if self.sheet == 0:
            raise UsageError("Sheets are counted from 1.", "Say sheet=1 for the first.")
        if (self.parent is None) != (self.key_field is None) or (self.parent is not None and self.record is None):
            raise UsageError("`parent` and `key_field` go together, with `record`.", "Give all three.")
        for name, type_ in (("record", self.record), ("parent", self.parent)):
            if type_ is not None and not (isinstance(type_, str) and type_.strip()):
                raise UsageError(f"`{name}` cannot be {type_!r}.", 'Give it as text, as the file spells it: "02".')
        if self.key_field is not None and not (isinstance(self.key_field, int) and self.key_field >= 2):
            raise UsageError(f"`key_field` cannot be {self.key_field!r}.", "Fields count from 1, and 1 is the type.")
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, TypeError):
            raise UsageError(f"There is no encoding {self.encoding!r}.", 'The usual one is "cp1252".') from None

    def spelling(self) -> Spelling:
        return Spelling(self.decimal, self.date_format, tuple(self.null))


def _is_count(value: object) -> bool:
    return type(value) is int and value > 0
