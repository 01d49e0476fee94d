"""The contract between the Extract stage and a source."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

from headrace.contracts.context import Context
from headrace.contracts.parts import Mode, Part, Reject
from headrace.contracts.spelling import Spelling
from headrace.declarations import Declaration, as_names
from headrace.errors import HeadraceError
from headrace.settings import Setting, not_set
from headrace.warehouse.access import is_embedded
from headrace.warehouse.ledger import Ledger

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
    """A part that cannot be read now. Any rows that it has already given are void."""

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
Job: TypeAlias = Callable[[], Iterable[Piece]]
"""Work that may run in another thread or on another machine, so it must be picklable."""


@dataclass
class Listing:
    """What the source has now."""

    parts: list[Part]
    """In the order in which they are read."""
    held: dict[str, HeadraceError] = field(default_factory=dict)
    """Parts, by name, that could not even be fingerprinted. The run fails, though in `append` the others load."""
    renamed: dict[str, str] = field(default_factory=dict)
    """For a part's new name, its name in the ledger."""
    absent: dict[str, str] = field(default_factory=dict)
    """New hints, by name, for parts in the ledger that are not listed."""
    protected: set[str] = field(default_factory=set)
    """Changed parts that, in `append`, may not lose a row that they gave before."""
    forgotten: set[str] = field(default_factory=set)
    """Parts in the ledger that can never come back. They leave it, and keep their rows and rejects."""
    excused: set[str] = field(default_factory=set)
    """Parts that nobody can mend. Their rejects count against no limit."""
    rowless: set[str] = field(default_factory=set)
    """Parts that never have a row."""
    is_volatile: bool = False
    """It may change while the reader's stamp stays the same."""


class Reader(ABC):
    """A source, opened for one run."""

    is_sample = False
    location = ""
    """Where the source is, without any password."""
    drops_excluded = False
    """It checks the names in `exclude` itself, and never reads those columns."""

    def stamp(self) -> str:
        """A cheap value that stays the same only while the listing does. Empty when there is none."""
        return ""

    @abstractmethod
    def listing(self) -> Listing: ...

    @abstractmethod
    def read(self, parts: Sequence[Part], *, remote: bool) -> Iterator[Piece | Job]:
        """The rows of these listed parts, in order. `remote` says that jobs will run on other machines."""

    def release(self) -> None:  # noqa: B027
        """Let go of what others may be waiting for. Called once no more will be read, perhaps several times."""

    def loaded(self, parts: Sequence[Part]) -> None:  # noqa: B027
        """These listed parts are in the destination. Not called in a dry run."""

    def close(self) -> None:  # noqa: B027
        """Called last, whatever happened."""


class Source(Declaration):
    """Subclass this, and write `parts` and `read`, to take rows from anywhere.

    class Sheets(Source):
        def parts(self):
            return {sheet.title: sheet.revision for sheet in book.sheets()}

        def read(self, names):
            for name in names:
                yield name, book.sheet(name).records()
    """

    exclude: str | Sequence[str] = ()
    """Columns that reach no checkpoint, reject or log."""

    is_database: ClassVar[bool] = False
    """Its parts are cuts through one unordered set of typed rows, so `append` has no meaning."""
    is_files: ClassVar[bool] = False
    """Each part has a limit of rejects of its own."""
    runs_user_code: ClassVar[bool] = True
    """What it reads depends on the project's code, and not only on its `repr`."""
    has_columns_per_part: ClassVar[bool] = True
    """A merge leaves alone a column that a whole part lacks. If False, a missing key is always NULL."""
    is_mendable: ClassVar[bool] = True
    """A part that is read again is a new version of itself, so a bad row that it no longer has was mended."""
    can_list_again: ClassVar[bool] = True
    """Listing it calls nothing that may count each call, so a try can start again without the user's `retries`."""
    holds_single_parts: ClassVar[bool] = False
    """What its listing holds are single parts. If False, it is a fault of the whole source."""

    def parts(self) -> Mapping[str, object]:
        """Each part's name, and a fingerprint that changes whenever the part's rows do."""
        raise NotImplementedError

    def read(self, names: Collection[str]) -> Iterable[tuple[str, Any]]:
        """For each of these parts, its name and its rows: a frame, an Arrow table or dicts. A name may repeat."""
        raise NotImplementedError

    def excluded_names(self) -> tuple[str, ...]:
        """`exclude`, with what a subclass sets as a class attribute: a dataclass's `__init__` would hide that."""
        of_class = type(self).exclude
        inherited = as_names(of_class) if isinstance(of_class, Collection) else ()
        return tuple(dict.fromkeys((*as_names(self.exclude), *inherited)))

    def fingerprint(self) -> str:
        """A user's own class also has `exclude`, and the options of the built-in source that it extends."""
        if self.is_built_in:
            return super().fingerprint()
        base: type = next(each for each in type(self).__mro__ if each.__module__.startswith("headrace."))
        options = [getattr(self, each.name) for each in fields(base) if each.repr] if is_dataclass(base) else []
        return super().fingerprint() + "".join(map(repr, [*options, *self.excluded_names()]))

    def default_mode(self) -> Mode | None:
        return "mirror"

    def has_settled_mode(self) -> bool:
        """Whether `default_mode` can be told before the settings are read."""
        return True

    def has_outgrown_sample(self) -> bool:
        """Whether it has a sample, and the setting that the sample stands in for is set."""
        return any(isinstance(each, Setting) and each.sample and each.is_set for each in vars(self).values())

    def spelling(self) -> Spelling:
        return Spelling()

    def open(self, context: Context, ledger: Ledger) -> Reader:
        from headrace.sources.custom import CustomReader

        return CustomReader(self)


def resolve(value: str | Setting, ledger: Ledger) -> tuple[str, bool]:
    """A source's place, and whether that is its sample."""
    if not isinstance(value, Setting):
        return value, False
    if value.is_set or value.sample is None:
        return value.get(), False
    allow_sample(value.name, ledger)
    return value.sample, True


def allow_sample(setting: str, ledger: Ledger) -> None:
    """Fail, naming the unset `setting`, where a sample would mix with real data."""
    if not is_embedded():
        raise not_set(setting, ", and samples never reach a configured warehouse")
    if ledger.owner and not ledger.memory.sample:
        raise not_set(setting, ", and samples never replace the rows of a real source")
