"""Imports take longer than a small load, so they are avoided or overlapped."""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module


class _ImportBlocker:
    def __init__(self, module: str) -> None:
        self._module = module

    def find_spec(self, name: str, *_: object) -> None:
        if name == self._module:
            raise ModuleNotFoundError(name, name=name)


@contextmanager
def hidden(module: str) -> Iterator[None]:
    """Inside the block, `module` seems not to be installed, unless it has been imported already."""
    refusal = _ImportBlocker(module)
    sys.meta_path.insert(0, refusal)
    try:
        yield
    finally:
        sys.meta_path.remove(refusal)


@contextmanager
def importing_meanwhile(modules: Sequence[str]) -> Iterator[None]:
    """Import these in a thread, while the block waits for a server."""
    thread = threading.Thread(target=lambda: [import_module(module) for module in modules])
    thread.start()
    try:
        yield
    finally:
        thread.join()
