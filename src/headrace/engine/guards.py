"""The guards that do not depend on the kind of destination."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger
from headrace.contracts.parts import NOT_DATA, WHOLE, Part, PartsHeld
from headrace.contracts.streams import StreamInfo
from headrace.engine.plan import Plan
from headrace.errors import GuardError
from headrace.settings import not_set
from headrace.warehouse.rejects import count_rejects

if TYPE_CHECKING:
    from headrace.engine.work import Work

_FEW_REJECTS = 10


def guard_owner(context: Context, ledger: Ledger) -> None:
    owner = ledger.owner
    if owner and owner != context.owner and not context.options.adopt:
        who = "`headrace load`" if owner.adhoc else f"the pipeline {owner.name}"
        context.guard(
            f"{ledger.destination} is filled by {who}.",
            "Choose another name or, to let this pipeline take it over, run once with --adopt.",
        )


def guard_sample(info: StreamInfo, ledger: Ledger) -> None:
    if info.sample_for and ledger.owner and not ledger.last_load.sample:
        raise not_set(info.sample_for, ", and samples never replace the rows of a real source")


def guard_other_path(context: Context, plan: Plan, info: StreamInfo) -> None:
    """`headrace load feb.csv` after `jan.csv` is usually meant to add February, and not to replace January."""
    before = plan.ledger.last_load
    is_other = (before.location, before.mode) != (info.location, plan.mode.name)
    if context.owner.adhoc and plan.mode.equals_source and plan.dropped and is_other and not context.options.adopt:
        other = min(part.name for part in plan.dropped)
        context.guard(
            f"This would replace the rows that {plan.ledger.destination} got from {other}.",
            "To keep them, add --mode append. To replace them, add --adopt.",
        )


def guard_whole_rows(context: Context, plan: Plan) -> None:
    """A change to `append` replaces all rows of a whole-data transform, so a vanished part's rows would be lost."""
    if plan.mode.keeps_every_row and plan.earlier.whole and not context.options.allow_shrink:
        for name in sorted(plan.known.keys() - {part.name for part in plan.listing.parts})[:1]:
            context.guard(
                f"The change to `append` would remove the rows of {name}, which has left the source.",
                "Put it back or, if that is meant, run once with --allow-shrink.",
            )


def guard_rejects(work: "Work", read: Sequence[Part], reasons: Counter[tuple[int, str]]) -> None:
    """Stop a load with too many rejects, in one file or in the whole source."""
    plan, limit = work.plan, work.recipe.max_rejects
    not_data: Counter[int] = Counter()
    for (part, reason), count in reasons.items():
        not_data[part] += count * reason.startswith(NOT_DATA)
    reasons = Counter({key: count for key, count in reasons.items() if not key[1].startswith(NOT_DATA)})
    read = [
        part._replace(read=part.read - not_data[part.id], rejected=part.rejected - not_data[part.id])
        for part in read
        if part.name not in plan.listing.excused
    ]
    if work.stream.info.limits_rejects_per_part:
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
    rest = _rest_of_the_source(work)
    parts = [*read, *rest]
    rows = sum(part.read for part in parts)
    rejected = sum(part.rejected for part in parts) + sum(
        count for (part, _), count in reasons.items() if part == WHOLE
    )
    if _is_too_many(rows, rejected, limit) and plan.ledger.id and rest:
        excused = count_rejects(work.context.cursor, plan.ledger.id, [part.id for part in rest], NOT_DATA)
        rows, rejected = rows - excused, rejected - excused
    if _is_too_many(rows, rejected, limit):
        why = Counter[str]()
        for (_, reason), count in reasons.items():
            why[reason] += count
        error = _error("the source", rows, rejected, why)
        work.context.guard(error.problem, error.way_on)


def _rest_of_the_source(work: "Work") -> Sequence[Part]:
    """The unread parts that count towards the limit. For a website, also articles that it no longer lists."""
    plan = work.plan
    if plan.is_one_set or work.stream.info.limits_rejects_per_part:
        return plan.unchanged
    return [part for part in plan.known.values() if part.id not in plan.names]


def _is_too_many(rows: int, rejected: int, limit: float) -> bool:
    return limit < 1 and (0 < rejected == rows or (rejected > _FEW_REJECTS and rejected > rows * limit))


def _error(what: str, rows: int, rejected: int, reasons: Counter[str]) -> GuardError:
    why = "; ".join(f"{reason} ({count:,})" for reason, count in reasons.most_common(3))
    return GuardError(
        f"{rejected:,} of the {rows:,} rows of {what} are rejected{': ' + why if why else ''}.",
        "Fix them, or raise the limit with max_rejects (--max-rejects).",
    )
