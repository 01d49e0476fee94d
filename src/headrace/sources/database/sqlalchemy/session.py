"""Reading a table, a query or many tables at one moment, over one connection."""

from collections.abc import Sequence
from contextlib import ExitStack

from headrace.contracts.context import Context
from headrace.contracts.streams import Earlier, Session, Stream
from headrace.sources.database.request import Request
from headrace.sources.database.sqlalchemy.connection import connected
from headrace.sources.database.sqlalchemy.reading import Reading
from headrace.sources.database.sqlalchemy.spool import Spool
from headrace.sources.database.sqlalchemy.stream import SpooledStream
from headrace.sources.database.table_choice import Chosen, SourceTable, state_of


class SqlAlchemySession(Session):
    """`begin` reads every row into the spool, and disconnects. So a fingerprint is that of the rows that are loaded."""

    def __init__(self, request: Request, context: Context) -> None:
        self._request, self._context = request, context
        self._spool = Spool(context.project.folder("raw"))
        self._connection = ExitStack()
        self._is_connected = True

    def streams(self, earlier: Earlier) -> Sequence[Stream]:
        request, context = self._request, self._context
        with ExitStack() as stack:
            connection = stack.enter_context(connected(request.address, context.project.root))
            self._reading = Reading(connection, request, earlier, self._spool, context)
            if request.tables:
                found = self._reading.find_tables(request.tables)
                chosen, self.state = request.tables.choose(found, request.info, earlier)
            else:
                schema, _, name = (request.table or "").rpartition(".")
                before = state_of(earlier.ledgers[0]) if earlier.ledgers else {}
                chosen = [Chosen(SourceTable(schema, name), request.info, before)]
            connection.rollback()
            self._connection = stack.pop_all()
        self._streams = [SpooledStream(each, context.options.for_table(each.info.name).force) for each in chosen]
        return self._streams

    def begin(self) -> None:
        self._is_connected = False
        with self._connection:
            self._reading.read(self._streams)
        self._is_connected = True

    @property
    def is_connected(self) -> bool:
        """False if the connection ended before every table had its turn."""
        return self._is_connected

    def close(self) -> None:
        self._spool.close()
        self._connection.close()
