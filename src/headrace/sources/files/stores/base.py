"""The contract of a place that holds files."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, NamedTuple

from headrace.contracts.parts import Part
from headrace.contracts.streams import Values


class Missed(NamedTuple):
    """A path that matches no file, though its subfolders have some."""

    path: str
    deeper: str
    """The path that would give them."""


class Store(ABC):
    location: str
    """The path or URL, without any password."""
    fetches_at_once: ClassVar[int] = 1

    def stamp(self) -> str:
        """A digest of `hints`, if the store can compute it without the ledger. Otherwise empty."""
        return ""

    @abstractmethod
    def hints(self, known: Mapping[str, Part]) -> dict[str, str]:
        """Each file's name, and a hint that changes whenever its content does. An empty hint means "unknown"."""

    @abstractmethod
    def fetch(self, name: str) -> Path:
        """A local path of the listed file, which is valid until `close`."""

    def values(self, name: str) -> Values:
        """The columns that a file's path gives its rows. The file need not be listed."""
        return {}

    def missed(self) -> Missed | None:
        return None

    def require_plain_files(self) -> None:  # noqa: B027
        """Raise if listed files belong to a table format such as Delta. It may cost requests, so an idle
        run skips it.
        """

    def has_changed(self, name: str) -> bool:
        """Whether what `fetch` gave may have been written to since it was listed."""
        return False

    @abstractmethod
    def has_unlisted(self, name: str) -> bool:
        """Whether a file that `hints` does not list still exists, outside the declared path."""

    def is_same_file(self, name: str, earlier_hint: str) -> bool:
        """Whether the listed file is the one that had this hint under another name, and not just a copy of it."""
        return False

    def close(self) -> None:  # noqa: B027
        """Remove any downloads."""
