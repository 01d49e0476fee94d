"""Taking the snapshot, choosing each stream's columns, and reading its rows into the spool."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from headrace.contracts.column_rules import ColumnRules
from headrace.contracts.context import Context
from headrace.contracts.streams import Earlier
from headrace.errors import HeadraceError, nearest
from headrace.sources.database.column_choice import ColumnChoice, require_matches
from headrace.sources.database.renamed_tables import protected_in_gone_tables, require_unprotected
from headrace.sources.database.request import Request
from headrace.sources.database.sqlalchemy import errors, isolation, mysql, selection
from headrace.sources.database.sqlalchemy.catalog import Catalog, Description
from headrace.sources.database.sqlalchemy.connection import chosen_level
from headrace.sources.database.sqlalchemy.instants import is_instant, require_instants, require_no_oracle_zone
from headrace.sources.database.sqlalchemy.mysql_catalog import MySqlCatalog
from headrace.sources.database.sqlalchemy.selection import Selection
from headrace.sources.database.sqlalchemy.spool import Batch, Result, Spool
from headrace.sources.database.sqlalchemy.sqlite_catalog import SqliteCatalog
from headrace.sources.database.sqlalchemy.stream import SpooledStream
from headrace.sources.database.table_choice import SourceTable, TableChoice, matches

_CATALOGS: dict[str, type[Catalog]] = {"sqlite": SqliteCatalog, **dict.fromkeys(mysql.DIALECTS, MySqlCatalog)}
_UNKNOWN_COLUMN = "a column that is hidden from the user"
_MOST_NOTED = 10


class Reading:
    def __init__(
        self, connection: Connection, request: Request, earlier: Earlier, spool: Spool, context: Context
    ) -> None:
        self._connection, self._request, self._earlier = connection, request, earlier
        self._spool, self._context = spool, context
        self._dialect = connection.dialect.name
        self._catalog = _CATALOGS.get(self._dialect, Catalog)(connection)
        self._setting, self._is_several = request.address.setting, bool(request.tables)
        self._protected: dict[str, str] = {}
        self._rows = 0

    def find_tables(self, choice: TableChoice) -> list[SourceTable]:
        """Those that the patterns may match. A table that was loaded, and is now hidden from the user, is one."""
        catalog = self._catalog
        prefixes = [each.partition(".")[0] for each in choice.tables + choice.skip if "." in each]
        others = [
            name for name in (catalog.schemas() if prefixes else ()) if any(matches(p, "", name) for p in prefixes)
        ]
        if not prefixes:
            catalog.require_default_schema(choice.tables[0])
        schemas = dict.fromkeys(filter(None, [catalog.default_schema, *others])) or [""]
        found = [table for schema in schemas for table in catalog.tables(schema)]
        for table in choice.missing(found, self._earlier.ledgers):
            if (refusal := self._probe(table)) and errors.is_denied(refusal, self._dialect):
                found.append(table._replace(is_visible=table.schema == catalog.default_schema))
            self._connection.rollback()
        self._protected = protected_in_gone_tables(self._request.rules, found, self._earlier.ledgers)
        return found

    def read(self, streams: Sequence[SpooledStream]) -> None:
        """Give each stream its `result` or, if it is one of several, perhaps an `error`."""
        level = chosen_level(self._request.address)
        no_snapshot = isolation.begin_snapshot(self._connection, self._setting, level, is_shared=self._is_several)
        if self._request.query is not None:
            self._fetch(streams[0], selection.of_query(self._connection, self._request.query))
            return
        self._catalog.prefetch([each.table for each in streams], with_keys=self._is_several)
        if self._is_several:
            isolation.before_tables(self._connection)
        described: dict[SpooledStream, Description] = {}
        for stream in streams:
            with self._holding(stream):
                described[stream] = self._describe(stream)
        self._require_matches(list(described), [each for each in streams if each.error])
        urgent = {each for each in described if each.info.name in self._earlier.urgent}
        for stream in sorted(described, key=lambda each: each not in urgent):
            with self._holding(stream):
                self._read_table(stream, described[stream])
        # A table that has taken another's name shows no error. An urgent one was read too soon for that to matter.
        replaced = self._catalog.replaced()
        for stream in described:
            if stream.table[:2] in replaced and stream not in urgent:
                stream.error = errors.table_changed()
        if len(streams) > 1:
            unversioned = [stream.info.name for stream, each in described.items() if not each.has_versions]
            self._note_moments(no_snapshot, unversioned)

    @contextmanager
    def _holding(self, stream: SpooledStream) -> Iterator[None]:
        """Let an error in the block hold up only this table, if it is one of several and the snapshot outlasts it."""
        try:
            yield
        except SQLAlchemyError as error:
            if self._connection.invalidated or not self._is_several:
                raise
            stream.error = errors.of_table(error, self._setting, self._dialect)
        except HeadraceError as error:
            if not self._is_several:
                raise
            stream.error = error
        if self._is_several and not isolation.after_table(self._connection, has_failed=bool(stream.error)):
            raise stream.error or errors.snapshot_lost(self._setting)

    def _probe(self, table: SourceTable) -> DBAPIError | None:
        """The server's error, if it will not give all of the table's columns."""
        try:
            self._connection.exec_driver_sql(
                selection.probe(self._connection, *table[:2]), execution_options=selection.VERBATIM
            ).close()
        except DBAPIError as error:
            if error.connection_invalidated:
                raise
            return error
        return None

    def _describe(self, stream: SpooledStream) -> Description:
        """Also chooses the stream's columns."""
        described, refusal = self._catalog.describe(stream.table), self._probe(stream.table)
        is_denied = refusal is not None and errors.is_denied(refusal, self._dialect)
        if described is None and not is_denied:
            raise errors.table_changed() if self._is_several else self._no_such_table(stream.table)
        if refusal and not (is_denied and described and described.types):
            raise refusal
        assert described
        names = list(described.types)
        if is_denied:  # the catalog leaves out the columns that are hidden, so they would seem to be dropped
            names += stream.before.get("columns", ())
            if not set(self._choice(stream, [*names, _UNKNOWN_COLUMN]).read) <= set(described.types):
                raise HeadraceError(
                    f"The source's user may not read all the columns of {stream.table.name}.",
                    "Grant that user SELECT on the whole table, or name in `include` only columns that it may read.",
                )
        stream.columns = self._choice(stream, names)
        return described

    def _no_such_table(self, table: SourceTable) -> HeadraceError:
        known = [each.name for each in self._catalog.tables(table.schema or self._catalog.default_schema)]
        return HeadraceError(f"The source has no table or view {self._request.table}.", nearest(table.name, known))

    def _choice(self, stream: SpooledStream, names: Sequence[str]) -> ColumnChoice:
        rules, numbers = self._request.rules, dict.fromkeys(names)
        return ColumnChoice(rules, stream.table, numbers, stream.before, is_one_of_several=self._is_several)

    def _require_matches(self, known: Collection[SpooledStream], held: Collection[SpooledStream] = ()) -> None:
        """A name cannot be checked if it is only for tables that are held, whose columns are not known."""

        def is_for(name: str, streams: Collection[SpooledStream]) -> bool:
            return any(matches(name.rpartition(".")[0], *each.table[:2]) for each in streams)

        checked = (
            tuple(name for name in names if not is_for(name, held) or is_for(name, known))
            for names in self._request.rules
        )
        require_matches(ColumnRules(*checked), [each.columns for each in known], self._earlier.ledgers)

    def _read_table(self, stream: SpooledStream, described: Description) -> None:
        stream.columns.require_safe()
        require_unprotected(stream.columns, stream.before, self._protected)
        stream.key, stream.is_referenced = stream.columns.key(described.key), described.is_referenced
        types = {name: described.types[name] for name in stream.columns.read}
        self._fetch(stream, selection.of_columns(self._connection, *stream.table[:2], types, is_view=described.is_view))

    def _fetch(self, stream: SpooledStream, selected: Selection) -> None:
        options = {**selection.VERBATIM, "stream_results": True}
        result = self._connection.exec_driver_sql(selected.sql, execution_options=options)
        if not result.returns_rows:
            raise HeadraceError("The source's query gives no rows to read.", "Write a SELECT.")
        names = list(selected.names or result.keys())
        types = selected.types or [None] * len(names)
        if self._request.query is not None:  # only now are its columns known
            stream.columns = self._choice(stream, names)
            self._require_matches([stream])
            stream.columns.require_safe()
        read = set(stream.columns.read)
        places = [place for place, name in enumerate(names) if name in read]
        zoned = [place for place in places if is_instant(types[place], self._dialect)]

        def fetch(size: int) -> Batch:
            if not (rows := result.fetchmany(size)):
                return []
            columns = list(zip(*rows, strict=True))
            for place in zoned:
                require_instants(names[place], columns[place], self._setting)
            self._rows += len(rows)
            self._context.progress.show(f"looking for changes, {self._rows:,} rows")
            return [columns[place] for place in places]

        try:
            for place in places:
                require_no_oracle_zone(names[place], result.cursor.description[place][1])
            batches = self._spool.write(fetch)
        except HeadraceError:
            if self._is_several:  # this may read the rest, which only the next table needs
                result.close()
            raise
        names, types = [names[place] for place in places], [types[place] for place in places]
        stream.result = Result(names, types, batches, self._dialect, self._request.query or "")

    def _note_moments(self, no_snapshot: str, unversioned: Sequence[str]) -> None:
        if no_snapshot:
            self._context.note(f"The tables were not read at one moment: {no_snapshot}")
        elif unversioned:
            more = f" and {len(unversioned) - _MOST_NOTED:,} more" if len(unversioned) > _MOST_NOTED else ""
            self._context.note(
                "Not read at one moment with the other tables, for lack of transactions in the storage engine:"
                f" {', '.join(unversioned[:_MOST_NOTED])}{more}."
            )
