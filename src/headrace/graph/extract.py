"""The Extract stage: the changed parts' values as the source has them, under Headrace's column names."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

import pyarrow as pa

from headrace.basics.batches import PART, even_batches, flat, runs_of, with_origin
from headrace.basics.errors import HeadraceError
from headrace.basics.names import Exclusion, column_names, distinct_headers
from headrace.basics.parallel import Done
from headrace.basics.parts import PartsHeld, Reject
from headrace.basics.types import tagged
from headrace.graph.checkpoint import Steps, Writer
from headrace.graph.plan import Plan
from headrace.sources.base import Job, Note, Piece, Rows, Unreadable
from headrace.warehouse.rejects import WITHHELD


def extract(plan: Plan, out: Writer) -> Steps:
    naming = _Naming(plan.excluded, plan.earlier.names)
    counts: Counter[int] = Counter()
    unreadable: dict[int, HeadraceError] = {}
    notes: list[str] = []

    def batches() -> Iterator[pa.Table]:
        for piece in _pieces(plan):
            match piece:
                case Rows():
                    yield naming.batch(piece)
                case Reject():
                    counts[piece.part] += 1
                    out.reject([naming.reject(piece)])
                case Unreadable():
                    unreadable.setdefault(piece.part, piece.error)
                case Note():
                    notes.append(piece.text)

    rows = 0
    for batch in even_batches(batches()):
        out.add(batch)
        for part, start, stop in runs_of(flat(batch[PART])):
            counts[part] += stop - start
        plan.context.progress.show(f"reading, {(rows := rows + len(batch)):,} rows")
        if plan.reader.drops_excluded or naming.exclusion.is_among(naming.names):
            yield  # not before, or a column that `exclude` misspells would be passed on
    if unreadable:
        raise PartsHeld(unreadable)
    if out.schemas and not plan.reader.drops_excluded:
        naming.exclusion.require_among(naming.names)
    out.facts.update(read=list(counts.items()), names=naming.names, notes=notes)


def _pieces(plan: Plan) -> Iterator[Piece]:
    items = plan.reader.read(plan.read, remote=plan.workers.remote) if plan.read else iter(())
    jobs = (partial(_finished, item) if callable(item) else Done([item]) for item in items)
    for pieces in plan.workers.run(jobs):
        yield from pieces


def _finished(job: Job) -> Iterable[Piece]:
    return list(job())


class _Naming:
    """Drops the excluded columns, and gives each other header the same name in every batch and every run."""

    def __init__(self, exclusion: Exclusion, known: Mapping[str, str]) -> None:
        self.exclusion = exclusion
        self.names = dict(known)
        self._last: tuple[pa.Schema, list[int], pa.Schema] | None = None

    def batch(self, rows: Rows) -> pa.Table:
        if not self._last or not self._last[0].equals(rows.data.schema, check_metadata=True):
            self._last = (rows.data.schema, *self._named(rows.data.schema))
        _, places, schema = self._last
        data = pa.Table.from_arrays(rows.data.select(places).columns, schema=schema) if places else rows.data.select([])
        return with_origin(data, rows.part, rows.lines)

    def _named(self, schema: pa.Schema) -> tuple[list[int], pa.Schema]:
        headers = distinct_headers(schema.names)
        places = [place for place, header in enumerate(schema.names) if header != PART]
        names = dict(zip(places, column_names([headers[place] for place in places], self.names), strict=True))
        for place, name in names.items():
            self.names.setdefault(headers[place], name)
        kept = [place for place in places if schema.names[place] not in self.exclusion]
        return kept, pa.schema(tagged(schema[place].with_name(names[place]), header=headers[place]) for place in kept)

    def reject(self, reject: Reject) -> Reject:
        if not self.exclusion:
            return reject
        if isinstance(reject.original, dict):
            return reject._replace(
                original={key: value for key, value in reject.original.items() if key not in self.exclusion}
            )
        return reject._replace(original=WITHHELD)
