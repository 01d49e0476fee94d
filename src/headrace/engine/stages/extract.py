"""The Extract stage: the changed parts' values as the source has them, under Headrace's column names."""

from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from functools import partial

import pyarrow as pa

from headrace.arrow.batches import PART, even_batches, flat, runs_of
from headrace.contracts.names import Exclusion
from headrace.contracts.parts import PartsHeld, Reject
from headrace.contracts.streams import Deferred, Note, Piece, Rows, Unreadable, miscounted
from headrace.engine.checkpoints.checkpoint import Checkpoint, Steps, Writer
from headrace.engine.stages.naming import Naming, UnknownHeader, UnnamedColumns
from headrace.engine.stages.part_values import SharedColumns
from headrace.engine.work import Work
from headrace.errors import HeadraceError
from headrace.system.threads import Done


def extract(work: Work, out: Writer) -> Steps:
    naming = Naming(work)
    held = yield from _write(work, naming, out)
    if naming.knows_a_refused_header():  # a later file had it, and the order of files must not matter
        out.restart()
        held = yield from _write(work, naming, out)
    has_seen_all = all(isinstance(error, UnknownHeader) for error in held.values())
    if has_seen_all and (out.schemas or held):
        naming.require_names()
    if held:
        raise PartsHeld(held)


def excluded_columns(work: Work, raw: Checkpoint) -> Exclusion:
    """With the other names that Extract found for them, such as `card_2` for a second `card`."""
    excluded = Exclusion(work.rules.exclude)
    excluded.add(raw.facts.get("excluded", ()))
    return excluded


def _write(work: Work, naming: Naming, out: Writer) -> Generator[None, None, dict[int, HeadraceError]]:
    """Returns why some parts cannot be loaded."""
    counts: Counter[int] = Counter()
    held: dict[int, HeadraceError] = {}
    notes: list[str] = []

    def batches() -> Iterator[pa.Table]:
        for piece in SharedColumns(work, naming.drops).added_to(_pieces(work)):
            match piece:
                case Rows(part=int(part)) if part in held:
                    pass  # below a second header, it may have excluded values
                case Rows():
                    try:
                        yield naming.batch(piece)
                    except UnnamedColumns as error:
                        for part in _parts_of(piece, error):
                            held.setdefault(part, error.at(work.plan.names[part]))
                case Reject():
                    counts[piece.part] += 1
                    out.reject([naming.reject(piece)])
                case Unreadable():
                    held.setdefault(piece.part, piece.error)
                case Note():
                    notes.append(piece.text)

    rows = 0
    for batch in even_batches(batches()):
        out.facts.update(_masked_columns(naming))  # now, for the stages that begin early
        out.add(batch)
        for part, start, stop in runs_of(flat(batch[PART])):
            counts[part] += stop - start
        work.context.progress.show(f"reading, {(rows := rows + len(batch)):,} rows")
        if not naming.unmet_names():
            yield  # not before, or a column that `exclude` or `hash` misspells would be passed on
    listing, listed = work.plan.listing, sum(part.size for part in work.plan.read)
    if listing.copy_format and not listing.is_volatile and counts.total() != listed:
        raise miscounted(listed, counts.total())
    out.facts.update(_masked_columns(naming), read=list(counts.items()), names=naming.names)
    out.facts.update(notes=[*naming.notes(), *notes])
    return held


def _masked_columns(naming: Naming) -> dict[str, list[str]]:
    return {"excluded": sorted(naming.excluded), "hashed": sorted(naming.hashed)}


def _parts_of(rows: Rows, error: UnnamedColumns) -> list[int]:
    if isinstance(rows.part, int):
        return [rows.part]
    return list((rows.part if error.places is None else rows.part.take(error.places)).unique().to_pylist())


def _pieces(work: Work) -> Iterator[Piece]:
    items = work.stream.read(work.plan.read, remote=work.workers.remote) if work.plan.read else iter(())
    jobs = (partial(_finished, item) if callable(item) else Done([item]) for item in items)
    for pieces in work.workers.run(jobs):
        yield from pieces


def _finished(job: Deferred) -> Iterable[Piece]:
    return list(job())
