"""The Load stage of one stream: its rows go to the destination, and its rejects and parts to the warehouse."""

from abc import ABC, abstractmethod
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from headrace.contracts.functions import user_code
from headrace.contracts.ledger import LoadState
from headrace.contracts.outcome import SAMPLE_ROWS, Outcome
from headrace.contracts.parts import WHOLE, Part, Restart, digest
from headrace.destinations.base import Applied, Change, Prepared, Scope
from headrace.engine.checkpoints.folder import StageFolder
from headrace.engine.checkpoints.purge import STAGE_FOLDERS
from headrace.engine.stored_values import forget_values, rules_state
from headrace.engine.target import Target
from headrace.engine.work import Work
from headrace.errors import GuardError
from headrace.pipeline.fingerprint import FORMAT, settings_version
from headrace.system.threads import Workers
from headrace.warehouse.ledger import Entry

EXTRACT, VALIDATE, TRANSFORM, LOAD = range(4)


class Load(ABC):
    """The job calls `begin`; in its transaction `write` or `accept`, `entry` and `record_rejects`; and then `finish`.

    A subclass has the rows, as Arrow batches or as COPY's bytes.
    """

    checkpoints: Sequence[StageFolder]
    """Of the stages before Load."""
    loaded: Path
    """Where Load's checkpoint goes."""

    def __init__(self, target: Target, workers: Workers) -> None:
        self.target, self.name, self.into = target, target.name, target.into
        # A table's rows have their types, and its open snapshot must not wait for the warehouse.
        is_typed = target.stream.info.parts_are_slices
        text_columns = () if is_typed else self.into.text_columns(target.context, target.ledger)
        key, order_by = self.into.required_columns(), self.into.ordering_columns()
        self.work = Work(target.spec, target.context, target.stream, target.plan, workers, key, order_by, text_columns)
        self.outcome = Outcome(target.full_name, dry_run=target.context.options.dry_run)

    def paths(self, kind: str) -> list[Path]:
        """Where each stage's checkpoint goes. Its name is a digest of the stage's input, so it is never stale.

        Extract's leaves out the code, where the source runs none, so that a fixed transform does not read it again.
        """
        plan, source, context = self.work.plan, self.work.recipe.source, self.work.context
        parts = "\n".join(f"{part.id} {part.fingerprint} {part.name}" for part in plan.read)
        declared = {name: column.source for name, column in self.work.recipe.columns.items() if column.source}
        raw = digest(
            FORMAT, kind, parts, source.fingerprint(), source.runs_user_code and plan.code, plan.earlier.names, declared
        )
        later = digest(
            raw, plan.code, plan.ledger.generation, plan.is_complete, plan.starts_over, context.options.dry_run
        )
        below = [context.folder_name, *[self.name] * bool(self.name)]
        folders = [context.project.folder(folder).joinpath(*below) for folder in STAGE_FOLDERS]
        return [folder / (later if stage else raw) for stage, folder in enumerate(folders)]

    @abstractmethod
    def run_stage(self, stage: int) -> None:
        """Write that stage's checkpoint, from the one before it."""

    @abstractmethod
    def _with_rows(self, change: "partial[Change]") -> Change: ...

    @abstractmethod
    def _state(self) -> tuple[dict[str, Any], Sequence[Part]]:
        """What the stages have to add to the LoadState, and the parts that were read, with their counts."""

    @property
    @abstractmethod
    def _names(self) -> Mapping[str, str]:
        """The column name that each header has got."""

    @property
    @abstractmethod
    def _excluded(self) -> Container[str]: ...

    def _refuse(self, prepared: Prepared) -> None:
        raise NotImplementedError

    def begin(self) -> None:
        """From the first transformed batch on, no other stage may use the warehouse's connection."""
        work, plan, listing = self.work, self.work.plan, self.work.plan.listing
        filled = {part.id for part in plan.read if part.name not in listing.rowless}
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
        change = self._with_rows(
            partial(Change, work.context, plan.ledger, work.stream.info, scope, excluded=self._excluded)
        )
        before = plan.ledger.last_load.names
        change = replace(change, masks={before[header]: mask for header, mask in self.target.masks.items()})
        if self.name:
            now = self._names
            renamed = {
                now[new]: before[old] for new, old in listing.renamed_columns.items() if new in now and old in before
            }
            key = tuple(now[header] for header in listing.key) if now.keys() >= {*listing.key} else ()
            change = replace(change, key=key, is_referenced=listing.is_referenced, renamed=renamed)
        self.change = change

    def write(self) -> None:
        into, change = self.into, self.change
        if change.context.options.dry_run and not into.previews:
            applied = Applied(added=change.rows, samples={"added": change.sample(SAMPLE_ROWS)})
        elif into.transactional:
            applied = self._written() or Applied()
        else:
            self.outcome.effect = "The next run will offer the same rows again."
            try:
                with user_code(f"{type(into).__name__}.apply"):
                    applied = self._written() or Applied(added=change.rows)
            except (GuardError, Restart):
                self.outcome.effect = ""
                raise
        self.accept(applied)

    def accept(self, applied: Applied) -> None:
        self._applied = applied
        self.outcome.samples |= applied.samples

    def _written(self) -> Applied | None:
        if self.change.masks and not self.into.transactional:
            self.into.protect(self.change.context, self.change.ledger, self.change.masks)
        with self.into.prepare(self.change) as prepared:
            if prepared.rejects:
                self._refuse(prepared)
            prepared.guard()
            if prepared.notes_meanwhile:
                self.target.mark_unfinished(prepared.notes_meanwhile)
            applied = self.into.apply(replace(self.change, prepared=prepared))
        return applied if isinstance(applied, Applied) else None

    def entry(self, generation: str) -> Entry:
        """The ledger as this load leaves it."""
        plan, info, applied = self.work.plan, self.work.stream.info, self._applied
        of_stages, parts = self._state()
        state = LoadState(
            plan.code,
            plan.mode.name,
            info.location,
            bool(info.sample_for),
            self.work.recipe.has_plain_transform,
            dict(self._names),
            destination=applied.memory,
            settings_version=settings_version(plan.ledger.last_load),
            **rules_state(plan.ledger.last_load, self.work.rules, keeps_rows=not plan.mode.equals_source),
            **of_stages,
        )
        return self.target.entry(generation, state, applied, parts)

    def record_rejects(self, ledger: int) -> None:
        stored = self.work.plan.ledger
        is_new_code = self.work.plan.code != stored.last_load.code
        excluded = [each for each in stored.last_load.names if is_new_code and each in self._excluded]
        forget_values(self.work.context, stored, list({*excluded, *self.target.masks}))

    def finish(self) -> None:
        """Called once the transaction has committed."""
        outcome, applied = self.outcome, self._applied
        outcome.state, outcome.changed, outcome.effect = "loaded", not self.work.context.options.dry_run, ""
        outcome.added, outcome.removed, outcome.updated = applied.added, applied.removed, applied.updated
        self.target.rows = applied.rows
