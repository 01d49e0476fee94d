"""The transaction of a load, and the ledger's side of it."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from headrace.clients.postgres.connection import transaction
from headrace.contracts.parts import WHOLE, Part
from headrace.engine.connection_limits import open_when_free
from headrace.engine.plan import Plan
from headrace.errors import HeadraceError, TransientError
from headrace.warehouse import rejects
from headrace.warehouse.ledger import LedgerMoved, LoadState, replace_parts
from headrace.warehouse.runs import forget_profiles


class _DryRun(Exception):
    """Rolls the transaction back."""


@contextmanager
def committing(plan: Plan) -> Iterator[str]:
    """A transaction that holds the destination. Gives the generation that the ledger must get in it."""
    generation = secrets.token_hex(8)
    at_commit = False
    try:
        with suppress(_DryRun), transaction(plan.context.cursor):
            plan.ledger.lock()
            yield generation
            if plan.context.options.dry_run:
                raise _DryRun
            at_commit = True
    except BaseException:
        if not at_commit or not _was_committed(plan, generation):
            raise


def _was_committed(plan: Plan, generation: str) -> bool:
    """When a COMMIT gets no answer, only the warehouse knows. The lock waits for it to finish."""
    plan.context.cursor.connection.close()
    try:
        with open_when_free(plan.context.project) as cursor, transaction(cursor):
            replace(plan.ledger, cursor=cursor, generation=generation).lock()
    except LedgerMoved:
        return False
    except HeadraceError as error:
        plan.context.outcome.effect = "The table holds either all of this load or none of it."
        raise TransientError(
            "The warehouse was lost while the load was being committed.", "The next run will tell."
        ) from error
    return True


def record(
    plan: Plan,
    generation: str,
    memory: LoadState,
    rows: int | None,
    read: Sequence[Part] = (),
    rejected: Iterable[Iterable[rejects.RejectRow]] = (),
) -> int:
    """Write the ledger, with the parts that were `read` and their `rejected` rows. Returns the ledger's id.

    Those rows replace the parts' earlier rejects, except in a merge.
    """
    cursor, ledger = plan.context.cursor, plan.ledger
    id_ = (
        replace(
            ledger,
            owner=plan.context.owner,
            generation=generation,
            stamp="" if plan.held or plan.listing.held else plan.stamp,
            last_part=max([ledger.last_part, *(part.id for part in read)]),
            rows=rows,
            memory=memory,
        )
    ).write()
    leaving = [part.id for part in (*read, *plan.dropped) if part.id <= ledger.last_part]
    renewed = [*leaving, *(part.id for part in (*plan.touched, *plan.forgotten))]
    replace_parts(cursor, id_, None if plan.starts_over else renewed, [*read, *plan.touched])
    if plan.starts_over or plan.replaced is None:
        rejects.remove_rejects(cursor, id_, None)
    elif plan.context.mode != "merge":
        rejects.remove_rejects(cursor, id_, [*leaving, *([WHOLE] if read else [])])
    for rows_set_aside in rejected:
        rejects.add_rejects(cursor, id_, plan.spec.name, plan.names, rows_set_aside)
    if memory.code != ledger.memory.code and (
        headers := [each for each in ledger.memory.names if each in plan.excluded]
    ):
        rejects.withhold(cursor, id_, headers)
        forget_profiles(cursor, plan.context.owner, [ledger.memory.names[header] for header in headers])
    if plan.listing.renamed or ledger.owner != plan.context.owner:
        rejects.follow_renames(cursor, id_)
    return id_
