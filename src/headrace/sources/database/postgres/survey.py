"""Taking the snapshot, and finding out for all streams at once what their columns and their parts are."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from headrace.contracts.parts import PART
from headrace.contracts.streams import Earlier, TableChanged
from headrace.errors import HeadraceError
from headrace.sources.database.column_choice import ColumnChoice, require_matches
from headrace.sources.database.postgres import catalog, scan_plan
from headrace.sources.database.postgres.catalog import Column, Relation, Table
from headrace.sources.database.postgres.output_settings import USE_OURS
from headrace.sources.database.postgres.pages import Pages, pages_of
from headrace.sources.database.postgres.scan import isolating, scan
from headrace.sources.database.postgres.select_list import Money, SelectList
from headrace.sources.database.postgres.snapshot import Locks, Snapshot
from headrace.sources.database.postgres.spooled import Spooled
from headrace.sources.database.postgres.stream import PostgresStream
from headrace.sources.database.postgres.types import Types
from headrace.sources.database.postgres.whole_result import WholeResult
from headrace.sources.database.renamed_tables import protected_in_gone_tables, require_unprotected
from headrace.sources.database.request import Request
from headrace.sources.database.table_choice import SourceTable

_TABLES_AT_ONCE = 500
_PAGES_READ_AT_ONCE = 2048


class _NotPages(HeadraceError):
    """A table's rows are not just those in its pages."""


@dataclass
class Survey:
    snapshot: Snapshot
    request: Request
    earlier: Earlier
    warehouse_money_digits: int
    scratch: Path
    elsewhere: Mapping[str, Mapping[str, Any]]
    """By identity, the states of protected tables in other ledgers, such as those of a pipeline's earlier name."""

    def of_query(self, stream: PostgresStream, query: str) -> None:
        query, cursor = re.sub(r";[;\s]*(?:--[^\n']*\s*)*\Z", "", query), self.snapshot.cursor
        probe = f"SELECT * FROM ({query}\n) source LIMIT 0;"
        locks = Locks((probe,), reaches_others=True)
        with self.snapshot.taken(()):
            columns = self.snapshot.step(locks, "", lambda: catalog.columns_of_query(cursor, probe))
        places = [f"c{place}" for place in range(len(columns))]  # a query may repeat a name
        self._choose(stream, SourceTable("", ""), columns)
        require_matches(self.request.rules, [stream.columns], self.earlier.ledgers)
        stream.columns.require_safe()
        self._select(stream, list(zip(places, columns, strict=True)), self._types([columns]))
        source = f"({query}\n) source ({', '.join(places)})"
        stream.rows = WholeResult(self.snapshot, locks, source, stream.selected)

    def of_tables(self, wanted: Mapping[PostgresStream, SourceTable]) -> None:
        """A stream that cannot be read gets an `error`."""
        urgent = [each for each in wanted if each.info.name in self.earlier.urgent]
        first = [wanted[each] for each in (urgent if self.request.tables else wanted)]
        with self.snapshot.taken([catalog.quoted(*each[:2]) for each in first if each.can_lock]):
            tables = self._described(wanted)
            self._find_parts({each: tables[each] for each in urgent if each in tables}, at_once=True)
        self._find_parts({each: table for each, table in tables.items() if each not in urgent}, at_once=False)
        self._scan([each for each in tables if not each.error and not isinstance(each.rows, Spooled)])

    def _described(self, wanted: Mapping[PostgresStream, SourceTable]) -> dict[PostgresStream, Table]:
        """The tables that can be read, with their streams' columns chosen."""
        found = self.snapshot.step(
            Locks(), USE_OURS, lambda: catalog.describe(self.snapshot.cursor, [*wanted.values()])
        )
        tables = {}
        for (stream, listed), table in zip(wanted.items(), found, strict=True):
            # A stream's `before`, which says what to protect, belongs to the table that was listed.
            if table and (table.identity == listed.identity or not self.request.tables):
                tables[stream] = table
            else:
                problem = f"{listed} was dropped or replaced as the run began."
                stream.error = TableChanged(problem, "The next run will try again.")
        relatives = _relatives(tables.values())
        for stream, table in tables.items():
            stream.before = stream.before or self.elsewhere.get(table.identity, {})
            listed = wanted[stream]._replace(identity=table.identity, relatives=relatives[table.root.relation])
            self._choose(stream, listed, table.root.columns)
        if tables:
            require_matches(self.request.rules, [each.columns for each in tables], self.earlier.ledgers)
        types = self._types([each.root.columns for each in tables.values()])
        rules, ledgers = self.request.rules, self.earlier.ledgers if self.request.tables else ()
        protected = protected_in_gone_tables(rules, wanted.values(), ledgers)
        for stream, table in tables.items():
            try:
                require_unprotected(stream.columns, stream.before, protected)
                stream.columns.require_safe()
                self._select(stream, [(each.name, each) for each in table.root.columns], types)
                if self.request.tables:
                    _require_all_of(table, stream.selected.columns)
            except HeadraceError as error:
                stream.error = error
            stream.key, stream.is_referenced = stream.columns.key(table.key), table.is_referenced
        return {stream: table for stream, table in tables.items() if not stream.error}

    def _choose(self, stream: PostgresStream, table: SourceTable, columns: Sequence[Column]) -> None:
        numbers, is_several = (
            {each.name: each.number for each in columns if each.name != PART},
            bool(self.request.tables),
        )
        stream.columns = ColumnChoice(self.request.rules, table, numbers, stream.before, is_one_of_several=is_several)

    def _types(self, tables: Sequence[Sequence[Column]]) -> Types:
        types = {each.type for columns in tables for each in columns}
        return self.snapshot.step(Locks(), USE_OURS, lambda: Types(self.snapshot.cursor, types))

    def _select(self, stream: PostgresStream, columns: Sequence[tuple[str, Column]], types: Types) -> None:
        wanted, (spelling, digits) = set(stream.columns.read), self.snapshot.money
        read = [(name, column) for name, column in columns if column.name in wanted]
        money = Money(spelling, digits, self.warehouse_money_digits)
        stream.selected = SelectList(read, stream.columns.rules.hash, types, money)

    def _find_parts(self, tables: Mapping[PostgresStream, Table], *, at_once: bool) -> None:
        """Give each stream its pages, or else its whole result. `at_once` also reads those that are small."""
        paged = []
        for stream, table in tables.items():
            is_plain = (
                table.root.may_select and not table.root.hides_rows and all(leaf.is_heap for leaf in table.leaves)
            )
            if is_plain and table.leaves and not stream.selected.inner_types.name_objects:
                paged.append(stream)
            else:
                self._read_whole(stream, table)

        def sizes(streams: Sequence[PostgresStream]) -> dict[int, int]:
            some, cursor = [tables[each] for each in streams], self.snapshot.cursor

            def if_plain() -> dict[int, int]:
                if not scan_plan.read_only_pages(cursor, some, pages := scan_plan.page_counts(cursor, some)):
                    raise _NotPages("")
                return pages

            return self.snapshot.step(Locks.of_all(map(_locks, some)), USE_OURS, if_plain)

        for start in range(0, len(paged), _TABLES_AT_ONCE):
            for streams, found in isolating(self.snapshot, paged[start : start + _TABLES_AT_ONCE], sizes):
                for stream in streams:
                    table = tables[stream]
                    if isinstance(found, _NotPages):
                        self._read_whole(stream, table)
                    elif isinstance(found, HeadraceError):
                        stream.error = found
                    else:
                        stream.rows = pages_of(
                            self.snapshot, _locks(table), table.root.relation, table.leaves, found, stream.selected
                        )
                        stream.is_volatile = False
        for stream in tables if at_once else ():
            self._spool(stream)

    def _read_whole(self, stream: PostgresStream, table: Table) -> None:
        locks = _locks(table)._replace(reaches_others=True)
        stream.rows = WholeResult(self.snapshot, locks, f"{table.root.relation.sql} source", stream.selected)

    def _scan(self, streams: Sequence[PostgresStream]) -> None:
        paged = {each.rows: each for each in streams if isinstance(each.rows, Pages)}
        for rows, error in scan(self.snapshot, list(paged)).items():
            paged[rows].error = error

    def _spool(self, stream: PostgresStream) -> None:
        if not stream.error and isinstance(stream.rows, Pages) and stream.rows.page_count <= _PAGES_READ_AT_ONCE:
            self._scan([stream])
            try:
                stream.rows = stream.rows if stream.error else Spooled(stream.rows, self.scratch)
            except HeadraceError as error:
                stream.error = error


def _relatives(tables: Iterable[Table]) -> defaultdict[Relation, tuple[tuple[str, str], ...]]:
    """The names of the tables with which each shares rows or columns, by inheritance or as a partition."""
    found: defaultdict[Relation, set[tuple[str, str]]] = defaultdict(set)
    for table in tables:
        parent = table.root.relation
        for child in (each.relation for each in table.members[1:]):
            found[parent].add((child.schema, child.name))
            found[child].add((parent.schema, parent.name))
    return defaultdict(tuple, {relation: tuple(names) for relation, names in found.items()})


def _locks(table: Table) -> Locks:
    name = table.root.relation.sql
    statement = f"LOCK {name} IN ACCESS SHARE MODE;" if table.can_lock else f"SELECT FROM {name} LIMIT 0;"
    return Locks((statement,), tuple(each.relation.oid for each in table.members))


def _require_all_of(table: Table, columns: Sequence[Column]) -> None:
    """A mirror of a database would otherwise lose rows in silence, when a privilege goes."""
    relation = table.root.relation
    if hidden := [] if table.root.may_select else [each.name for each in columns if not each.is_readable]:
        what = "it" if len(hidden) == len(columns) else f"its column {', '.join(hidden)}"
        raise HeadraceError(
            f"The source's user may not read {what}.",
            f"Grant that user SELECT on {relation.schema}.{relation.name}, or leave that out with `skip` or `exclude`.",
        )
    if table.root.hides_rows:
        raise HeadraceError(
            "Row security may hide some of its rows from the source's user.",
            "Give that user BYPASSRLS. Or, for only the rows that it may see, `skip` the table and give it a pipeline.",
        )
