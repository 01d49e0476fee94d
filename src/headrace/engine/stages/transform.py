"""The Transform stage: the user's function, if there is one, and then the rows that the destination cannot take."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, tee
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import PART, columns_of, flat, reject_rows, runs_of
from headrace.arrow.decimals import most_digits
from headrace.arrow.source_text import without_source_text
from headrace.arrow.types import fixed_scale, is_numeric_text, sql_type, tagged
from headrace.contracts.functions import rowwise
from headrace.contracts.parts import PartsHeld
from headrace.engine.checkpoints.checkpoint import Checkpoint, Entry, Steps, Writer, schema_from_text
from headrace.engine.stages.missing_columns import MissingColumns
from headrace.engine.work import Work
from headrace.errors import HeadraceError, nearest
from headrace.settings import noting_settings, setting_digests
from headrace.system.threads import Done

T = TypeVar("T")


def transform(work: Work, validated: Checkpoint, out: Writer) -> Steps:
    required = work.key
    scale_of = _scales(work, validated) if work.recipe.transform else {}
    settings: set[str] = set()
    if work.recipe.transform is None and not required:
        for entry in validated.entries():
            out.link(validated, entry)
            yield
    else:
        missing = MissingColumns(work, validated)
        for entry, result in _transformed(work, validated, scale_of, settings):
            for piece in missing.apply(result, entry) if work.leaves_missing_columns else [result]:
                out.add_result(validated, entry, _with_keys(piece, required, out))
            yield
    schema = columns_of(out.schemas)
    for name in required:
        if schema.names and name not in schema.names and name not in work.plan.earlier.readings:
            raise HeadraceError(f"The rows have no column {name}, which is their key.", nearest(name, schema.names))
    for name in work.order_by:
        if (
            name in schema.names
            and sql_type(schema.field(name)) == "text"
            and (why := validated.facts["notes"].get(name))
        ):
            raise HeadraceError(f"{name} decides which row wins, and as text it would sort wrongly.", why)
    out.facts.update(scales=scale_of, settings=validated.facts["settings"] | setting_digests(settings))


def _with_keys(batch: pa.Table, keys: Sequence[str], out: Writer) -> pa.Table:
    for name in keys:
        missing = batch[name].is_null() if name in batch.schema.names else pa.repeat(True, len(batch))
        if pc.any(missing).as_py():
            out.reject(reject_rows(batch.filter(missing), f"the key {name} is missing"))
            batch = batch.filter(pc.invert(missing))
    return batch


def _scales(work: Work, validated: Checkpoint) -> dict[str, int]:
    """One scale for each decimal column, so that the places of a product do not depend on a row's batch or run."""
    found = dict(work.plan.earlier.scales)

    def note(name: str, scale: int | None) -> None:
        if scale is not None:
            found[name] = max(found.get(name, 0), scale)

    def is_unbounded(field: pa.Field) -> bool:
        return is_numeric_text(field) and fixed_scale(field) is None

    for batch in validated.batches() if any(map(is_unbounded, columns_of(validated.schemas))) else ():
        for field in filter(is_unbounded, batch.schema):
            note(field.name, most_digits(flat(batch[field.name]))[1])
    for field in chain.from_iterable(validated.schemas):
        note(field.name, fixed_scale(field))
    return found


def _transformed(
    work: Work, validated: Checkpoint, scale_of: Mapping[str, int], settings: set[str]
) -> Iterator[tuple[Entry, pa.Table]]:
    """Each result, with the first batch of its input. Adds to `settings` those that the function reads."""
    function = work.recipe.transform
    if function is None or not validated.schemas:
        yield from ((entry, validated.batch(entry)) for entry in validated.entries())
        return
    from headrace.frames.transformer import Transformer

    given = without_source_text(columns_of(validated.schemas))
    fields = [*given, *(each for each in schema_from_text(validated.facts["columns"]) if each.name not in given.names)]
    schema = pa.schema(
        tagged(each, scale=str(scale_of[each.name])) if each.name in scale_of else each for each in fields
    )
    transformer = Transformer(function, schema, work.key, validated.facts["text_columns"])
    if not isinstance(function, rowwise):
        work.context.progress.show(f"transforming {validated.rows:,} rows")
        result, read = _with_settings(transformer.whole, list(validated.batches()))
        settings |= read
        yield next(validated.entries()), result
    elif any(entry.rows for entry in validated.entries()):
        rows = 0
        entries, jobs = tee(entry for entry in validated.entries() if entry.rows)
        batches = (Done(validated.batch(entry)) for entry in jobs)
        results = work.workers.run_then(batches, partial(_with_settings, transformer.rowwise))
        try:
            for place, ((result, read), entry) in enumerate(zip(results, entries, strict=True)):
                if not place:
                    list(work.workers.run_then([Done(validated.batch(entry))], transformer.require_rowwise))
                settings |= read
                work.context.progress.show(f"transforming, {(rows := rows + len(result)):,} rows")
                yield entry, result
        except HeadraceError:
            if work.plan.mode.parts_are_independent and len(work.plan.read) > 1:
                _hold_failing_parts(work, validated, transformer.rowwise)
            raise
    elif work.plan.replaced is None or work.plan.starts_over:
        with suppress(HeadraceError):  # only the columns are wanted, and few functions are written for no rows
            yield next(validated.entries()), transformer.rowwise(next(validated.batches()))


def _with_settings(step: Callable[[T], pa.Table], rows: T) -> tuple[pa.Table, set[str]]:
    """The result, and the names of the settings that were read for it, perhaps on another machine."""
    with noting_settings(names := set[str]()):
        return step(rows), names


def _hold_failing_parts(work: Work, validated: Checkpoint, function: Callable[[pa.Table], pa.Table]) -> None:
    """Try the parts one by one. If the function fails on only some, hold those, so that the others load."""
    errors: dict[int, HeadraceError] = {}
    for batch in validated.batches():
        for part, start, stop in runs_of(flat(batch[PART])):
            try:
                if part not in errors:
                    function(batch[start:stop])
            except HeadraceError as error:
                errors[part] = error.at(work.plan.names[part])
    if 0 < len(errors) < len(work.plan.read):
        raise PartsHeld(errors)
