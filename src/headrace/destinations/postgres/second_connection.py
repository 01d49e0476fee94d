"""Reading a table on a second connection while the first is busy, if one can be had at once."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from threading import Thread
from typing import IO

from psycopg2.sql import SQL, Composable

from headrace.clients.postgres.connection import transaction
from headrace.destinations.postgres.relation import Relation
from headrace.system.project import Project
from headrace.warehouse.access import connect_to_warehouse


def copy_out_beside(
    project: Project, relation: Relation, query: Composable, file: IO[bytes], meanwhile: Callable[[], object]
) -> None:
    """Run a COPY that reads the table, which this transaction must not have changed, and `meanwhile` too.

    If the second connection has not begun by the time that `meanwhile` ends, or if it fails, the first does the COPY.
    """
    copied: Future[bool] = Future()

    def copy() -> None:
        succeeded = False
        # Whatever fails here, the first connection takes over, and meets any error that matters.
        with suppress(Exception), closing(connect_to_warehouse(project)) as second, transaction(second.cursor()):
            # DDL that waits for the load would make this wait too, and the load waits for this.
            second.cursor().execute(SQL("LOCK TABLE ONLY {} IN ACCESS SHARE MODE NOWAIT").format(relation.sql))
            if copied.set_running_or_notify_cancel():
                second.cursor().copy_expert(query, file)
                succeeded = True
        if copied.running():
            copied.set_result(succeeded)

    Thread(target=copy, daemon=True).start()
    try:
        meanwhile()
    finally:
        never_began = copied.cancel()
    if never_began or not copied.result():
        file.seek(0)
        file.truncate()
        relation.cursor.copy_expert(query, file)
