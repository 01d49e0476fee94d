"""File locks, which the system releases however their holder exits."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def locked(path: Path, *, wait: bool = True, shared: bool = False) -> Iterator[IO[bytes]]:
    """Hold the lock at `path`. Without `wait`, raises BlockingIOError when it is taken."""
    with path.open("ab") as file:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        yield file


def is_locked(path: Path, *, shared: bool = False) -> bool:
    """Whether an exclusive lock is held on `path`. With `shared`, a shared lock counts too."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, (fcntl.LOCK_EX if shared else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return False
    return False
