"""A table's parts: short runs of heap pages, each fingerprinted by which row versions are visible in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from psycopg2.sql import SQL, Composable, Literal

from headrace.basics.parts import Part
from headrace.sources.database.catalog import Leaf, Relation
from headrace.warehouse.connection import Cursor, one
from headrace.warehouse.ledger import array

# From each page on, how many pages make a part. Parts get longer further in, so that the ledger stays small, and
# their bounds never move as the table grows.
_SPANS = {0: 1, 1 << 15: 4, 1 << 18: 16, 1 << 20: 64, 1 << 32: 0}


@dataclass(frozen=True)
class Pages:
    """The parts of one leaf of `table`."""

    table: Relation
    leaf: Leaf
    identity: str

    @property
    def prefix(self) -> str:
        return f"{self.leaf.relation.schema}.{self.leaf.relation.name}, page "

    def parts(self, cursor: Cursor) -> Iterator[Part]:
        """Those that have rows. This is the one scan, and it sends no data."""
        prefix, identity = self.prefix, self.identity
        # An id's age is the quickest way to it as a number. It counts from a point that holds for this transaction.
        origin = one(cursor, "SELECT age('3'::xid)")
        for start, stop in pairwise(_SPANS):
            if start >= self.leaf.pages:
                return
            query = SQL(
                """
                SELECT first, to_hex(fingerprint)
                FROM generate_series({start}::bigint, {last}, {span}) part (first), LATERAL (
                    SELECT bit_xor(hashtidextended(ctid, (age(xmin) - {origin}::bigint) & 4294967295)) {rows}
                ) page (fingerprint) WHERE fingerprint IS NOT NULL
                """
            ).format(
                origin=Literal(origin),
                start=Literal(start),
                last=Literal(min(stop, self.leaf.pages) - 1),
                span=Literal(_SPANS[start]),
                rows=self._rows_between(SQL("part.first"), SQL("part.first + {}").format(Literal(_SPANS[start]))),
            )
            cursor.execute(query)
            yield from (Part(f"{prefix}{page}", identity + fingerprint) for page, fingerprint in cursor)

    def query(self, values: Composable, parts: Sequence[Part]) -> Composable:
        """Selects the part's id and `values` for each row in `parts`."""
        firsts = [int(part.name.rpartition(" ")[2]) for part in parts]
        return SQL(
            "SELECT part.id, found.* FROM unnest({}::bigint[], {}::bigint[], {}::bigint[]) part (id, first, stop),"
            " LATERAL (SELECT {} {} OFFSET 0) found"
        ).format(
            *(Literal(array(numbers)) for numbers in ((part.id for part in parts), firsts, map(_stop, firsts))),
            values,
            self._rows_between(SQL("part.first"), SQL("part.stop")),
        )

    def _rows_between(self, first: Composable, stop: Composable) -> Composable:
        source = SQL("ONLY {} source WHERE").format(self.leaf.relation.sql)
        if not self.leaf.is_readable:
            source = SQL("{} source WHERE tableoid = {} AND").format(self.table.sql, Literal(self.leaf.relation.oid))
        return SQL("FROM {} ctid >= ('(' || {} || ',0)')::tid AND ctid < ('(' || {} || ',0)')::tid").format(
            source, first, stop
        )


def _stop(first: int) -> int:
    return first + next(span for start, span in reversed(_SPANS.items()) if start <= first)
