"""A stage that is still writing its checkpoint, and the preview of it on which the next stage begins early."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import pyarrow as pa

from headrace.engine.checkpoints.checkpoint import Checkpoint, Contents, Entry, Writer
from headrace.engine.checkpoints.folder import File, Steps
from headrace.errors import HeadraceError

T = TypeVar("T")
SchemaKey: TypeAlias = Callable[[list[pa.Schema]], object]

_SECONDS_TO_STOP = 2


class PreviewInvalid(Exception):
    """A later batch changed the schema, or the stage started over, so the work on its first batches is discarded."""


class RunningStage:
    """A stage at work, a batch at a time. One thread takes its steps, and any other may wait for them."""

    def __init__(self, checkpoint: Checkpoint, stage: Callable[[Writer], Steps], source: Checkpoint | None) -> None:
        self.checkpoint = checkpoint
        self.writer: Writer | None = None
        self.error: BaseException | None = None
        self.is_over = False
        self._source = source
        self._steps = self._writing(stage)
        self._thread = threading.current_thread()
        self._progress = threading.Condition()
        self._is_dropped = False

    def _writing(self, stage: Callable[[Writer], Steps]) -> Steps:
        with self.checkpoint.writer() as self.writer:
            yield from stage(self.writer)
            if self._source:
                list(self._source.entries())  # raises if a preview turned out invalid

    @property
    def batches(self) -> int:
        return len(self.writer.contents.entries) if self.writer else 0

    @property
    def is_invalid(self) -> bool:
        """Whether it read an invalid preview, so that its rows and its error must be discarded."""
        return isinstance(self._source, CheckpointPreview) and not self._source.is_valid

    def work_until(self, enough: Callable[[], bool] = lambda: False, timeout: float | None = None) -> bool:
        """Run until `enough()` or the stage's end. Other threads than its own wait for that. False on a timeout."""
        if threading.current_thread() is self._thread:
            while not self.is_over and not enough():
                self._step()
            return True
        with self._progress:
            return self._progress.wait_for(lambda: self.is_over or enough(), timeout)

    def _step(self) -> None:
        try:
            next(self._steps)
        except StopIteration:
            self.is_over = True
        except BaseException as error:
            self.error, self.is_over = error, True
            if not isinstance(error, Exception):
                raise
        finally:
            with self._progress:
                self._progress.notify_all()

    def continue_in_thread(self) -> None:
        def work() -> None:
            with suppress(BaseException):  # it is in `error`
                self.work_until(lambda: self._is_dropped)
            self._steps.close()

        self._thread = threading.Thread(target=work, daemon=True)
        self._thread.start()

    def drop(self) -> None:
        """Stop it, and discard its checkpoint unless that is complete."""
        self._is_dropped = True
        with self._progress:
            if not self.is_over:
                self.error, self.is_over = PreviewInvalid(), True
            self._progress.notify_all()
        if threading.current_thread() is self._thread:
            self._steps.close()
        elif self._thread.is_alive():
            self._thread.join(_SECONDS_TO_STOP)


class CheckpointPreview(Checkpoint):
    """Reads like the finished checkpoint of a running stage, for a reader that depends only on its `schema_key`.

    It raises PreviewInvalid if a later batch changes that key, if the stage starts over or fails, or if a batch
    takes longer than `timeout`.
    """

    def __init__(self, running: RunningStage, schema_key: SchemaKey, timeout: float | None = None) -> None:
        super().__init__(running.checkpoint.path)
        self._running = running
        self._schema_key = schema_key
        self._timeout = timeout
        self._first_key: object = None
        self._schemas_compared = 0
        self._is_invalid = False
        self.was_read = False
        """Whether the reader has got to its last batch."""

    @property
    def contents(self) -> Contents:
        """They grow as the stage runs."""
        if not self._contents:
            self._running.work_until(lambda: self._running.batches > 0)
            if self._running.error or not self._running.writer:
                raise PreviewInvalid
            contents = self._running.writer.contents
            schemas = contents.schemas.copy()
            self._first_key, self._schemas_compared = self._schema_key(schemas), len(schemas)
            self._contents = contents
        return self._contents

    @property
    def is_whole(self) -> bool:
        return self._running.is_over and self.is_valid

    @property
    def facts(self) -> dict[str, Any]:
        """Once the stage is over they come from the manifest, so that they have JSON's types."""
        return self._running.checkpoint.facts if self.is_whole else self.contents.facts

    @property
    def is_valid(self) -> bool:
        running = self._running
        if self._contents and running.writer and not self._is_invalid:
            schemas = self._contents.schemas.copy()
            is_new = len(schemas) > self._schemas_compared
            if running.writer.contents is not self._contents or (is_new and not self._has_first_key(schemas)):
                self._is_invalid = True
            self._schemas_compared = len(schemas)
        return not (self._is_invalid or running.error or running.is_invalid)

    def _has_first_key(self, schemas: list[pa.Schema]) -> bool:
        try:
            return self._schema_key(schemas) == self._first_key
        except HeadraceError:  # they conflict, which the stage reports when it is repeated
            return False

    def entries(self) -> Iterator[Entry]:
        entries = self.contents.entries
        for place in count():
            if not self._running.work_until(lambda: len(entries) > place or not self.is_valid, self._timeout):  # noqa: B023
                self._is_invalid = True
            is_there = place < len(entries)
            if not self.is_valid:
                raise PreviewInvalid
            if not is_there:
                self.was_read = True
                return
            yield entries[place]

    def with_file(self, file: File, use: Callable[[Path], T]) -> T:
        try:
            return use(self.unfinished / file.name)
        except FileNotFoundError:  # the folder has been renamed into place
            return super().with_file(file, use)
