"""Charts of a pipeline's runs. Coordinates are in percent of the plot, so that it stretches to any width."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from headrace.cli.wording import counted
from headrace.contracts.outcome import Outcome

_WIDEST_BAR = 6
_LOWEST_FAILURE = 8


class Run(NamedTuple):
    started: datetime
    value: float
    label: str
    failed: bool = False


class Mark(NamedTuple):
    x: float
    y: float
    run: Run


@dataclass(frozen=True)
class Chart:
    title: str
    kind: Literal["line", "bars"]
    runs: Sequence[Run]
    unit: str = ""

    @property
    def top(self) -> float:
        """A round number at or above every value, whose half is round too."""
        highest = max(max(run.value for run in self.runs), 0.1 if self.unit else 2)
        power = 10.0 ** math.floor(math.log10(highest))
        steps = (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10) if power > 1 else (1, 2, 4, 6, 8, 10)
        return next(step * power for step in steps if step * power >= highest)

    @property
    def ticks(self) -> list[str]:
        return [f"{value:,.2f}".rstrip("0").rstrip(".") + self.unit for value in (self.top, self.top / 2, 0)]

    @property
    def bar_width(self) -> float:
        return round(min(70 / len(self.runs), _WIDEST_BAR), 2)

    @property
    def marks(self) -> list[Mark]:
        """The runs' positions, evenly spaced whatever the time between them."""
        return [
            Mark(round((index + 0.5) * 100 / len(self.runs), 2), self._y(run), run)
            for index, run in enumerate(self.runs)
        ]

    def _y(self, run: Run) -> float:
        return round(100 - max(run.value * 100 / self.top, _LOWEST_FAILURE * run.failed), 2)


def rows_chart(loads: Sequence[tuple[datetime, Outcome]]) -> Chart:
    runs = [
        Run(started, load.rows, f"{counted(load.rows, 'row')}, {load.added:,} added, {load.removed:,} removed")
        for started, load in loads
        if load.rows is not None
    ]
    return Chart("Rows after each load", "line", runs)


def seconds_chart(history: Sequence[tuple[datetime, Outcome]]) -> Chart:
    runs = [
        Run(started, run.seconds, f"{run.state} in {run.seconds:.1f} s, {run.read:,} read", not run.ok)
        for started, run in history
    ]
    return Chart("Run time", "bars", runs, " s")
