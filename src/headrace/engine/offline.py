"""Running the stages with no warehouse and no destination, in a temporary folder."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import pyarrow as pa

from headrace.arrow.batches import LINE, PART, REJECTS, data_of, joined
from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger, Owner
from headrace.contracts.modes import MIRROR
from headrace.contracts.parts import PartsHeld
from headrace.contracts.streams import Earlier
from headrace.engine.checkpoints.checkpoint import Checkpoint
from headrace.engine.checkpoints.purge import STAGE_FOLDERS
from headrace.engine.plan import Loaded, Selection, make_plan
from headrace.engine.stages.extract import extract
from headrace.engine.stages.transform import transform
from headrace.engine.stages.validate import validate
from headrace.engine.work import Work
from headrace.pipeline.spec import Recipe
from headrace.system.progress import Progress
from headrace.system.project import Project

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def first_load(name: str, recipe: Recipe) -> Iterator[tuple[Work, list[Checkpoint]]]:
    """The work of a first load of the source's one stream, and empty checkpoints for the stages before Load."""
    with TemporaryDirectory(prefix="headrace-") as folder:
        context = Context(Project(Path(folder)), Owner(name, adhoc=True), MIRROR, Progress(name))
        with closing(recipe.source.open(context)) as session:
            [stream] = session.streams(Earlier())
            session.begin()
            plan = make_plan(stream.listing(Ledger(), {}), stream.info, Loaded(Ledger(), {}), MIRROR, "", Selection())
            checkpoints = [Checkpoint(context.project.folder(stage) / "rows") for stage in STAGE_FOLDERS[:-1]]
            yield Work(recipe, context, stream, plan), checkpoints
        context.progress.clear()


def rows_and_rejects(name: str, recipe: Recipe, key: Sequence[str]) -> "tuple[pd.DataFrame, pd.DataFrame]":
    """What a first load would be given, and what it would set aside. No limit of rejects holds."""
    from headrace.frames.convert import to_frame

    with first_load(name, recipe) as (work, stages):
        work, (raw, validated, transformed) = replace(work, key=key), stages
        for error in work.plan.listing.errors:
            raise error
        try:
            with raw.writer() as out:
                list(extract(work, out))
            for stage, source, target in ((validate, raw, validated), (transform, validated, transformed)):
                with target.writer() as out:
                    list(stage(work, source, out))
        except PartsHeld as held:
            raise next(iter(held.errors.values())) from None
        batches = [data_of(batch) for batch in transformed.batches()]
        table = pa.concat_tables([REJECTS.empty_table(), *(each for stage in stages for each in stage.rejects())])
    table = table.sort_by([(PART, "ascending"), (LINE, "ascending")]).rename_columns({PART: "part", LINE: "line"})
    rows, rejects = (to_frame(each).reset_index(drop=True) for each in (joined(batches or [pa.table({})]), table))
    parts, originals = rejects["part"].map(work.plan.names), rejects["original"].map(json.loads)
    return rows, rejects.assign(part=parts, original=originals)
