"""Reading a PostgreSQL table, view or query, with nothing but SELECT."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from psycopg2.sql import SQL, Composable, Identifier, Literal

from headrace.basics.errors import HeadraceError
from headrace.basics.names import Exclusion
from headrace.basics.parts import Part, digest
from headrace.sources.base import Job, Listing, Piece, Reader, Rows
from headrace.sources.database import catalog
from headrace.sources.database.pages import Pages
from headrace.sources.database.snapshot import Snapshot
from headrace.warehouse.address import Address
from headrace.warehouse.connection import one

_COLUMNS = "columns"
"""A part with no rows, so that an empty table has a part too, and shows a change of its columns."""
_WHOLE = "the whole result"
_PARTS_PER_REMOTE_JOB = 1024


class PostgresReader(Reader):
    drops_excluded = True

    def __init__(self, address: Address, table: str | None, query: str | None, exclude: Sequence[str]) -> None:
        self._address = address
        self._snapshot = Snapshot(address)
        self._cursor = self._snapshot.cursor
        self._pages: dict[str, Pages] | None = None
        try:
            with self._snapshot.explained():
                if table is None:
                    self._open_query(SQL(re.sub(r";[;\s]*(?:--[^\n']*\s*)*\Z", "", query or "")), exclude)
                else:
                    self._open_table(table, exclude)
        except BaseException:
            self.close()
            raise

    def _open_query(self, query: Composable, exclude: Sequence[str]) -> None:
        self._snapshot.take(query)
        self._cursor.execute(SQL("SELECT * FROM ({}\n) source LIMIT 0").format(query))
        described = catalog.columns_described(self._cursor)
        read = self._choose(described, exclude)
        places = [f"c{place}" for place in range(len(described))]
        self._values = SQL(", ").join(Identifier(places[place]) for place in read)
        self._from = SQL("({}\n) source ({})").format(query, SQL(", ").join(map(Identifier, places)))

    def _open_table(self, name: str, exclude: Sequence[str]) -> None:
        cursor = self._cursor
        self._snapshot.take(SQL("SELECT FROM {}").format(catalog.find_relation(cursor, name).sql))
        table = catalog.find_relation(cursor, name)  # again, as another may have taken its name before the lock
        self._choose(catalog.columns_of(cursor, table), exclude)
        self._values = SQL(", ").join(Identifier("source", column.name) for column in self._columns)
        self._from = SQL("{} source").format(table.sql)
        leaves = catalog.leaves_of(cursor, table, self._columns)
        types = catalog.types_identity(cursor, self._columns)
        if types is not None and all(leaf.is_heap for leaf in leaves) and catalog.shows_every_row(cursor, table):
            shared = (catalog.server_identity(cursor), types, self._identity)
            pages = (Pages(table, leaf, digest(shared, leaf.relation.oid, leaf.identity)[:12]) for leaf in leaves)
            self._pages = {each.prefix: each for each in pages}

    def _choose(self, columns: list[catalog.Column], exclude: Sequence[str]) -> list[int]:
        """Settle the columns to read, and give their places. A query may repeat a name."""
        exclusion = Exclusion(exclude)
        exclusion.require_among([column.name for column in columns])
        read = [
            place for place, column in enumerate(columns) if column.name not in exclusion and column.name != "_part"
        ]
        self._columns = [columns[place] for place in read]
        if not self._columns:
            raise HeadraceError("The source has no columns to read.", "Mend the pipeline's `source`.")
        self._types = catalog.warehouse_types(self._cursor, [column[1:] for column in self._columns])
        self._identity = digest([column.name for column in self._columns], self._types)
        return read

    def stamp(self) -> str:
        """On a primary, the same snapshot means that nothing has committed. A view may change all the same."""
        if self._pages is None:
            return ""
        with self._snapshot.explained():
            snapshot = one(self._cursor, "SELECT pg_current_snapshot()::text WHERE NOT pg_is_in_recovery()")
        return digest(snapshot, [(prefix, pages.identity) for prefix, pages in self._pages.items()]) if snapshot else ""

    def listing(self) -> Listing:
        parts = [Part(_COLUMNS, self._identity)]
        with self._snapshot.explained():
            if self._pages is None:
                content = SQL("SELECT concat(count(*), ':', sum(hashtextextended(ROW({})::text, 0))) FROM {}")
                parts.append(Part(_WHOLE, self._identity + one(self._cursor, content.format(self._values, self._from))))
            else:
                parts += [part for pages in self._pages.values() for part in pages.parts(self._cursor)]
        return Listing(parts, rowless={_COLUMNS})

    def read(self, parts: Sequence[Part], *, remote: bool) -> Iterator[Piece | Job]:
        from headrace.sources.database.transfer import copied_blocks, parse, read_elsewhere, schema_of

        schema = schema_of([column.name for column in self._columns], self._types)
        yield Rows(schema.empty_table(), parts[0].id)
        with self._snapshot.explained():
            reachable = not self._address.parameters().get("host", "/").startswith("/")  # not a Unix socket
            shared = remote and reachable and self._pages and one(self._cursor, "SELECT pg_export_snapshot()")
            for query in self._queries([part for part in parts if part.name != _COLUMNS], bool(shared)):
                text = query.as_string(self._cursor)
                if shared:
                    yield partial(read_elsewhere, self._address, shared, text, schema)
                else:
                    yield from (partial(parse, block, schema) for block in copied_blocks(self._cursor, text))

    def _queries(self, parts: list[Part], in_pieces: bool) -> Iterator[Composable]:
        if self._pages is None:
            yield from (
                SQL("SELECT {}, {} FROM {}").format(Literal(part.id), self._values, self._from) for part in parts
            )
            return
        for prefix, group in groupby(parts, key=lambda part: part.name.rstrip("0123456789")):
            of_leaf = list(group)
            step = _PARTS_PER_REMOTE_JOB if in_pieces else len(of_leaf)
            for start in range(0, len(of_leaf), step):
                yield self._pages[prefix].query(self._values, of_leaf[start : start + step])

    def release(self) -> None:
        self._snapshot.close()

    close = release
