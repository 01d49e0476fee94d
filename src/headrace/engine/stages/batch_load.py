"""The load of a stream whose rows are Arrow batches."""

from collections.abc import Container, Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from headrace.arrow.batches import columns_of, data_schema
from headrace.arrow.types import tag
from headrace.contracts.parts import Part
from headrace.destinations.base import Change, Prepared
from headrace.engine.checkpoints.checkpoint import Checkpoint, Writer
from headrace.engine.checkpoints.folder import Steps
from headrace.engine.stages.extract import excluded_columns, extract
from headrace.engine.stages.load import EXTRACT, VALIDATE, Load
from headrace.engine.stages.merge_rejects import prune_rejects
from headrace.engine.stages.row_counts import RowCounts
from headrace.engine.stages.transform import transform
from headrace.engine.stages.validate import validate
from headrace.engine.target import Target
from headrace.settings import setting_digests
from headrace.system.threads import Workers
from headrace.warehouse import rejects


class BatchLoad(Load):
    checkpoints: list[Checkpoint]

    def __init__(self, target: Target, workers: Workers) -> None:
        super().__init__(target, workers)
        *paths, self.loaded = self.paths("batches")
        self.checkpoints = [Checkpoint(path) for path in paths]
        self.take(*self.checkpoints)

    def take(self, raw: Checkpoint, validated: Checkpoint, transformed: Checkpoint) -> None:
        """The earlier stages' checkpoints, which may still be growing."""
        self.counts = RowCounts(self.work, raw, validated, transformed, self.outcome)

    def steps(self, stage: int, source: Checkpoint | None, out: Writer) -> Steps:
        if source is None:
            return extract(self.work, out)
        return (validate if stage == VALIDATE else transform)(self.work, source, out)

    def run_stage(self, stage: int) -> None:
        if stage != EXTRACT or self.work.context.options.force or not self.checkpoints[stage].is_sound():
            with self.checkpoints[stage].writer() as out:
                list(self.steps(stage, self.checkpoints[stage - 1] if stage else None, out))

    def begin(self) -> None:
        super().begin()
        if self.counts.transformed.is_whole:
            self.counts.count_once()

    def _with_rows(self, change: "partial[Change]") -> Change:
        plan, rows = self.work.plan, self.counts.transformed
        schema = columns_of(rows.schemas)
        if plan.replaced is not None and plan.earlier.code:  # a column with no value says nothing of the stored type
            schema = pa.schema(
                pa.field(each.name, pa.null()) if tag(each, "made") == "gaps" else each for each in schema
            )
        are_blanks = self.work.recipe.transform is None and all(map(_is_delimited, self.counts.raw.schemas))
        return change(count=lambda: rows.rows, schema=schema, batches=rows.batches, nulls_are_blanks=are_blanks)

    @property
    def _names(self) -> Mapping[str, str]:
        return self.counts.raw.facts["names"]

    @property
    def _excluded(self) -> Container[str]:
        return excluded_columns(self.work, self.counts.raw)

    def _refuse(self, prepared: Prepared) -> None:
        self.counts.refuse(prepared.rejects)

    def _state(self) -> tuple[dict[str, Any], Sequence[Part]]:
        plan, counts = self.work.plan, self.counts
        counts.count_once()
        readings, facts = counts.validated.facts["readings"], counts.transformed.facts
        settings = {*facts["settings"], *(() if plan.is_complete else plan.ledger.last_load.settings)}
        return {"readings": readings, "scales": facts["scales"], "settings": setting_digests(settings)}, counts.parts

    def record_rejects(self, ledger: int) -> None:
        work = self.work
        for table in self.counts.rejects():
            rows = zip(*(each.to_pylist() for each in table.columns), strict=True)
            rejects.add_rejects(work.context.cursor, ledger, work.context.owner.name, work.plan.names, rows)
        super().record_rejects(ledger)
        if work.plan.mode.upserts and work.key:
            prune_rejects(self.counts, ledger)


def _is_delimited(raw: pa.Schema) -> bool:
    """The tag of such a column is its file's separator."""
    return all(len(tag(field, "untyped") or "") == 1 for field in data_schema(raw))
