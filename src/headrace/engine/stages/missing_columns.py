"""A merge leaves alone a column that a whole part lacks. A batch is only a piece of a part, and may lack more."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import groupby

import pyarrow as pa

from headrace.arrow.batches import PART, columns_of, data_schema, flat, runs_of
from headrace.engine.checkpoints.checkpoint import Checkpoint, Entry, schema_from_text
from headrace.engine.work import Work
from headrace.errors import HeadraceError


class PartColumns:
    """Collects each part's columns from its batches."""

    def __init__(self) -> None:
        self.names: dict[int, dict[str, None]] = {}
        self._uneven: set[int] = set()

    def add(self, parts: pa.ChunkedArray, names: Iterable[str]) -> None:
        new = dict.fromkeys(names)
        for part in parts.unique().to_pylist():
            if (old := self.names.setdefault(part, new)) != new:
                self.names[part] = old | new
                self._uneven.add(part)

    def of_uneven_parts(self) -> dict[str, list[str]]:
        """As JSON, for the parts whose batches differ."""
        return {str(part): list(self.names[part]) for part in self._uneven}


class MissingColumns:
    """Gives the Transform stage's results the columns that the merge is to write for their parts."""

    def __init__(self, work: Work, validated: Checkpoint) -> None:
        self._work = work
        self._validated = validated
        self._seen = set(work.plan.earlier.readings)

    @cached_property
    def _every_column(self) -> set[str]:
        """Of this load and of earlier ones. A function gets them all."""
        return set(schema_from_text(self._validated.facts["columns"]).names)

    @cached_property
    def _uneven_parts(self) -> dict[str, list[str]]:
        list(self._validated.entries())  # waits for Validate's last batch
        return self._validated.facts["uneven_parts"]

    def apply(self, result: pa.Table, entry: Entry) -> Iterator[pa.Table]:
        """`result` was made of this validated batch. It is cut where the next part needs other columns."""
        schemas = self._validated.schemas
        given = (columns_of(schemas) if self._work.recipe.has_plain_transform else schemas[entry.schema]).names
        if self._every_column.issubset(given):
            self._seen.update(given)
            yield result
            return
        runs = list(runs_of(flat(result[PART]))) or [(0, 0, 0)]
        shapes = ((self._shape(result[start:stop], part, given), start, stop) for part, start, stop in runs)
        for (dropped, added), group in groupby(shapes, key=lambda shape: shape[0]):
            alike = list(group)
            piece = result[alike[0][1] : alike[-1][2]].drop_columns(dropped)
            nulls = [pa.nulls(len(piece))] * len(added)
            fields = [*piece.schema, *(pa.field(name, pa.null()) for name in added)]
            yield pa.Table.from_arrays([*piece.columns, *nulls], schema=pa.schema(fields))

    def _shape(self, rows: pa.Table, part: int, given: Collection[str]) -> tuple[list[str], list[str]]:
        """The columns to drop from these rows of one part, and those to add as NULL."""
        own = set(self._uneven_parts.get(str(part), given))
        self._seen |= own
        lacks_earlier_column = not own.issuperset(self._seen & self._every_column)
        names = data_schema(rows.schema).names
        dropped = [
            name
            for name in names
            if name not in own
            # A column that a function derives from a missing one can be recognised only by being all NULL.
            and (name in self._every_column or (lacks_earlier_column and rows[name].null_count == len(rows)))
        ]
        # A function has been given every column, so one that its result lacks is one that it dropped.
        return dropped, [] if self._work.recipe.transform else sorted(own.difference(given))


def require_no_missing_column(work: Work, raw: Checkpoint) -> None:
    """For a function that gets all the parts in one frame, where a missing column is NULL like any other gap."""
    columns = PartColumns()
    for batch in raw.batches():
        columns.add(batch[PART], data_schema(batch.schema).names)
    stored = {name for schema in raw.schemas for name in schema.names}.intersection(work.plan.earlier.readings)
    seen: set[str] = set()
    for part, names in columns.names.items():
        for name in sorted((seen if part in work.plan.repeated else seen | stored).difference(names)):
            raise HeadraceError(
                f"{work.plan.names[part]} has no column {name}, and merging it through a function"
                " that gets the whole data set would overwrite that column with NULL.",
                "Add the column to it, or mark the functions @rowwise.",
            )
        seen.update(names)
