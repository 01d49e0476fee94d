"""The declaration of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from headrace.clients.postgres.connection import transaction
from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger
from headrace.contracts.modes import MODES, ModeName
from headrace.contracts.names import MAX_NAME_BYTES
from headrace.declarations import as_names
from headrace.destinations.base import Applied, Change, Condition, Destination, Mask
from headrace.destinations.postgres import edits, publications
from headrace.destinations.postgres.advice import advising
from headrace.destinations.postgres.protect import protect_table
from headrace.destinations.postgres.relation import Relation, describe
from headrace.errors import HeadraceError, UsageError, require_choice


@dataclass(frozen=True)
class Table(Destination):
    """A table in the warehouse: `Table("orders")`, `Table("crm.people", mode="merge", key="id", order_by="version")`.

    - "mirror": the table equals the source now.
    - "append": a new part adds rows, and a part that vanishes keeps them.
    - "merge": upsert by `key`. Of duplicates the highest `order_by` wins, else the last.
    """

    name: str
    _: KW_ONLY
    mode: ModeName | None = None
    key: str | Sequence[str] = ()
    order_by: str | Sequence[str] = ()

    replaces_parts = previews = transactional = True

    def __post_init__(self) -> None:
        pieces = self.name.split(".") if isinstance(self.name, str) else []
        if len(pieces) not in (1, 2) or not all(0 < len(piece.encode()) <= MAX_NAME_BYTES for piece in pieces):
            raise UsageError(
                f"A table cannot be named {self.name!r}.", "Write table or schema.table, of 63 bytes each."
            )
        if pieces[:-1] == ["headrace"]:
            raise UsageError("The schema headrace is for Headrace's own records.", "Choose another.")
        object.__setattr__(self, "key", as_names(self.key))
        object.__setattr__(self, "order_by", as_names(self.order_by))
        if self.mode is not None:
            require_choice("mode", self.mode, MODES)
        if self.mode == "merge" and not self.key:
            raise UsageError(f"The merge into {self.name} has no key.", 'Name it, as with key="id" (--key).')
        if self.mode != "merge" and (self.key or self.order_by):
            raise UsageError("key and order_by belong to a merge.", 'Add mode="merge" (--mode merge), or remove them.')

    @property
    def takes_copied_rows(self) -> bool:
        return type(self).apply is Table.apply  # a user's own may want the batches

    def required_columns(self) -> tuple[str, ...]:
        return tuple(self.key)

    def ordering_columns(self) -> tuple[str, ...]:
        return tuple(self.order_by)

    def address(self, context: Context) -> str:
        return str(Relation.named(context.cursor, self.name))

    def condition(self, context: Context, ledger: Ledger) -> Condition:
        return condition_of(Relation.named(context.cursor, self.name), context, ledger, "Choose another name")

    def accept_edits(self, context: Context, ledger: Ledger) -> Applied:
        relation = Relation.named(context.cursor, self.name)
        with advising(relation):
            if not context.options.dry_run:
                edits.start_loading(relation, ledger)
                edits.watch(relation)
                describe([relation])
            memory = ledger.last_load.destination | {"structure": relation.facts.structure}
            return Applied(rows=relation.count(), memory=memory)

    def protect(self, context: Context, ledger: Ledger, masks: Mapping[str, Mask]) -> dict[str, Any]:
        return protect_table(context, ledger, masks)

    def before_transaction(self, change: Change) -> None:
        if not change.context.options.dry_run and (change.types or change.ledger.owner):
            set_up([Relation.named(change.context.cursor, self.name)])

    def text_columns(self, context: Context, ledger: Ledger) -> list[str]:
        return [] if context.mode.equals_source else Relation.named(context.cursor, self.name).adopted_text(ledger)

    def apply(self, change: Change) -> Applied:
        from headrace.destinations.postgres.load import TableLoad
        from headrace.destinations.postgres.together import load_together

        relation = Relation.named(change.context.cursor, self.name)
        if not change.types and relation.oid() is None:
            return Applied()
        load = TableLoad(change, relation, tuple(self.key), tuple(self.order_by))
        [result] = load_together([load])
        if isinstance(result, HeadraceError):
            raise result
        load.change.guard_shrinking(str(relation), result.rows or 0)
        return result


def condition_of(relation: Relation, context: Context, ledger: Ledger, way_round: str) -> Condition:
    """`way_round` is the advice for a table that is not Headrace's."""
    oid = relation.oid()
    if oid is None:
        return "missing"
    if not relation.is_ours(ledger) and not context.options.adopt:
        context.guard(
            f"Headrace did not create the table {relation}.",
            f"{way_round} or, to let this pipeline take it over, run once with --adopt.",
        )
    if not edits.was_edited(relation, ledger):
        return "intact"
    if context.mode.equals_source or oid != ledger.last_load.destination.get("oid"):
        return "edited"
    with transaction(context.cursor), advising(relation):  # edits are kept, but an emptied table is reloaded
        return "edited" if ledger.rows and relation.is_empty() else "edits stay"


def set_up(relations: Sequence[Relation]) -> None:
    """Commit the tables' schemas and replica identities, for which others would otherwise wait during the load."""
    describe(relations)
    for relation in {each.schema: each for each in relations if not each.facts.has_schema}.values():
        with transaction(relation.cursor), advising(relation):
            relation.create_schema()
    for relation in relations:
        if relation.facts.oid and publications.lacks_identity(relation):
            with transaction(relation.cursor):
                publications.try_to_set_identity(relation)
