"""Running the stages with no warehouse, in a temporary folder."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, cast

import pyarrow as pa

from headrace.arrow.batches import LINE, PART, REJECTS, data_of, joined
from headrace.contracts.context import Context
from headrace.contracts.outcome import Outcome
from headrace.contracts.parts import PartsHeld
from headrace.engine.checkpoints.checkpoint import Checkpoint
from headrace.engine.plan import Plan
from headrace.engine.stages.extract import extract
from headrace.engine.stages.transform import transform
from headrace.engine.stages.validate import validate
from headrace.pipeline.spec import Spec
from headrace.system.progress import Progress
from headrace.system.project import Project
from headrace.warehouse.ledger import Ledger

if TYPE_CHECKING:
    import pandas as pd


class _NoLedger(Ledger):
    parts: dict[str, Any] = {}


@contextmanager
def first_load(spec: Spec) -> Iterator[tuple[Plan, list[Checkpoint]]]:
    """The plan of a first load into a mirror, and empty checkpoints for Extract, Validate and Transform."""
    ledger = _NoLedger(cast(Any, None), "")
    with TemporaryDirectory(prefix="headrace-") as folder:
        project = Project(Path(folder))
        context = Context(project, spec.owner, "mirror", ledger.cursor, Outcome(spec.name), Progress(spec.name))
        with closing(spec.source.open(context, ledger)) as reader:
            plan = Plan(spec, context, ledger, reader, reader.listing(), "", "", "missing", every_part=True)
            yield plan, [Checkpoint(project.folder(stage) / "rows") for stage in ("raw", "validated", "transformed")]
        context.progress.clear()


def rows_and_rejects(spec: Spec) -> "tuple[pd.DataFrame, pd.DataFrame]":
    """What a first load would be given, and what it would set aside. No limit of rejects holds."""
    from headrace.frames.convert import to_frame

    with first_load(spec) as (plan, stages):
        raw, validated, transformed = stages
        for error in plan.listing.held.values():
            raise error
        try:
            with raw.writer() as out:
                list(extract(plan, out))
            for stage, source, target in ((validate, raw, validated), (transform, validated, transformed)):
                with target.writer() as out:
                    list(stage(plan, source, out))
        except PartsHeld as held:
            raise next(iter(held.errors.values())) from None
        batches = [data_of(batch) for batch in transformed.batches()]
        table = pa.concat_tables([REJECTS.empty_table(), *(each for stage in stages for each in stage.rejects())])
    table = table.sort_by([(PART, "ascending"), (LINE, "ascending")]).rename_columns({PART: "part", LINE: "line"})
    rows, rejects = (
        to_frame(each).reset_index(drop=True) for each in (joined(batches) if batches else pa.table({}), table)
    )
    return rows, rejects.assign(part=rejects["part"].map(plan.names), original=rejects["original"].map(json.loads))
