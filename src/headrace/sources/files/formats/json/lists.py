"""Rows that are lists of values, with the column names under a sibling key or in the first list."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from headrace.arrow.values import plain_text, to_json
from headrace.contracts.names import distinct_headers
from headrace.contracts.streams import Heading
from headrace.errors import HeadraceError
from headrace.sources.files.formats.grid.cells import is_value, kind
from headrace.sources.files.formats.json.scanner import Value
from headrace.sources.files.formats.limits import require_few_columns

_KEYS_OF_NAMES = ("columns", "columnnames", "columnheaders", "cols", "fields", "header", "headers", "rowtype", "meta")
_SAMPLE_ROWS = 200


@dataclass
class Findings:
    """The notes and the heading that are collected while a file's rows are read."""

    notes: list[str] = field(default_factory=list)
    heading: Heading | None = None


def holds_names(key: str) -> bool:
    return key.lower().replace("_", "") in _KEYS_OF_NAMES


def names_in(members: Mapping[str, Any]) -> list[str] | None:
    """The column names under a key such as `columns`, in this object or else in a nested one."""
    for key, value in members.items():
        if holds_names(key) and isinstance(value, list) and any(names := list(map(_name, value))):
            return names
    return next(filter(None, (names_in(value) for value in members.values() if isinstance(value, dict))), None)


def _name(column: Any) -> str:
    if isinstance(column, dict):
        said = {key.lower(): value for key, value in column.items()}
        return _name(next(filter(None, map(said.get, ("name", "label", "title", "text", "id"))), None))
    if isinstance(column, list):
        return " ".join(filter(None, map(_name, column)))
    return "" if column is None else plain_text(column)


def named_rows(
    lists: Iterable[Value], beside: Mapping[str, Any], header: bool | None, findings: Findings
) -> Iterator[Value]:
    """Each list as an object. `beside` are the other members of the object that holds them."""
    rows = (row for row in lists if row.value != [])
    sample = list(islice(rows, _SAMPLE_ROWS))
    if not sample or not isinstance(sample[0].value, list):
        yield from chain(sample, rows)
        return
    if header is None and names_in(beside) is None and all(map(_is_page, sample)):
        for page in chain(sample, rows):
            if _is_page(page):
                yield from (Value(page.line, row, page.size // len(page.value)) for row in page.value)
            else:
                yield page
        return
    is_ragged = "majorDimension" in beside  # Google Sheets leaves out a row's trailing empty cells
    if (names := names_in(beside)) is None:
        if _starts_with_header(sample, findings) if header is None else header:
            names = list(map(_name, sample.pop(0).value))
        else:
            names = [""] * len(sample[0].value)
    require_few_columns(len(names))
    labels = beside.get("index")
    labels = labels if isinstance(labels, list) and labels != list(range(len(labels))) else []
    cells = ["index"] * bool(labels) + names
    findings.heading = Heading(cells, {}, [])
    keys = distinct_headers(names + ["index"] * bool(labels))
    keys = keys[len(names) :] + keys[: len(names)]
    for place, (line, values, size, fault) in enumerate(chain(sample, rows)):
        if fault:
            yield Value(line, values, size, fault)
        elif not isinstance(values, list):
            yield Value(line, to_json(values), size, "the row is not a JSON list")
        elif len(values) > len(names) or (len(values) < len(names) and not is_ragged):
            yield Value(line, to_json(values), size, f"the row has {len(values)} values, and not {len(names)}")
        else:
            label = labels[place : place + 1] or [None] * bool(labels)
            yield Value(line, dict(zip(keys, chain(label, values, [None] * len(names)), strict=False)), size)


def _is_page(item: Value) -> bool:
    """Whether the item is a list of objects, as when an API's pages were saved in one file."""
    return not item.fault and isinstance(item.value, list) and all(isinstance(row, dict) for row in item.value)


def _starts_with_header(sample: list[Value], findings: Findings) -> bool:
    """Whether the first list is a header: all words, one of them above a number or a date. Raises if ambiguous."""
    top, below = sample[0].value, [row.value for row in sample[1:] if isinstance(row.value, list)]
    if not all(isinstance(name, str) and not is_value(name) for name in top):
        findings.notes.append("its first list looks like data. If it is the header, say header=True (--header).")
        return False
    if not below or any(_names(*pair) for values in below for pair in zip(top, values, strict=False)):
        return True
    raise HeadraceError(
        "its first list may be the header or a row, as it is like the others.",
        "Say header=True (--header) or header=False (--no-header).",
    )


def _names(word: str, value: Any) -> bool:
    if isinstance(value, str):
        return kind(word) == "text" and kind(value) not in ("text", "")
    return bool(word) and value is not None
