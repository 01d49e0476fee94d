"""A table's parts: short runs of heap pages, each fingerprinted by which row versions are visible in it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, chain, groupby, pairwise
from typing import NamedTuple

from xxhash import xxh3_128_hexdigest

from headrace.clients.postgres.connection import array, set_local
from headrace.contracts.parts import Part, digest
from headrace.contracts.streams import NewChunk
from headrace.sources.database.postgres.catalog import Member, Relation
from headrace.sources.database.postgres.output_settings import USE_OURS
from headrace.sources.database.postgres.select_list import SelectList
from headrace.sources.database.postgres.snapshot import Locks, Snapshot
from headrace.sources.database.postgres.time_limit import Places, in_steps

# The number of pages in a part, by the page from which it applies. Later parts are longer, so that the ledger stays
# small, and their bounds never move as the table grows.
_SPANS = {0: 1, 1 << 15: 4, 1 << 18: 16, 1 << 20: 64, 1 << 32: 0}
_PAGES_WORTH_A_QUERY = 32
READ_BY_POSITION = USE_OURS + set_local(
    {"enable_tidscan": "on", "enable_seqscan": "off", "max_parallel_workers_per_gather": "0"}
)


class Leaf(NamedTuple):
    """A table that holds rows itself: the source, or one of its partitions or children."""

    relation: Relation
    pages: int
    identity: str
    """Changes when the table is rewritten, or when DDL changes its values without writing its rows."""


class Pages(ABC):
    """The parts of all the leaves of a table. One statement serves any number of leaves."""

    def __init__(
        self, snapshot: Snapshot, locks: Locks, table: Relation, leaves: Sequence[Leaf], selected: SelectList
    ) -> None:
        self._snapshot, self.locks, self._table, self._selected = snapshot, locks, table, selected
        self._leaves = {prefix(leaf.relation.schema, leaf.relation.name): leaf for leaf in leaves}
        self._identity = digest(snapshot.server_identity, selected.inner_types.identity, selected.identity)
        self.is_binary = selected.is_binary
        self.scanned: list[bytes] = []
        """The rows of `fingerprints` for all its pages, as COPY's text."""

    def fingerprint(self) -> str:
        """Of all its parts."""
        leaves = [(name, leaf.relation.oid, leaf.identity) for name, leaf in self._leaves.items()]
        return digest(self._identity, leaves, xxh3_128_hexdigest(b" ".join(sorted(self.scanned))))

    def parts(self) -> list[Part]:
        """The parts that have rows."""
        starts = {
            leaf.relation.oid: (name, digest(self._identity, leaf.relation.oid, leaf.identity)[:12])
            for name, leaf in self._leaves.items()
        }
        cells = b"\t".join(self.scanned).decode().split()
        found = zip(map(int, cells[0::4]), map(int, cells[1::4]), cells[2::4], map(int, cells[3::4]), strict=True)
        return [
            Part(f"{start[0]}{first}", start[1] + hash_, "", rows)
            for oid, first, hash_, rows in sorted(found)
            if (start := starts.get(oid))
        ]

    def copy(self, parts: Sequence[Part], new_chunk: NewChunk, *, is_binary: bool = False) -> None:
        """Write the part's id and the values of each row in `parts`."""
        parts, snapshot = self.in_order(parts), self._snapshot
        values, options = self._selected.values(is_binary=is_binary), " (FORMAT binary)" * is_binary

        def step(at: range) -> None:
            statement = f"COPY ({self.query(parts[at.start : at.stop], values)}) TO STDOUT{options}"
            with new_chunk() as chunk:
                snapshot.step(self.locks, READ_BY_POSITION, lambda: snapshot.cursor.copy_expert(statement, chunk))

        list(in_steps(snapshot, Places(len(parts)), step))

    def in_order(self, parts: Sequence[Part]) -> Sequence[Part]:
        """The parts, sorted so that those which are read together are adjacent."""
        return parts

    @abstractmethod
    def query(self, parts: Sequence[Part], values: str) -> str:
        """Selects the part's id and the `values` of each row in `parts`."""

    @property
    @abstractmethod
    def page_count(self) -> int: ...

    @abstractmethod
    def fingerprints(self, fingerprint: str, pages: range) -> list[str]:
        """Queries for the leaf's oid, first page, `fingerprint` and row count of each part that starts in `pages`."""

    def _leaf(self, part: Part) -> Leaf:
        return self._leaves[part.name.rstrip("0123456789")]


class LeafPages(Pages):
    """Queries each leaf directly. A scan numbers the pages of all leaves consecutively."""

    @property
    def page_count(self) -> int:
        return sum(leaf.pages for leaf in self._leaves.values())

    def fingerprints(self, fingerprint: str, pages: range) -> list[str]:
        leaves = self._leaves.values()
        return [
            f"SELECT {leaf.relation.oid}::oid, first, hash, rows"
            f" FROM generate_series({firsts.start}::bigint, {firsts[-1]}, {firsts.step}) part (first), LATERAL ("
            f"SELECT {fingerprint}, count(*)"
            f" {_rows_between(f'ONLY {leaf.relation.sql}', 'part.first', f'part.first + {firsts.step}')}"
            ") page (hash, rows) WHERE rows > 0"
            for leaf, before in zip(leaves, accumulate((leaf.pages for leaf in leaves), initial=0), strict=False)
            for firsts in _firsts(pages.start - before, min(pages.stop - before, leaf.pages))
        ]

    def query(self, parts: Sequence[Part], values: str) -> str:
        return union([self._of_leaf(leaf, list(group), values) for leaf, group in groupby(parts, self._leaf)])

    def _of_leaf(self, leaf: Leaf, parts: Sequence[Part], values: str) -> str:
        firsts = list(map(_first, parts))
        arrays = ", ".join(map(_bigints, ((part.id for part in parts), firsts, map(_stop, firsts))))
        rows = _rows_between(f"ONLY {leaf.relation.sql}", "part.first", "part.stop")
        return (
            f"SELECT part.id, found.* FROM unnest({arrays}) part (id, first, stop),"
            f" LATERAL (SELECT {values} {rows} OFFSET 0) found"
        )


class ParentPages(Pages):
    """Queries the leaves through their parent, so a range of pages covers that range in every leaf."""

    @property
    def page_count(self) -> int:
        return max(leaf.pages for leaf in self._leaves.values())

    def fingerprints(self, fingerprint: str, pages: range) -> list[str]:
        if not (firsts := list(chain.from_iterable(_firsts(pages.start, pages.stop)))):
            return []
        rows = _rows_between(self._table.sql, str(firsts[0]), str(_stop(firsts[-1])))
        return [
            f"SELECT leaf, ({_bigints(firsts)})[place], hash, rows FROM (SELECT tableoid, {_place_among(firsts)},"
            f" {fingerprint}, count(*) {rows} GROUP BY 1, 2) part (leaf, place, hash, rows)"
        ]

    def in_order(self, parts: Sequence[Part]) -> Sequence[Part]:
        return sorted(parts, key=_first)

    def query(self, parts: Sequence[Part], values: str) -> str:
        firsts = sorted(set(map(_first, parts)))
        places = {first: place for place, first in enumerate(firsts, 1)}
        ids = {f"{self._leaf(part).relation.oid} {places[_first(part)]}": part.id for part in parts}
        stops = set(map(_stop, firsts))
        runs = (first for first in firsts if first not in stops), sorted(stops.difference(firsts))
        part = f"('{json.dumps(ids)}'::jsonb ->> concat(tableoid, ' ', {_place_among(firsts)}))::bigint"
        return (
            f"SELECT found.* FROM unnest({', '.join(map(_bigints, runs))}) run (first, stop), LATERAL ("
            f"SELECT {part} AS _part, {values} {_rows_between(self._table.sql, 'run.first', 'run.stop')} OFFSET 0"
            ") found WHERE found._part IS NOT NULL"
        )


def pages_of(
    snapshot: Snapshot,
    locks: Locks,
    table: Relation,
    members: Sequence[Member],
    sizes: Mapping[int, int],
    selected: SelectList,
) -> Pages:
    """ParentPages if this user cannot read the leaves directly, or they are too small to be worth a query each."""
    filled, read = [each for each in members if sizes[each.relation.oid]], {each.name for each in selected.columns}
    leaves = [
        Leaf(
            each.relation,
            sizes[each.relation.oid],
            digest(each.file, [(at.number, at.type, at.computed) for at in each.columns if at.name in read]),
        )
        for each in filled
    ]
    are_small = len(leaves) > 1 and sum(leaf.pages for leaf in leaves) < len(leaves) * _PAGES_WORTH_A_QUERY
    by_parent = are_small or not all(each.may_select and not each.hides_rows for each in filled)
    return (ParentPages if by_parent else LeafPages)(snapshot, locks, table, leaves, selected)


def prefix(schema: str, table: str) -> str:
    """How the names of a table's parts begin."""
    return f"{schema}.{table}, page "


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


def _bigints(numbers: Iterable[int]) -> str:
    return f"'{array(numbers)}'::bigint[]"


def _rows_between(table: str, first: str, stop: str) -> str:
    return f"FROM {table} source WHERE ctid >= ('(' || {first} || ',0)')::tid AND ctid < ('(' || {stop} || ',0)')::tid"


def _place_among(firsts: Iterable[int]) -> str:
    """SQL for the position, from 1, of a row's part among the parts that start at `firsts`."""
    bounds = ",".join(f'"({first},0)"' for first in firsts)
    return f"width_bucket(ctid, '{{{bounds}}}'::tid[])"


def union(queries: Sequence[str]) -> str:
    """UNION ALL as a balanced tree, with OFFSET 0 on each branch, so that planning thousands takes linear time."""
    if len(queries) == 1:
        return queries[0]
    half = len(queries) // 2
    return f"({union(queries[:half])} OFFSET 0) UNION ALL ({union(queries[half:])} OFFSET 0)"
