"""The transaction of a load."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from headrace.clients.postgres.connection import flush, transaction
from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger
from headrace.engine.connection_limits import open_when_free
from headrace.engine.failures import CommitUnknown
from headrace.errors import HeadraceError
from headrace.warehouse import ledger as ledgers


class _DryRun(Exception):
    """Rolls the transaction back."""


@contextmanager
def committing(context: Context, address: str, read: Sequence[Ledger], changing: Sequence[Ledger]) -> Iterator[str]:
    """A transaction in which the ledgers are still as they were `read`. Yields the generation for those `changing`."""
    generation = ledgers.new_generation()
    at_commit = False
    try:
        with suppress(_DryRun), transaction(context.cursor):
            ledgers.lock(context.cursor, address, read, changing)
            yield generation
            flush(context.cursor)
            if context.options.dry_run:
                raise _DryRun
            at_commit = True
    except BaseException:
        if not at_commit or not _was_committed(context, address, generation):
            raise


def _was_committed(context: Context, address: str, generation: str) -> bool:
    """When a COMMIT gets no answer, only the warehouse knows. The lock waits for it to finish."""
    context.cursor.connection.close()
    try:
        with open_when_free(context.project) as cursor, transaction(cursor):
            ledgers.lock(cursor, address, ())
            return ledgers.has_generation(cursor, generation)
    except HeadraceError as error:
        raise CommitUnknown(
            "The warehouse was lost while the load was being committed.", "The next run will tell."
        ) from error
