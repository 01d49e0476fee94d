"""Waiting for a free connection, for as long as the project's own pipelines are using them.

A connected job holds a shared file lock for each server and role. A job that is refused checks those locks.
"""

import math
import random
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from headrace.clients.postgres.address import Address
from headrace.clients.postgres.connection import Cursor
from headrace.contracts.parts import digest
from headrace.errors import KeptInQueue, NoConnectionFree, UsageError
from headrace.system.locks import is_locked, locked
from headrace.system.project import Project
from headrace.warehouse.access import WAREHOUSE, open_warehouse

BRIEF_SECONDS = 3
_TRIES_AGAINST_OTHER_CLIENTS = 7
"""The pauses between them add up to about `BRIEF_SECONDS`."""
_TRIES_IN_A_QUEUE = 35
"""About two minutes, which is how long PgBouncer lets a client queue."""
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 1
_LIMIT_OF_A_ROLE = ("for role", "max_user_connections")


class _Locks(NamedTuple):
    server: Path
    role: Path


class Limits:
    """Each try goes inside `connecting`. After a refusal, ask `may_wait`, and then `wait`, with no connection open."""

    def __init__(self, project: Project, source: str | None = None, timeout: float | None = None) -> None:
        """`source` names a connection besides the warehouse's. `timeout` bounds the wait, in seconds."""
        self._warehouse = _locks(project, "warehouse")
        self._source = _locks(project, source) if source else self._warehouse
        self._deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        self._were_held: set[Path] = set()
        self._refusals_alone = self._times_queued = 0
        self._pause = _FIRST_PAUSE_SECONDS

    @contextmanager
    def connecting(self) -> Iterator[None]:
        paths = {*self._warehouse, *self._source}
        self._were_held = {path for path in paths if is_locked(path, shared=True)}
        with ExitStack() as stack:
            for path in paths:
                stack.enter_context(locked(path, shared=True))
            yield

    def may_wait(self, refusal: NoConnectionFree) -> bool:
        if isinstance(refusal, KeptInQueue):  # the locks prove nothing, as queued jobs hold them too
            self._times_queued += 1
            return self._times_queued < _TRIES_IN_A_QUEUE
        locks = self._warehouse if WAREHOUSE in refusal.problem else self._source
        path = locks.role if any(sign in refusal.problem for sign in _LIMIT_OF_A_ROLE) else locks.server
        if path not in self._were_held and not is_locked(path, shared=True):
            # Never reset, or pipelines that are all refused would wait for each other for ever.
            self._refusals_alone += 1
            if self._refusals_alone >= _TRIES_AGAINST_OTHER_CLIENTS:
                return False
        return time.monotonic() < self._deadline

    def wait(self) -> None:
        time.sleep(self._pause * random.uniform(0.5, 1.5))  # jitter
        self._pause = min(self._pause * 2, _LONGEST_PAUSE_SECONDS)


@contextmanager
def open_when_free(project: Project, timeout: float | None = None) -> Iterator[Cursor]:
    """As `open_warehouse`, but it waits at a limit. The caller must hold no other connection."""
    limits = Limits(project, timeout=timeout)
    with ExitStack() as stack:
        while True:
            try:
                stack.enter_context(limits.connecting())
                cursor = stack.enter_context(open_warehouse(project))
                break
            except NoConnectionFree as refusal:
                stack.close()
                if not limits.may_wait(refusal):
                    raise
                limits.wait()
        yield cursor


def _locks(project: Project, connection: str) -> _Locks:
    try:
        server, role = _login(Address.of(connection))
    except (UsageError, ValueError):  # a malformed address is reported, and recorded, by what connects to it
        server = role = connection
    folder = project.folder("locks", "connections")
    return _Locks(folder / digest(server), folder / digest(server, role))


def _login(address: Address | None) -> tuple[object, object]:
    """The server and the role. With no address it is the embedded warehouse, which also holds the samples."""
    if address is None:
        return None, None
    if address.is_postgres:
        parameters = address.parameters()
        return (parameters.get("host"), parameters.get("port", "5432")), parameters.get("user")
    url = urlsplit(address.url)
    return url.netloc.rpartition("@")[2], url.username
