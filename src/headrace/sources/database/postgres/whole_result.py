"""A view, a query or a table that has no page parts: one part, fingerprinted by its content."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from psycopg2.extensions import encodings
from psycopg2.sql import SQL, Composable, Identifier, Literal

from headrace.clients.postgres.connection import one
from headrace.contracts.parts import Part
from headrace.contracts.streams import NewChunk
from headrace.sources.database.postgres.output_settings import as_text
from headrace.sources.database.postgres.select_list import SelectList
from headrace.sources.database.postgres.snapshot import Locks, Snapshot
from headrace.sources.database.postgres.time_limit import Fetches

_NAME = "the whole result"
_COPY_ESCAPES = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}


class WholeResult:
    """Reads in one statement, which is fastest and may run in parallel. Falls back to a cursor on a timeout."""

    is_binary = False

    def __init__(self, snapshot: Snapshot, locks: Locks, source: str, selected: SelectList) -> None:
        """`source` is a FROM clause for a relation called `source`."""
        self._snapshot, self._locks, self._cursor = snapshot, locks, snapshot.cursor
        self._columns, self._identity = selected.aliases, selected.identity
        rows = SQL(f"SELECT {selected.values()} FROM {source}")
        self._query = snapshot.settings.spelled(rows, selected.aliases, selected.inner_types.names)
        self._fetches: Fetches | None = None

    def fingerprint(self) -> str:
        return ""

    def parts(self) -> list[Part]:
        row_hash = SQL("hashtextextended(ROW({})::text, 0)").format(SQL(", ").join(map(Identifier, self._columns)))
        total = self._select(SQL("concat(count(*), ':', coalesce(sum({}), 0))").format(row_hash))
        try:
            found = self._snapshot.step(self._locks, "", lambda: one(self._cursor, total))
        except TimeoutError:
            self._fetches = Fetches(self._snapshot, self._locks)
            found = self._fetches.read(self._select(row_hash), _count_and_sum)
        return [Part(_NAME, self._identity + found, size=int(found.partition(":")[0]))]

    def copy(self, parts: Sequence[Part], new_chunk: NewChunk, *, is_binary: bool = False) -> None:
        """Write the part's id and the values of each row, as COPY's text."""
        part = Literal(str(parts[0].id))
        if not self._fetches:
            statement = f"COPY ({self._select(SQL('{}, *').format(part))}) TO STDOUT"
            with suppress(TimeoutError), new_chunk() as chunk:
                return self._snapshot.step(self._locks, "", lambda: self._cursor.copy_expert(statement, chunk))
        values = SQL(", ").join([part, *map(_escaped, self._columns)])
        line = SQL("array_to_string(ARRAY[{}], {}, {})").format(values, Literal("\t"), Literal("\\N"))

        def write(fetches: Iterable[list[str]]) -> None:
            with new_chunk() as chunk:
                for lines in fetches:
                    chunk.write("\n".join([*lines, ""]).encode(encodings[self._cursor.connection.encoding]))

        return (self._fetches or Fetches(self._snapshot, self._locks)).read(self._select(line), write)

    def _select(self, values: Composable) -> str:
        return SQL("SELECT {} FROM ({}) result").format(values, self._query).as_string(self._cursor)


def _count_and_sum(fetches: Iterable[list[int]]) -> str:
    sums = [(len(hashes), sum(hashes)) for hashes in fetches]
    return f"{sum(count for count, _ in sums)}:{sum(each for _, each in sums)}"


def _escaped(column: str) -> Composable:
    text = as_text(column)
    for character, escape in _COPY_ESCAPES.items():
        text = SQL("replace({}, {}, {})").format(text, Literal(character), Literal(escape))
    return text
