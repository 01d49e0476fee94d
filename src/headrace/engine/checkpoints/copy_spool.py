"""A checkpoint of PostgreSQL's own COPY bytes, which the load may read while it is being written."""

import io
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import IO

from headrace.clients.postgres.binary_copy import HEADER, TRAILER
from headrace.contracts.streams import NewChunk, miscounted
from headrace.engine.checkpoints.folder import BLOCK_BYTES, File, HashingFile, StageFolder, write_manifest


class Abandoned(Exception):
    """The rows that a reader waits for will not come."""


class CopySpool:
    """Each file is the output of one COPY statement."""

    def __init__(self, folder: StageFolder, types: Mapping[str, str], is_binary: bool, listed: int | None) -> None:
        """`listed` is the number of rows to expect, if it is certain."""
        self.folder, self.types, self.is_binary, self._listed = folder, types, is_binary, listed
        self.rows = listed or 0
        self._files: list[File] = []
        self._is_whole = False
        self._error: BaseException | None = None
        self._progress = threading.Condition()

    def fill(self, copy: Callable[[NewChunk], None], on_chunk: Callable[[int], None]) -> None:
        """Write the checkpoint. `on_chunk` is told the size of each file."""
        with self.folder.replacing() as folder:
            try:
                copy(partial(self._chunk, folder, on_chunk))
            except BaseException as error:
                self.abandon(error)
                raise
            facts = {"types": list(self.types.items()), "is_binary": self.is_binary}
            write_manifest(folder, {"files": self._files, "facts": facts})
        self.reuse()

    def reuse(self) -> None:
        """Take the checkpoint as it is."""
        with self._progress:
            self._files, self._is_whole = self._files or list(self.folder.files()), True
            self._progress.notify_all()

    def abandon(self, error: BaseException) -> None:
        """Make a reader raise this."""
        with self._progress:
            self._error = self._error or error
            self._progress.notify_all()

    @contextmanager
    def _chunk(self, folder: Path, on_chunk: Callable[[int], None]) -> Iterator[IO[bytes]]:
        path = folder / f"{len(self._files):06}.copy"
        try:
            with path.open("wb") as file, io.BufferedWriter(hashing := HashingFile(file), BLOCK_BYTES) as chunk:
                yield chunk
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        with self._progress:
            self._files.append(File(path.name, hashing.hasher.hexdigest()))
            self._progress.notify_all()
        on_chunk(path.stat().st_size)

    def blocks(self) -> Iterator[bytes]:
        for place in count():
            with self._progress:
                self._progress.wait_for(lambda: self._error or self._is_whole or place < len(self._files))  # noqa: B023
                if self._error:
                    raise self._error
                if place == len(self._files):
                    return
                file = self._open(self._files[place].name)
            with file:
                start, end = (len(HEADER), len(TRAILER)) if self.is_binary else (0, 0)
                left = file.seek(0, io.SEEK_END) - end - file.seek(start)
                while block := file.read(min(left, BLOCK_BYTES)):
                    left -= len(block)
                    yield block

    def _open(self, name: str) -> IO[bytes]:
        try:
            if not self._is_whole:
                return (self.folder.unfinished / name).open("rb", buffering=0)
        except FileNotFoundError:  # the folder has been renamed into place
            pass
        return (self.folder.path / name).open("rb", buffering=0)

    def confirm(self, rows: int) -> None:
        if self._listed is not None and rows != self._listed:
            shutil.rmtree(self.folder.path, ignore_errors=True)
            raise miscounted(self._listed, rows)
        self.rows = rows
