"""Removing rejects in a merge. A source need not give a row twice, so a reject stays until its key loads."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal, InvalidOperation
from operator import itemgetter

import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import LINE, PART
from headrace.contracts.parts import WHOLE
from headrace.engine.stages.reject_keys import RejectKeys, key_texts, versions_of
from headrace.engine.stages.row_counts import RowCounts
from headrace.engine.work import Work
from headrace.quality.convert import kind_of
from headrace.quality.reading import NUMBERS
from headrace.warehouse import keyed_rejects
from headrace.warehouse.keyed_rejects import KeyedReject

_Rank = list[tuple[Decimal | str, ...]]


def prune_rejects(counts: RowCounts, ledger: int) -> None:
    """Called once the change's own rejects have been added to the earlier ones."""
    work, cursor = counts.work, counts.work.context.cursor
    for originals in keyed_rejects.without_key(
        cursor, ledger, or_with=work.plan.code != work.plan.ledger.last_load.code
    ):
        versions = RejectKeys(counts).of(list(originals.values()))
        keyed_rejects.set_keys(cursor, dict(zip(originals, versions, strict=True)))
    is_fixable = work.stream.info.is_fixable
    if is_fixable:
        keyed_rejects.remove_fixed(cursor, ledger, [*work.plan.names, *(part.id for part in work.plan.dropped), WHOLE])
    if counts.outcome.rejected:
        keyed_rejects.remove_repeated(cursor, ledger, keyless_too=not is_fixable)
    if count := _remove_superseded(counts, ledger):
        work.context.note(f"Rejects that left because a later row with their key has loaded: {count:,}.")


def _remove_superseded(counts: RowCounts, ledger: int) -> int:
    """Keys are fetched or sent, whichever are fewer, so that neither many rejects nor many rows cost much."""
    work, rows, count = counts.work, counts.transformed.rows, 0
    cursor, key, arrival = work.context.cursor, work.key, _Arrival(work)
    some_keys = pa.array(keyed_rejects.some_keys(cursor, ledger, rows), pa.string())
    for batch in counts.transformed.batches() if len(some_keys) else ():
        keys = key_texts(batch, key)
        if len(some_keys) < rows:
            matches = pc.is_in(keys, some_keys)
            batch, keys = batch.filter(matches), keys.filter(matches)
        if len(batch):
            rejects = keyed_rejects.with_keys(cursor, ledger, keys.unique().to_pylist())
            superseded = list(_superseded(rejects, batch, work, arrival))
            keyed_rejects.remove(cursor, superseded)
            count += len(superseded)
    return count


def _superseded(
    rejects: Sequence[KeyedReject], batch: pa.Table, work: Work, arrival: "_Arrival"
) -> Iterator[KeyedReject]:
    """Those for which the batch has a row that came after them, with their key and no lower `order_by`."""
    key, order_by = work.key, work.order_by
    numeric = [name in batch.schema.names and kind_of(batch.field(name)) in NUMBERS for name in order_by]
    # By key and part, from the last row back, each row that outranks all those after it.
    best: defaultdict[str, dict[int, list[tuple[_Rank, int | None]]]] = defaultdict(dict)
    rows = zip(versions_of(batch, key, order_by), batch[PART].to_pylist(), batch[LINE].to_pylist(), strict=True)
    for version, part, line in reversed(list(rows)):
        rank, rising = _rank(version.order_by, numeric), best[version.key].setdefault(part, [])
        if not rising or rank > rising[-1][0]:
            rising.append((rank, line))
    for reject in rejects:
        rank = _rank(reject.order_by, numeric)
        for part, rising in best[reject.key].items():
            place = bisect_left(rising, rank, key=itemgetter(0))
            if place < len(rising) and arrival.is_after(reject, part, rising[place][1]):
                yield reject
                break


def _rank(texts: Sequence[str | None], numeric: Sequence[bool]) -> _Rank:
    """NULL is the lowest, as the empty tuple."""
    values = (_number(text) if is_number else text for text, is_number in zip(texts, numeric, strict=True))
    return [() if value is None else (value,) for value in values]


def _number(text: str | None) -> Decimal | None:
    try:
        number = Decimal(text or "")
    except InvalidOperation:
        return None
    return Decimal("Infinity") if number.is_nan() else number


class _Arrival:
    """The order of rows that the merge uses. Where it is unknown, a row does not count as later than a reject."""

    def __init__(self, work: Work) -> None:
        self._work = work
        self._places = {part: place for place, part in enumerate(work.plan.names)}

    def is_after(self, reject: KeyedReject, part: int, line: int | None) -> bool:
        if self._work.stream.info.parts_are_slices:
            return not reject.is_new
        if part == WHOLE:  # it may be a row of the first part
            part = self._work.plan.read[0].id
        came_later, has_later_name = reject.part_id > part, reject.part > self._work.plan.names[part]
        if part in self._work.plan.repeated and (came_later or has_later_name):
            return False
        if not reject.is_new:
            return not (came_later and has_later_name)
        if part == reject.part_id:
            return line is not None and reject.line is not None and line > reject.line
        return self._places[part] > self._places.get(reject.part_id, len(self._places))
