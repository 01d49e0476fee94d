"""Progress output: one changing line on a terminal, or an occasional plain line in a log."""

import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

_CLEAR = "\r\x1b[K"


class Progress:
    def __init__(self, pipeline: str, listener: Callable[[str], None] | None = None) -> None:
        self._listener = listener
        self._pipeline = pipeline
        self._terminal = _terminal()
        self._pause = 10.0 if self._terminal is None else 0.25
        self._last = time.monotonic()
        self._last_notified = self._last
        self._latest: dict[int, tuple[float, str]] = {}

    def show(self, text: str) -> None:
        """Say what is going on. Cheap enough to call for every batch."""
        now = time.monotonic()
        self._latest[threading.get_ident()] = (now, text)
        text = "; ".join(said for when, said in self._latest.copy().values() if now - when < 1)  # concurrent stages
        if self._listener and now - self._last_notified >= 1:
            self._last_notified = now
            self._listener(text)
        if now - self._last < self._pause:
            return
        self._last = now
        line = f"{self._pipeline}: {text}"
        if self._terminal is None:
            print(time.strftime("%H:%M:%S"), line, file=sys.stderr, flush=True)
        else:
            self._draw(line)

    def clear(self) -> None:
        self._draw("")

    def _draw(self, line: str) -> None:
        if self._terminal is not None:
            with suppress(OSError):  # a run may outlive its terminal
                width = os.get_terminal_size(self._terminal).columns or 80
                os.write(self._terminal, (_CLEAR + line[: width - 1]).encode(errors="replace"))


def _terminal() -> int | None:
    """The terminal's descriptor, or None. run_pipeline.sh pipes the output to its log, and names another descriptor."""
    descriptor = int(os.environ.get("HEADRACE_TERMINAL_FD", "2"))
    return descriptor if os.isatty(descriptor) else None
