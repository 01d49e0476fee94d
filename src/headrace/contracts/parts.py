"""A source is a set of named parts, each with a fingerprint that is cheap to get."""

import json
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from xxhash import xxh3_128_hexdigest

from headrace.errors import HeadraceError

Mode = Literal["mirror", "append", "merge"]
MODES: tuple[Mode, ...] = ("mirror", "append", "merge")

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
"""The reasons for which a sound report has many rejects. They count against no limit."""


class PartsHeld(Exception):
    """These parts, by id, cannot be loaded now. In `append` the others go on without them."""

    def __init__(self, errors: Mapping[int, HeadraceError]) -> None:
        super().__init__(errors)
        self.errors = errors


class NeedsEveryPart(Exception):
    """The changed parts alone do not tell what a fresh load would give, so the run starts over with all of them."""


def digest(*values: object) -> str:
    """A short name for JSON-like values."""
    return xxh3_128_hexdigest(json.dumps(values, sort_keys=True, default=repr).encode())[:20]
