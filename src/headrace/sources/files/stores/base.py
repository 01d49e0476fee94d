"""The contract of a place that holds files."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from headrace.basics.parts import Part


class Store(ABC):
    location: str
    """The path or URL, without any password."""
    fetches_at_once: ClassVar[int] = 1

    def stamp(self) -> str:
        """A digest of what `hints` would give, for a store that can tell it without the ledger. Otherwise empty."""
        return ""

    @abstractmethod
    def hints(self, known: Mapping[str, Part]) -> dict[str, str]:
        """Each file's name, and a hint that changes whenever its content does. An empty hint vouches for nothing."""

    @abstractmethod
    def fetch(self, name: str) -> Path:
        """The listed file, on this machine. It stays there until `close`."""

    def verify(self, name: str) -> None:  # noqa: B027
        """Fail if what `fetch` gave has changed since it was listed."""

    def close(self) -> None:  # noqa: B027
        """Remove any downloads."""
