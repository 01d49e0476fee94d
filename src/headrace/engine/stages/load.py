"""The Load stage of one stream: its rows go to the destination, and its rejects and parts to the warehouse."""

from dataclasses import replace

import pyarrow as pa

from headrace.arrow.batches import columns_of, data_schema
from headrace.arrow.types import tag
from headrace.contracts.functions import user_code
from headrace.contracts.ledger import LoadState
from headrace.contracts.outcome import SAMPLE_ROWS, Outcome
from headrace.contracts.parts import WHOLE, Restart, in_stream
from headrace.destinations.base import Applied, Change, Scope
from headrace.engine.checkpoints.checkpoint import Checkpoint
from headrace.engine.stages.extract import excluded_columns
from headrace.engine.stages.merge_rejects import prune_rejects
from headrace.engine.stages.row_counts import RowCounts
from headrace.engine.target import Target
from headrace.engine.work import Work
from headrace.errors import GuardError
from headrace.pipeline.fingerprint import settings_version
from headrace.settings import setting_digests
from headrace.system.threads import Workers
from headrace.warehouse import rejects
from headrace.warehouse.runs import forget_profiles


class Load:
    """The job calls `begin`, then `write` and `record` in its transaction, and then `finish`."""

    def __init__(self, target: Target, workers: Workers) -> None:
        self._target, self.name, self.into = target, target.name, target.into
        # A table's rows have their types, and its open snapshot must not wait for the warehouse.
        is_typed = target.stream.info.parts_are_slices
        text_columns = () if is_typed else self.into.text_columns(target.context, target.ledger)
        key, order_by = self.into.required_columns(), self.into.ordering_columns()
        self.work = Work(target.spec, target.context, target.stream, target.plan, workers, key, order_by, text_columns)
        self.outcome = Outcome(self.name)

    def take(self, raw: Checkpoint, validated: Checkpoint, transformed: Checkpoint) -> None:
        """The earlier stages' checkpoints, which may still be growing."""
        self.counts = RowCounts(self.work, raw, validated, transformed, self.outcome)

    def begin(self) -> None:
        """From the first transformed batch on, no other stage may use the warehouse's connection."""
        with in_stream(self.name):
            self._change = self._as_change()
            if self.counts.transformed.is_whole:
                self.counts.count_once()
            self.into.before_transaction(self._change)

    def _as_change(self) -> Change:
        work, plan, rows = self.work, self.work.plan, self.counts.transformed
        filled = {part.id for part in plan.read if part.name not in plan.listing.rowless}
        filled |= {part.id for part in plan.known.values() if part.read}
        only_part = max(filled, default=WHOLE) if len(filled) <= 1 else None
        earlier_names = {part.id: name for name, part in plan.known.items()} if plan.mode.upserts else {}
        scope = Scope(
            plan.replaced,
            unchanged=[part.id for part in plan.unchanged],
            repeated=plan.repeated,
            protected=plan.protected,
            only_part=WHOLE if work.recipe.has_plain_transform else only_part,
            part_names=earlier_names | plan.names,
            replaces_sample=plan.replaces_sample,
        )
        schema, raw = columns_of(rows.schemas), self.counts.raw
        if plan.replaced is not None and plan.earlier.code:  # a column with no value says nothing of the stored type
            schema = pa.schema(
                pa.field(each.name, pa.null()) if tag(each, "made") == "gaps" else each for each in schema
            )
        return Change(
            work.context,
            plan.ledger,
            work.stream.info,
            scope,
            schema,
            rows.batches,
            lambda: rows.rows,
            excluded=excluded_columns(work, raw),
            nulls_are_blanks=work.recipe.transform is None and all(map(_is_delimited, raw.schemas)),
        )

    def write(self) -> None:
        into, change = self.into, self._change
        if change.context.options.dry_run and not into.previews:
            self._applied = Applied(added=change.rows, samples={"added": change.sample(SAMPLE_ROWS)})
        elif into.transactional:
            self._applied = self._written() or Applied()
        else:
            self.outcome.effect = "The next run will offer the same rows again."
            try:
                with user_code(f"{type(into).__name__}.apply"):
                    self._applied = self._written() or Applied(added=change.rows)
            except (GuardError, Restart):
                self.outcome.effect = ""
                raise
        self.outcome.samples |= self._applied.samples

    def _written(self) -> Applied | None:
        with self.into.prepare(self._change) as prepared:
            if prepared.rejects:
                self.counts.refuse(prepared.rejects)
            prepared.guard()
            if prepared.notes_meanwhile:
                self._target.mark_unfinished(prepared.notes_meanwhile)
            applied = self.into.apply(replace(self._change, prepared=prepared))
        return applied if isinstance(applied, Applied) else None

    def record(self, generation: str) -> None:
        work, plan, counts, cursor = self.work, self.work.plan, self.counts, self.work.context.cursor
        counts.count_once()
        before = plan.ledger.last_load
        settings = {*counts.transformed.facts["settings"], *(() if plan.is_complete else before.settings)}
        state = LoadState(
            plan.code,
            plan.mode.name,
            work.stream.info.location,
            bool(work.stream.info.sample_for),
            work.recipe.has_plain_transform,
            counts.raw.facts["names"],
            counts.validated.facts["readings"],
            counts.transformed.facts["scales"],
            self._applied.memory,
            setting_digests(settings),
            settings_version(before),
        )
        ledger = self._target.record(generation, state, self._applied.rows, counts.parts)
        for table in counts.rejects():
            rows = zip(*(each.to_pylist() for each in table.columns), strict=True)
            rejects.add_rejects(cursor, ledger, work.context.owner.name, plan.names, rows)
        excluded = excluded_columns(work, counts.raw)
        if state.code != before.code and (headers := [each for each in before.names if each in excluded]):
            rejects.withhold(cursor, ledger, headers)
            forget_profiles(cursor, work.context.owner, [before.names[header] for header in headers])
        if plan.mode.upserts and work.key:
            prune_rejects(counts, ledger)

    def finish(self) -> None:
        """Called once the transaction has committed."""
        outcome, applied = self.outcome, self._applied
        outcome.state, outcome.changed, outcome.effect = "loaded", not self.work.context.options.dry_run, ""
        outcome.added, outcome.removed, outcome.updated = applied.added, applied.removed, applied.updated
        self._target.rows = applied.rows


def _is_delimited(raw: pa.Schema) -> bool:
    """The tag of such a column is its file's separator."""
    return all(len(tag(field, "untyped") or "") == 1 for field in data_schema(raw))
