"""Reading a table or a query once, into a scratch file, so that the fingerprint is that of the rows that are loaded."""

import pickle
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
from sqlalchemy import Connection
from xxhash import xxh3_128

from headrace.arrow.batches import BATCH_BYTES
from headrace.clients.postgres.address import Address
from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger
from headrace.contracts.names import Exclusion
from headrace.contracts.parts import Part, digest
from headrace.contracts.streams import Listing, Note, Piece, Reader, Rows, StreamInfo
from headrace.errors import HeadraceError
from headrace.sources.database.sqlalchemy import kinds, selection
from headrace.sources.database.sqlalchemy.connection import reading
from headrace.sources.database.sqlalchemy.instants import require_instants, require_no_oracle_zone
from headrace.sources.database.sqlalchemy.kinds import Kind

_WHOLE = "the whole result"
_FIRST_BATCH_ROWS = 16
_MOST_BATCH_ROWS = 20_000

Batch = list[tuple[Any, ...]]
"""The values of each column."""


class SqlAlchemyReader(Reader):
    def __init__(
        self,
        info: StreamInfo,
        address: Address,
        table: str | None,
        query: str | None,
        exclude: Sequence[str],
        context: Context,
    ) -> None:
        self.info = info
        self._address = address
        self._table, self._query = table, query or ""
        self._exclusion = Exclusion(exclude)
        self._context = context
        self._names: list[str] = []
        self._declared: list[tuple[Kind, ...]] = []
        # The file has no name, so a kill leaves nothing behind and nobody else can write to it.
        self._spool = tempfile.TemporaryFile(dir=context.project.folder("raw"))  # noqa: SIM115
        self._spooled = 0

    def listing(self, ledger: Ledger, known: Mapping[str, Part]) -> Listing:
        content = xxh3_128()
        with reading(self._address, self._context.project.root) as connection:
            for batch in self._fetched(connection):
                content.update(batch)
                self._spool.write(batch)
                self._spooled += 1
        types = [[(str(kind.type), kind.sql) for kind in declared] for declared in self._declared]
        return Listing([Part(_WHOLE, digest(self._names, types, content.hexdigest()))])

    def _fetched(self, connection: Connection) -> Iterator[bytes]:
        """Pickled batches of the driver's own values. SQLAlchemy's types would round some, and refuse others."""
        if self._table is None:
            chosen = selection.of_query(connection, self._query)
        else:
            chosen = selection.of_table(connection, self._table, self._exclusion)
        options = {**selection.VERBATIM, "stream_results": True}
        result = connection.exec_driver_sql(chosen.sql, execution_options=options)
        if not result.returns_rows:
            raise HeadraceError("The source's query gives no rows to read.", "Write a SELECT.")
        names = list(chosen.names or result.keys())
        if self._table is None:
            self._exclusion.require_among(names)
        places = [place for place, name in enumerate(names) if name not in self._exclusion]
        if not places:
            raise HeadraceError("The source has no columns to read.", "Fix the pipeline's `source`.")
        self._names = [names[place] for place in places]
        self._declared = [chosen.declared[place] if chosen.declared else () for place in places]
        for place in places:
            require_no_oracle_zone(names[place], result.cursor.description[place][1])
        zoned = [place for place, declared in zip(places, self._declared, strict=True) if declared == (kinds.INSTANT,)]
        size, count = _FIRST_BATCH_ROWS, 0
        while rows := result.fetchmany(size):
            columns = list(zip(*rows, strict=True))
            for place in zoned:
                require_instants(names[place], columns[place], self._address.setting)
            yield (batch := pickle.dumps([columns[place] for place in places]))
            size = max(1, min(_MOST_BATCH_ROWS, 4 * size, size * BATCH_BYTES // len(batch)))
            self._context.progress.show(f"looking for changes, {(count := count + len(rows)):,} rows")

    def read(self, parts: Sequence[Part], *, remote: bool) -> Iterator[Piece]:
        settled = self._settled_kinds()
        for name, declared, kind in zip(self._names, self._declared, settled, strict=True):
            if kind is kinds.ANY_AS_TEXT or (kind is kinds.TEXT and declared and kind not in declared):
                yield Note(f"{name} is text, since no other type holds all its values. Declare one in `columns`.")
        schema = pa.schema(kind.field(name) for kind, name in zip(settled, self._names, strict=True))
        yield Rows(schema.empty_table(), parts[0].id)
        for batch in self._batches():
            arrays = [kind.array(values) for kind, values in zip(settled, batch, strict=True)]
            yield Rows(pa.Table.from_arrays(arrays, schema=schema), parts[0].id)

    def _settled_kinds(self) -> list[Kind]:
        """Each column's kind. A column whose kind changes after the first batch is checked again from the start."""
        candidates = [[*declared, *kinds.BY_VALUES] for declared in self._declared]
        unsettled = set(range(len(candidates)))
        while unsettled:
            places, unsettled = unsettled, set()
            for number, batch in enumerate(self._batches()):
                for place in places:
                    while candidates[place][0].array(batch[place]) is None:
                        del candidates[place][0]
                        if number:
                            unsettled.add(place)
        return [kinds_left[0] for kinds_left in candidates]

    def _batches(self) -> Iterator[Batch]:
        self._spool.seek(0)
        return (pickle.load(self._spool) for _ in range(self._spooled))

    def close(self) -> None:
        self._spool.close()
