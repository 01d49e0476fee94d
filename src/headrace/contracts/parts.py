"""A source is a set of named parts, each with a fingerprint that is cheap to get."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from xxhash import xxh3_128_hexdigest

from headrace.errors import HeadraceError

PART = "_part"
"""The column that holds the id of each row's part."""
WHOLE = 0
"""The `_part` of rows that a plain transform made from the whole data set. Real parts count from 1."""


class Part(NamedTuple):
    """A source sets the first four fields. The ledger adds the rest."""

    name: str
    fingerprint: str
    hint: str = ""
    """Cheaper evidence that the fingerprint still holds, such as a file's times. Changing it loads nothing."""
    size: int = 0
    id: int = 0
    """What the part's rows hold in `_part`."""
    code: str = ""
    read: int = 0
    rejected: int = 0


class Reject(NamedTuple):
    """A row that is set aside. `original` is a dict by header, or else whatever could be read of it."""

    part: int
    line: int | None
    reason: str
    original: Any


TOTALS = "the row holds the totals"
SUBTOTAL = "the row holds a subtotal"
REPEATED_HEADER = "the row repeats the header"
TITLE = "the row is a title"
NOT_DATA = (TOTALS, SUBTOTAL, REPEATED_HEADER, TITLE)
"""Reasons for rejects that are normal in a report. They count against no limit."""


class Restart(Exception):
    """A stream must be planned again."""

    stream = ""


class PartsHeld(Restart):
    """These parts, by id, cannot be loaded now. Where parts are independent, the others go on without them."""

    def __init__(self, errors: Mapping[int, HeadraceError]) -> None:
        super().__init__(errors)
        self.errors = errors


class NeedsEveryPart(Restart):
    """The changed parts alone do not tell what a fresh load would give, so all of them must be read."""


@contextmanager
def in_stream(name: str) -> Iterator[None]:
    """Say which stream a restart in the block is for."""
    try:
        yield
    except Restart as restart:
        restart.stream = name
        raise


def digest(*values: object) -> str:
    """A short name for JSON-like values."""
    return xxh3_128_hexdigest(json.dumps(values, sort_keys=True, default=repr).encode())[:20]
