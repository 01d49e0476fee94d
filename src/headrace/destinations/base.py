"""The contract between the Load stage and a destination."""

from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol

from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger
from headrace.contracts.modes import ModeName
from headrace.contracts.parts import PartsHeld
from headrace.contracts.streams import StreamInfo
from headrace.declarations import Declaration
from headrace.errors import GuardError, HeadraceError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

Condition = Literal["intact", "edited", "edits stay", "missing"]
"""After "edited" and "missing" every part is read again. After "edits stay" the destination is counted again."""


@dataclass(frozen=True)
class Scope:
    """Which of a destination's rows a change is about, by their parts."""

    replaced: Collection[int] | None
    """The parts whose stored rows the change replaces. None if it replaces every row."""
    unchanged: Collection[int] = ()
    """The parts that the source still has and that were not read."""
    repeated: Collection[int] = ()
    """The parts that were read again with the content that they had."""
    protected: Mapping[int, str] = field(default_factory=dict)
    """The names of the replaced parts that may not lose a row."""
    only_part: int | None = None
    """The part of every row, stored or new, if there is just one."""
    part_names: Mapping[int, str] = field(default_factory=dict)
    """Of the parts that were read and, in a merge, of all that the ledger has."""
    replaces_sample: bool = False
    """The stored rows are samples. They are removed, and no guard protects them."""


@dataclass(frozen=True)
class Applied:
    """What a destination did."""

    added: int = 0
    removed: int = 0
    updated: int = 0
    rows: int | None = None
    """How many it holds now."""
    memory: dict[str, Any] = field(default_factory=dict)
    """JSON values that it wants to find in `ledger.last_load.destination` next time."""
    samples: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """In a dry run, a few of the rows that would be "added", "removed" and "updated"."""


@dataclass(frozen=True)
class Prepared:
    """A staged change. The engine counts its `rejects`, calls `guard`, commits `notes_meanwhile`, and calls `apply`."""

    rejects: Sequence["pa.Table"] = ()
    """The rows that it cannot hold."""
    guard: Callable[[], None] = lambda: None
    notes_meanwhile: Mapping[str, Any] | None = None
    """To commit to the ledger before the write, so that the run after a kill finds them."""
    write: Callable[[], Applied] = Applied
    """For the destination's own `apply`, which the engine calls next."""


class Mask(NamedTuple):
    """What a new name in `exclude`, `include` or `hash` does to a stored column."""

    option: str
    change: Callable[[list[str], str], list[str | None]] | None = None
    """Takes values as text, and the column's type. None drops the column."""
    is_hashed: bool = False


class CopiedRows(Protocol):
    """Rows that stay as PostgreSQL's COPY wrote them."""

    types: Mapping[str, str]
    """The data's columns, which follow `_part` in each row."""
    is_binary: bool

    def blocks(self) -> Iterator[bytes]:
        """Without the binary format's header and trailer. It waits for those that are still being read."""

    def confirm(self, rows: int) -> None:
        """Report how many rows the warehouse took. Raises if the source listed another number."""


@dataclass(frozen=True)
class Change:
    """The rows that a run has for a destination."""

    context: Context
    ledger: Ledger
    """As it was before this change."""
    stream: StreamInfo
    scope: Scope
    count: Callable[[], int]
    schema: "pa.Schema" = None
    """The data's columns. It is empty when no part was read."""
    batches: Callable[[], Iterator["pa.Table"]] = lambda: iter(())
    """Gives the rows in order, with `_part` and `_line`. A batch may lack columns, or have narrower types."""
    copied: CopiedRows | None = None
    """In place of `schema` and `batches`, only for a destination that `takes_copied_rows`."""
    key: tuple[str, ...] = ()
    """The source's primary key."""
    is_referenced: bool = False
    """A foreign key in the source refers to its table."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """For a column that the source has renamed, its name at the last load."""
    excluded: Container[str] = ()
    """The columns that it may not hold."""
    masks: Mapping[str, Mask] = field(default_factory=dict)
    """The stored columns that `exclude`, `include` or `hash` have newly come to hide."""
    nulls_are_blanks: bool = False
    """Each NULL is an empty cell of delimited text, which has no other way to write empty text."""
    prepared: Prepared = field(default_factory=Prepared)

    @property
    def is_part_of_a_mirror(self) -> bool:
        """Whether it has only some of a mirror's parts. New columns, or an edited table, need them all."""
        return self.context.mode.equals_source and self.scope.replaced is not None

    @cached_property
    def types(self) -> Mapping[str, str | None]:
        """Each column's type in PostgreSQL, or None if it has never held a value."""
        if self.copied:
            return self.copied.types
        from headrace.arrow.types import sql_type

        return {column.name: sql_type(column) for column in self.schema}

    @property
    def rows(self) -> int:
        """How many there are. A transactional destination may get them as they come, and knows once it has all."""
        return self.count()

    def frame(self) -> "pd.DataFrame":
        """All the rows, in one frame of Arrow dtypes."""
        import pyarrow as pa

        from headrace.arrow.batches import conform
        from headrace.frames.convert import to_arrow_frame

        tables = [conform(batch, self.schema) for batch in self.batches()]
        return to_arrow_frame(pa.concat_tables(tables) if tables else self.schema.empty_table())

    def sample(self, count: int) -> list[dict[str, str | None]]:
        """The first few rows, as text."""
        from headrace.arrow.batches import as_text, conform

        first = next(filter(len, self.batches()), None)
        rows = conform(first[:count], self.schema) if first else self.schema.empty_table()
        columns = [as_text(column).to_pylist() for column in rows.columns]
        return [dict(zip(self.schema.names, row, strict=True)) for row in zip(*columns, strict=True)]

    def guard_shrinking(self, what: str, rows: int, before: int | None = None) -> None:
        """Stop a mirror that would be left with these few `rows`. By default, `before` is what the ledger says."""
        before = self.ledger.rows if before is None else before
        if before and (rows == 0 or (before >= 1000 and rows * 2 < before)):
            self._guard_loss(f"{what} would go from {before:,} rows to {rows:,}.")

    def guard_columns(self, what: str, lost: Sequence[str]) -> None:
        """Stop a mirror that would lose these columns."""
        if lost:
            self._guard_loss(f"{what} would lose the column{'s' * (len(lost) > 1)} {', '.join(lost)}.")

    def guard_protected(self, removed: Mapping[int, int]) -> None:
        """Hold back each protected part that would lose rows. `removed` counts them by part."""
        if losing := {part: name for part, name in self.scope.protected.items() if removed.get(part)}:
            raise PartsHeld({part: _would_lose(name, removed[part]) for part, name in losing.items()})

    def _guard_loss(self, problem: str) -> None:
        if self.context.mode.equals_source and not self.scope.replaces_sample and not self.context.options.allow_shrink:
            self.context.guard(problem, "Fix the source or, if that is meant, run once with --allow-shrink.")


def _would_lose(name: str, rows: int) -> GuardError:
    return GuardError(
        f"{name} has new content, which would remove {rows:,} of the rows that it gave before.",
        'To replace its rows, run once with --allow-shrink, or set Files(identity="name").'
        ' To keep every version\'s rows, set Files(identity="content").',
    )


class Destination(Declaration):
    """Subclass this, and write `apply`, to send rows anywhere.

        class Notify(Destination):
            def apply(self, change):
                requests.post(URL, json={"orders": len(change.frame())}, timeout=10).raise_for_status()

    `apply` is called when the source has changed: with all the rows in a mirror, and with the new ones in `append`.
    The ledger is written once it returns. If it raises, or the run is killed, the next run offers the rows again.
    """

    mode: ModeName | None = None
    """None takes the source's default."""

    replaces_parts: ClassVar[bool] = False
    """Whether it keeps each row's `_part`, so that a mirror needs only the parts that changed."""
    previews: ClassVar[bool] = False
    """Whether `apply` may be called in a dry run, in which it must leave nothing changed."""
    transactional: ClassVar[bool] = False
    """Whether it writes in the ledger's own transaction."""

    @property
    def takes_copied_rows(self) -> bool:
        """Whether a mirror's change may have PostgreSQL's own COPY bytes in place of batches."""
        return False

    def apply(self, change: Change) -> Applied | None:
        raise NotImplementedError

    @contextmanager
    def prepare(self, change: Change) -> Iterator[Prepared]:
        """Surrounds `apply`, for a destination that sets rows aside or must survive a kill halfway."""
        yield Prepared()

    def required_columns(self) -> tuple[str, ...]:
        """The columns in which a NULL rejects the row."""
        return ()

    def ordering_columns(self) -> tuple[str, ...]:
        """The columns by which it ranks rows."""
        return ()

    def text_columns(self, context: Context, ledger: Ledger) -> Collection[str]:
        """The text columns of a table that the user created. They get the source's text, with no type inferred."""
        return ()

    def address(self, context: Context) -> str:
        """The name of its ledger. Two pipelines with one address would fill the same place."""
        return f"{type(self).__name__} of {context.owner.name}"

    def condition(self, context: Context, ledger: Ledger) -> Condition:
        """Whether it is as the last load left it."""
        return "intact"

    def accept_edits(self, context: Context, ledger: Ledger) -> Applied:
        """Its `rows` and `memory` as they are now. Called in a transaction, after the condition "edits stay"."""
        raise NotImplementedError

    def protect(self, context: Context, ledger: Ledger, masks: Mapping[str, Mask]) -> dict[str, Any]:
        """Drop or mask these stored columns, in the open transaction. Returns its `memory` afterwards."""
        if not context.mode.equals_source and any(each.change for each in masks.values()):
            context.note(f"{ledger.destination} may still have plain values of {', '.join(masks)} from earlier loads.")
        return ledger.last_load.destination

    def before_transaction(self, change: Change) -> None:
        """Commit what others would otherwise wait for until the whole load is over, such as a new schema."""


class DestinationGroup(Destination):
    """Takes a source of several tables. It writes them all in the ledgers' transaction."""

    def for_stream(self, stream: StreamInfo) -> Destination:
        """Where that stream goes. The group does the writing, in `apply_all`."""
        raise NotImplementedError

    def conditions(self, members: Sequence[tuple[Destination, Context, Ledger]]) -> Sequence[Condition | HeadraceError]:
        """The `condition` of each, or why it cannot be loaded."""
        raise NotImplementedError

    def before_all(self, changes: Sequence[tuple[Destination, Change]]) -> None:
        """As `before_transaction`."""

    def apply_all(
        self, changes: Sequence[tuple[Destination, Change]], other_rows: int
    ) -> Sequence[Applied | HeadraceError]:
        """What each change did, or why its table is left as it was. The unchanged tables have `other_rows`."""
        raise NotImplementedError
