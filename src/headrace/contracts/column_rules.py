"""Which of a source's columns are read, and which are hashed."""

from typing import NamedTuple


class ColumnRules(NamedTuple):
    """A source's options of these names."""

    exclude: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    """If there are any, no other column is read."""
    hash: tuple[str, ...] = ()
