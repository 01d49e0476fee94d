"""The Validate stage: types, checks and the profile."""

from collections import Counter

import pyarrow as pa

from headrace.basics.batches import PART, columns_of
from headrace.basics.errors import HeadraceError
from headrace.basics.parts import NeedsEveryPart, PartsHeld
from headrace.basics.settings import setting_digests
from headrace.basics.source_text import untyped, with_source_text, without_source_text
from headrace.graph.checkpoint import Checkpoint, Steps, Writer, schema_to_text
from headrace.graph.missing_columns import PartColumns, require_no_missing_column
from headrace.graph.plan import Plan
from headrace.graph.precedent import Precedent
from headrace.quality.profile import Profile
from headrace.quality.rules import Validated
from headrace.quality.validator import TypesChanged, Validator


def validate(plan: Plan, raw: Checkpoint, out: Writer) -> Steps:
    spec, precedent = plan.spec, Precedent(plan, raw.schemas)
    binding = precedent.binding()
    try:
        validator = Validator(
            raw.batches,
            raw.schemas,
            spec.columns,
            spec.checks,
            binding,
            spec.source.spelling(),
            plan.names,
            keeps_originals=bool(precedent.text_columns and (spec.transform or spec.checks)),
        )
    except (HeadraceError, PartsHeld):
        if precedent.must_agree:
            raise NeedsEveryPart from None
        raise
    while True:
        try:
            yield from _write(plan, validator, precedent, raw, out)
            break
        except TypesChanged:  # each time, a guess gives way to a decision that is final
            out.restart()
    out.facts.update(readings=precedent.after(validator.readings), notes=validator.notes)
    out.facts.update(suggested_types=validator.suggested_types)
    if plan.leaves_missing_columns and spec.needs_whole_data:
        require_no_missing_column(plan, raw)


def _write(plan: Plan, validator: Validator, precedent: Precedent, raw: Checkpoint, out: Writer) -> Steps:
    profile, nulled, columns, settings = Profile(), Counter[str](), PartColumns(), set[str]()
    out.facts.update(columns=schema_to_text(validator.schema), text_columns=sorted(precedent.text_columns))
    workers = plan.workers.for_rows(raw.rows / max(1, len(raw.contents.entries)))
    for entry, result in zip(raw.entries(), validator.results(workers), strict=False):
        if validator.changes_no_value and len(result.batch) == entry.rows and not result.set_aside:
            out.link(raw, entry)
        else:
            out.add_result(raw, entry, _with_text(plan, precedent, result))
        if plan.leaves_missing_columns:
            columns.add(raw.batch(entry)[PART], result.batch.schema.names)
        out.reject(result.rejects())
        nulled += result.nulled
        settings |= result.settings
        profile.add(result.profile)
        plan.context.progress.show(f"validating, {profile.rows:,} of {raw.rows:,} rows")
        yield
    schema = without_source_text(columns_of(out.schemas))
    out.facts.update(nulled=nulled, profile=profile.columns(schema), uneven_parts=columns.of_uneven_parts())
    out.facts.update(settings=setting_digests(settings))


def _with_text(plan: Plan, precedent: Precedent, result: Validated) -> pa.Table:
    """The checks have had their types. A transform needs them too, and may put any column into a text column."""
    if result.originals is None:
        return result.batch
    if plan.spec.transform:
        return with_source_text(result.batch, result.originals, precedent.untyped)
    return untyped(result.batch, result.originals, precedent.text_columns)
