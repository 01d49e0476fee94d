"""The Validate stage: types, checks and the profile."""

from collections import Counter

import pyarrow as pa

from headrace.arrow.batches import PART, columns_of
from headrace.arrow.source_text import untyped, with_source_text, without_source_text
from headrace.contracts.parts import NeedsEveryPart, PartsHeld
from headrace.engine.checkpoints.checkpoint import Checkpoint, Steps, Writer, schema_to_text
from headrace.engine.stages.earlier_types import EarlierTypes
from headrace.engine.stages.missing_columns import PartColumns, require_no_missing_column
from headrace.engine.work import Work
from headrace.errors import HeadraceError
from headrace.quality.profile import Profile
from headrace.quality.rules import Validated
from headrace.quality.validator import TypesChanged, Validator
from headrace.settings import setting_digests


def validate(work: Work, raw: Checkpoint, out: Writer) -> Steps:
    recipe, earlier_types = work.recipe, EarlierTypes(work, raw)
    binding = earlier_types.binding()
    try:
        validator = Validator(
            raw.batches,
            raw.schemas,
            recipe.columns,
            recipe.checks,
            binding,
            recipe.source.spelling(),
            work.plan.names,
            keeps_originals=bool(earlier_types.text_columns and recipe.functions),
        )
    except (HeadraceError, PartsHeld):
        if earlier_types.must_agree:
            raise NeedsEveryPart from None
        raise
    while True:
        try:
            yield from _write(work, validator, earlier_types, raw, out)
            break
        except TypesChanged:  # this ends, as each restart replaces a guessed type with a final one
            out.restart()
    out.facts.update(readings=earlier_types.after(validator.readings), notes=validator.notes)
    out.facts.update(suggested_types=validator.suggested_types)
    if work.leaves_missing_columns and recipe.needs_whole_data:
        require_no_missing_column(work, raw)


def _write(work: Work, validator: Validator, earlier_types: EarlierTypes, raw: Checkpoint, out: Writer) -> Steps:
    profile, nulled, columns, settings = Profile(), Counter[str](), PartColumns(), set[str]()
    out.facts.update(columns=schema_to_text(validator.schema), text_columns=sorted(earlier_types.text_columns))
    workers = work.workers.for_rows(raw.rows / max(1, len(raw.contents.entries)))
    for entry, result in zip(raw.entries(), validator.results(workers), strict=False):
        if validator.changes_no_value and len(result.batch) == entry.rows and not result.set_aside:
            out.link(raw, entry)
        else:
            out.add_result(raw, entry, _with_text(work, earlier_types, result))
        if work.leaves_missing_columns:
            columns.add(raw.batch(entry)[PART], result.batch.schema.names)
        out.reject(result.rejects())
        nulled += result.nulled
        settings |= result.settings
        profile.add(result.profile)
        work.context.progress.show(f"validating, {profile.rows:,} of {raw.rows:,} rows")
        yield
    schema = without_source_text(columns_of(out.schemas))
    out.facts.update(nulled=nulled, profile=profile.columns(schema), uneven_parts=columns.of_uneven_parts())
    out.facts.update(settings=setting_digests(settings))


def _with_text(work: Work, earlier_types: EarlierTypes, result: Validated) -> pa.Table:
    """Restore the original text for the destination's text columns. A transform gets both that and the types."""
    if result.originals is None:
        return result.batch
    if work.recipe.transform:
        return with_source_text(result.batch, result.originals, earlier_types.untyped)
    return untyped(result.batch, result.originals, earlier_types.text_columns)
