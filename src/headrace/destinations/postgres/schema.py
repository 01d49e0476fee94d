"""The declaration of a schema, which takes all the tables of a source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger
from headrace.contracts.names import MAX_NAME_BYTES, snake_case
from headrace.contracts.streams import StreamInfo
from headrace.destinations.base import Applied, Change, Condition, Destination, DestinationGroup, Mask
from headrace.destinations.postgres.protect import protect_table
from headrace.destinations.postgres.relation import Relation, describe
from headrace.destinations.postgres.table import Table, condition_of, set_up
from headrace.errors import HeadraceError, UsageError

_SOURCE_SCHEMA = "{schema}"


@dataclass(frozen=True)
class Schema(DestinationGroup):
    """A schema in the warehouse, with a mirror of each table of the source: `Schema("app")`.

    In `Schema("app_{schema}")`, each of the source's schemas gets one of its own.
    """

    name: str

    def __post_init__(self) -> None:
        plain = self.name.replace(_SOURCE_SCHEMA, "_") if isinstance(self.name, str) else ""
        if not 0 < len(plain.encode()) <= MAX_NAME_BYTES or set(plain) & set(".{}"):
            raise UsageError(f"A schema cannot be named {self.name!r}.", 'Write it like "app" or "app_{schema}".')
        Table(f"{plain}.any")

    def address(self, context: Context) -> str:
        return f"{self.name}.*"

    def for_stream(self, stream: StreamInfo) -> Table:
        schema = self.name.replace(_SOURCE_SCHEMA, snake_case(stream.schema))
        return Table(f"{schema}.{stream.name.rpartition('.')[2]}")

    def conditions(self, members: Sequence[tuple[Destination, Context, Ledger]]) -> list[Condition | HeadraceError]:
        relations = [Relation.named(context.cursor, ledger.destination) for _, context, ledger in members]
        describe(relations)
        found: list[Condition | HeadraceError] = []
        for relation, (_, context, ledger) in zip(relations, members, strict=True):
            try:
                found.append(condition_of(relation, context, ledger, "Name it in `skip`"))
            except HeadraceError as error:
                found.append(error)
        return found

    def protect(self, context: Context, ledger: Ledger, masks: Mapping[str, Mask]) -> dict[str, Any]:
        return protect_table(context, ledger, masks)

    def before_all(self, changes: Sequence[tuple[Destination, Change]]) -> None:
        context = changes[0][1].context
        if not context.options.dry_run:
            set_up([Relation.named(context.cursor, cast(Table, table).name) for table, _ in changes])

    def apply_all(
        self, changes: Sequence[tuple[Destination, Change]], other_rows: int
    ) -> list[Applied | HeadraceError]:
        from headrace.destinations.postgres.load import TableLoad
        from headrace.destinations.postgres.together import load_together

        loads = []
        for table, change in cast(Sequence[tuple[Table, Change]], changes):
            stored, named = (
                Relation.named(change.context.cursor, at) for at in (change.ledger.destination, table.name)
            )
            new_name = None if str(stored) == str(named) else (named.schema, named.name)
            loads.append(TableLoad(change, stored, tuple(table.key), follows_source=True, new_name=new_name))
        results = load_together(loads)
        self._guard_shrinking([(each.change, result) for each, result in zip(loads, results, strict=True)], other_rows)
        return results

    def _guard_shrinking(self, results: Sequence[tuple[Change, Applied | HeadraceError]], other_rows: int) -> None:
        """Queues and session tables empty all the time, so only a table that others refer to is guarded singly."""
        guarded = [(change, result) for change, result in results if not change.context.options.allow_shrink]
        before, lost = other_rows, {}
        for change, result in guarded:
            rows = (result.rows if isinstance(result, Applied) else change.ledger.rows) or 0
            before += change.ledger.rows or 0
            lost[change.ledger.destination] = (change.ledger.rows or 0) - rows
            if change.is_referenced:
                change.guard_shrinking(change.ledger.destination, rows)
        if guarded:
            what = f"The tables of {self.name}, above all {max(lost, key=lost.__getitem__)},"
            guarded[0][0].guard_shrinking(what, before - sum(lost.values()), before)
