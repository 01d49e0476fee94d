"""The dependency graph, laid out as rows: each pipeline below those that it runs after."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from headrace.contracts.ledger import Owner
from headrace.graph.pipeline import Pipeline

Node = Owner | str
"""A pipeline, or the name of a plain Luigi task."""

_LANES = 4


class Arc(NamedTuple):
    first_row: int
    last_row: int
    lane: int
    """Longer arcs swing wider, so that they do not hide shorter ones."""


@dataclass(frozen=True)
class DependencyGraph:
    after: dict[Node, list[Node]]
    """Each node's dependencies, in the order of the rows."""

    @classmethod
    def of(cls, pipelines: Sequence[type[Pipeline]], owners: Sequence[Owner]) -> "DependencyGraph":
        after: dict[Node, list[Node]] = {}

        def place(task: Any) -> Node:
            spec = task.spec if _is_pipeline(task) else None
            node = spec.owner if spec else task.get_task_family()
            if node not in after:
                after[node] = [place(earlier) for earlier in task.after] if spec else []
            return node

        for pipeline in pipelines:
            place(pipeline)
        return cls(after | {owner: after.get(owner, []) for owner in owners})

    @property
    def arcs(self) -> list[Arc]:
        row = {node: number for number, node in enumerate(self.after, 1)}
        return [
            Arc(row[first], row[last], min(row[last] - row[first], _LANES))
            for last, earlier in self.after.items()
            for first in earlier
        ]


def _is_pipeline(task: Any) -> bool:
    return issubclass(task if isinstance(task, type) else type(task), Pipeline)
