"""The transaction of a load."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from headrace.clients.postgres.connection import transaction
from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger
from headrace.engine.connection_limits import open_when_free
from headrace.engine.failures import CommitUnknown
from headrace.errors import HeadraceError
from headrace.warehouse import ledger as ledgers


class _DryRun(Exception):
    """Rolls the transaction back."""


@contextmanager
def committing(context: Context, locked: Sequence[Ledger]) -> Iterator[str]:
    """A transaction that locks these ledgers. Yields the generation to write to each of them."""
    generation = ledgers.new_generation()
    at_commit = False
    try:
        with suppress(_DryRun), transaction(context.cursor):
            for ledger in sorted(locked, key=lambda each: each.destination):  # one order, so runs never deadlock
                ledgers.lock(context.cursor, ledger)
            yield generation
            if context.options.dry_run:
                raise _DryRun
            at_commit = True
    except BaseException:
        if not at_commit or not _was_committed(context, replace(locked[0], generation=generation)):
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
