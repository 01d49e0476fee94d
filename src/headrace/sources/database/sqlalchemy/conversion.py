"""Settling the kind of each column of a spooled result, and converting the result to Arrow."""

from array import array
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest

from headrace.arrow.batches import as_text
from headrace.contracts.parts import digest
from headrace.sources.database.sqlalchemy import kinds
from headrace.sources.database.sqlalchemy.declared import declared_kinds
from headrace.sources.database.sqlalchemy.kinds import BY_VALUES, Kind
from headrace.sources.database.sqlalchemy.spool import Result

_KEEP_VALUES_APART = (kinds.INTEGER, kinds.TEXT, kinds.BYTES)
_MOST_KEY_BYTES = 2600
"""A little under what an entry of PostgreSQL's index can hold."""


class Conversion:
    def __init__(self, result: Result, hashed: Collection[str], earlier: Mapping[str, str]) -> None:
        """`earlier` is the last `state`."""
        self._result, self._hashed = result, hashed
        self._declared = [declared_kinds(type_, result.dialect) for type_ in result.types]
        # What a column's values once made of it counts only while it is declared, or queried, in the same way.
        self._ids = [digest(*column, result.query) for column in zip(result.names, result.types, strict=True)]
        self._kinds = self._settled(
            [
                [kinds.to_hash(declared)] if name in hashed else self._candidates(declared, earlier.get(id_, ""))
                for name, declared, id_ in zip(result.names, self._declared, self._ids, strict=True)
            ]
        )

    def _candidates(self, declared: Sequence[Kind], earlier_name: str) -> list[Kind]:
        """The kinds to try, in order. An earlier one comes first, so that a type does not come and go with the rows."""
        if (earlier := BY_VALUES.get(earlier_name)) is None:
            return [*declared, *BY_VALUES.values()]
        if declared:
            return [replace(earlier, classes=(), from_text=False), *declared, *BY_VALUES.values()]  # only while empty
        if self._result.dialect != "sqlite":  # where values of another class mean that the column has a new type
            return [earlier, *BY_VALUES.values()]
        is_number = earlier in (kinds.INTEGER, kinds.DOUBLE)
        return [earlier, *[BY_VALUES["numeric"]] * is_number, kinds.ANY_AS_TEXT]

    def _settled(self, candidates: list[list[Kind]]) -> list[Kind]:
        """Each column's kind. A column whose kind changes after the first batch is checked again from the start."""
        unsettled = {place for place, each in enumerate(candidates) if len(each) > 1}
        while unsettled:
            places, unsettled = unsettled, set()
            for number, batch in enumerate(self._result.batches):
                for place in places:
                    while candidates[place][0].array(batch[place]) is None:
                        del candidates[place][0]
                        if number:
                            unsettled.add(place)
        return [kinds_left[0] for kinds_left in candidates]

    @property
    def state(self) -> dict[str, str]:
        """The kinds that the values have decided."""
        columns = zip(self._ids, self._declared, self._kinds, strict=True)
        return {
            id_: kind.name for id_, declared, kind in columns if kind not in (*declared, kinds.NO_VALUES) and kind.name
        }

    @property
    def identity(self) -> str:
        return digest(self._result.names, [(str(kind.type), kind.sql) for kind in self._kinds])

    @property
    def mixed_columns(self) -> list[str]:
        """Those that are text for want of a better type."""
        return [
            name
            for name, declared, kind in zip(self._result.names, self._declared, self._kinds, strict=True)
            if kind is kinds.ANY_AS_TEXT or (kind is kinds.TEXT and declared and kind not in declared)
        ]

    def tables(self) -> Iterator[pa.Table]:
        """The first is empty, so that a result with no rows has its columns too."""
        schema = pa.schema(kind.field(name) for kind, name in zip(self._kinds, self._result.names, strict=True))
        yield schema.empty_table()
        for batch in self._result.batches:
            arrays = [kind.array(values) for kind, values in zip(self._kinds, batch, strict=True)]
            yield pa.Table.from_arrays(arrays, schema=schema)

    def fault_of_key(self, key: Sequence[str]) -> str:
        """Why the warehouse would refuse the source's key. SQLite's may hold NULL, or both 1 and '1'."""
        places = {self._result.names.index(name): name not in self._hashed for name in key}
        may_merge = any(self._kinds[place] not in _KEEP_VALUES_APART for place in places)
        digests = array("Q")
        for batch in self._result.batches:
            columns = [self._kinds[place].array(batch[place]) for place in places]
            if any(column is None or column.null_count for column in columns):
                return "has NULLs"
            plain = [column for column, is_plain in zip(columns, places.values(), strict=True) if is_plain]
            if sum(map(_longest, plain)) > _MOST_KEY_BYTES:
                return "has values too long for an index"
            if may_merge:
                rows = zip(*(as_text(column).to_pylist() for column in columns), strict=True)
                digests.extend(xxh3_64_intdigest(repr(row).encode()) for row in rows)
        ordered = np.sort(digests)
        return "is not unique in the warehouse's types" if (ordered[1:] == ordered[:-1]).any() else ""


def _longest(values: Any) -> int:
    return int(pc.max(pc.binary_length(values)).as_py()) if values.type in (pa.string(), pa.binary()) else 0
