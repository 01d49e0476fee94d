"""Counting a change's rows: read = passed on + rejected."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from headrace.arrow.batches import LINE, PART
from headrace.contracts.outcome import SAMPLE_ROWS, Outcome
from headrace.contracts.parts import Part
from headrace.engine.checkpoints.checkpoint import Checkpoint
from headrace.engine.guards import guard_rejects
from headrace.engine.work import Work

_MAX_NOTES = 12


@dataclass
class RowCounts:
    work: Work
    raw: Checkpoint
    validated: Checkpoint
    transformed: Checkpoint
    outcome: Outcome
    refused: list[pa.Table] = field(default_factory=list)
    """The destination's own rejects."""
    parts: list[Part] = field(default_factory=list)
    """The parts that were read, with their counts."""
    _is_counted: bool = False

    def rejects(self) -> Iterator[pa.Table]:
        for stage in (self.raw, self.validated, self.transformed):
            yield from stage.rejects()
        yield from self.refused

    def refuse(self, rejects: Sequence[pa.Table]) -> None:
        self.refused += rejects
        self._count()

    def count_once(self) -> None:
        """Count the rows into the outcome and the parts, once, and stop the load if too many are rejected."""
        if not self._is_counted:
            self._count()

    def _count(self) -> None:
        self._is_counted = True
        reasons: Counter[tuple[int, str]] = Counter()
        for table in self.rejects():
            reasons.update(zip(table[PART].to_pylist(), table["reason"].to_pylist(), strict=True))
        by_part, by_reason = Counter[int](), Counter[str]()
        for (part, reason), count in reasons.items():
            by_part[part] += count
            by_reason[reason] += count
        read = dict(self.raw.facts["read"])
        self.parts = [Part(*part[:6], read.get(part.id, 0), by_part.get(part.id, 0)) for part in self.work.plan.read]
        outcome = self.outcome
        outcome.read, outcome.rejected = sum(read.values()), reasons.total()
        outcome.passed = outcome.read - outcome.rejected
        outcome.transformed = self.transformed.rows - sum(map(len, self.refused))
        outcome.reasons = dict(by_reason.most_common())
        self._describe()
        guard_rejects(self.work, self.parts, reasons)

    def _describe(self) -> None:
        context, facts = self.work.context, self.validated.facts
        outcome = self.outcome
        outcome.nulled, outcome.profile = facts["nulled"], facts["profile"]
        outcome.complete = self.work.plan.is_complete
        for notes in (self.raw.facts["notes"], list(facts["notes"].values())):
            for note in notes[:_MAX_NOTES]:
                context.note(note)
            if len(notes) > _MAX_NOTES:
                context.note(f"There are {len(notes) - _MAX_NOTES:,} more notes like these.")
        if context.options.dry_run and (first := next(self.rejects(), None)):
            outcome.samples["rejected"] = [
                {"part": self.work.plan.names.get(row.pop(PART), ""), "line": row.pop(LINE), **row}
                for row in first[:SAMPLE_ROWS].to_pylist()
            ]
