"""Keeping a library from importing another that it can do without, which would take longer than a small load."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class _Refusal:
    def __init__(self, module: str) -> None:
        self._module = module

    def find_spec(self, name: str, *_: object) -> None:
        if name == self._module:
            raise ModuleNotFoundError(name, name=name)


@contextmanager
def hidden(module: str) -> Iterator[None]:
    """Inside the block, `module` seems not to be installed, unless it has been imported already."""
    refusal = _Refusal(module)
    sys.meta_path.insert(0, refusal)
    try:
        yield
    finally:
        sys.meta_path.remove(refusal)
