"""The Validate stage: types, checks and the profile."""

from collections import Counter
from collections.abc import Mapping

import pyarrow as pa

from headrace.basics.batches import data_schema, even_batches
from headrace.basics.errors import HeadraceError
from headrace.basics.parts import NeedsEveryPart, PartsHeld
from headrace.basics.types import unify
from headrace.graph.checkpoint import Checkpoint, Writer, schema_to_text
from headrace.graph.plan import Plan
from headrace.quality.profile import Profile
from headrace.quality.reading import Reading
from headrace.quality.validator import TypesChanged, Validator


def validate(plan: Plan, raw: Checkpoint, out: Writer) -> None:
    spec = plan.spec
    stored = {name: Reading(*values) if values else None for name, values in plan.earlier.readings.items()}
    # Some of a mirror's parts speak for all only if, on their own, they give the types that it has.
    must_agree = plan.context.mode == "mirror" and not plan.is_complete and not spec.source.is_database
    try:
        validator = Validator(
            raw.batches,
            raw.schemas,
            spec.columns,
            spec.checks,
            _binding(plan, stored),
            spec.source.spelling(),
            plan.names,
        )
    except (HeadraceError, PartsHeld):
        if must_agree:
            raise NeedsEveryPart from None
        raise
    try:
        profile, nulled = _write(plan, validator, raw, out)
    except TypesChanged:
        out.restart()
        profile, nulled = _write(plan, validator, raw, out)
    readings = validator.readings
    if must_agree and _kinds(readings) != _kinds(stored):
        raise NeedsEveryPart
    schema = unify(data_schema(each) for each in out.schemas)
    padded = unify([schema, pa.schema(field for field in validator.schema if field.name not in schema.names)])
    out.facts.update(
        schema=schema_to_text(padded),
        readings=readings or stored,
        nulled=nulled,
        notes=validator.notes,
        profile=profile.columns(schema),
    )


def _binding(plan: Plan, stored: Mapping[str, Reading | None]) -> Mapping[str, Reading | None]:
    """The types of earlier loads that this one must keep to."""
    if plan.context.mode == "mirror" or plan.spec.source.is_database:
        return {}
    if plan.earlier.code == plan.code:
        return stored
    # New code may name the format for want of which a column stayed text.
    return {
        name: None if reading and reading.kind == "text" and plan.is_complete else reading
        for name, reading in stored.items()
    }


def _kinds(readings: Mapping[str, Reading | None]) -> dict[str, tuple[str, str] | None]:
    return {name: (reading.kind, reading.sign) if reading else None for name, reading in readings.items()}


def _write(plan: Plan, validator: Validator, raw: Checkpoint, out: Writer) -> tuple[Profile, Counter[str]]:
    profile, nulled = Profile(), Counter[str]()
    for entry, result in zip(raw.entries, validator.results(plan.workers), strict=False):
        if validator.changes_no_value and len(result.batch) == entry.rows and not result.rejects:
            out.link(raw, entry)
        else:
            for batch in even_batches([result.batch]):
                out.add(batch)
        out.reject(result.rejects)
        nulled += result.nulled
        profile.add(result.profile)
        plan.context.progress.show(f"validating, {profile.rows:,} of {raw.rows:,} rows")
    return profile, nulled
