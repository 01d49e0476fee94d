"""Reading a PostgreSQL table, view or query, with nothing but SELECT."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from psycopg2.sql import SQL, Composable, Identifier

from headrace.clients.postgres.address import Address
from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger
from headrace.contracts.names import Exclusion
from headrace.contracts.parts import Part, digest
from headrace.contracts.streams import Deferred, Listing, Piece, Reader, Rows, StreamInfo
from headrace.sources.database.postgres import catalog
from headrace.sources.database.postgres.output_settings import USE_OURS, OutputSettings
from headrace.sources.database.postgres.pages import READ_BY_POSITION, Pages, pages_class
from headrace.sources.database.postgres.scan_plan import reads_only_pages
from headrace.sources.database.postgres.select_list import SelectList
from headrace.sources.database.postgres.snapshot import Snapshot
from headrace.sources.database.postgres.time_limit import TimeLimit
from headrace.sources.database.postgres.whole_result import WholeResult
from headrace.warehouse.access import money_digits

_COLUMNS = "columns"
"""A part with no rows, so that an empty table has a part too, and shows a change of its columns."""
_PARTS_PER_REMOTE_JOB = 1024


class PostgresReader(Reader):
    """Holds a snapshot from `listing` until the last row is read, and does not query the warehouse meanwhile."""

    def __init__(
        self,
        info: StreamInfo,
        address: Address,
        what: str,
        table: str | None,
        query: str | None,
        exclude: Sequence[str],
        context: Context,
    ) -> None:
        self.info = info
        self._address, self._what, self._context = address, what, context
        self._table, self._query, self._exclusion = table, query or "", Exclusion(exclude)
        self._snapshot = Snapshot(address, what)
        self._cursor = self._snapshot.cursor

    def stamp(self) -> str:
        """On a primary, an unchanged snapshot means that nothing has committed. The stamp may predate the rows read."""
        if self._table is None:
            return ""
        with self._snapshot.explained():
            state = catalog.state_of_server(self._cursor)
        return digest(state) if state else ""

    def listing(self, ledger: Ledger, known: Mapping[str, Part]) -> Listing:
        self._money_digits = money_digits(self._context.cursor)
        with self._snapshot.explained():
            self._rows = self._open_query() if self._table is None else self._open_table(self._table)
            parts = [Part(_COLUMNS, self._selected.identity), *self._rows.parts()]
        return Listing(parts, rowless={_COLUMNS}, is_volatile=isinstance(self._rows, WholeResult))

    def _open_query(self) -> WholeResult:
        query = SQL(re.sub(r";[;\s]*(?:--[^\n']*\s*)*\Z", "", self._query))
        self._snapshot.take(query)
        self._cursor.execute(SQL("SELECT * FROM ({}\n) source LIMIT 0").format(query))
        columns = catalog.columns_described(self._cursor)
        places = [f"c{place}" for place in range(len(columns))]  # a query may repeat a name
        self._select(columns, places)
        return self._whole(SQL("({}\n) source ({})").format(query, SQL(", ").join(map(Identifier, places))))

    def _open_table(self, name: str) -> Pages | WholeResult:
        cursor = self._cursor
        table, can_lock, _ = catalog.find_table(cursor, name, self._what)
        self._snapshot.take(SQL("SELECT FROM {}").format(table.sql), table.sql if can_lock else None)
        # Look the table up again, as another may have taken its name before the lock.
        table, _, shows_every_row = catalog.find_table(cursor, name, self._what)
        columns = catalog.columns_of(cursor, table)
        selected = self._select(columns, [column.name for column in columns])
        source = SQL("{} source").format(table.sql)
        if not shows_every_row or selected.inner_types.name_objects:
            return self._whole(source)
        leaves = catalog.leaves_of(cursor, table, selected.columns)
        if not reads_only_pages(cursor, SQL("SELECT {} FROM {}").format(selected.values, source), leaves):
            return self._whole(source)
        identity = digest(catalog.server_identity(cursor), selected.inner_types.identity, selected.identity)
        return pages_class(leaves)(cursor, self._limit, table, leaves, selected.values, identity)

    def _select(self, columns: Sequence[catalog.Column], names: Sequence[str]) -> SelectList:
        self._limit = TimeLimit(self._cursor, self._snapshot.statement_timeout, self._context.project.folder("raw"))
        self._settings = OutputSettings(self._cursor)
        self._selected = SelectList(self._cursor, columns, names, self._exclusion, self._money_digits)
        return self._selected

    def _whole(self, source: Composable) -> WholeResult:
        self._settings.use_own()
        selected = self._selected
        rows = SQL("SELECT {} FROM {}").format(selected.values, source)
        query = self._settings.spelled(rows, selected.aliases, selected.inner_types.names)
        return WholeResult(self._cursor, self._limit, query, selected.aliases, selected.identity)

    def read(self, parts: Sequence[Part], *, remote: bool) -> Iterator[Piece | Deferred]:
        from headrace.sources.database.postgres.transfer import copied_blocks, parse, read_on_worker, schema_of

        schema = schema_of([column.name for column in self._selected.columns], self._selected.types)
        yield Rows(schema.empty_table(), parts[0].id)
        parts = [part for part in parts if part.name != _COLUMNS]
        is_reachable = not self._address.parameters().get("host", "/").startswith("/")  # not a Unix socket
        with self._snapshot.explained():
            if remote and is_reachable and isinstance(self._rows, Pages) and not self._limit:
                snapshot, settings = self._snapshot.export(), USE_OURS + READ_BY_POSITION
                parts = self._rows.in_order(parts)
                for start in range(0, len(parts), _PARTS_PER_REMOTE_JOB):
                    query = self._rows.query(parts[start : start + _PARTS_PER_REMOTE_JOB])
                    yield partial(read_on_worker, self._address, self._what, snapshot, settings, query, schema)
                return
            for block in copied_blocks(self._cursor, partial(self._rows.copy, parts)) if parts else ():
                yield partial(parse, block, schema)
        self.release()  # at once, as stages that wait for the warehouse may share a pool with this connection

    def release(self) -> None:
        self.can_read = False
        self._snapshot.close()

    close = release
