"""Inferring a reading for each file, since files from different programs may format a column differently."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import reduce

import pyarrow as pa

from headrace.arrow.batches import PART, as_text, flat, runs_of
from headrace.arrow.types import tag
from headrace.quality.convert import convert, misfits_of, real_values
from headrace.quality.inference.choose import Ambiguous, Question, choose
from headrace.quality.inference.evidence import Decision, Evidence
from headrace.quality.inference.explain import in_doubt
from headrace.quality.reading import ANY_SIGN, POINT_SEPARATORS, WIDENS_TO, Reading


def decide_by_file(evidence: Evidence, question: Question, usual: Reading | None) -> Decision | None:
    """A reading for each file, all of one type. `usual` is the one that most values fit."""
    pieces: defaultdict[int, list[pa.Array]] = defaultdict(list)
    separators = {}
    for batch in evidence.batches():
        field = batch.schema.field(evidence.name)
        for part, start, stop in runs_of(flat(batch[PART])):
            pieces[part].append(as_text(batch[evidence.name][start:stop]))
            separators[part] = separator_of(field)

    def follows(part: int, reading: Reading) -> bool:
        has_points = reading.style == "," and separators[part] in POINT_SEPARATORS
        return not has_points and not any(convert(text, reading).misfit_count for text in pieces[part])

    filled = [part for part, texts in pieces.items() if any(real_values(text).is_valid().true_count for text in texts)]
    readings = {part: usual for part in filled if usual and follows(part, usual)}
    waiting = [part for part in filled if part not in readings]
    doubts: dict[int, Ambiguous] = {}
    while waiting:
        part = waiting.pop(0)
        try:
            reading, _ = choose(replace(question, separator=separators[part]), pieces[part].copy)
        except Ambiguous as doubt:
            doubts[part] = doubt
            if question.strict:
                break
            continue
        if reading is None:
            return None
        if usual and usual.rival and reading.style == usual.rival.style:
            # The folder has both styles, so each file that fitted the usual one is decided again by its own values.
            waiting += [other for other in readings if readings[other] is usual]
            usual = None
        readings[part] = reading
    if doubts:
        return in_doubt(evidence, question, next(iter(doubts.values())), doubts)
    widest = max(readings.values(), key=lambda reading: question.kinds.index(reading.kind))
    signs = {reading.sign for reading in readings.values()} - {"", ANY_SIGN}
    if len(signs) > 1 or any(widest.kind not in WIDENS_TO.get(each.kind, (each.kind,)) for each in readings.values()):
        return None
    return Decision(widest, by_part={part: reading._replace(kind=widest.kind) for part, reading in readings.items()})


def separator_of(field: pa.Field) -> str:
    """The field's `untyped` tag. A typed column counts as "plain": its numbers always have a decimal point."""
    separator = tag(field, "untyped")
    if separator == "sheet":  # a sheet with numbers stored as text, with either mark
        return ";"
    return "plain" if separator is None and not pa.types.is_string(field.type) else separator or ""


def each_value_fits_some(question: Question, chunks: Iterable[pa.Array]) -> bool:
    return not any(_unread(question, piece) for text in chunks for piece in (text[:8], text))


def others_fit_more(question: Question, reading: Reading, chunks: Iterable[pa.Array]) -> bool:
    """Whether another candidate reads some value that `reading` does not."""
    return any(_unread(question, left) < len(left) for left in (misfits_of(text, reading) for text in chunks))


def _unread(question: Question, text: pa.Array) -> int:
    """How many values fit none of the candidates."""
    return len(reduce(misfits_of, question.candidates(), text))
