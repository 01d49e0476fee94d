"""One table, view or query of a PostgreSQL source."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import IO, Any

from headrace.contracts.ledger import Ledger
from headrace.contracts.parts import Part, digest
from headrace.contracts.streams import CopyFormat, Deferred, Listing, NewChunk, Piece, Rows, Stream, StreamInfo
from headrace.errors import HeadraceError
from headrace.sources.database.column_choice import ColumnChoice
from headrace.sources.database.postgres.pages import READ_BY_POSITION, Pages, prefix
from headrace.sources.database.postgres.select_list import SelectList
from headrace.sources.database.postgres.snapshot import Snapshot
from headrace.sources.database.postgres.spooled import Spooled, all_or_nothing
from headrace.sources.database.postgres.whole_result import WholeResult

_COLUMNS = "columns"
"""A part with no rows, so that an empty table has a part too, and shows a change of its columns, key or name."""
_PARTS_PER_REMOTE_JOB = 1024


class PostgresStream(Stream):
    """The survey fills in the rest, once there is a snapshot."""

    columns: ColumnChoice
    selected: SelectList
    rows: Pages | WholeResult | Spooled
    key: tuple[str, ...] = ()
    is_referenced = False
    is_volatile = True
    error: HeadraceError | None = None

    def __init__(self, info: StreamInfo, before: Mapping[str, Any], snapshot: Snapshot, scratch: Path) -> None:
        self.info, self.before = info, before
        self._snapshot, self._scratch = snapshot, scratch
        self.all_is_read: Callable[[], None] = snapshot.unlock

    def _shape(self) -> str:
        if self.error:
            raise self.error
        named = (self.info.location, self.key) if self.info.name else ()
        return digest(self.selected.identity, self._snapshot.cursor.connection.encoding, *named)

    def fingerprint(self) -> str:
        shape, of_rows = self._shape(), self.rows.fingerprint()
        return of_rows and digest(shape, of_rows, self.columns.state)

    def listing(self, ledger: Ledger, known: Mapping[str, Part]) -> Listing:
        shape, selected = self._shape(), self.selected
        parts = [Part(_COLUMNS, shape), *self.rows.parts()]
        self._snapshot.unlock()
        types = dict(zip((each.name for each in selected.columns), selected.types, strict=True))
        can_copy = len(types) == len(selected.columns) and self._snapshot.cursor.connection.encoding == "UTF8"
        return Listing(
            parts,
            self.columns.state,
            renamed=self._renamed_parts(known),
            rowless={_COLUMNS},
            notes=self.columns.notes,
            rules=self.columns.rules,
            key=self.key,
            is_referenced=self.is_referenced,
            renamed_columns=self.columns.renamed,
            copy_format=CopyFormat(types, self.rows.is_binary) if can_copy else None,
            is_volatile=self.is_volatile,
        )

    def _renamed_parts(self, known: Mapping[str, Part]) -> dict[str, str]:
        if not self.info.renamed_from:
            return {}
        old, new = (prefix(*state["names"][-1]) for state in (self.before, self.columns.state))
        return {new + name.removeprefix(old): name for name in known if name.startswith(old)}

    def copy(self, parts: Sequence[Part], new_chunk: NewChunk) -> None:
        if parts := [part for part in parts if part.name != _COLUMNS]:
            self.rows.copy(parts, new_chunk, is_binary=self.rows.is_binary)

    def read(self, parts: Sequence[Part], *, remote: bool) -> Iterator[Piece | Deferred]:
        from headrace.sources.database.postgres.transfer import copied_blocks, parse, read_on_worker, schema_of

        snapshot, rows = self._snapshot, self.rows
        schema = schema_of([column.name for column in self.selected.columns], self.selected.types)
        yield Rows(schema.empty_table(), parts[0].id)
        parts = [part for part in parts if part.name != _COLUMNS]
        is_reachable = not snapshot.address.parameters().get("host", "/").startswith("/")  # not a Unix socket
        if remote and is_reachable and isinstance(rows, Pages) and not snapshot.statement_timeout:
            exported, start = snapshot.export(), READ_BY_POSITION + rows.locks.sql
            parts = rows.in_order(parts)
            for first in range(0, len(parts), _PARTS_PER_REMOTE_JOB):
                query = rows.query(parts[first : first + _PARTS_PER_REMOTE_JOB], self.selected.values())
                yield partial(read_on_worker, snapshot.address, snapshot.what, exported, start, query, schema)
            return

        def write(sink: IO[bytes]) -> None:
            may_repeat = snapshot.statement_timeout > 0
            rows.copy(parts, lambda: all_or_nothing(sink, self._scratch) if may_repeat else nullcontext(sink))

        with snapshot.explained():
            for block in copied_blocks(snapshot.cursor, write) if parts else ():
                yield partial(parse, block, schema)
        self.all_is_read()
