"""The Load stage: rows, rejects and ledger in one transaction."""

from collections.abc import Iterator

import pyarrow as pa

from headrace.arrow.batches import columns_of, data_schema
from headrace.arrow.types import tag
from headrace.contracts.functions import user_code
from headrace.contracts.outcome import SAMPLE_ROWS
from headrace.contracts.parts import WHOLE, NeedsEveryPart, PartsHeld
from headrace.destinations.base import Applied, Change
from headrace.engine.checkpoints.checkpoint import Checkpoint, Steps
from headrace.engine.commit import committing, record
from headrace.engine.plan import Plan
from headrace.engine.stages.merge_rejects import prune_rejects
from headrace.engine.stages.row_counts import RowCounts
from headrace.errors import GuardError
from headrace.pipeline.fingerprint import settings_version
from headrace.settings import setting_digests
from headrace.warehouse.ledger import LoadState


def load(plan: Plan, raw: Checkpoint, validated: Checkpoint, transformed: Checkpoint) -> Steps:
    """Pauses once, in the open transaction, between writing the rows and recording them.

    The warehouse's connection is its own from the first transformed batch on. Until then, other stages may use it.
    """
    counts = RowCounts(plan, raw, validated, transformed)
    change = _change(plan, counts)
    if transformed.is_whole:
        counts.settle()
    plan.spec.into.before_transaction(change)
    with committing(plan) as generation:
        applied = _apply(plan, change)
        yield
        counts.settle()
        memory = LoadState(
            plan.code,
            plan.context.mode,
            plan.reader.location,
            plan.reader.is_sample,
            plan.spec.has_plain_transform,
            raw.facts["names"],
            validated.facts["readings"],
            transformed.facts["scales"],
            applied.memory,
            setting_digests(
                {*transformed.facts["settings"], *(() if plan.is_complete else plan.ledger.memory.settings)}
            ),
            settings_version(plan.ledger.memory),
        )
        rejected = (zip(*(each.to_pylist() for each in table.columns), strict=True) for table in counts.rejects())
        ledger = record(plan, generation, memory, applied.rows, counts.parts, rejected)
        if plan.context.mode == "merge" and plan.spec.into.required_columns():
            prune_rejects(counts, ledger)
    outcome = plan.context.outcome
    outcome.state, outcome.changed, outcome.effect = "loaded", not outcome.dry_run, ""
    outcome.added, outcome.removed, outcome.updated = applied.added, applied.removed, applied.updated
    outcome.rows = applied.rows


def _change(plan: Plan, counts: RowCounts) -> Change:
    def batches() -> Iterator[pa.Table]:
        yield from counts.transformed.batches()
        counts.settle()  # so that too many rejects stop a load that began early before any other guard does

    source, schema = plan.spec.source, columns_of(counts.transformed.schemas)
    only_part = WHOLE if plan.spec.has_plain_transform else None
    filled = {part.id for part in plan.read if part.name not in plan.listing.rowless}
    filled |= {part.id for part in plan.known.values() if part.read}
    if only_part is None and len(filled) <= 1:
        only_part = max(filled, default=WHOLE)
    return Change(
        plan.context,
        plan.ledger,
        schema,
        batches,
        lambda: counts.transformed.rows,
        plan.replaced,
        unchanged=[part.id for part in plan.unchanged],
        repeated=plan.repeated,
        only_part=only_part,
        protected=plan.protected,
        unique_keys=source.is_database,
        leaves_missing_columns=plan.leaves_missing_columns,
        afresh=plan.afresh,
        part_names={part.id: name for name, part in plan.known.items()} | plan.names
        if plan.context.mode == "merge"
        else plan.names,
        excluded=plan.excluded,
        is_sample=plan.reader.is_sample,
        nulls_are_blanks=plan.spec.transform is None and all(map(_is_delimited, counts.raw.schemas)),
        reject=counts.refuse,
    )


def _is_delimited(raw: pa.Schema) -> bool:
    """The tag of such a column is its file's separator."""
    return all(len(tag(field, "untyped") or "") == 1 for field in data_schema(raw))


def _apply(plan: Plan, change: Change) -> Applied:
    into, outcome = plan.spec.into, plan.context.outcome
    if plan.context.options.dry_run and not into.previews:
        outcome.samples["added"] = change.sample(SAMPLE_ROWS)
        return Applied(added=change.rows)
    if into.transactional:
        return into.apply(change) or Applied()
    outcome.effect = "The next run will offer the same rows again."
    try:
        with user_code(f"{type(into).__name__}.apply"):
            applied = into.apply(change)
        return applied if isinstance(applied, Applied) else Applied(added=change.rows)
    except (GuardError, PartsHeld, NeedsEveryPart):
        outcome.effect = ""
        raise
