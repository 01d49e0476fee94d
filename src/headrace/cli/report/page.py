"""What the report says of each pipeline. How it looks is in page.html and style.css."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined

from headrace import __version__
from headrace.cli.report.charts import Chart, rows_chart, seconds_chart
from headrace.cli.report.dependency_graph import DependencyGraph
from headrace.cli.report.profiles import Profile, profiles
from headrace.cli.wording import ago, counted, shortened, values_of, when
from headrace.cli.workspace import Workspace
from headrace.clients.postgres.connection import Cursor
from headrace.contracts.outcome import Outcome
from headrace.engine.health import Health
from headrace.settings import redact
from headrace.warehouse import overview, runs

_RUNS_SHOWN = 60
_REJECTS_SHOWN = 5
_TABLES_UNFOLDED = 40
"""Hundreds would bury the pipelines below them."""


@dataclass(frozen=True)
class Section:
    health: Health
    last_load: Outcome | None
    charts: list[Chart]
    profiles: list[Profile]
    samples: list[overview.Reject]

    @property
    def source(self) -> str:
        spec, ledger = self.health.spec, self.health.ledger
        kind = type(spec.source).__name__ if spec else ""
        return (ledger and ledger.last_load.location) or getattr(spec and spec.source, "table", None) or kind

    @property
    def declared_checks(self) -> list[str]:
        return [each.name for each in self.health.spec.checks] if self.health.spec else []

    @property
    def checks(self) -> dict[str, int]:
        """The rows that each rule has set aside. A declared check is listed even if all rows pass it."""
        return self.health.rejects | {name: self.health.rejects.get(name, 0) for name in self.declared_checks}


def render(cursor: Cursor, healths: Sequence[Health], workspace: Workspace) -> str:
    graph = DependencyGraph.of(
        workspace.pipelines if workspace.in_project else [], [health.owner for health in healths]
    )
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        ago=ago, counted=counted, redact=redact, shortened=shortened, values=values_of, number="{:,}".format, when=when
    )
    return environment.get_template("page.html").render(
        title=workspace.project.root.name if workspace.in_project else "Warehouse",
        now=datetime.now(UTC),
        version=__version__,
        graph=graph,
        tables_unfolded=_TABLES_UNFOLDED,
        sections={health.owner: _section(cursor, health) for health in healths},
        troubled=[health.name for health in healths if health.needs_attention],
        not_run=[health.name for health in healths if not health.last_success],
    )


def _section(cursor: Cursor, health: Health) -> Section:
    history = runs.history(cursor, health.owner)
    loads = [run for run in history if run[1].changed]
    # A pipeline that is broken fails every minute, which would push its loads out of the chart.
    shown: list[tuple[datetime, Outcome]] = []
    for changed, streak in groupby(history, lambda run: run[1].changed):
        shown += list(streak)[0 if changed else -1 :]
    charts = [rows_chart(loads[-_RUNS_SHOWN:]), seconds_chart(shown[-_RUNS_SHOWN:])]
    return Section(
        health,
        loads[-1][1] if loads else None,
        [chart for chart in charts if chart.marks] if loads else [],
        profiles(cursor, loads, health.ledger) if health.ledger else [],
        overview.reject_samples(cursor, health.ledgers, _REJECTS_SHOWN) if health.rejected else [],
    )
