"""Columns that a part's rows share and do not hold themselves, such as the `year` of a file in `year=2031/`."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import as_text, flat, runs_of
from headrace.arrow.types import tag, tagged
from headrace.contracts.names import snake_case
from headrace.contracts.parts import Reject
from headrace.contracts.streams import Note, PartValues, Piece, Rows, Values
from headrace.engine.work import Work

_Run = tuple[int, int, int]


class SharedColumns:
    """Adds each part's values to its rows and rejects. Where a row has a value of that name, its own counts."""

    def __init__(self, work: Work, is_dropped: Callable[[str], bool]) -> None:
        self._part_names = work.plan.names
        self._is_dropped = is_dropped
        readings = {} if work.plan.is_one_set else work.plan.earlier.readings  # a mirror has the types of a fresh load
        integers = {name for name, reading in readings.items() if reading and reading[0] == "integer"}
        self._integers = integers.difference(work.recipe.columns)
        self._values: dict[int, Values] = {}
        self._noted: set[str] = set()

    def added_to(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        for piece in pieces:
            match piece:
                case PartValues(part, values):
                    self._values[part] = {name: self._unpadded(name, text) for name, text in values.items()}
                case Rows() if self._values:
                    yield from self._rows(piece)
                case Reject(part=part, original=dict(original)) if part in self._values:
                    yield piece._replace(original={**self._values[part], **original})
                case _:
                    yield piece

    def _unpadded(self, name: str, text: str | None) -> str | None:
        """Strip a leading zero, or `month=01` would be rejected by a table whose first load was of `month=12`."""
        return text[1:] if text and snake_case(name) in self._integers and re.fullmatch(r"0\d", text) else text

    def _rows(self, rows: Rows) -> Iterator[Rows | Note]:
        if isinstance(rows.part, int):
            yield from self._extended(rows, [(rows.part, 0, len(rows.data))])
            return
        # A batch of several parts is cut where their names differ, as a part must not gain a column that it lacks.
        for _, group in groupby(runs_of(rows.part), lambda run: tuple(self._values.get(run[0], ()))):
            runs = list(group)
            cut = slice(runs[0][1], runs[-1][2])
            lines = None if rows.lines is None else rows.lines[cut]
            yield from self._extended(rows._replace(data=rows.data[cut], part=rows.part[cut], lines=lines), runs)

    def _extended(self, rows: Rows, runs: list[_Run]) -> Iterator[Rows | Note]:
        data = rows.data
        own = {snake_case(header) or header: place for place, header in enumerate(data.column_names)}
        run_of_row = np.repeat(np.arange(len(runs), dtype=np.int32), [stop - start for _, start, stop in runs])
        for name in self._values.get(runs[0][0], ()):
            values = pa.array([self._values[part][name] for part, _, _ in runs], pa.string()).take(run_of_row)
            field = tagged(pa.field(name, pa.string()), untyped=",")
            place = own.get(snake_case(name) or name)
            if place is None:
                data = data.append_column(field, values)
            elif pa.types.is_null(data[place].type):
                data = data.set_column(place, field.with_name(data.field(place).name), values)
            elif not self._is_dropped(name):
                column = _filled(data.field(place), flat(data[place]), values)
                data = data.set_column(place, data.field(place), column)
                if name not in self._noted and (row := _first_difference(column, values)) >= 0:
                    self._noted.add(name)
                    yield Note(
                        f"{self._part_names[runs[run_of_row[row]][0]]}: its own column {name} differs from the "
                        f"{name} in its path. The column's values were loaded, here and in any other such file."
                    )
        yield rows._replace(data=data)


def _filled(field: pa.Field, own: pa.Array, values: pa.Array) -> pa.Array:
    if own.null_count and not tag(field, "sql"):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return pc.coalesce(own, values.cast(own.type))
    return own


def _first_difference(own: pa.Array, values: pa.Array) -> int:
    """The first row in which they differ, or -1. `03` equals `3`."""
    try:
        differs = pc.not_equal(own, values.cast(own.type))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        differs = pc.is_valid(values)
    if differs.true_count:
        ours, theirs = (pc.utf8_ltrim(text, "0") for text in (as_text(own), values))
        differs = pc.and_(differs, pc.not_equal(ours, theirs).fill_null(True))
    return int(pc.index(differs, True).as_py())
