"""`headrace.preview`: a pipeline's types, checks and transform, with no warehouse."""

import os
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from headrace.errors import UsageError
from headrace.graph.pipeline import Pipeline
from headrace.pipeline.spec import Recipe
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
    recipe = Recipe(
        source=_source_of(data, spec.source), columns=spec.columns, checks=spec.checks, transform=spec.transform
    )
    return Preview(*rows_and_rejects(spec.name, recipe, spec.into.required_columns()))


def _source_of(data: Any, own: Source) -> Source:
    from headrace.sources.in_memory import InMemory

    if not isinstance(data, str | os.PathLike):
        return InMemory(data, own)
    path = absolute(os.fspath(data))
    return replace(own, path=path) if isinstance(own, Files) else Files(path, **own.column_rules()._asdict())
