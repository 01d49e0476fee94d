"""Running requests concurrently in threads, while all other code, including the user's, stays in the calling thread."""

import threading
from collections.abc import Callable, Generator, Iterable
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any, TypeAlias

Coroutine: TypeAlias = Generator[Callable[[], Any], Any, None]
"""A generator that yields a blocking call, and is sent its result or thrown its exception."""


def run_concurrently(coroutines: Iterable[Coroutine], width: int, tick: Callable[[], None]) -> None:
    """Run `width` coroutines at a time, until all are done. `tick` is called at least a few times a second."""
    waiting = iter(coroutines)
    ready: SimpleQueue[tuple[Coroutine, Any, Exception | None]] = SimpleQueue()

    def make(call: Callable[[], Any], coroutine: Coroutine) -> None:
        try:
            ready.put((coroutine, call(), None))
        except Exception as error:  # noqa: BLE001  # raised again inside the coroutine
            ready.put((coroutine, None, error))

    running = 0
    while True:
        for coroutine in islice(waiting, width - running):
            ready.put((coroutine, None, None))
            running += 1
        if not running:
            return
        tick()
        try:
            coroutine, result, error = ready.get(timeout=0.25)
        except Empty:
            continue
        try:
            call = coroutine.throw(error) if error else coroutine.send(result)
        except StopIteration:
            running -= 1
        else:
            # A pool's threads are joined at exit, so Ctrl-C would have to wait for a silent server.
            threading.Thread(target=make, args=(call, coroutine), daemon=True).start()
