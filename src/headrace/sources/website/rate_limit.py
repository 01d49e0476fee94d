"""A rate limit for each host. Its state is on disk, so it holds across runs and across a project's pipelines."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from headrace.clients.retries import LONGEST_WAIT_SECONDS
from headrace.errors import TransientError
from headrace.system.locks import locked


class HostClosed(TransientError):
    """The whole host is unavailable, so the failure does not count against one link."""


class RateLimit:
    def __init__(self, folder: Path, host: str, stopping: threading.Event) -> None:
        self._host = host
        self._stopping = stopping
        self._stem = str(folder / quote(host, safe=""))
        self._queue = threading.Lock()

    def wait_for_turn(self, delay: float) -> None:
        """Wait until `delay` has passed since the last request, and any backoff is over."""
        with self._queue:
            while not self._stopping.is_set():
                with self._times() as times:
                    now = time.time()
                    self._refuse_long_backoff(times["rest_until"], now)
                    times["asked"] = min(times["asked"], now)  # the clock may have been set back
                    pause = max(times["asked"] + delay, times["rest_until"]) - now
                    if pause <= 0:
                        times["asked"] = now
                        return
                self._stopping.wait(min(pause, 1))
        raise HostClosed("The crawl was stopped.")

    def back_off(self, seconds: float) -> None:
        """Make no request to the host for this long. Raises HostClosed if that is too long to wait."""
        with self._times() as times:
            now = time.time()
            times["rest_until"] = max(times["rest_until"], now + seconds)
        self._refuse_long_backoff(times["rest_until"], now)

    def _refuse_long_backoff(self, until: float, now: float) -> None:
        if until > now + LONGEST_WAIT_SECONDS:
            raise HostClosed(
                f"{self._host} has asked, with Retry-After, to be left alone until"
                f" {datetime.fromtimestamp(until):%Y-%m-%d %H:%M:%S}.",
                "The first run after that goes on.",
            )

    @contextmanager
    def _times(self) -> Iterator[dict[str, float]]:
        path, draft = Path(f"{self._stem}.json"), Path(f"{self._stem}.new")
        with locked(Path(f"{self._stem}.lock")):
            times = {"asked": 0.0, "rest_until": 0.0}
            with suppress(FileNotFoundError, ValueError):  # a power cut can leave it empty
                times |= json.loads(path.read_bytes())
            yield times
            draft.write_text(json.dumps(times))
            draft.replace(path)
