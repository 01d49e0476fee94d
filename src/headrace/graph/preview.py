"""`headrace.preview`: a pipeline's types, checks and transform, with no warehouse."""

import os
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from headrace.destinations.postgres import Table
from headrace.errors import UsageError
from headrace.graph.pipeline import Pipeline
from headrace.sources.base import Source
from headrace.sources.files import Files
from headrace.sources.files.stores import absolute

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Preview:
    rows: "pd.DataFrame"
    """What would be offered to the destination."""
    rejects: "pd.DataFrame"
    """With the columns `part`, `line`, `reason` and `original`."""


def preview(pipeline: type[Pipeline] | Pipeline, data: Any) -> Preview:
    """Pass a path, a frame or dicts through the pipeline's types, checks and transform. Nothing is loaded.

    result = headrace.preview(Orders, [{"order_id": "A1", "amount": "-5"}])
    assert list(result.rejects["reason"]) == ["amount is not negative"]
    """
    from headrace.engine.offline import rows_and_rejects

    if (spec := getattr(pipeline, "spec", None)) is None:
        raise UsageError("preview takes a pipeline that has a `source` and an `into`.", "Write preview(Orders, data).")
    key, order_by = spec.into.required_columns(), spec.into.ordering_columns()
    into = Table("preview", mode="merge", key=key, order_by=order_by) if key else Table("preview", mode="mirror")
    return Preview(*rows_and_rejects(replace(spec, source=_source_of(data, spec.source), into=into)))


def _source_of(data: Any, own: Source) -> Source:
    from headrace.sources.in_memory import InMemory

    if not isinstance(data, str | os.PathLike):
        return InMemory(data, own)
    path = absolute(os.fspath(data))
    return replace(own, path=path) if isinstance(own, Files) else Files(path, exclude=own.excluded_names())
