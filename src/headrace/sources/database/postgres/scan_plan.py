"""Checking, by the query plan, that a table's rows are exactly those in its leaves' pages.

The catalog cannot show that: it lists a TimescaleDB or Citus table as a heap, though the rows may be in compressed
chunks or on other machines. The plan then has one of the extension's own nodes.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from headrace.clients.postgres.connection import Cursor, array, one
from headrace.sources.database.postgres.catalog import Table
from headrace.sources.database.postgres.pages import union

_PLAIN_NODES = {"Seq Scan", "Subquery Scan", "Append", "Gather", "Result"}


def page_counts(cursor: Cursor, tables: Sequence[Table]) -> dict[int, int]:
    """By the oid of each leaf."""
    cursor.execute(
        "SELECT oid, pg_relation_size(oid) / current_setting('block_size')::int FROM unnest(%s::oid[]) oid",
        [array(leaf.relation.oid for table in tables for leaf in table.leaves)],
    )
    return dict(cursor.fetchall())


def read_only_pages(cursor: Cursor, tables: Sequence[Table], pages: Mapping[int, int]) -> bool:
    """Whether selecting all the rows of these tables would scan just their leaves, and filter nothing out."""
    leaves = [leaf.relation for table in tables for leaf in table.leaves]
    queries = [f"SELECT ctid FROM {table.root.relation.sql}" for table in tables]
    nodes = list(_nodes(one(cursor, f"EXPLAIN (FORMAT json, COSTS off) {union(queries)}")[0]["Plan"]))
    if any(node["Node Type"] not in _PLAIN_NODES or {"Filter", "One-Time Filter"} & node.keys() for node in nodes):
        return False
    scanned = Counter(node["Relation Name"] for node in nodes if "Relation Name" in node)
    if not Counter(leaf.name for leaf in leaves if pages[leaf.oid]) <= scanned <= Counter(leaf.name for leaf in leaves):
        return False
    # A server that keeps its rows elsewhere shows no pages.
    empty = [
        query
        for query, table in zip(queries, tables, strict=True)
        if not any(pages[each.relation.oid] for each in table.leaves)
    ]
    return not empty or not one(cursor, f"SELECT EXISTS ({union(empty)})")


def _nodes(plan: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield plan
    for below in plan.get("Plans", ()):
        yield from _nodes(below)
