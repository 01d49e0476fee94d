"""Checking, by the query plan, that a table's rows are exactly those in its leaves' pages.

The catalog cannot show that: it lists a TimescaleDB or Citus table as a heap, though the rows may be in compressed
chunks or on other machines. The plan then has one of the extension's own nodes.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from psycopg2.sql import SQL, Composable

from headrace.clients.postgres.connection import Cursor, one
from headrace.sources.database.postgres.catalog import Leaf

_PLAIN_NODES = {"Seq Scan", "Index Only Scan", "Bitmap Heap Scan", "Bitmap Index Scan", "Append", "Gather", "Result"}


def reads_only_pages(cursor: Cursor, query: Composable, leaves: Sequence[Leaf]) -> bool:
    """Whether `query`, which selects all of a table's rows, would scan just these leaves, and filter nothing out."""
    filled = Counter(leaf.relation.name for leaf in leaves if leaf.pages)
    if not filled or not all(leaf.is_heap for leaf in leaves):  # a server that keeps its rows elsewhere shows no pages
        return False
    nodes = list(_nodes(one(cursor, SQL("EXPLAIN (FORMAT json, COSTS off) {}").format(query))[0]["Plan"]))
    if any(node["Node Type"] not in _PLAIN_NODES or {"Filter", "One-Time Filter"} & node.keys() for node in nodes):
        return False
    scanned = Counter(node["Relation Name"] for node in nodes if "Relation Name" in node)
    return filled <= scanned <= Counter(leaf.relation.name for leaf in leaves)


def _nodes(plan: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield plan
    for below in plan.get("Plans", ()):
        yield from _nodes(below)
