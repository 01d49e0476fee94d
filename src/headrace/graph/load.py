"""The Load stage: rows, rejects and ledger in one transaction."""

from collections import Counter
from collections.abc import Iterator, Sequence

import pyarrow as pa

from headrace.basics.batches import PART
from headrace.basics.errors import GuardError
from headrace.basics.functions import user_code
from headrace.basics.parts import Part
from headrace.destinations.base import Applied, Change
from headrace.graph.checkpoint import Checkpoint, schema_from_text
from headrace.graph.commit import committing, record
from headrace.graph.guards import guard_rejects
from headrace.graph.plan import Plan
from headrace.warehouse.ledger import Memory

_MAX_NOTES = 12
_SAMPLE_ROWS = 5


def load(plan: Plan, raw: Checkpoint, validated: Checkpoint, transformed: Checkpoint) -> None:
    stages = (raw, validated, transformed)
    parts, reasons = _account(plan, stages)
    guard_rejects(plan, parts, reasons)
    change = Change(
        plan.context,
        plan.ledger,
        schema_from_text(transformed.facts["schema"]),
        transformed.batches,
        transformed.rows,
        plan.replaced,
        unchanged=[part.id for part in plan.unchanged],
        several_parts=not plan.spec.needs_whole_data
        and len(plan.known.keys() | plan.names.values()) > 1 + plan.spec.source.is_database,
        protected=plan.protected,
        unique_keys=plan.spec.source.is_database,
        afresh=plan.afresh,
    )
    with committing(plan) as generation:
        applied = _apply(plan, change)
        memory = Memory(
            plan.code,
            plan.context.mode,
            plan.reader.location,
            plan.reader.is_sample,
            raw.facts["names"],
            validated.facts["readings"],
            applied.memory,
        )
        rejected = (zip(*(column.to_pylist() for column in table.columns), strict=True) for table in _rejects(stages))
        record(plan, generation, memory, applied.rows, parts, rejected)
    outcome = plan.context.outcome
    outcome.state, outcome.changed = "loaded", not outcome.dry_run
    outcome.added, outcome.removed, outcome.updated, outcome.rows = (
        applied.added,
        applied.removed,
        applied.updated,
        applied.rows,
    )


def _account(plan: Plan, stages: Sequence[Checkpoint]) -> tuple[list[Part], Counter[tuple[int, str]]]:
    """Fill in the outcome. Returns the read parts with their counts, and the rejects by part and reason."""
    raw, validated, transformed = stages
    reasons: Counter[tuple[int, str]] = Counter()
    for table in _rejects(stages):
        reasons.update(zip(table[PART].to_pylist(), table["reason"].to_pylist(), strict=True))
    by_part, by_reason = Counter[int](), Counter[str]()
    for (part, reason), count in reasons.items():
        by_part[part] += count
        by_reason[reason] += count
    read = dict(raw.facts["read"])
    outcome = plan.context.outcome
    outcome.read, outcome.rejected = sum(read.values()), reasons.total()
    outcome.passed, outcome.transformed = outcome.read - outcome.rejected, transformed.rows
    outcome.reasons, outcome.nulled = dict(by_reason.most_common()), validated.facts["nulled"]
    outcome.profile, outcome.complete = validated.facts["profile"], plan.is_complete
    notes = [*raw.facts["notes"], *validated.facts["notes"]]
    more = [f"There are {len(notes) - _MAX_NOTES:,} more notes like these."] if len(notes) > _MAX_NOTES else []
    for note in notes[:_MAX_NOTES] + more:
        plan.context.note(note)
    if plan.context.options.dry_run and (first := next(_rejects(stages), None)):
        outcome.samples["rejected"] = [
            {
                "part": plan.names.get(row[PART], ""),
                "line": row["_line"],
                "reason": row["reason"],
                "original": row["original"],
            }
            for row in first[:_SAMPLE_ROWS].to_pylist()
        ]
    return [Part(*part[:6], read.get(part.id, 0), by_part[part.id]) for part in plan.read], reasons


def _rejects(stages: Sequence[Checkpoint]) -> Iterator[pa.Table]:
    return (table for stage in stages for table in stage.rejects())


def _apply(plan: Plan, change: Change) -> Applied:
    into, outcome = plan.spec.into, plan.context.outcome
    if plan.context.options.dry_run and not into.previews:
        outcome.samples["added"] = change.sample(_SAMPLE_ROWS)
        return Applied(added=change.rows)
    if into.transactional:
        return into.apply(change) or Applied()
    outcome.effect = "The next run will offer the same rows again."
    try:
        with user_code(f"{type(into).__name__}.apply"):
            return into.apply(change) or Applied(added=change.rows)
    except GuardError:
        outcome.effect = ""
        raise
