"""Reading a user's own subclass of Source."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from headrace.contracts.functions import user_code
from headrace.contracts.ledger import Ledger
from headrace.contracts.parts import Part
from headrace.contracts.streams import Listing, Piece, Reader, Rows, StreamInfo
from headrace.errors import HeadraceError

_ADDRESS = re.compile(r"<.* at 0x[0-9a-f]+>")


class CustomReader(Reader):
    info = StreamInfo()

    def __init__(self, name: str, parts: Callable[[], Any], read: Callable[[list[str]], Any]) -> None:
        """`name` is the source's class name, and `parts` and `read` are its methods."""
        self._name, self._parts, self._read = name, parts, read
        self._keys: dict[str, str] = {}
        """For each part's name, the key that the source gave, which need not be text."""

    def listing(self, ledger: Ledger, known: Mapping[str, Part]) -> Listing:
        with user_code(f"{self._name}.parts"):
            found = self._parts()
            if not isinstance(found, Mapping):
                raise HeadraceError(
                    f"{self._name}.parts must return a dict.", "Map each part's name to its version, time or hash."
                )
            parts = [Part(str(name), str(fingerprint)) for name, fingerprint in found.items()]
        self._keys = {str(name): name for name in found}
        for part in parts:
            if _ADDRESS.search(part.name) or _ADDRESS.search(part.fingerprint):
                raise HeadraceError(
                    f"{self._name}.parts gave {part.name}: {part.fingerprint[:80]}, which changes in every run.",
                    "Give text, a number or a time.",
                )
        return Listing(parts)

    def read(self, parts: Sequence[Part], *, remote: bool) -> Iterator[Piece]:
        from headrace.sources.python_rows import tables_of

        ids, reader = {part.name: part.id for part in parts}, f"{self._name}.read"
        with user_code(reader):
            pairs = self._read([self._keys[name] for name in ids])
            for pair in pairs if isinstance(pairs, Iterable) else [pairs]:
                if not isinstance(pair, tuple | list) or len(pair) != 2:
                    raise HeadraceError(f"{reader} must yield pairs.", "Write: yield name, rows")
                name, rows = str(pair[0]), pair[1]
                if name not in ids:
                    raise HeadraceError(f"{reader} gave rows for {name!r}, which it was not asked for.")
                yield from (Rows(table, ids[name]) for table in tables_of(rows, reader))
