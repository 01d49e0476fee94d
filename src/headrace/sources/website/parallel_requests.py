"""Requests wait side by side in threads, while all else, the user's functions included, stays in the calling one."""

import threading
from collections.abc import Callable, Generator, Iterable
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any, TypeAlias

Errand: TypeAlias = Generator[Callable[[], Any], Any, None]
"""Yields a call that waits, and gets back its result, or its exception."""


def overlap(errands: Iterable[Errand], width: int, tick: Callable[[], None]) -> None:
    """Run `width` errands at a time, until all are done. `tick` is called a few times a second at least."""
    waiting = iter(errands)
    ready: SimpleQueue[tuple[Errand, Any, Exception | None]] = SimpleQueue()

    def make(call: Callable[[], Any], errand: Errand) -> None:
        try:
            ready.put((errand, call(), None))
        except Exception as error:  # noqa: BLE001 - it is raised again inside the errand
            ready.put((errand, None, error))

    running = 0
    while True:
        for errand in islice(waiting, width - running):
            ready.put((errand, None, None))
            running += 1
        if not running:
            return
        tick()
        try:
            errand, result, error = ready.get(timeout=0.25)
        except Empty:
            continue
        try:
            call = errand.throw(error) if error else errand.send(result)
        except StopIteration:
            running -= 1
        else:
            # Not a pool, whose threads are joined at exit: after Ctrl-C nothing may wait for a silent server.
            threading.Thread(target=make, args=(call, errand), daemon=True).start()
