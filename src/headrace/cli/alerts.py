"""Alerting ALERT_URL when a pipeline fails or goes stale, or one more of its tables is held, and when it recovers.

The alert state is kept in a file, since the warehouse may be what is down.
"""

import json
import logging
import os
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from headrace.cli.wording import are_held
from headrace.contracts.outcome import Outcome
from headrace.contracts.parts import digest
from headrace.engine.connection_limits import Limits
from headrace.engine.held_tables import own_error
from headrace.engine.history import is_stale
from headrace.engine.interrupts import stopping
from headrace.errors import HeadraceError, NoConnectionFree
from headrace.pipeline.spec import Spec
from headrace.settings import redact
from headrace.system.extras import import_extra
from headrace.system.locks import locked
from headrace.system.project import Project
from headrace.warehouse.access import open_warehouse
from headrace.warehouse.runs import status

_KEPT_UNSENT = 20
_LONGEST_ERROR = 1000
_TABLES_NAMED = 30
_TABLE_ERRORS_SHOWN = 3
_TIMEOUT_SECONDS = 30
_SECONDS_BETWEEN_RUNS = 60


@dataclass
class _PipelineState:
    """A pipeline's last known state."""

    error: str = ""
    as_of: float = 0.0
    """When the run that gave `error` began."""
    stale: bool = False
    held: list[str] = field(default_factory=list)
    """Its tables that are held."""

    @property
    def is_unhealthy(self) -> bool:
        return bool(self.error) or self.stale

    def is_news(self, before: "_PipelineState") -> bool:
        """One table may be held for weeks, which must not hide that another is."""
        return self.is_unhealthy != before.is_unhealthy or not set(self.held) <= set(before.held)


@dataclass
class _Alert:
    title: str
    body: str
    kind: str
    reached: list[str] = field(default_factory=list)
    """A digest of each URL that has received the alert, so that retries for one cause no repeats at the others."""


def send_alerts(project: Project, specs: Sequence[Spec], outcomes: Sequence[Outcome], started: float) -> None:
    """Send alerts for the run that began at `started`. Raises if one cannot be sent, and a later run retries it."""
    if not (urls := os.environ.get("ALERT_URL", "").strip()):
        return
    # Outcomes are sent at once. The staleness check may wait for a connection, until the next run is due.
    has_given_up_waiting = stopping.is_set() or any(outcome.never_connected for outcome in outcomes)
    limits = Limits(project, timeout=0 if has_given_up_waiting else _SECONDS_BETWEEN_RUNS)
    while (refusal := _update_and_send(project, specs, outcomes, started, urls)) and limits.may_wait(refusal):
        limits.wait()


def _update_and_send(
    project: Project, specs: Sequence[Spec], outcomes: Sequence[Outcome], started: float, urls: str
) -> NoConnectionFree | None:
    """Update the state and send alerts. Returns the error if a connection limit prevented the staleness check."""
    file = project.folder("alerts") / "state.json"
    with locked(file.with_name("lock")):
        known, unsent = _read(file)
        known = {spec.name: known.get(spec.name, _PipelineState()) for spec in specs}
        before = {name: replace(each) for name, each in known.items()}
        _note_outcomes(known, outcomes, started)
        refusal = _note_staleness(known, project, specs)
        changed = {name: now for name, now in known.items() if now.is_news(before[name])}
        unsent = [*unsent, *([_alert(project, changed)] if changed else [])][-_KEPT_UNSENT:]
        try:
            if unsent:
                with _without_netrc():
                    _send(unsent, urls)
                unsent = []
        finally:
            _write(file, known, unsent)
    return refusal


def _note_outcomes(known: Mapping[str, _PipelineState], outcomes: Sequence[Outcome], started: float) -> None:
    for outcome in outcomes:
        pipeline = known.get(outcome.pipeline)
        # A slow run may end after later ones, and its outcome is then outdated.
        if pipeline and outcome.state != "locked" and not started < pipeline.as_of <= time.time():
            # The newly held come first. A run that was not due, or failed as a whole, tells nothing of the tables.
            held = sorted((each for each in outcome.tables if each.error), key=lambda t: t.pipeline in pipeline.held)
            if held or outcome.ok:
                pipeline.held = [each.pipeline for each in held]
            pipeline.error, pipeline.as_of = "" if outcome.ok else _error_of(outcome, held), started


def _error_of(outcome: Outcome, held: Sequence[Outcome]) -> str:
    own = own_error(outcome.error, {each.pipeline: each.error for each in held})
    lines = [are_held([each.pipeline for each in held], _TABLES_NAMED)]
    lines += [f"{each.pipeline}: {each.error[-_LONGEST_ERROR:]} {each.way_on}" for each in held[:_TABLE_ERRORS_SHOWN]]
    lines.append(f"{own[-_LONGEST_ERROR:]} {outcome.way_on if own else ''} {outcome.effect}")
    return "\n".join(map(str.strip, lines)).strip()


def _note_staleness(
    known: Mapping[str, _PipelineState], project: Project, specs: Sequence[Spec]
) -> NoConnectionFree | None:
    if watched := [spec for spec in specs if spec.stale_after or known[spec.name].stale]:
        try:
            with open_warehouse(project) as cursor:
                for spec in watched:
                    known[spec.name].stale = is_stale(spec, status(cursor, spec.owner))
        except HeadraceError as error:
            return error if isinstance(error, NoConnectionFree) else None
    return None


def _alert(project: Project, changed: Mapping[str, _PipelineState]) -> _Alert:
    news = {
        name: f"{name} is failing" if now.error else f"{name} is stale" if now.stale else f"{name} has recovered"
        for name, now in changed.items()
    }
    paragraphs = [
        f"{news[name]}. {now.error or 'It has had no good run within its stale_after.' * now.stale}".strip()
        for name, now in changed.items()
    ]
    paragraphs.append(f"Seen at {time.strftime('%Y-%m-%d %H:%M %Z')} in {project.root} on {socket.gethostname()}.")
    kind = "failure" if any(now.is_unhealthy for now in changed.values()) else "success"
    return _Alert(f"Headrace: {', '.join(news.values())}", redact("\n\n".join(paragraphs)), kind)


def _send(alerts: Sequence[_Alert], urls: str) -> None:
    apprise = import_extra("apprise", "alerts")
    logging.getLogger("apprise").disabled = True  # it would print the URLs, which hold the passwords
    services = apprise.Apprise()
    are_valid, failed = services.add(urls), []
    for service in services:
        address, one = digest(service.url()), apprise.Apprise(service)
        for alert in (alert for alert in alerts if address not in alert.reached):
            if not one.notify(alert.body, alert.title, alert.kind, body_format="text", timeout=_TIMEOUT_SECONDS):
                failed.append(str(service.service_name))
                break
            alert.reached.append(address)
    if not are_valid:
        raise HeadraceError("ALERT_URL is not a list of Apprise URLs.", "Fix it, and the alert will be sent.")
    if failed:
        raise HeadraceError(
            f"An alert did not reach ALERT_URL ({', '.join(failed)}).", "Check that URL. The next run tries again."
        )


@contextmanager
def _without_netrc() -> Iterator[None]:
    """Hide ~/.netrc, whose `default` login Apprise would send to any host through requests."""
    before, os.environ["NETRC"] = os.environ.get("NETRC"), os.devnull
    try:
        yield
    finally:
        if before is None:
            del os.environ["NETRC"]
        else:
            os.environ["NETRC"] = before


def _read(file: Path) -> tuple[dict[str, _PipelineState], list[_Alert]]:
    try:
        state = json.loads(file.read_bytes())
    except (FileNotFoundError, ValueError):  # a power cut can leave it empty
        return {}, []
    return {name: _PipelineState(**each) for name, each in state["known"].items()}, [
        _Alert(**a) for a in state["unsent"]
    ]


def _write(file: Path, known: Mapping[str, _PipelineState], unsent: Sequence[_Alert]) -> None:
    new = file.with_suffix(".new")
    new.write_text(json.dumps({"known": known, "unsent": unsent}, default=asdict))
    new.replace(file)
