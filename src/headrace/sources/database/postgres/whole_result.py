"""A view, a query or a table that has no page parts: one part, fingerprinted by its content."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import IO

from psycopg2.extensions import encodings
from psycopg2.sql import SQL, Composable, Identifier, Literal

from headrace.clients.postgres.connection import Cursor, one
from headrace.contracts.parts import Part
from headrace.sources.database.postgres.output_settings import as_text
from headrace.sources.database.postgres.time_limit import TimeLimit

_NAME = "the whole result"
_COPY_ESCAPES = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}


class WholeResult:
    """Reads in one statement, which is fastest and may run in parallel. Falls back to a cursor on a timeout."""

    def __init__(
        self, cursor: Cursor, limit: TimeLimit, query: Composable, columns: Sequence[str], identity: str
    ) -> None:
        self._cursor, self._limit, self._query, self._columns, self._identity = cursor, limit, query, columns, identity
        self._has_timed_out = False

    def parts(self) -> list[Part]:
        row_hash = SQL("hashtextextended(ROW({})::text, 0)").format(SQL(", ").join(map(Identifier, self._columns)))
        total = self._select(SQL("concat(count(*), ':', coalesce(sum({}), 0))").format(row_hash))
        with suppress(TimeoutError):
            return [Part(_NAME, self._identity + self._limit.attempt(lambda: one(self._cursor, total)))]
        self._has_timed_out = True
        return [Part(_NAME, self._identity + self._limit.through_cursor(self._select(row_hash), _count_and_sum))]

    def copy(self, parts: Sequence[Part], sink: IO[bytes]) -> None:
        """Write the part's id and the values of each row, as COPY's text."""
        part = Literal(str(parts[0].id))
        if not self._has_timed_out:
            with suppress(TimeoutError):
                return self._limit.attempt(lambda: self._limit.copy(self._select(SQL("{}, *").format(part)), sink))
        values = SQL(", ").join([part, *map(_escaped, self._columns)])
        line = SQL("array_to_string(ARRAY[{}], {}, {})").format(values, Literal("\t"), Literal("\\N"))

        def write(fetches: Iterable[list[str]]) -> None:
            with self._limit.spooled(sink) as spool:
                for lines in fetches:
                    spool.write("\n".join([*lines, ""]).encode(encodings[self._cursor.connection.encoding]))

        return self._limit.through_cursor(self._select(line), write)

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
