"""What the stages are given for one stream."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from headrace.contracts.column_rules import ColumnRules
from headrace.contracts.context import Context
from headrace.contracts.streams import Stream
from headrace.engine.plan import Plan
from headrace.pipeline.spec import Recipe
from headrace.system.threads import Workers


@dataclass(frozen=True)
class Work:
    recipe: Recipe
    context: Context
    stream: Stream
    plan: Plan
    workers: Workers = field(default_factory=Workers)
    key: Sequence[str] = ()
    """The destination's key. A NULL in one of these columns rejects the row."""
    order_by: Sequence[str] = ()
    text_columns: Collection[str] = ()
    """The text columns of a table that the user created."""

    @property
    def rules(self) -> ColumnRules:
        listed = self.plan.listing.rules
        return self.recipe.source.column_rules() if listed is None else listed

    @property
    def leaves_missing_columns(self) -> bool:
        """A column that a whole part lacks keeps its stored values."""
        return self.plan.mode.upserts and self.stream.info.has_columns_per_part
