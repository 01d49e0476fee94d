"""The load of a stream whose rows stay PostgreSQL's own COPY bytes, as nothing needs to look at them."""

from collections.abc import Callable, Container, Mapping, Sequence
from functools import partial
from typing import Any

from headrace.contracts.names import Exclusion, column_names, distinct_headers
from headrace.contracts.parts import Part
from headrace.destinations.base import Change
from headrace.engine.checkpoints.copy_spool import CopySpool
from headrace.engine.checkpoints.folder import StageFolder
from headrace.engine.stages.load import EXTRACT, Load
from headrace.engine.target import Target
from headrace.system.threads import Workers


def passes_through(target: Target) -> bool:
    """Whether the stream's rows can go to the destination unread."""
    spec, listing = target.spec, target.listing
    is_untouched = not (spec.functions or spec.columns or (listing.rules and listing.rules.hash))
    return (
        bool(listing.copy_format) and is_untouched and target.into.takes_copied_rows and target.plan.mode.equals_source
    )


class CopyLoad(Load):
    def __init__(self, target: Target) -> None:
        super().__init__(target, Workers())
        plan = target.plan
        assert plan.listing.copy_format
        types, is_binary = plan.listing.copy_format
        *paths, self.loaded = self.paths(f"binary: {is_binary}")
        self.checkpoints = [StageFolder(path) for path in paths]
        headers = distinct_headers(list(types))
        self._own_names = dict(zip(headers, column_names(headers, plan.earlier.names), strict=True))
        self.listed_rows = sum(part.size for part in plan.read)
        self.spool = CopySpool(
            self.checkpoints[EXTRACT],
            dict(zip(self._own_names.values(), types.values(), strict=True)),
            is_binary,
            None if plan.listing.is_volatile else self.listed_rows,
        )
        self.on_chunk: Callable[[int], None] = lambda size: None

    def run_stage(self, stage: int) -> None:
        work = self.work
        if stage != EXTRACT:
            self.checkpoints[stage].link(self.checkpoints[EXTRACT])
        elif not work.context.options.force and self.spool.folder.is_sound():
            self.spool.reuse()
        else:
            self.spool.fill(partial(work.stream.copy, work.plan.read), self.on_chunk)

    def _with_rows(self, change: "partial[Change]") -> Change:
        return change(count=lambda: self.spool.rows, copied=self.spool)

    @property
    def _names(self) -> Mapping[str, str]:
        return self.work.plan.earlier.names | self._own_names

    @property
    def _excluded(self) -> Container[str]:
        return Exclusion(self.work.rules.exclude)

    def _state(self) -> tuple[dict[str, Any], Sequence[Part]]:
        plan, outcome = self.work.plan, self.outcome
        outcome.read = outcome.passed = outcome.transformed = self.spool.rows
        outcome.complete = plan.is_complete
        return {}, [Part(*part[:6], part.size) for part in plan.read]
