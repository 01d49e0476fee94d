"""Reading a PostgreSQL table, view or query, or many tables at one moment, with nothing but SELECT."""

from collections.abc import Sequence

from headrace.contracts.context import Context
from headrace.contracts.parts import digest
from headrace.contracts.streams import Earlier, Session, Stream
from headrace.sources.database.postgres import catalog
from headrace.sources.database.postgres.snapshot import Snapshot
from headrace.sources.database.postgres.spooled import Spooled
from headrace.sources.database.postgres.stream import PostgresStream
from headrace.sources.database.postgres.survey import Survey
from headrace.sources.database.request import Request
from headrace.sources.database.table_choice import SourceTable, state_of
from headrace.warehouse.access import money_digits
from headrace.warehouse.ledger import all_ledgers


class PostgresSession(Session):
    """Holds a snapshot from `begin` until the last row is read, and does not query the warehouse meanwhile."""

    def __init__(self, request: Request, what: str, context: Context) -> None:
        self._request, self._context = request, context
        self._snapshot = Snapshot(request.address, what)
        self._streams: list[PostgresStream] = []
        self._tables: list[SourceTable] = []

    def stamp(self) -> str:
        """On a primary, an unchanged snapshot means that nothing has committed. The stamp may predate the rows read."""
        if self._request.query is not None:
            return ""
        with self._snapshot.explained():
            state = catalog.state_of_server(self._snapshot.cursor)
        return digest(state, self._request.tables, self._request.rules) if state else ""

    def streams(self, earlier: Earlier) -> Sequence[Stream]:
        request, self._earlier = self._request, earlier
        if request.tables:
            with self._snapshot.explained():
                found = catalog.all_tables(self._snapshot.cursor)
            chosen, self.state = request.tables.choose(found, request.info, earlier)
            self._tables = [each.table for each in chosen]
            named = [(each.info, each.before) for each in chosen]
        else:
            named = [(request.info, state_of(earlier.ledgers[0]) if earlier.ledgers else {})]
        scratch = self._context.project.folder("raw")
        self._streams = [PostgresStream(info, before, self._snapshot, scratch) for info, before in named]
        if not request.tables:  # at once, as stages that wait for the warehouse may share a pool with this connection
            self._streams[0].all_is_read = self.release
        return self._streams

    def begin(self) -> None:
        request, snapshot, context = self._request, self._snapshot, self._context
        is_any_new = bool(request.rules.options) and not all(each.before for each in self._streams)
        states = map(state_of, all_ledgers(context.cursor)) if is_any_new else ()
        elsewhere = {state["identity"]: state for state in states if state.get("rules")}
        scratch, digits = context.project.folder("raw"), money_digits(context.cursor)
        survey = Survey(snapshot, request, self._earlier, digits, scratch, elsewhere)
        try:
            with snapshot.explained():
                if request.query is not None:
                    survey.of_query(self._streams[0], request.query)
                elif request.table is not None:
                    survey.of_tables(
                        {self._streams[0]: catalog.find_table(snapshot.cursor, request.table, snapshot.what)}
                    )
                else:
                    survey.of_tables(dict(zip(self._streams, self._tables, strict=True)))
        except TimeoutError as timeout:
            raise timeout.args[0] from None
        snapshot.unlock()

    def release(self) -> None:
        self.can_read = False
        self._snapshot.close()

    @property
    def is_connected(self) -> bool:
        return self._snapshot.is_open or not self.can_read

    def close(self) -> None:
        self.release()
        for stream in self._streams:
            if isinstance(rows := getattr(stream, "rows", None), Spooled):
                rows.close()
