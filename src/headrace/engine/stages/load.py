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
from headrace.engine.commit import Commit
from headrace.engine.stages.extract import excluded_columns
from headrace.engine.stages.merge_rejects import prune_rejects
from headrace.engine.stages.row_counts import RowCounts
from headrace.engine.work import Work
from headrace.errors import GuardError
from headrace.pipeline.fingerprint import settings_version
from headrace.settings import setting_digests
from headrace.warehouse import rejects
from headrace.warehouse.runs import forget_profiles


class Load:
    """The job calls `begin`, then `write` and `record` in its transaction, and then `finish`."""

    def __init__(self, commit: Commit, work: Work) -> None:
        self.work, self.name = work, work.stream.info.name
        self.into = commit.target.into
        self._commit = commit
        self.counts: RowCounts | None = None
        self._applied = Applied()
        self._effect = ""
        self._is_committed = False

    def take(self, raw: Checkpoint, validated: Checkpoint, transformed: Checkpoint) -> None:
        """The earlier stages' checkpoints, which may still be growing."""
        self.counts = self._counts = RowCounts(self.work, raw, validated, transformed)

    def begin(self) -> None:
        """The warehouse's connection is the load's own from the first transformed batch on."""
        with in_stream(self.name):
            self._change = self._as_change()
            if self._counts.transformed.is_whole:
                self._counts.settle()
            self.into.before_transaction(self._change)

    def _as_change(self) -> Change:
        work, plan, rows = self.work, self.work.plan, self._counts.transformed
        filled = {part.id for part in plan.read if part.name not in plan.listing.rowless}
        filled |= {part.id for part in plan.known.values() if part.read}
        is_one_part = work.recipe.has_plain_transform or len(filled) <= 1
        earlier_names = {part.id: name for name, part in plan.known.items()} if plan.mode.upserts else {}
        scope = Scope(
            plan.replaced,
            unchanged=[part.id for part in plan.unchanged],
            repeated=plan.repeated,
            protected=plan.protected,
            only_part=(WHOLE if work.recipe.has_plain_transform else max(filled, default=WHOLE))
            if is_one_part
            else None,
            part_names=earlier_names | plan.names,
            replaces_sample=plan.replaces_sample,
        )
        schema, raw = columns_of(rows.schemas), self._counts.raw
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
            self._effect = "The next run will offer the same rows again."
            try:
                with user_code(f"{type(into).__name__}.apply"):
                    self._applied = self._written() or Applied(added=change.rows)
            except (GuardError, Restart):
                self._effect = ""
                raise

    def _written(self) -> Applied | None:
        with self.into.prepare(self._change) as prepared:
            if prepared.rejects:
                self._counts.refuse(prepared.rejects)
            prepared.guard()
            if prepared.notes_meanwhile:
                self._commit.mark_unfinished(prepared.notes_meanwhile)
            applied = self.into.apply(replace(self._change, prepared=prepared))
        return applied if isinstance(applied, Applied) else None

    def record(self, generation: str) -> None:
        work, plan, counts, cursor = self.work, self.work.plan, self._counts, self.work.context.cursor
        counts.settle()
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
        self._commit.parts = counts.parts
        ledger = self._commit.record(generation, (state, self._applied.rows))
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
        self._is_committed, self._commit.target.rows = True, self._applied.rows

    def outcome(self) -> Outcome:
        """As far as it has got."""
        outcome = self.counts.outcome if self.counts else Outcome(self.name)
        applied, outcome.effect = self._applied, "" if self._is_committed else self._effect
        outcome.samples |= applied.samples
        if self._is_committed:
            outcome.state, outcome.changed = "loaded", not self.work.context.options.dry_run
            outcome.added, outcome.removed, outcome.updated = applied.added, applied.removed, applied.updated
        return outcome


def _is_delimited(raw: pa.Schema) -> bool:
    """The tag of such a column is its file's separator."""
    return all(len(tag(field, "untyped") or "") == 1 for field in data_schema(raw))
