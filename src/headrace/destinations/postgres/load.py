"""Applying one change to a table, inside the load's transaction."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import psycopg2
import pyarrow as pa
from psycopg2.sql import SQL, Composable

from headrace.arrow.batches import PART
from headrace.clients.postgres.connection import Connection
from headrace.contracts.outcome import SAMPLE_ROWS
from headrace.contracts.parts import NeedsEveryPart, PartsHeld
from headrace.destinations.base import Applied, Change
from headrace.destinations.postgres import edits, publications
from headrace.destinations.postgres.advice import advising, refuses_a_row
from headrace.destinations.postgres.columns import CREATED_AT, Columns
from headrace.destinations.postgres.compare import UNOWNED, compare
from headrace.destinations.postgres.copy import copy_into, definitions
from headrace.destinations.postgres.keys import foreign_keys
from headrace.destinations.postgres.relation import Relation
from headrace.destinations.postgres.staging import STAGED, Staging
from headrace.destinations.postgres.writers.in_place import Steps
from headrace.destinations.postgres.writers.merge import ORDER, merge_rows
from headrace.destinations.postgres.writers.referenced import write_referenced
from headrace.destinations.postgres.writers.refused_parts import refused_parts
from headrace.destinations.postgres.writers.replace import Differing, replace_rows, with_moves_written

_MANY_ROWS = 100_000
_PART = {PART: "bigint"}
_CHECK_DEFERRED = "SET CONSTRAINTS ALL IMMEDIATE"
"""Checks deferred constraints early. At the commit, an error could not be explained and a dry run would miss it."""
_CLEAN_UP = """
    DROP TABLE IF EXISTS pg_temp.headrace_staged, pg_temp.headrace_steps, pg_temp.headrace_winners;
    SET LOCAL enable_seqscan TO DEFAULT;
"""
"""Cleans up for the next stream's table, which is loaded in the same transaction."""
_SETTINGS = """
    SET LOCAL work_mem = '64MB'; SET LOCAL enable_tidscan = on;
    SELECT set_config(name, '128MB', true) FROM pg_settings WHERE name = 'maintenance_work_mem' AND source = 'default';
    SELECT set_config(name, 'lz4', true) FROM pg_settings
    WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)
"""


@dataclass
class TableLoad:
    change: Change
    relation: Relation
    key: tuple[str, ...]
    order_by: tuple[str, ...]
    _samples: dict[str, list[dict[str, Any]]] = field(default_factory=dict)

    def run(self) -> Applied:
        with advising(self.relation):
            self.relation.cursor.execute(_SETTINGS)
            is_new = self.relation.oid() is None
            if is_new and not self.change.schema.names:
                return Applied()
            adopted_text = self.relation.adopted_text(self.change.ledger)
            if is_new and self.change.context.options.dry_run and not self.relation.has_schema():
                self.relation = self.relation.in_stand_in_schema()
            before = 0 if is_new else self._open()
            columns = Columns(self.change, self.relation)
            columns.guard()
            if is_new:
                applied = self._create(columns)
            elif self.change.context.mode.parts_are_independent:
                applied = self._append(columns)
            else:
                applied = self._merge(columns) if self.key else self._replace(columns)
            self.relation.cursor.execute(_CHECK_DEFERRED)
            if not self.key and self.change.scope.only_part is None and not self.change.context.options.dry_run:
                self.relation.index((PART,))
            rows = before + applied.added - applied.removed
            if self.change.context.mode.equals_source and self.change.scope.replaced is None:
                rows = self.change.rows
            self.change.guard_shrinking(str(self.relation), rows)
            edits.watch(self.relation)
            if self.change.stream.name:
                self.relation.cursor.execute(_CLEAN_UP + cast(Connection, self.relation.cursor.connection).preamble)
            memory = {
                "oid": self.relation.oid(),
                "structure": edits.structure(self.relation),
                "columns": columns.memory,
                "key": self.key,
                "adopted_text": adopted_text,
            }
            return replace(applied, rows=rows, memory=memory, samples=self._samples)

    def _open(self) -> int:
        """Make the existing table ready. Returns how many rows it has."""
        change, relation = self.change, self.relation
        edited = edits.start_loading(relation, change.ledger)
        if edited and change.is_part_of_a_mirror:
            raise NeedsEveryPart
        if change.context.options.dry_run and publications.lacks_identity(relation):
            publications.try_to_set_identity(relation)  # a real run has done this in `before_transaction`
        if tuple(change.ledger.last_load.destination.get("key", ())) not in ((), self.key):
            deque(change.batches(), maxlen=0)  # wait for the last row first, since DROP INDEX blocks readers
            relation.drop_key_index()
        if not relation.is_ours(change.ledger):
            if PART in relation.columns():
                disown = SQL("UPDATE ONLY {} SET _part = NULL WHERE _part IS NOT NULL")
                relation.cursor.execute(disown.format(relation.sql))
            rows = relation.count()
            replaced = None if change.scope.replaced is None else [*change.scope.replaced, UNOWNED]
            self.change = replace(
                change, ledger=replace(change.ledger, rows=rows), scope=replace(change.scope, replaced=replaced)
            )
            return rows
        return relation.count() if edited or change.ledger.rows is None else change.ledger.rows

    def _create(self, columns: Columns) -> Applied:
        """Create the table and load it."""
        relation, only_part = self.relation, self.change.scope.only_part
        columns.create()
        # A new column's default is not replicated for existing rows, so a published table gets all its columns first.
        is_published = publications.is_published(relation)
        if is_published and publications.lacks_identity(relation):
            publications.set_identity(relation)
        later: dict[str, int | None] = {CREATED_AT: None} if only_part is None else {PART: only_part, CREATED_AT: None}
        if self.key or is_published:
            later = {}
        for name in (PART, CREATED_AT):
            if name not in later:
                columns.add_own(name)
        if self.key:
            return self._merge(columns, is_new=True)
        applied = self._add(columns.types | ({} if PART in later else _PART), is_new=True)
        for name, value in later.items():
            columns.add_own(name, value)
        return applied

    def _append(self, columns: Columns) -> Applied:
        """Append the rows. If the table refuses some, only the parts that contain them are held."""
        cursor = self.relation.cursor
        cursor.execute("SAVEPOINT append")
        try:
            applied = self._replace(columns)
            cursor.execute(_CHECK_DEFERRED)
            return applied
        except psycopg2.Error as error:
            if not refuses_a_row(error):
                raise
            cursor.execute("ROLLBACK TO append")
            staging = self._stage(Columns(self.change, self.relation), self.change.batches())
            differing = self._differing(staging, side_by_side=False)
            steps = Steps(staging, differing, foreign_keys(self.relation))
            if refused := refused_parts(self.change, self.relation, steps):
                raise PartsHeld(refused) from None
            raise

    def _replace(self, columns: Columns) -> Applied:
        change, context = self.change, self.change.context
        if change.scope.replaced is not None and not change.scope.replaced and not columns.differ:
            return self._add(columns.types | _PART)
        untouched = self.relation.is_ours(change.ledger) and not columns.differ
        staging = self._stage(columns, change.batches())
        context.progress.show("comparing with the table")
        keys = foreign_keys(self.relation)
        differing = self._differing(staging, side_by_side=untouched and change.rows > _MANY_ROWS)
        if any(key.is_incoming for key in keys):
            return write_referenced(change, self.relation, Steps(staging, differing, keys), keys)
        added, removed = replace_rows(staging, differing, context.project.folder("loaded"))
        change.guard_protected(removed)
        return Applied(added=added, removed=removed.total())

    def _differing(self, staging: Staging, *, side_by_side: bool) -> Differing:
        buckets = compare(staging, self.change.scope.replaced, self.change.context.project, side_by_side=side_by_side)
        return with_moves_written(staging, buckets)

    def _add(self, types: dict[str, str], *, is_new: bool = False) -> Applied:
        """Copy the rows straight into the table."""
        change = self.change
        self._copy(self.relation.sql, types, change.batches(), is_new=is_new)
        if change.context.options.dry_run and change.rows:
            self._samples["added"] = change.sample(SAMPLE_ROWS)
        return Applied(added=change.rows)

    def _merge(self, columns: Columns, *, is_new: bool = False) -> Applied:
        stage = partial(self._stage, columns, is_new=is_new)
        return merge_rows(self.change, self.relation, self.key, self.order_by, stage, is_new=is_new)

    def _stage(self, columns: Columns, batches: Iterable[pa.Table], *, is_new: bool = False) -> Staging:
        """Copy the rows to the staging table, and only then alter the table's columns, which blocks readers."""
        types = columns.types | _PART | ({ORDER: "bigint"} if self.key else {})
        create = SQL("CREATE TEMP TABLE {} ({}) ON COMMIT DROP").format(STAGED, definitions(types))
        self.relation.cursor.execute(create)
        self._copy(STAGED, types, batches)
        columns.decide(STAGED)
        if not is_new:
            columns.alter()
        context = self.change.context
        own_scale = frozenset(each.name for each in self.change.schema if pa.types.is_string(each.type))
        return Staging(self.relation, columns.types, own_scale, self._samples if context.options.dry_run else None)

    def _copy(
        self, table: Composable, types: dict[str, str], batches: Iterable[pa.Table], *, is_new: bool = False
    ) -> None:
        def show(rows: int) -> None:
            self.change.context.progress.show(f"loading, {rows:,} of {self.change.rows:,} rows")

        copy_into(self.relation.cursor, table, types, batches, is_new=is_new, progress=show)
