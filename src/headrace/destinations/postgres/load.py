"""Applying one change to a table, inside the load's transaction."""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import psycopg2
from psycopg2.sql import SQL, Composable, Identifier

from headrace.clients.postgres.connection import defer
from headrace.contracts.outcome import SAMPLE_ROWS
from headrace.contracts.parts import PART, NeedsEveryPart, PartsHeld
from headrace.destinations.base import Applied, Change, Mask
from headrace.destinations.postgres import edits, publications
from headrace.destinations.postgres.advice import refuses_a_row
from headrace.destinations.postgres.columns import CREATED_AT, Columns
from headrace.destinations.postgres.copy import copy_unchanged, definitions
from headrace.destinations.postgres.keys import foreign_keys
from headrace.destinations.postgres.primary_key import PrimaryKey
from headrace.destinations.postgres.protect import apply_masks, guard_masks, of_stored_columns
from headrace.destinations.postgres.relation import Relation, altering, describe
from headrace.destinations.postgres.staging import UNOWNED, Staging
from headrace.destinations.postgres.writers.in_place import Steps
from headrace.destinations.postgres.writers.referenced import Pending, write_in_place
from headrace.destinations.postgres.writers.refused_parts import refused_parts
from headrace.errors import HeadraceError

if TYPE_CHECKING:
    import pyarrow as pa

    from headrace.destinations.postgres.writers.replace import Differing

_MANY_ROWS = 100_000
_ROWS_WORTH_AN_INDEX = 5_000
_PART = {PART: "bigint"}
_CHECK_DEFERRED = "SET CONSTRAINTS ALL IMMEDIATE"
"""Checks deferred constraints early. At the commit, an error could not be explained and a dry run would miss it."""


@dataclass(eq=False)
class TableLoad:
    """The caller calls `start`, writes what that leaves pending, and calls `finish` and `rename`.

    Arrow and NumPy are imported only where they are needed, as that takes longer than a small load of copied rows.
    """

    change: Change
    relation: Relation
    key: tuple[str, ...] = ()
    order_by: tuple[str, ...] = ()
    follows_source: bool = False
    """The table gets the source's primary key, and its columns are renamed and dropped with the source's."""
    new_name: tuple[str, str] | None = None
    """The schema and the name that `rename` gives the table."""
    place: int = 0
    """Among the tables that are written in one statement."""
    is_linked: bool = False
    _samples: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    _staged: Identifier | None = None

    @property
    def blocks_readers(self) -> bool:
        """Whether it is likely to alter a table that exists."""
        before = self.change.ledger.last_load.destination
        is_same = before.get("columns") == {name: sql and sql.lstrip("+") for name, sql in self.change.types.items()}
        is_same = is_same and tuple(before.get("primary_key", ())) == self._primary_key and not self.new_name
        return bool(self.relation.facts.oid) and not is_same

    @property
    def _primary_key(self) -> tuple[str, ...]:
        return self.change.key if self.follows_source and not self.key else ()

    def start(self) -> Applied | Pending:
        relation, ledger = self.relation, self.change.ledger
        is_new = relation.oid() is None
        self._adopted_text = relation.adopted_text(ledger)
        if is_new and self.change.context.options.dry_run and not relation.facts.has_schema:
            relation.move_to_stand_in_schema()
        self._rows_before = 0 if is_new else self._open()
        self._columns = columns = self._protected_columns()
        if not self.follows_source:
            self.change.guard_columns(str(relation), columns.lost)
        key_before = tuple(ledger.last_load.destination.get("primary_key", ()))
        self._primary = PrimaryKey(relation, columns, self._primary_key, key_before)
        if is_new:
            return self._create(columns)
        if self.change.context.mode.parts_are_independent:
            return self._append(columns)
        return self._merge(columns) if self.key else self._replace(columns)

    def _protected_columns(self) -> Columns:
        """A mirror's stored values need no masking, as all its rows are replaced."""
        change, relation = self.change, self.relation
        columns = Columns(change, relation, change.renamed if self.follows_source else {})
        masks = of_stored_columns(relation, change.ledger, change.masks)
        excluded = {name: Mask("exclude") for name in columns.lost if name in change.excluded and name not in masks}
        guard_masks(change.context, relation, masks | excluded)
        if not masks or change.context.mode.equals_source:
            return columns
        last_load = replace(
            change.ledger.last_load, destination=apply_masks(change.context, relation, change.ledger, masks)
        )
        self.change = replace(change, ledger=replace(change.ledger, last_load=last_load))
        return Columns(self.change, relation)

    def finish(self, applied: Applied) -> Applied:
        """Returns all of the result but the table's oid and structure, which the caller adds to its `memory`."""
        change, relation = self.change, self.relation
        defer(relation.cursor, _CHECK_DEFERRED)
        rows = self._rows_before + applied.added - applied.removed
        if change.context.mode.equals_source and change.scope.replaced is None:
            rows = change.rows
        self._primary.add_if_missing()
        is_small = self.follows_source and rows < _ROWS_WORTH_AN_INDEX
        if not self.key and change.scope.only_part is None and not is_small and not change.context.options.dry_run:
            relation.index((PART,))
        edits.watch(relation)
        if self._staged:
            defer(relation.cursor, SQL("DROP TABLE {}").format(self._staged))
        memory = {"columns": self._columns.memory, "key": self.key, "adopted_text": self._adopted_text}
        memory |= {"primary_key": self._primary_key} if self._primary_key else {}
        return replace(applied, rows=rows, memory=memory, samples=self._samples)

    def rename(self) -> None:
        relation, context = self.relation, self.change.context
        if self.new_name:
            before, new = str(relation), Relation(relation.cursor, *self.new_name)
            if new.facts.oid:
                raise HeadraceError(
                    f"The source has renamed the table of {before}, and the warehouse has a {new} already.",
                    f"Drop or rename {new}.",
                )
            # A dry run does not create the schema.
            actions = [("name", "RENAME TO"), ("schema", "SET SCHEMA")] if new.facts.has_schema else []
            with altering(relation, "name"):
                for attribute, action in actions:
                    if (value := getattr(new, attribute)) != getattr(relation, attribute):
                        statement = SQL(f"ALTER TABLE {{}} {action} {{}}").format(relation.sql, Identifier(value))
                        defer(relation.cursor, statement)
                        setattr(relation, attribute, value)
            context.note(f"The table {before} was renamed to {new}.")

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
        change, relation = self.change, self.relation
        columns.create()
        # A new column's default is not replicated for existing rows, so a published table gets all its columns first.
        is_published = publications.is_published(relation)
        if is_published and not self._primary_key and publications.lacks_identity(relation):
            publications.set_identity(relation)
        later: dict[str, int | None] = {CREATED_AT: None}
        if change.scope.only_part is not None and not change.copied:
            later = {PART: change.scope.only_part, **later}
        if self.key or is_published:
            later = {}
        for name in (PART, CREATED_AT):
            if name not in later:
                columns.add_own(name)
        if self.key:
            describe([relation])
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
            result = self._replace(columns)
            applied = write_in_place([result])[0] if isinstance(result, Pending) else result
            cursor.execute(_CHECK_DEFERRED)
            return applied
        except psycopg2.Error as error:
            if not refuses_a_row(error):
                raise
            defer(cursor, "ROLLBACK TO append")
            describe([self.relation])
            staging = self._stage(Columns(self.change, self.relation), self.change.batches())
            if refused := refused_parts(self.change, self.relation, self._steps(staging, side_by_side=False)):
                raise PartsHeld(refused) from None
            raise

    def _replace(self, columns: Columns) -> Applied | Pending:
        change, relation = self.change, self.relation
        is_altered = columns.differ or self._primary.is_outdated
        only_adds = change.scope.replaced is not None and not change.scope.replaced and not is_altered
        if only_adds and not self.is_linked and not (change.copied and change.context.options.dry_run):
            return self._add(columns.types | _PART)
        is_untouched = relation.is_ours(change.ledger) and not is_altered
        staging = self._stage(columns, change.batches())
        change.context.progress.show("comparing with the table")
        side_by_side = is_untouched and change.rows > _MANY_ROWS
        if self._primary.is_in_place or self.is_linked or any(key.is_incoming for key in foreign_keys(relation)):
            return Pending(change, relation, self._steps(staging, side_by_side=side_by_side))
        from headrace.destinations.postgres.writers.replace import replace_rows

        differing = self._differing(staging, side_by_side=side_by_side)
        added, removed = replace_rows(staging, differing, change.context.project.folder("loaded"))
        change.guard_protected(removed)
        return Applied(added=added, removed=removed.total())

    def _steps(self, staging: Staging, *, side_by_side: bool) -> Steps:
        steps = Steps(staging, foreign_keys(self.relation), f"headrace_steps_{self.place}")
        if self._primary.is_in_place:
            steps.fill_by_key(self._primary_key, self.change.scope.replaced)
        else:
            from headrace.destinations.postgres.writers.replace import fill_steps

            fill_steps(steps, self._differing(staging, side_by_side=side_by_side))
        return steps

    def _differing(self, staging: Staging, *, side_by_side: bool) -> "Differing":
        from headrace.destinations.postgres.compare import compare
        from headrace.destinations.postgres.writers.replace import with_moves_written

        buckets = compare(staging, self.change.scope.replaced, self.change.context.project, side_by_side=side_by_side)
        return with_moves_written(staging, buckets)

    def _add(self, types: dict[str, str], *, is_new: bool = False) -> Applied:
        """Copy the rows straight into the table."""
        change, table = self.change, self.relation.sql
        self._copy(table, types, change.batches(), is_new=is_new)
        if change.context.options.dry_run and change.copied:
            self._staging(table, self._columns).sample("added", SQL("{} t").format(table), "t")
        elif change.context.options.dry_run and change.rows:
            self._samples["added"] = change.sample(SAMPLE_ROWS)
        return Applied(added=change.rows)

    def _merge(self, columns: Columns, *, is_new: bool = False) -> Applied:
        from headrace.destinations.postgres.writers.merge import ORDER, merge_rows

        stage = partial(self._stage, columns, more={ORDER: "bigint"}, is_new=is_new)
        return merge_rows(self.change, self.relation, self.key, self.order_by, stage, is_new=is_new)

    def _stage(
        self, columns: Columns, batches: "Iterable[pa.Table]", more: Mapping[str, str] = {}, *, is_new: bool = False
    ) -> Staging:
        """Copy the rows to the staging table, and only then alter the table, which blocks readers."""
        types = {**columns.types, **_PART, **more}
        self._staged = staged = Identifier("pg_temp", f"headrace_staged_{self.place}")
        defer(self.relation.cursor, SQL("CREATE TEMP TABLE {} ({}) ON COMMIT DROP").format(staged, definitions(types)))
        self._copy(staged, types, batches)
        columns.decide(staged)
        if not is_new:
            self._primary.drop_if_outdated()
            if self._primary.is_outdated and publications.lacks_identity(self.relation):
                publications.set_identity(self.relation)
            columns.alter()
        return self._staging(staged, columns)

    def _staging(self, table: Identifier, columns: Columns) -> Staging:
        change = self.change
        own_scale = columns.types if change.copied else [each.name for each in change.schema if each.type == "string"]
        samples = self._samples if change.context.options.dry_run else None
        return Staging(self.relation, table, columns.types, frozenset(own_scale), samples)

    def _copy(
        self, table: Composable, types: dict[str, str], batches: "Iterable[pa.Table]", *, is_new: bool = False
    ) -> None:
        def show(rows: int) -> None:
            self.change.context.progress.show(f"loading, {rows:,} of {self.change.rows:,} rows")

        if self.change.copied:
            copy_unchanged(self.relation.cursor, table, self.change.copied, is_new=is_new)
        else:
            from headrace.destinations.postgres.encode import copy_batches

            copy_batches(self.relation.cursor, table, types, batches, is_new=is_new, progress=show)
