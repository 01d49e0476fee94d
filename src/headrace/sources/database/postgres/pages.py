"""A table's parts: short runs of heap pages, each fingerprinted by which row versions are visible in it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, groupby, pairwise
from typing import IO

from psycopg2.sql import SQL, Composable, Literal

from headrace.clients.postgres.connection import Cursor, array, one, set_local
from headrace.contracts.parts import Part, digest
from headrace.sources.database.postgres.catalog import Leaf, Relation
from headrace.sources.database.postgres.time_limit import TimeLimit

# The number of pages in a part, by the page from which it applies. Later parts are longer, so that the ledger stays
# small, and their bounds never move as the table grows.
_SPANS = {0: 1, 1 << 15: 4, 1 << 18: 16, 1 << 20: 64, 1 << 32: 0}
_PAGES_WORTH_A_QUERY = 32
READ_BY_POSITION = set_local({"enable_tidscan": "on", "enable_seqscan": "off", "max_parallel_workers_per_gather": "0"})


class Pages(ABC):
    """The parts of all the leaves of a table. One statement serves any number of leaves."""

    def __init__(
        self,
        cursor: Cursor,
        limit: TimeLimit,
        table: Relation,
        leaves: Sequence[Leaf],
        values: Composable,
        identity: str,
    ) -> None:
        self._cursor, self._limit, self._table = cursor, limit, table
        self._leaves = {_prefix(leaf): leaf for leaf in leaves if leaf.pages}
        self._values = SQL(values.as_string(cursor))
        self._identity = identity

    def parts(self) -> list[Part]:
        """The parts that have rows. This scans the table once, and transfers only fingerprints."""
        # age() is the fastest way to turn an xid into a number. Its origin is fixed for this transaction.
        origin = one(self._cursor, READ_BY_POSITION + "SELECT age('3'::xid)")
        fingerprint = SQL(f"to_hex(bit_xor(hashtidextended(ctid, (age(xmin) - ({origin})::bigint) & 4294967295)))")

        def scan(pages: range) -> list[tuple[int, int, str]]:
            if not (query := self._fingerprints(fingerprint, pages)):
                return []
            self._cursor.execute(query)
            return self._cursor.fetchall()

        starts = {
            leaf.relation.oid: (prefix, digest(self._identity, leaf.relation.oid, leaf.identity)[:12])
            for prefix, leaf in self._leaves.items()
        }
        return [
            Part(f"{start[0]}{first}", start[1] + hash_)
            for oid, first, hash_ in sorted(chain.from_iterable(self._limit.in_steps(self._page_count, scan)))
            if (start := starts.get(oid))
        ]

    def copy(self, parts: Sequence[Part], sink: IO[bytes]) -> None:
        """Write the part's id and the values of each row in `parts`, as COPY's text."""
        parts = self.in_order(parts)
        list(self._limit.in_steps(len(parts), lambda at: self._limit.copy(self.query(parts[at.start : at.stop]), sink)))

    def in_order(self, parts: Sequence[Part]) -> Sequence[Part]:
        """The parts, sorted so that those which are read together are adjacent."""
        return parts

    @abstractmethod
    def query(self, parts: Sequence[Part]) -> str:
        """Selects the part's id and the values of each row in `parts`."""

    @property
    @abstractmethod
    def _page_count(self) -> int: ...

    @abstractmethod
    def _fingerprints(self, fingerprint: Composable, pages: range) -> Composable | None:
        """Selects the leaf's oid, the first page and the `fingerprint` of each part that starts in `pages`."""

    def _leaf(self, part: Part) -> Leaf:
        return self._leaves[part.name.rstrip("0123456789")]


class LeafPages(Pages):
    """Queries each leaf directly. A scan numbers the pages of all leaves consecutively."""

    @property
    def _page_count(self) -> int:
        return sum(leaf.pages for leaf in self._leaves.values())

    def _fingerprints(self, fingerprint: Composable, pages: range) -> Composable | None:
        query = SQL(
            "SELECT {oid}::oid, first, hash FROM generate_series({start}::bigint, {last}, {span}) part (first),"
            " LATERAL (SELECT {fingerprint} {rows}) page (hash) WHERE hash IS NOT NULL"
        )
        leaves = self._leaves.values()
        return _union(
            [
                query.format(
                    oid=Literal(leaf.relation.oid),
                    start=Literal(firsts.start),
                    last=Literal(firsts[-1]),
                    span=Literal(firsts.step),
                    fingerprint=fingerprint,
                    rows=_rows_between(SQL("ONLY ") + leaf.relation.sql, "part.first", f"part.first + {firsts.step}"),
                )
                for leaf, before in zip(leaves, accumulate((leaf.pages for leaf in leaves), initial=0), strict=False)
                for firsts in _firsts(pages.start - before, min(pages.stop - before, leaf.pages))
            ]
        )

    def query(self, parts: Sequence[Part]) -> str:
        union = _union([self._of_leaf(leaf, list(group)) for leaf, group in groupby(parts, self._leaf)])
        assert union
        return union.as_string(self._cursor)

    def _of_leaf(self, leaf: Leaf, parts: Sequence[Part]) -> Composable:
        firsts = list(map(_first, parts))
        return SQL(
            "SELECT part.id, found.* FROM unnest({}::bigint[], {}::bigint[], {}::bigint[]) part (id, first, stop),"
            " LATERAL (SELECT {} {} OFFSET 0) found"
        ).format(
            *(Literal(array(numbers)) for numbers in ((part.id for part in parts), firsts, map(_stop, firsts))),
            self._values,
            _rows_between(SQL("ONLY ") + leaf.relation.sql, "part.first", "part.stop"),
        )


class ParentPages(Pages):
    """Queries the leaves through their parent, so a range of pages covers that range in every leaf."""

    @property
    def _page_count(self) -> int:
        return max(leaf.pages for leaf in self._leaves.values())

    def _fingerprints(self, fingerprint: Composable, pages: range) -> Composable | None:
        if not (firsts := list(chain.from_iterable(_firsts(pages.start, pages.stop)))):
            return None
        return SQL(
            "SELECT leaf, ({}::bigint[])[place], hash"
            " FROM (SELECT tableoid, {}, {} {} GROUP BY 1, 2) part (leaf, place, hash)"
        ).format(
            Literal(array(firsts)),
            _place_among(firsts),
            fingerprint,
            _rows_between(self._table.sql, str(firsts[0]), str(_stop(firsts[-1]))),
        )

    def in_order(self, parts: Sequence[Part]) -> Sequence[Part]:
        return sorted(parts, key=_first)

    def query(self, parts: Sequence[Part]) -> str:
        firsts = sorted(set(map(_first, parts)))
        places = {first: place for place, first in enumerate(firsts, 1)}
        ids = {f"{self._leaf(part).relation.oid} {places[_first(part)]}": part.id for part in parts}
        stops = set(map(_stop, firsts))
        query = SQL(
            "SELECT found.* FROM unnest({}::bigint[], {}::bigint[]) run (first, stop),"
            " LATERAL (SELECT {}::jsonb ->> concat(tableoid, ' ', {}) AS _part, {} {} OFFSET 0) found"
            " WHERE found._part IS NOT NULL"
        ).format(
            Literal(array(first for first in firsts if first not in stops)),
            Literal(array(sorted(stops.difference(firsts)))),
            Literal(json.dumps(ids)),
            _place_among(firsts),
            self._values,
            _rows_between(self._table.sql, "run.first", "run.stop"),
        )
        return query.as_string(self._cursor)


def pages_class(leaves: Sequence[Leaf]) -> type[Pages]:
    """ParentPages if this user cannot read the leaves directly, or they are too small to be worth a query each."""
    filled = [leaf for leaf in leaves if leaf.pages]
    are_small = len(filled) > 1 and sum(leaf.pages for leaf in filled) < len(filled) * _PAGES_WORTH_A_QUERY
    return ParentPages if are_small or not all(leaf.is_readable for leaf in filled) else LeafPages


def _prefix(leaf: Leaf) -> str:
    return f"{leaf.relation.schema}.{leaf.relation.name}, page "


def _first(part: Part) -> int:
    return int(part.name.rpartition(" ")[2])


def _stop(first: int) -> int:
    return first + next(span for start, span in reversed(_SPANS.items()) if start <= first)


def _firsts(start: int, stop: int) -> Iterator[range]:
    """The first pages of the parts that start from `start` and before `stop`, for each length of part."""
    for low, high in pairwise(_SPANS):
        first = max(start, low)
        if firsts := range(first + (low - first) % _SPANS[low], min(stop, high), _SPANS[low]):
            yield firsts


def _rows_between(table: Composable, first: str, stop: str) -> Composable:
    bounds = f"ctid >= ('(' || {first} || ',0)')::tid AND ctid < ('(' || {stop} || ',0)')::tid"
    return SQL("FROM {} source WHERE " + bounds).format(table)


def _place_among(firsts: Iterable[int]) -> Composable:
    """SQL for the position, from 1, of a row's part among the parts that start at `firsts`."""
    bounds = ",".join(f'"({first},0)"' for first in firsts)
    return SQL("width_bucket(ctid, {}::tid[])").format(Literal("{" + bounds + "}"))


def _union(queries: Sequence[Composable]) -> Composable | None:
    """UNION ALL as a balanced tree, with OFFSET 0 on each branch, so that planning thousands takes linear time."""
    if len(queries) < 2:
        return next(iter(queries), None)
    halves = (queries[: len(queries) // 2], queries[len(queries) // 2 :])
    return SQL("({} OFFSET 0) UNION ALL ({} OFFSET 0)").format(*(_union(half) or SQL("") for half in halves))
