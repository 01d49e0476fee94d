"""The Validate stage: types, checks and the profile."""

from collections import Counter
from collections.abc import Mapping

from headrace.basics.batches import PART, columns_of, even_batches
from headrace.basics.errors import HeadraceError
from headrace.basics.parts import NeedsEveryPart, PartsHeld
from headrace.graph.checkpoint import Checkpoint, Steps, Writer, schema_to_text
from headrace.graph.plan import Plan
from headrace.quality.profile import Profile
from headrace.quality.reading import Reading
from headrace.quality.validator import TypesChanged, Validator


def validate(plan: Plan, raw: Checkpoint, out: Writer) -> Steps:
    spec = plan.spec
    stored = {name: Reading(*values) if values else None for name, values in plan.earlier.readings.items()}
    # Some parts of a mirror or a database speak for all only if they are read as the others were.
    must_agree = not plan.is_complete and (plan.context.mode == "mirror" or spec.source.is_database)
    earlier = _binding(plan, stored)
    try:
        validator = Validator(
            raw.batches, raw.schemas, spec.columns, spec.checks, earlier, spec.source.spelling(), plan.names
        )
    except (HeadraceError, PartsHeld):
        if must_agree:
            raise NeedsEveryPart from None
        raise
    try:
        yield from _write(plan, validator, raw, out)
    except TypesChanged:
        out.restart()
        yield from _write(plan, validator, raw, out)
    readings = validator.readings
    if must_agree:
        readings = stored | readings if spec.source.is_database else readings
        if readings.keys() != stored.keys() or not all(map(_agrees, map(readings.get, stored), stored.values())):
            raise NeedsEveryPart
        readings = stored
    if plan.context.mode == "merge" and spec.needs_whole_data:
        _require_no_lapsed_column(plan, raw)
    out.facts.update(readings=readings or stored, notes=validator.notes)


def _binding(plan: Plan, stored: Mapping[str, Reading | None]) -> Mapping[str, Reading | None]:
    """The readings of earlier loads that this one must keep to."""
    if plan.context.mode == "mirror" or plan.spec.source.is_database:
        return {} if plan.is_complete else {name: stored[name] for name in plan.spec.columns.keys() & stored.keys()}
    if plan.earlier.code == plan.code:
        return stored
    # New code may name the format for want of which a column stayed text.
    return {
        name: None if reading and reading.kind == "text" and plan.is_complete else reading
        for name, reading in stored.items()
        if name not in plan.excluded
    }


def _agrees(new: Reading | None, old: Reading | None) -> bool:
    if not new or not old:
        return new == old
    shows_no_style = not new.style and (new.kind, old.style) not in (("decimal", ","), ("float", ","))
    return new.kind == old.kind and (shows_no_style or (new.style, new.sign) == (old.style, old.sign))


def _require_no_lapsed_column(plan: Plan, raw: Checkpoint) -> None:
    """A merge leaves alone a column that a file lacks. In one frame of all the files, that gap is a NULL like any."""
    seen: set[str] = set()
    for batch in filter(len, raw.batches()):
        for name in sorted(seen.difference(batch.schema.names)):
            raise HeadraceError(
                f"{plan.names[batch[PART][0].as_py()]} has no column {name}, and merging it through a function"
                " that gets the whole data set would overwrite that column with NULL.",
                "Add the column to it, or mark the functions @rowwise.",
            )
        seen.update(batch.schema.names)


def _write(plan: Plan, validator: Validator, raw: Checkpoint, out: Writer) -> Steps:
    profile, nulled = Profile(), Counter[str]()
    out.facts["columns"] = schema_to_text(validator.schema)
    workers = plan.workers.for_rows(raw.rows / max(1, len(raw.contents.entries)))
    for entry, result in zip(raw.entries(), validator.results(workers), strict=False):
        if validator.changes_no_value and len(result.batch) == entry.rows and not result.rejects:
            out.link(raw, entry)
        else:
            for batch in even_batches([result.batch]):
                out.add(batch)
        out.reject(result.rejects)
        nulled += result.nulled
        profile.add(result.profile)
        plan.context.progress.show(f"validating, {profile.rows:,} of {raw.rows:,} rows")
        yield
    out.facts.update(nulled=nulled, profile=profile.columns(columns_of(out.schemas)))
