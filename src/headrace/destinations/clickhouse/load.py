"""Applying one change to a ClickHouse table: stage it, pass the guards, and only then write to the table."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from headrace.contracts.outcome import SAMPLE_ROWS
from headrace.contracts.parts import NeedsEveryPart
from headrace.destinations.base import Applied, Change, Prepared
from headrace.destinations.clickhouse.columns import Columns
from headrace.destinations.clickhouse.difference import Difference
from headrace.destinations.clickhouse.relation import TAG, TAG_DEFINITION, Relation
from headrace.destinations.clickhouse.staging import stage

_UNFINISHED = "unfinished"


@dataclass
class TableLoad:
    change: Change
    relation: Relation

    def prepared(self) -> Iterator[Prepared]:
        """Yield the prepared load once. Its scratch tables exist until the generator resumes."""
        change, relation = self.change, self.relation
        if relation.uuid() is None and not change.schema.names:
            yield Prepared()
        elif change.context.options.dry_run and not relation.has_database():
            yield Prepared(write=lambda: Applied(added=change.rows))
        else:
            if not relation.has_database():
                relation.create_database()
            with relation.scratch("sent", "staged", "shadow") as scratch:
                yield self._compare(*scratch)

    def _compare(self, sent: Relation, staged: Relation, shadow: Relation) -> Prepared:
        relation, context = self.relation, self.change.context
        is_new = relation.uuid() is None
        before = 0 if is_new else self._open()
        is_untagged = not is_new and self._is_untagged()
        if is_untagged and self.change.scope.unchanged:
            raise NeedsEveryPart
        leaving = self._leaving(is_untagged)
        columns = Columns(self.change, relation, leaving or "false")
        columns.guard()
        added, rejects = stage(self.change, columns.filled, sent, staged)

        names, removed = [column.sql for column in columns.filled], Counter[int]()
        if not is_new:
            context.progress.show("comparing with the table")
            values = [column.before for column in columns.filled]
            added, removed = Difference(relation, staged, names, values, leaving, "0" if is_untagged else TAG).count()
        rows = before + added - removed.total()

        def guard() -> None:
            self.change.guard_protected(removed)
            self.change.guard_shrinking(str(relation), rows)

        def write() -> Applied:
            memory: dict[str, Any] = {"columns": [column.name for column in columns.filled]}
            if not context.options.dry_run:
                if is_new:
                    relation.create(columns.definitions(), context.cursor, self.change.ledger)
                else:
                    self._alter(columns, is_untagged)
                Difference(relation, staged, names, names, leaving).write(shadow)
                memory |= {"uuid": relation.uuid(), "state": relation.state()}
            for _, note in columns.steps:
                context.note(f"The column {note}.")
            shows_rows = context.options.dry_run and added == self.change.rows > 0
            samples = {"added": self.change.sample(SAMPLE_ROWS)} if shows_rows else {}
            return Applied(added=added, removed=removed.total(), rows=rows, memory=memory, samples=samples)

        is_recorded = relation.is_in(self.change.ledger) and not context.options.dry_run
        notes = {_UNFINISHED: "tagging" if is_untagged else "loading"} if is_recorded else None
        return Prepared(rejects, guard, notes, write)

    def _open(self) -> int:
        """Check the existing table. Returns how many rows it has."""
        change, relation = self.change, self.relation
        relation.plain_engine()
        if change.is_part_of_a_mirror and relation.was_edited(change.ledger):
            raise NeedsEveryPart
        rows = relation.count()
        if relation.is_foreign(change.context.cursor, change.ledger):
            self.change = replace(change, ledger=replace(change.ledger, rows=rows))
        return rows

    def _is_untagged(self) -> bool:
        """Whether the rows' part tags are missing or from another ledger, so that all rows must be tagged again."""
        ledger, relation = self.change.ledger, self.relation
        if relation.is_foreign(self.change.context.cursor, ledger) or TAG not in (
            column.name for column in relation.columns()
        ):
            return True
        if not relation.is_in(ledger):
            return False
        if unfinished := ledger.last_load.destination.get(_UNFINISHED):
            return unfinished == "tagging"
        return relation.count(f"{TAG} > {ledger.last_part}") > 0  # the warehouse was restored from a backup

    def _leaving(self, is_untagged: bool) -> str | None:
        """SQL for the stored rows to replace, including any that a killed run wrote and never recorded."""
        change = self.change
        if change.scope.replaced is None:
            return "true"
        if is_untagged:
            return None
        recorded = change.ledger.last_part if self.relation.is_in(change.ledger) else 0
        again = f" OR {TAG} IN ({', '.join(map(str, change.scope.replaced))})" if change.scope.replaced else ""
        return f"{TAG} > {recorded}{again}"

    def _alter(self, columns: Columns, is_untagged: bool) -> None:
        tagging = [f"DROP COLUMN IF EXISTS {TAG}", f"ADD COLUMN {TAG_DEFINITION}"] if is_untagged else []
        for action in (*tagging, *(action for action, _ in columns.steps)):
            self.relation.session.run(f"ALTER TABLE {self.relation.sql} {action}")
