"""A source's columns under Headrace's names, without the excluded ones."""

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import flat, with_origin
from headrace.arrow.types import tagged
from headrace.contracts.names import Exclusion, column_names, distinct_headers, no_such_column, snake_case
from headrace.contracts.parts import Reject
from headrace.contracts.streams import Heading, Rows
from headrace.errors import HeadraceError, nearest
from headrace.quality.columns import Column
from headrace.warehouse.rejects import WITHHELD

_POSITION = re.compile(r"column_\d+")


class UnnamedColumns(HeadraceError):
    """A file may hold an excluded column under no name, or under another. The message follows the file's name."""

    places: np.ndarray | None = None
    """The rows of the batch that show it, if not all do."""


class UnknownHeader(UnnamedColumns):
    """No other file so far has any of this one's columns, so its first row may be data."""


class _Layout(NamedTuple):
    kept: list[int]
    schema: pa.Schema
    suspects: list[int]
    """The columns with no name, in a file that lacks an excluded one."""
    missing: list[str]
    spellings: pa.Array
    """How a second header might write the excluded names."""


class Naming:
    """Drops the excluded columns, and gives each other header the same name in every batch and every run."""

    def __init__(self, exclude: Sequence[str], known: Mapping[str, str], declared: Mapping[str, Column]) -> None:
        self._exclude = exclude
        self.exclusion = Exclusion(exclude)
        self.names = dict(known)
        self.dropped: set[str] = set()
        """The headers and names of the columns that were excluded, such as `card_2` for a second `card`."""
        self._unknown_headers: set[str] = set()
        self._declared = {snake_case(header): name for name, column in declared.items() for header in column.source}
        self._last: tuple[pa.Schema, Heading | None, _Layout] | None = None

    def batch(self, rows: Rows) -> pa.Table:
        """Raises UnnamedColumns."""
        data, last = rows.data, self._last
        if not last or not last[0].equals(data.schema, check_metadata=True) or last[1] != rows.heading:
            self._last = last = (data.schema, rows.heading, self._layout(data.schema, rows.heading))
        kept, schema, suspects, missing, spellings = last[2]
        for place in (place for place in suspects if data[place].null_count < len(data)):
            raise UnnamedColumns(
                f"its column {place + 1} has no name, so it may be {_either(missing)}, which `exclude` names.",
                'Give each column a name in a header, or also exclude the column by its place, as in "column_2".',
            )
        if rows.heading and self.exclusion:
            width = len(rows.heading.cells)
            if own := [place for place in kept if place < width]:
                _require_one_header(data.select(range(width)), own, rows.heading, spellings)
        data = pa.Table.from_arrays(data.select(kept).columns, schema=schema) if kept else data.select([])
        return with_origin(data, rows.part, rows.lines)

    def _layout(self, schema: pa.Schema, heading: Heading | None) -> _Layout:
        headers = distinct_headers(schema.names)
        names = column_names(headers, self.names)
        excluded: dict[int, list[str]] = {}
        for place, labels in enumerate(self._labels(schema, heading, headers, names) if self.exclusion else ()):
            if matches := [label for label in labels if label in self.exclusion]:
                excluded[place] = matches
        found = [label for labels in excluded.values() for label in labels]
        missing = [name for name in self.exclusion.missing_from(found) if not _POSITION.fullmatch(name)]
        suspects = []
        if heading and missing:
            nameless = [place for place, cell in enumerate(heading.cells) if not cell]
            suspects = nameless if excluded.keys().isdisjoint(nameless) else []
            self._require_header(heading, missing, has_excluded=any(place < len(heading.cells) for place in excluded))
        for header, name in zip(headers, names, strict=True):
            self.names.setdefault(header, name)
        for label in found:  # so that a later load of other files does not take it for a typo
            self.names.setdefault(label, snake_case(label) or label)
        self.dropped.update(each[place] for place in excluded for each in (headers, names))
        kept = [place for place in range(len(headers)) if place not in excluded]
        fields = (tagged(schema[place].with_name(names[place]), header=headers[place]) for place in kept)
        cases = (str, str.lower, str.upper, str.title)
        spellings = pa.array({case(name) for name in (*self._exclude, *found) for case in cases}, pa.string())
        return _Layout(kept, pa.schema(fields), suspects, missing, spellings)

    def _labels(
        self, schema: pa.Schema, heading: Heading | None, headers: list[str], names: list[str]
    ) -> Iterable[list[str]]:
        """For each column, all that it may be called."""
        cells = [*heading.cells, *schema.names[len(heading.cells) :]] if heading else schema.names
        for cell, header, name in zip(cells, headers, names, strict=True):
            pieces = heading.pieces.get(cell, ()) if heading else ()
            yield [*filter(None, [cell, header, name, *pieces, self._declared.get(snake_case(cell))])]

    def _require_header(self, heading: Heading, missing: list[str], *, has_excluded: bool) -> None:
        """The messages quote nothing of the file, whose header may be a row of data."""
        if beside := [name for name in missing if not Exclusion([name]).missing_from(heading.nearby)]:
            raise UnnamedColumns(
                f"it has {_either(beside)}, which `exclude` names, near its header and not in it.",
                "Give it a header of one row, with nothing above it. If it has no such column, add an empty one.",
            )
        own = {snake_case(cell) for cell in heading.cells if cell}
        if own and not has_excluded and own.isdisjoint(map(snake_case, self.names)):
            self._unknown_headers |= own
            raise UnknownHeader(
                f"its header has neither {_either(missing)}, which `exclude` names, nor any column of the other files.",
                "Check its header and its delimiter. If it has no such column, add an empty one.",
            )

    def require_excluded(self) -> None:
        """Fail if `exclude` has a name that no column has had."""
        if self._unknown_headers:  # they may be values, so they are not listed
            for name in self.exclusion.missing_from(self.names)[:1]:
                close = get_close_matches(snake_case(name), [*self.names.values(), *self._unknown_headers], n=1)
                raise no_such_column(name, nearest(name, close) or "`headrace inspect` shows a file's columns.")
        self.exclusion.require_among(self.names)

    def knows_a_refused_header(self) -> bool:
        return not self._unknown_headers.isdisjoint(map(snake_case, self.names))

    def reject(self, reject: Reject) -> Reject:
        if not self.exclusion:
            return reject
        if isinstance(reject.original, dict):
            return reject._replace(
                original={key: value for key, value in reject.original.items() if key not in self.exclusion}
            )
        return reject._replace(original=WITHHELD)


def _require_one_header(data: pa.Table, kept: list[int], heading: Heading, spellings: pa.Array) -> None:
    """A second header has an excluded name in a kept column, and the names of kept columns in half its other cells.

    In a table of text the reader takes such a row for data, and the excluded values below it would leak.
    """
    data = data.cast(pa.schema((name, pa.string()) for name in data.column_names))  # lists in JSON are typed
    mentions = flat(reduce(pc.or_, (pc.is_in(data[place], spellings) for place in kept)))
    if not mentions.true_count:
        return
    names = pa.array([heading.cells[place].lower() for place in kept if heading.cells[place]], pa.string())
    counts = np.sum([pc.is_in(pc.utf8_lower(cells), names).to_numpy() for cells in data.filter(mentions).columns], 0)
    places = pc.indices_nonzero(mentions).to_numpy()[counts >= max(1, (data.num_columns - 1) // 2)]
    if len(places):
        error = UnnamedColumns(
            "it has a second header, in which a column that `exclude` names is in another place.",
            "Make a file of each table. In text or a sheet, `starts_at` (--starts-at) reads the second alone.",
        )
        error.places = places
        raise error


def _either(names: Sequence[str]) -> str:
    return " or ".join(map(repr, names))
