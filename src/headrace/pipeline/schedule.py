"""When a pipeline is due."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from headrace.errors import UsageError
from headrace.system.durations import Duration, seconds

_DAY = 86_400


@dataclass(frozen=True)
class Schedule:
    every: float | None = None
    at: time | None = None
    """On the machine's own clock."""

    @classmethod
    def of(cls, every: Duration | None, at: str | None) -> "Schedule":
        length = None if every is None else seconds(every, "every")
        if at is None:
            return cls(length)
        found = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)", str(at))
        if not found:
            raise UsageError(f"at cannot be {at!r}.", 'Write it like "06:00".')
        if length is not None and length % _DAY:
            raise UsageError("With `at`, `every` must be whole days.", "Remove one of them.")
        return cls(length, time(int(found[1]), int(found[2])))

    def next_after(self, last_attempt: datetime) -> datetime:
        """When it is due again. Missed ticks are caught up with one run."""
        if self.at is None:
            every = self.every or 0
            # Cron's ticks drift by a second or two, which must not cost a whole tick.
            return last_attempt + timedelta(seconds=every - min(every / 10, 30))
        day = last_attempt.astimezone().date()
        if self._on(day) > last_attempt:
            day -= timedelta(days=1)
        return self._on(day + timedelta(seconds=self.every or _DAY))

    def _on(self, day: date) -> datetime:
        """A time that a change of clocks repeats counts the first time. One that it skips counts an hour later."""
        assert self.at is not None
        return datetime.fromtimestamp(datetime.combine(day, self.at).timestamp(), UTC)
