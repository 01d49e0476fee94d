"""The transaction of a load, and each ledger's side of it."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from headrace.clients.postgres.connection import transaction
from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger, LoadState
from headrace.contracts.parts import WHOLE, Part
from headrace.engine.connection_limits import open_when_free
from headrace.engine.failures import CommitUnknown
from headrace.engine.plan import Plan
from headrace.engine.target import Target
from headrace.errors import HeadraceError
from headrace.warehouse import ledger as ledgers
from headrace.warehouse import rejects


class _DryRun(Exception):
    """Rolls the transaction back."""


@contextmanager
def committing(context: Context, held: Sequence[Ledger]) -> Iterator[str]:
    """A transaction that holds these ledgers' destinations. Gives the generation that each must get in it."""
    generation = secrets.token_hex(8)
    at_commit = False
    try:
        with suppress(_DryRun), transaction(context.cursor):
            for ledger in sorted(held, key=lambda each: each.destination):  # in one order, so that runs never deadlock
                ledgers.lock(context.cursor, ledger)
            yield generation
            if context.options.dry_run:
                raise _DryRun
            at_commit = True
    except BaseException:
        if not at_commit or not _was_committed(context, replace(held[0], generation=generation)):
            raise


def _was_committed(context: Context, expected: Ledger) -> bool:
    """When a COMMIT gets no answer, only the warehouse knows. The lock waits for it to finish."""
    context.cursor.connection.close()
    try:
        with open_when_free(context.project) as cursor, transaction(cursor):
            ledgers.lock(cursor, expected)
    except ledgers.LedgerMoved:
        return False
    except HeadraceError as error:
        raise CommitUnknown(
            "The warehouse was lost while the load was being committed.", "The next run will tell."
        ) from error
    return True


@dataclass
class Commit:
    """What one stream's plan does to its ledger."""

    target: Target
    plan: Plan
    parts: Sequence[Part] = ()
    """Those that were read, with their counts of rows."""

    @property
    def _stamp(self) -> str:
        return self.target.stamp if self.plan.loads_everything else ""

    def record(self, generation: str, loaded: tuple[LoadState, int | None] | None = None) -> int:
        """Write the ledger and its parts, and remove the rejects that no longer hold. Returns the ledger's id.

        `loaded` is what a load leaves for the next, and the destination's number of rows after it.
        """
        context, plan, ledger, read = self.target.context, self.plan, self.plan.ledger, self.parts
        cursor, (last_load, rows) = context.cursor, loaded or (ledger.last_load, ledger.rows)
        new = replace(
            ledger,
            owner=context.owner,
            generation=generation,
            stamp=self._stamp,
            last_part=max([ledger.last_part, *(part.id for part in read)]),
            rows=rows,
            last_load=last_load,
            stream=self.target.name,
            stream_state=plan.stream_state,
        )
        id_ = ledgers.write_ledger(cursor, new)
        leaving = [part.id for part in (*read, *plan.dropped) if part.id <= ledger.last_part]
        renewed = [*leaving, *(part.id for part in (*plan.touched, *plan.forgotten))]
        ledgers.replace_parts(cursor, id_, None if plan.starts_over else renewed, [*read, *plan.touched])
        if plan.starts_over or plan.replaced is None:
            rejects.remove_rejects(cursor, id_, None)
        elif not plan.mode.upserts:
            rejects.remove_rejects(cursor, id_, [*leaving, *([WHOLE] if read else [])])
        if plan.listing.renamed or ledger.owner != context.owner:
            rejects.follow_renames(cursor, id_)
        return id_

    def mark_unfinished(self, notes: Mapping[str, Any]) -> None:
        """Commit at once that a destination outside the transaction is about to be written. `record` overwrites this.

        After a kill its parts are read again, even if the source has changed back. The new generation makes a run
        that read the ledger earlier, and waits for its turn, read it again.
        """
        cursor, ledger = self.target.context.cursor, self.plan.ledger
        last_load = replace(ledger.last_load, destination=ledger.last_load.destination | dict(notes))
        ledgers.write_ledger(cursor, replace(ledger, generation=secrets.token_hex(8), stamp="", last_load=last_load))
        ledgers.invalidate_parts(cursor, ledger.id, self.plan.replaced)
        ledgers.commit_so_far(cursor, ledger)

    def keep_stamp(self) -> None:
        """For a stream that had nothing new, so that the next run need not list it."""
        if self._stamp and not self.target.context.options.dry_run:
            ledgers.write_stamp(self.target.context.cursor, self.plan.ledger, self._stamp)
