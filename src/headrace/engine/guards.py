"""The guards that do not depend on the kind of destination."""

from collections import Counter
from collections.abc import Sequence

from headrace.contracts.context import Context
from headrace.contracts.parts import NOT_DATA, WHOLE, Part, PartsHeld
from headrace.engine.plan import Plan
from headrace.errors import GuardError
from headrace.warehouse.ledger import Ledger
from headrace.warehouse.rejects import count_rejects

_FEW_REJECTS = 10


def guard_owner(context: Context, ledger: Ledger) -> None:
    owner = ledger.owner
    if owner and owner != context.owner and not context.options.adopt:
        who = "`headrace load`" if owner.adhoc else f"the pipeline {owner.name}"
        context.guard(
            f"{ledger.destination} is filled by {who}.",
            "Choose another name or, to let this pipeline take it over, run once with --adopt.",
        )


def guard_other_path(plan: Plan) -> None:
    """`headrace load feb.csv` after `jan.csv` is more often a wish for both than for February alone."""
    context, memory = plan.context, plan.ledger.memory
    is_other = (memory.location, memory.mode) != (plan.reader.location, "mirror")
    if context.owner.adhoc and context.mode == "mirror" and plan.dropped and is_other and not context.options.adopt:
        other = min(part.name for part in plan.dropped)
        context.guard(
            f"This would replace the rows that {plan.ledger.destination} got from {other}.",
            "To keep them, add --mode append. To replace them, add --adopt.",
        )


def guard_whole_rows(plan: Plan) -> None:
    """`append` must replace the rows that a plain transform made, and cannot give those of a part that has left."""
    if plan.context.mode == "append" and plan.earlier.whole and not plan.context.options.allow_shrink:
        for name in sorted(plan.known.keys() - {part.name for part in plan.listing.parts})[:1]:
            plan.context.guard(
                f"The change to `append` would remove the rows of {name}, which has left the source.",
                "Put it back or, if that is meant, run once with --allow-shrink.",
            )


def guard_rejects(plan: Plan, read: Sequence[Part], reasons: Counter[tuple[int, str]]) -> None:
    """Many rejects mean that the source is broken, not that some rows are. Each file counts, and so does the whole."""
    limit = plan.spec.max_rejects
    not_data: Counter[int] = Counter()
    for (part, reason), count in reasons.items():
        not_data[part] += count * reason.startswith(NOT_DATA)
    reasons = Counter({key: count for key, count in reasons.items() if not key[1].startswith(NOT_DATA)})
    read = [
        part._replace(read=part.read - not_data[part.id], rejected=part.rejected - not_data[part.id])
        for part in read
        if part.name not in plan.listing.excused
    ]
    if plan.spec.source.is_files:
        by_part: dict[int, Counter[str]] = {}
        for (part, reason), count in reasons.items():
            by_part.setdefault(part, Counter())[reason] = count
        errors = {
            part.id: _error(part.name, part.read, part.rejected, by_part[part.id])
            for part in read
            if _is_too_many(part.read, part.rejected, limit)
        }
        if errors:
            raise PartsHeld(errors)
    rest = _rest_of_the_source(plan)
    parts = [*read, *rest]
    rows = sum(part.read for part in parts)
    rejected = sum(part.rejected for part in parts) + sum(
        count for (part, _), count in reasons.items() if part == WHOLE
    )
    if _is_too_many(rows, rejected, limit) and plan.ledger.id and rest:
        excused = count_rejects(plan.context.cursor, plan.ledger.id, [part.id for part in rest], NOT_DATA)
        rows, rejected = rows - excused, rejected - excused
    if _is_too_many(rows, rejected, limit):
        why = {reason: n for reason, n in plan.context.outcome.reasons.items() if not reason.startswith(NOT_DATA)}
        error = _error("the source", rows, rejected, Counter(why))
        plan.context.guard(error.problem, error.way_on)


def _rest_of_the_source(plan: Plan) -> list[Part]:
    """A folder or a table is what it holds now. A site is also the articles that it no longer lists."""
    if plan.is_one_set or plan.spec.source.is_files:
        return plan.unchanged
    return [part for part in plan.known.values() if part.id not in plan.names]


def _is_too_many(rows: int, rejected: int, limit: float) -> bool:
    return limit < 1 and (0 < rejected == rows or (rejected > _FEW_REJECTS and rejected > rows * limit))


def _error(what: str, rows: int, rejected: int, reasons: Counter[str]) -> GuardError:
    why = "; ".join(f"{reason} ({count:,})" for reason, count in reasons.most_common(3))
    return GuardError(
        f"{rejected:,} of the {rows:,} rows of {what} are rejected{': ' + why if why else ''}.",
        "Mend them, or raise the limit with max_rejects (--max-rejects).",
    )
