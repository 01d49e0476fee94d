"""Signs of life during long work: one changing line on a terminal, a plain line now and then in a log."""

import os
import sys
import time
from collections.abc import Callable

_CLEAR = "\r\x1b[K"


class Progress:
    def __init__(self, pipeline: str, listener: Callable[[str], None] | None = None) -> None:
        self._listener = listener
        self._pipeline = pipeline
        self._terminal = sys.stderr.isatty()
        self._pause = 0.25 if self._terminal else 10.0
        self._last = time.monotonic()
        self._told = self._last

    def show(self, text: str) -> None:
        """Say what is going on. Cheap enough to call for every batch."""
        now = time.monotonic()
        if self._listener and now - self._told >= 1:
            self._told = now
            self._listener(text)
        if now - self._last < self._pause:
            return
        self._last = now
        line = f"{self._pipeline}: {text}"
        if self._terminal:
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            print(_CLEAR + line[: width - 1], end="", file=sys.stderr, flush=True)
        else:
            print(time.strftime("%H:%M:%S"), line, file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._terminal:
            print(_CLEAR, end="", file=sys.stderr, flush=True)
