"""A small table that is read at once, before it is known which of its parts are wanted."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO

from headrace.contracts.parts import Part
from headrace.contracts.streams import NewChunk
from headrace.sources.database.postgres.pages import Pages


@contextmanager
def all_or_nothing(sink: IO[bytes], scratch: Path) -> Iterator[IO[bytes]]:
    """A file whose content goes to `sink` only if the block succeeds."""
    with TemporaryFile(dir=scratch) as spool:
        yield spool
        spool.seek(0)
        copyfileobj(spool, sink)


class Spooled:
    is_binary = False

    def __init__(self, rows: Pages, scratch: Path) -> None:
        self.fingerprint, self._parts = rows.fingerprint, rows.parts()
        self._file = TemporaryFile(dir=scratch)  # noqa: SIM115
        if numbered := [part._replace(id=place) for place, part in enumerate(self._parts)]:
            rows.copy(numbered, lambda: all_or_nothing(self._file, scratch))

    def parts(self) -> list[Part]:
        return self._parts

    def copy(self, parts: Sequence[Part], new_chunk: NewChunk, *, is_binary: bool = False) -> None:
        wanted = {part.name: b"%d\t" % part.id for part in parts}
        self._file.seek(0)
        with new_chunk() as chunk:
            for line in self._file:
                place, _, values = line.partition(b"\t")
                if start := wanted.get(self._parts[int(place)].name):
                    chunk.write(start + values)

    def close(self) -> None:
        self._file.close()
