"""Reading a table on a second connection while the first is busy, if one is available in time."""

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


def copy_out_concurrently(
    project: Project, relation: Relation, query: Composable, file: IO[bytes], meanwhile: Callable[[], object]
) -> None:
    """Run a COPY of the table concurrently with `meanwhile`. This transaction must not have changed the table.

    If the second connection has not begun by the time that `meanwhile` ends, or if it fails, the first does the COPY.
    """
    copied: Future[bool] = Future()

    def copy() -> None:
        succeeded = False
        # On any error, the first connection does the COPY, and raises the error if it recurs.
        with suppress(Exception), closing(connect_to_warehouse(project)) as second, transaction(second.cursor()):
            # NOWAIT avoids a deadlock: this would queue behind DDL that waits for the load, which waits for this.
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
