"""Applying one change to a ClickHouse table: stage it, pass the guards, and only then touch the table."""

import secrets
from collections import Counter
from dataclasses import dataclass, replace

from headrace.contracts.outcome import SAMPLE_ROWS
from headrace.contracts.parts import NeedsEveryPart
from headrace.destinations.base import Applied, Change
from headrace.destinations.clickhouse.columns import Columns
from headrace.destinations.clickhouse.difference import Difference
from headrace.destinations.clickhouse.relation import TAG, TAG_DEFINITION, Relation
from headrace.destinations.clickhouse.staging import stage
from headrace.warehouse.ledger import doubt_parts

_UNFINISHED = "unfinished"


@dataclass
class TableLoad:
    change: Change
    relation: Relation

    def run(self) -> Applied:
        change, relation = self.change, self.relation
        if relation.uuid() is None and not change.schema.names:
            return Applied()
        if not relation.has_database():
            if change.context.options.dry_run:
                return Applied(added=change.rows)
            relation.create_database()
        with relation.scratch("sent", "staged", "shadow") as scratch:
            return self._load(*scratch)

    def _load(self, sent: Relation, staged: Relation, shadow: Relation) -> Applied:
        relation, context = self.relation, self.change.context
        is_new = relation.uuid() is None
        before = 0 if is_new else self._open()
        is_untagged = not is_new and self._is_untagged()
        if is_untagged and self.change.unchanged:
            raise NeedsEveryPart
        leaving = self._leaving(is_untagged)
        columns = Columns(self.change, relation, leaving or "false")
        columns.guard()
        added = stage(self.change, columns.filled, sent, staged)

        names, removed = [column.sql for column in columns.filled], Counter[int]()
        if not is_new:
            context.progress.show("comparing with the table")
            values = [column.before for column in columns.filled]
            added, removed = Difference(relation, staged, names, values, leaving, "0" if is_untagged else TAG).count()
        rows = before + added - removed.total()
        self.change.guard_protected(removed)
        self.change.guard_shrinking(str(relation), rows)

        if context.options.dry_run:
            if added == self.change.rows > 0:
                context.outcome.samples["added"] = self.change.sample(SAMPLE_ROWS)
        else:
            self._announce(is_untagged)
            if is_new:
                relation.create(columns.definitions(), self.change.ledger)
            else:
                self._alter(columns, is_untagged)
            Difference(relation, staged, names, names, leaving).write(shadow)
        for _, note in columns.steps:
            context.note(f"The column {note}.")
        memory = {"uuid": relation.uuid(), "columns": [column.name for column in columns.filled]}
        state = {} if context.options.dry_run else {"state": relation.state()}
        return Applied(added=added, removed=removed.total(), rows=rows, memory=memory | state)

    def _open(self) -> int:
        """Check the existing table. Returns how many rows it has."""
        change, relation = self.change, self.relation
        relation.plain_engine()
        if change.context.mode == "mirror" and change.replaced is not None and relation.was_edited(change.ledger):
            raise NeedsEveryPart
        rows = relation.count()
        if relation.is_foreign(change.ledger):
            self.change = replace(change, ledger=replace(change.ledger, rows=rows))
        return rows

    def _is_untagged(self) -> bool:
        """Whether the rows' tags are missing or are not this ledger's, so that each part must claim its rows anew."""
        ledger, relation = self.change.ledger, self.relation
        if relation.is_foreign(ledger) or TAG not in (column.name for column in relation.columns()):
            return True
        if not relation.is_in(ledger):
            return False
        if unfinished := ledger.memory.destination.get(_UNFINISHED):
            return unfinished == "tagging"
        return relation.count(f"{TAG} > {ledger.last_part}") > 0  # the warehouse was restored from a backup

    def _leaving(self, is_untagged: bool) -> str | None:
        """SQL for the stored rows that give way. Among them are any that a killed run wrote and never recorded."""
        change = self.change
        if change.replaced is None:
            return "true"
        if is_untagged:
            return None
        recorded = change.ledger.last_part if self.relation.is_in(change.ledger) else 0
        again = f" OR {TAG} IN ({', '.join(map(str, change.replaced))})" if change.replaced else ""
        return f"{TAG} > {recorded}{again}"

    def _announce(self, is_untagged: bool) -> None:
        """Leave word in the ledger, at once, for the run after a kill. The end of this load overwrites it.

        The generation changes, so that a run that read the ledger earlier, and waits for its turn, reads it again.
        """
        ledger, replaced = self.change.ledger, self.change.replaced
        if self.relation.is_in(ledger):
            notes = ledger.memory.destination | {_UNFINISHED: "tagging" if is_untagged else "loading"}
            replace(ledger, generation=secrets.token_hex(8), memory=replace(ledger.memory, destination=notes)).write()
            doubt_parts(ledger.cursor, ledger.id, replaced)  # or a file that then changed back would look loaded
            ledger.commit_so_far()

    def _alter(self, columns: Columns, is_untagged: bool) -> None:
        tagging = [f"DROP COLUMN IF EXISTS {TAG}", f"ADD COLUMN {TAG_DEFINITION}"] if is_untagged else []
        for action in (*tagging, *(action for action, _ in columns.steps)):
            self.relation.session.run(f"ALTER TABLE {self.relation.sql} {action}")
