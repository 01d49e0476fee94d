"""Column names: snake_case, unique, and short enough for PostgreSQL."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import count

from xxhash import xxh32_hexdigest

from headrace.errors import HeadraceError

MAX_NAME_BYTES = 63
_SYSTEM_COLUMNS = {"cmax", "cmin", "ctid", "tableoid", "xmax", "xmin"}
# amountMax, Q1Sales and HTTPStatus split; imageURLs splits once.
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z](?!s(?![a-z]))[a-z])")


@lru_cache(maxsize=8192)
def snake_case(header: str) -> str:
    """`prices.amountMax` as `prices_amount_max`. Letters of every script stay."""
    spaced = _WORD_START.sub(" ", unicodedata.normalize("NFKC", header)).lower()
    kept = "".join(letter if unicodedata.category(letter)[0] in "LMN" else " " for letter in spaced)
    name = "_".join(kept.split())
    return _shortened(name + "_" if name in _SYSTEM_COLUMNS else name)


def _shortened(name: str) -> str:
    encoded = name.encode()
    if len(encoded) <= MAX_NAME_BYTES:
        return name
    return encoded[: MAX_NAME_BYTES - 9].decode(errors="ignore").rstrip("_") + "_" + xxh32_hexdigest(encoded)


def distinct_headers(headers: Sequence[str]) -> list[str]:
    """The headers, with a blank one named by its position and a repeated one numbered."""
    taken, seen, distinct = set(headers), Counter[str](), []
    for position, header in enumerate(headers, 1):
        label = header if header.strip() else f"column_{position}"
        seen[label] += 1
        if seen[label] > 1 or (label != header and label in taken):
            label = next(free for n in count(max(2, seen[label])) if (free := f"{label}_{n}") not in taken)
        taken.add(label)
        distinct.append(label)
    return distinct


def column_names(headers: Sequence[str], known: Mapping[str, str] | None = None) -> list[str]:
    """A name for each of the distinct `headers`, whatever their order. A header in `known` keeps that name."""
    known = known or {}
    wanted = {
        header: known.get(header) or snake_case(header) or f"column_{position}"
        for position, header in enumerate(headers, 1)
    }
    reserved = {*wanted.values(), *known.values()}
    names: dict[str, str] = {}
    given: set[str] = set()
    for header in sorted(headers, key=lambda header: (header not in known, header != wanted[header], header)):
        name = wanted[header]
        if name in given:
            name = next(free for n in count(2) if (free := _shortened(f"{wanted[header]}_{n}")) not in reserved)
            reserved.add(name)
        given.add(name)
        names[header] = name
    return [names[header] for header in headers]


def compared_as(header: str) -> str:
    """The form in which a header is matched with a name in `exclude`, `include` or `hash`."""
    return snake_case(header) or header


class Exclusion:
    """The columns that a source's `exclude` names, by their header or their snake_case name."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = {compared_as(name): name for name in names}

    def __bool__(self) -> bool:
        return bool(self._names)

    def __contains__(self, header: object) -> bool:
        return compared_as(str(header)) in self._names

    def add(self, others: Iterable[str]) -> None:
        """Other names that the excluded columns turn out to have."""
        self._names = {compared_as(name): name for name in others} | self._names

    def missing_from(self, headers: Iterable[str]) -> list[str]:
        present = set(map(compared_as, headers)) if self._names else set()
        return [name for compared, name in self._names.items() if compared not in present]


def no_such_column(name: str, way_on: str, option: str = "exclude") -> HeadraceError:
    return HeadraceError(f"`{option}` names {name!r}, and the source has no such column.", way_on)
