"""A source's columns under Headrace's names, as `exclude`, `include` and `hash` leave them."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import flat, with_origin
from headrace.arrow.masking import Masking, masked_field
from headrace.arrow.types import tagged
from headrace.contracts.column_rules import ColumnRules, Name, Rule
from headrace.contracts.names import Exclusion, column_names, compared_as, distinct_headers, no_such_column, snake_case
from headrace.contracts.parts import Reject
from headrace.contracts.streams import Heading, Rows
from headrace.engine.work import Work
from headrace.errors import HeadraceError, UsageError, nearest
from headrace.quality.null_words import named_nulls, without
from headrace.warehouse.rejects import WITHHELD

_POSITION = re.compile(r"column_\d+")
_MOST_NOTED = 10
_NESTED = ""
"""In `names`, what stands for the name of a nested key, which is no column."""
_HASHED = Rule([Name("hash", "", "")], is_included=True)


class UnnamedColumns(HeadraceError):
    """A file may hold an excluded or hashed column under no name, or another. The message follows the file's name."""

    places: np.ndarray | None = None
    """The rows of the batch that show it, if not all do."""


class UnknownHeader(UnnamedColumns):
    """No other file so far has any of this one's columns, so its first row may be data."""


class _Layout(NamedTuple):
    kept: dict[int, Rule]
    schema: pa.Schema
    suspects: list[int]
    """The plain columns with no name, in a file that lacks an excluded or hashed one."""
    missing: list[Name]
    spellings: pa.Array
    """How a second header might write the names of the columns that are dropped or hashed."""


class Naming:
    """Drops and hashes columns, and gives each header the same name in every batch and every run."""

    def __init__(self, work: Work) -> None:
        self._rules = rules = work.rules
        self._exact = set(rules.hash) if work.stream.info.drops_excluded else None
        """From a stream that applies the other options and checks the names: the very headers to hash."""
        self._masking = Masking(rules if self._exact is None else ColumnRules(hash=rules.hash))
        self._wanted = rules.names if self._exact is None else []
        self._named = Exclusion(name.text for name in self._wanted)
        self._earlier = work.plan.earlier.names
        self.names = dict(self._earlier)
        self.excluded: set[str] = set()
        """The headers and names of the columns that were excluded, such as `card_2` for a second `card`."""
        self.hashed: set[str] = set()
        self.not_included: dict[str, str] = {}
        """By header, the names of the columns that `include` leaves out."""
        self._unknown_headers: set[str] = set()
        self._columns, self._null_words = work.recipe.columns, work.recipe.source.spelling().null
        self._declared = {
            snake_case(header): name for name, column in self._columns.items() for header in column.source
        }
        self._last: tuple[pa.Schema, Heading | None, _Layout] | None = None

    def batch(self, rows: Rows) -> pa.Table:
        """Raises UnnamedColumns."""
        data, last = rows.data, self._last
        if not last or not last[0].equals(data.schema, check_metadata=True) or last[1] != rows.heading:
            self._last = last = (data.schema, rows.heading, self._layout(data.schema, rows.heading))
        kept, schema, suspects, missing, spellings = last[2]
        for place in (place for place in suspects if data[place].null_count < len(data)):
            raise UnnamedColumns(
                f"its column {place + 1} has no name, so it may be {_either(missing)}.",
                f"Give each column a name in a header, or also {missing[0].option} the column by its place,"
                ' as in "column_2".',
            )
        if rows.heading and self._wanted:
            width = len(rows.heading.cells)
            if plain := [place for place, rule in kept.items() if place < width and rule.is_plain]:
                _require_one_header(data.select(range(width)), plain, rows.heading, spellings, self._rules.options)
        columns = [self._values(data, place, rule) for place, rule in kept.items()]
        self.names.update((name, _NESTED) for name in sorted(self._masking.met) if name not in self.names)
        data = pa.Table.from_arrays(columns, schema=schema) if kept else data.select([])
        return with_origin(data, rows.part, rows.lines)

    def _values(self, data: pa.Table, place: int, rule: Rule) -> pa.Array | pa.ChunkedArray:
        values = data.column(place)
        if rule.is_plain and not rule.has_rules_inside:
            return values
        field = data.field(place)
        if rule.is_hashed:  # Validate could not tell a null word by its digest
            values = without(flat(values), named_nulls(field, flat(values), self._null_words))
        return self._masking.values(field, values, rule)

    def _layout(self, schema: pa.Schema, heading: Heading | None) -> _Layout:
        headers = distinct_headers(schema.names)
        names = column_names(headers, self.names)
        labels = list(self._labels(schema, heading, headers, names))
        rules = list(map(self._rule, schema, labels))
        present = {name.text for rule in rules for name in rule.names}
        missing = [name for name in self._wanted if name.text not in present]
        unplaced = [name for name in missing if name.option != "include" and not _POSITION.fullmatch(name.text)]
        suspects = []
        if heading:
            self._require_header(heading, unplaced, rules[: len(heading.cells)])
            nameless = [place for place, cell in enumerate(heading.cells) if not cell]
            if unplaced and not any(rules[place].is_excluded or rules[place].is_hashed for place in nameless):
                suspects = [place for place in nameless if rules[place].is_plain]
        hidden = [*self._rules.exclude, *self._rules.hash]
        for header, name, rule, own in zip(headers, names, rules, labels, strict=True):
            self._record(header, name, rule, own)
            hidden += [] if rule.is_plain else [own[0], *(label for label in own if label in self._named)]
        kept = {place: rule for place, rule in enumerate(rules) if not rule.is_dropped}
        fields = (
            tagged(masked_field(schema[place], rule).with_name(names[place]), header=headers[place])
            for place, rule in kept.items()
        )
        cases = (str, str.lower, str.upper, str.title)
        spellings = pa.array({case(name) for name in hidden for case in cases}, pa.string())
        return _Layout(kept, pa.schema(fields), suspects, unplaced, spellings)

    def _labels(
        self, schema: pa.Schema, heading: Heading | None, headers: list[str], names: list[str]
    ) -> Iterable[list[str]]:
        """For each column, all that the source may call it."""
        cells = [*heading.cells, *schema.names[len(heading.cells) :]] if heading else schema.names
        for cell, header, name in zip(cells, headers, names, strict=True):
            pieces = heading.pieces.get(cell, ()) if heading else ()
            yield [*filter(None, [cell, header, name, *pieces])]

    def _rule(self, field: pa.Field, labels: list[str]) -> Rule:
        """Adds to `labels` the name under which the column is declared. That can hide a column, but not include it."""
        if self._exact is not None:
            return _HASHED if field.name in self._exact else self._masking.rule.at(())
        if not self._wanted:
            return self._masking.rule
        rule = self._masking.rule_for(field, labels)
        if not rule.is_dropped and (declared := self._declared.get(snake_case(labels[0]))):
            labels.append(declared)
            rule = self._masking.rule_for(field, labels)
        return rule

    def _record(self, header: str, name: str, rule: Rule, labels: list[str]) -> None:
        self.names[header] = self.names.get(header) or name
        for label in labels if rule.names else ():
            if label in self._named:  # so that a later load of other files does not take it for a typo
                self.names[label] = self.names.get(label) or compared_as(label)
        if rule.is_excluded:
            self.excluded |= {header, name}
        elif rule.is_dropped:
            self.not_included[header] = name
        elif rule.is_hashed:
            self.hashed |= {header, name}
            self._require_text(self._declared.get(snake_case(header), name))

    def _require_text(self, name: str) -> None:
        if (column := self._columns.get(name)) and column.kinds != ("text",):
            raise UsageError(
                f"The column {name} is hashed, so it is text and not {type(column).__name__}.",
                "Declare it as Text(), or not at all.",
            )

    def _require_header(self, heading: Heading, missing: list[Name], rules: list[Rule]) -> None:
        """The messages quote nothing of the file, whose header may be a row of data."""
        if beside := [name for name in missing if not Exclusion([name.text]).missing_from(heading.nearby)]:
            raise UnnamedColumns(
                f"it has {_either(beside)}, near its header and not in it.",
                "Give it a header of one row, with nothing above it. If it has no such column, add an empty one.",
            )
        own = {snake_case(cell) for cell in heading.cells if cell}
        if self._rules.include and all(rule.is_dropped for rule in rules):
            problem = "its header has no column that `include` names."
        elif missing and own and not any(rule.names for rule in rules) and own.isdisjoint(map(snake_case, self.names)):
            problem = f"its header has neither {_either(missing)}, nor any column of the other files."
        else:
            return
        self._unknown_headers |= own
        raise UnknownHeader(problem, "Check its header and its delimiter. If it has no such column, add an empty one.")

    def drops(self, header: str) -> bool:
        return self._exact is None and self._masking.rule.at([header], may_nest=False).is_dropped

    def unmet_names(self) -> list[Name]:
        """The names in the options that no column or nested key has had."""
        columns = self._known_columns() if self._wanted else ()
        return [name for name in self._wanted if compared_as(name.text) not in columns and name.text not in self.names]

    def require_names(self) -> None:
        """A misspelt name would let a column through, or leave one out."""
        for name in self.unmet_names():
            raise no_such_column(name.text, self._way_on(name.text), name.option)

    def _known_columns(self) -> set[str]:
        return {compared_as(header) for header, name in self.names.items() if name != _NESTED}

    def _way_on(self, name: str) -> str:
        columns = self._known_columns()
        close = get_close_matches(snake_case(name), columns | self._unknown_headers, n=1)
        column, _, key = name.partition(".")
        if key and compared_as(column) in columns and close in ([], [compared_as(column)]):
            return f"No value of {column} has the key {key!r}."
        if self._unknown_headers:  # they may be values, so they are not listed
            return nearest(name, close) or "`headrace inspect` shows a file's columns."
        return nearest(name, columns)

    def notes(self) -> list[str]:
        new = [name for header, name in self.not_included.items() if header not in self._earlier]
        if not new or not self._earlier:
            return []
        more = f" and {len(new) - _MOST_NOTED:,} more" if len(new) > _MOST_NOTED else ""
        return [f"New in the source, and left out as `include` does not name it: {', '.join(new[:_MOST_NOTED])}{more}."]

    def knows_a_refused_header(self) -> bool:
        return not self._rules.include and not self._unknown_headers.isdisjoint(map(snake_case, self.names))

    def reject(self, reject: Reject) -> Reject:
        if not self._rules.options:
            return reject
        is_by_name = isinstance(reject.original, dict)
        return reject._replace(original=self._masking.rejected(reject.original) if is_by_name else WITHHELD)


def _require_one_header(
    data: pa.Table, plain: list[int], heading: Heading, spellings: pa.Array, options: list[str]
) -> None:
    """A second header has a dropped or hashed name in a plain column, and other columns' names in half its other cells.

    In a table of text the reader takes such a row for data, and the values below it would leak.
    """
    data = data.cast(pa.schema((name, pa.string()) for name in data.column_names))  # lists in JSON are typed
    mentions = flat(reduce(pc.or_, (pc.is_in(data[place], spellings) for place in plain)))
    if not mentions.true_count:
        return
    names = pc.unique(pc.utf8_lower(pa.array([*filter(None, heading.cells), *spellings.to_pylist()], pa.string())))
    found = [
        pc.index_in(pc.utf8_lower(cells), names).fill_null(-1).to_numpy() for cells in data.filter(mentions).columns
    ]
    distinct = np.count_nonzero(np.diff(np.sort(found, 0), axis=0, prepend=-1), 0)
    places = pc.indices_nonzero(mentions).to_numpy()[distinct > max(1, (data.num_columns - 1) // 2)]
    if len(places):
        hides = " or ".join(f"`{each}` {'leaves out' if each == 'include' else 'names'}" for each in options)
        error = UnnamedColumns(
            f"it has a second header, in which a column that {hides} is in another place.",
            "Make a file of each table. In text or a sheet, `starts_at` (--starts-at) reads the second alone.",
        )
        error.places = places
        raise error


def _either(names: Sequence[Name]) -> str:
    options = " or ".join(dict.fromkeys(f"`{name.option}`" for name in names))
    return f"{' or '.join(repr(name.text) for name in names)}, which {options} names"
