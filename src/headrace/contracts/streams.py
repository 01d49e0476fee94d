"""What an open source gives the engine: a session of streams, each of which lists its parts and reads them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING, Any, NamedTuple, TypeAlias

from headrace.contracts.column_rules import ColumnRules
from headrace.contracts.ledger import Ledger
from headrace.contracts.parts import Part, Reject, Restart
from headrace.errors import HeadraceError, TransientError

if TYPE_CHECKING:
    import pyarrow as pa


class Heading(NamedTuple):
    """What the first rows of a text file or a sheet say of its columns. The header may have been misjudged."""

    cells: Sequence[str]
    """Each column's header as it is written: perhaps repeated, and empty if it has none. PartValues have no cell."""
    pieces: Mapping[str, Sequence[str]]
    """For a header that was joined from several rows, what each of them says."""
    nearby: Sequence[str]
    """The cells above the header, and those of a row of words right below it."""


class Rows(NamedTuple):
    """Rows under the source's own headers, with the id of their part, or of each row's part."""

    data: "pa.Table"
    part: "int | pa.Array"
    lines: "pa.Array | None" = None
    heading: Heading | None = None


class Unreadable(NamedTuple):
    """A part that cannot be read now. Any rows that it has already given are discarded."""

    part: int
    error: HeadraceError


class Note(NamedTuple):
    """Something that the user should know of how the source was read."""

    text: str


Values: TypeAlias = Mapping[str, str | None]
"""By column, text that is yet to be typed."""


class PartValues(NamedTuple):
    """More columns for the rows of a part that come after this, such as those that a file's path gives."""

    part: int
    values: Values


Piece: TypeAlias = Rows | Reject | Unreadable | Note | PartValues
Deferred: TypeAlias = Callable[[], Iterable[Piece]]
"""Work that may run in another thread or on another machine, so it must be picklable."""
NewChunk: TypeAlias = Callable[[], AbstractContextManager[IO[bytes]]]
"""Opens a file for the output of one COPY. What a block has written is discarded if it raises."""


class CopyFormat(NamedTuple):
    """The rows as PostgreSQL's COPY writes them: each row's part, and then these columns."""

    types: Mapping[str, str]
    """The warehouse's type for each header."""
    is_binary: bool


@dataclass(frozen=True, kw_only=True)
class StreamInfo:
    name: str = ""
    """Like `customer`, or `crm.customer` if another stream has that table's name. Empty for a source's only stream."""
    schema: str = ""
    """The source's schema that holds its table."""
    renamed_from: str = ""
    """If its table was renamed in the source, the destination that it filled before."""
    location: str = ""
    """Where it is, without any password."""
    sample_for: str = ""
    """If it is a sample, the name of the unset setting that it stands in for."""
    parts_are_slices: bool = False
    """The parts partition one unordered set of typed rows, as a table's pages do. Otherwise each stands alone."""
    parts_follow_their_names: bool = False
    """Of two rows with one key, that of the part with the later name is the later."""
    limits_rejects_per_part: bool = False
    """Each part has a limit of rejects of its own, and the limit for the whole counts only the listed parts."""
    has_columns_per_part: bool = True
    """A merge leaves alone a column that a whole part lacks. If False, a missing column is always NULL."""
    is_fixable: bool = True
    """A part that is read again is a new version of itself, so a bad row that it no longer has was fixed."""
    drops_excluded: bool = False
    """It checks the names in `exclude` itself, and never reads those columns."""


@dataclass
class Listing:
    """What a stream has now."""

    parts: list[Part]
    """In the order in which they are read."""
    state: Any = None
    """JSON that commits with these parts, unless one is held, and comes back as the ledger's `stream_state`."""
    held: dict[str, HeadraceError] = field(default_factory=dict)
    """Parts, by name, that could not even be fingerprinted. The run fails, though independent parts still load."""
    faults: list[HeadraceError] = field(default_factory=list)
    """Why the listing may lack parts. As for `held`, but what comes after the pipeline does not run."""
    renamed: dict[str, str] = field(default_factory=dict)
    """For a part's new name, its name in the ledger."""
    absent: dict[str, str] = field(default_factory=dict)
    """New hints, by name, for parts in the ledger that are not listed."""
    protected: set[str] = field(default_factory=set)
    """Changed parts that, in `append`, may not lose a row that they gave before."""
    forgotten: set[str] = field(default_factory=set)
    """Parts in the ledger that can never come back. They leave it, and keep their rows and rejects."""
    excused: set[str] = field(default_factory=set)
    """Parts that the user cannot fix. Their rejects count against no limit."""
    rowless: set[str] = field(default_factory=set)
    """Parts that never have a row."""
    notes: Sequence[str] = ()
    rules: ColumnRules | None = None
    """From a stream that applies `exclude` and `include` itself: the headers that it excludes, and those to hash."""
    key: tuple[str, ...] = ()
    """The headers of the columns that identify a row, if the source tells."""
    is_referenced: bool = False
    """A foreign key in the source refers to its table."""
    renamed_columns: Mapping[str, str] = field(default_factory=dict)
    """For a column's new header, its header at the last load."""
    copy_format: CopyFormat | None = None
    """Set if the stream can `copy`. Each part's `size` is then its number of rows."""
    is_volatile: bool = False
    """It may change while the session's stamp stays the same."""

    @property
    def errors(self) -> list[HeadraceError]:
        return [*self.held.values(), *self.faults]


class Stream(ABC):
    """One table's worth of a source."""

    info: StreamInfo

    def fingerprint(self) -> str:
        """A value that stays the same only while the listing does, and is cheaper to compare. Empty if it has none."""
        return ""

    @abstractmethod
    def listing(self, ledger: Ledger, known: Mapping[str, Part]) -> Listing:
        """`known` are the ledger's parts. Both are empty before the first load, and when the destination has gone."""

    @abstractmethod
    def read(self, parts: Sequence[Part], *, remote: bool) -> Iterator[Piece | Deferred]:
        """The rows of these listed parts, in order. `remote` says that deferred work will run on other machines."""

    def copy(self, parts: Sequence[Part], new_chunk: NewChunk) -> None:
        """Write the rows of these listed parts in the listing's `copy_format`."""
        raise NotImplementedError

    def committed(self, parts: Sequence[Part]) -> None:  # noqa: B027
        """These listed parts, with their counts of rows, are in the destination. Not called in a dry run."""


class TableChanged(TransientError, Restart):
    """DDL has changed a stream's table since the snapshot was taken, so only a new snapshot can read it."""


def miscounted(listed: int, read: int) -> TableChanged:
    return TableChanged(f"The source listed {listed:,} rows, and then gave {read:,}.", "The next run will try again.")


class Earlier(NamedTuple):
    """What a session is told of earlier runs, and of this run's earlier attempts."""

    ledgers: Sequence[Ledger] = ()
    state: Any = None
    """The session's `state` at the end of the last run."""
    urgent: Collection[str] = ()
    """The streams that have raised TableChanged, and should be read as soon as there is a snapshot."""


class Session(ABC):
    """A source, opened for one run: one snapshot, client or process."""

    can_read = True
    """False once `release` has ended its snapshot."""
    state: Any = None
    """JSON that belongs to no one stream."""

    def stamp(self) -> str:
        """A cheap value that stays the same only while the streams and their listings do. Empty if it has none."""
        return ""

    @abstractmethod
    def streams(self, earlier: Earlier) -> Sequence[Stream]:
        """It must leave no transaction open, as the warehouse is read next."""

    def begin(self) -> None:  # noqa: B027
        """Take any snapshot. Called before the streams are listed, unless the stamp shows that nothing has changed."""

    @property
    def is_connected(self) -> bool:
        """Whether the other streams can still be read after one has failed."""
        return True

    def release(self) -> None:  # noqa: B027
        """Release any snapshot and locks. Called once all is read, perhaps several times."""

    def close(self) -> None:  # noqa: B027
        """Called last, whatever happened."""


class Reader(Session, Stream):
    """A session that is its own only stream."""

    def streams(self, earlier: Earlier) -> Sequence[Stream]:
        return [self]
