"""An object that is a table: its keys are the columns, or the labels of the rows."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, Literal

from headrace.contracts.names import distinct_headers
from headrace.errors import HeadraceError
from headrace.sources.files.formats.grid.cells import is_value
from headrace.sources.files.formats.json.scanner import Value
from headrace.sources.files.formats.limits import require_few_columns

Layout = Literal["columns", "rows", "unclear"]

_LABEL = re.compile(r"-?\d+(?:\.\d+)?|\d{4}-\d\d(?:-\d\d.*)?|\(.*,.*\)")
"""A row label: a number, a date, or a pandas MultiIndex tuple."""


def has_id(members: Mapping[str, Any]) -> bool:
    return any(key.lower() in ("id", "_id") and not isinstance(value, dict | list) for key, value in members.items())


def layout_of(members: Mapping[str, Any]) -> Layout | None:
    """What an object's keys stand for. None if it is one row."""
    values = members.values()
    if not members or has_id(members):
        return None
    if all(isinstance(value, dict) for value in values):
        return _layout_of_objects(members)
    lengths = [len(value) for value in values if isinstance(value, list)]
    if len(set(lengths)) == 1 and lengths[0]:
        if len(lengths) == len(members):
            return "columns" if len(members) > 1 else "unclear"
        if len(lengths) > 1 and lengths[0] > 2 and not all(map(_is_words, values)):
            return "unclear"
    return "unclear" if len(members) > 1 and are_labels(members) else None


def _is_words(value: Any) -> bool:
    """Whether the value is not a list, or is a list of words, such as a row's tags."""
    return not isinstance(value, list) or all(isinstance(each, str) and not is_value(each) for each in value[:20])


def _layout_of_objects(members: Mapping[str, dict[str, Any]]) -> Layout | None:
    inner = dict.fromkeys(chain.from_iterable(members.values()))
    if not inner:
        return None
    outer_counts, inner_counts = are_row_numbers(members), are_row_numbers(inner)
    if outer_counts != inner_counts:
        return "rows" if outer_counts else "columns"
    if are_labels(members) != are_labels(inner):
        return "rows" if are_labels(members) else "columns"
    are_alike = len(members) > 1 and sum(map(len, members.values())) * 3 >= len(members) * len(inner) * 2
    return "unclear" if are_alike or are_labels(inner) else None


def are_labels(keys: Iterable[str]) -> bool:
    return all(map(_LABEL.fullmatch, keys))


def are_row_numbers(keys: Iterable[str]) -> bool:
    return all(key == str(place) for place, key in enumerate(keys))


def by_column(members: Mapping[str, Value]) -> Iterator[Value]:
    """The rows of an object whose keys are columns. Row labels become the column `index`, unless they are 0, 1, 2..."""
    require_few_columns(len(members))
    for name, column in members.items():
        if column.fault:
            raise HeadraceError(f"in its column {name}, {column.fault}.", f"Fix it, from line {column.line} on.")
    lists = {name: column.value for name, column in members.items() if isinstance(column.value, list)}
    objects = {name: column.value for name, column in members.items() if isinstance(column.value, dict)}
    if len(set(map(len, lists.values()))) > 1 or not (lists or objects):
        raise HeadraceError("it does not hold columns of one length.", "Give each column a value for every row.")
    line, size = next(iter(members.values())).line, sum(column.size for column in members.values())
    if lists:
        for values in zip(*lists.values(), strict=True):
            yield Value(line, dict(zip(lists, values, strict=True)), size // len(next(iter(lists.values()))))
        return
    labels = dict.fromkeys(chain.from_iterable(objects.values()))
    counted = list(map(str, range(len(labels))))
    index = None if labels.keys() == set(counted) else _index_name(objects)
    for label in labels if index else counted:
        row = {name: column.get(label) for name, column in objects.items()}
        yield Value(line, {index: _typed(label)} | row if index else row, size // len(labels))


def by_row(first: Mapping[str, Value], others: Iterable[tuple[str, Value]] = ()) -> Iterator[Value]:
    """The rows of an object whose keys are row labels. The `first` members show whether those are just 0, 1, 2..."""
    is_counted = are_row_numbers(first)
    index = _index_name({key for row in first.values() if isinstance(row.value, dict) for key in row.value})
    for place, (label, (line, value, size, fault)) in enumerate(chain(first.items(), others)):
        is_counted = is_counted and label == str(place)
        if not fault:
            value = value if isinstance(value, dict) else {"value": value}
            if not is_counted:
                value = {_index_name([*value, index]) if index in value else index: _typed(label)} | value
        yield Value(line, value, size, fault)


def _index_name(names: Collection[str]) -> str:
    return distinct_headers([*names, "index"])[-1]


def _typed(label: str) -> str | int:
    return int(label) if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) else label
