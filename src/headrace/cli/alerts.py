"""Telling ALERT_URL, once, when a pipeline gets into trouble, and once when it is out of it.

What was told is kept in a file, not in the warehouse, since that may be what is down.
"""

import json
import logging
import os
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from headrace.contracts.outcome import Outcome
from headrace.contracts.parts import digest
from headrace.engine.connection_limits import Limits
from headrace.engine.health import is_stale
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
_PATIENCE_SECONDS = 30
_SECONDS_BETWEEN_RUNS = 60


@dataclass
class _Known:
    """The latest that is known of a pipeline."""

    error: str = ""
    as_of: float = 0.0
    """When the run that gave `error` began."""
    stale: bool = False

    @property
    def is_troubled(self) -> bool:
        return bool(self.error) or self.stale


@dataclass
class _Alert:
    title: str
    body: str
    kind: str
    reached: list[str] = field(default_factory=list)
    """A digest of each address that has it, so that one that is down causes no repeats at the others."""


def tell_changes(project: Project, specs: Sequence[Spec], outcomes: Sequence[Outcome], started: float) -> None:
    """After the run that began at `started`. If an alert cannot be sent, this raises, and a later run sends it."""
    if not (urls := os.environ.get("ALERT_URL", "").strip()):
        return
    # What is known is sent at once. Staleness may wait for a connection, until the next run takes over.
    has_given_up_waiting = stopping.is_set() or any(outcome.never_connected for outcome in outcomes)
    limits = Limits(project, patience=0 if has_given_up_waiting else _SECONDS_BETWEEN_RUNS)
    while (refusal := _tell(project, specs, outcomes, started, urls)) and limits.may_wait(refusal):
        limits.wait()


def _tell(
    project: Project, specs: Sequence[Spec], outcomes: Sequence[Outcome], started: float, urls: str
) -> NoConnectionFree | None:
    """Returns the refusal, if a limit of connections kept it from looking for stale pipelines."""
    file = project.folder("alerts") / "state.json"
    with locked(file.with_name("lock")):
        known, unsent = _read(file)
        known = {spec.name: known.get(spec.name, _Known()) for spec in specs}
        were_troubled = {name for name in known if known[name].is_troubled}
        _note_outcomes(known, outcomes, started)
        refusal = _note_staleness(known, project, specs)
        changed = {name: now for name, now in known.items() if now.is_troubled != (name in were_troubled)}
        unsent = [*unsent, *([_alert(project, changed)] if changed else [])][-_KEPT_UNSENT:]
        try:
            if unsent:
                with _without_netrc():
                    _send(unsent, urls)
                unsent = []
        finally:
            _write(file, known, unsent)
    return refusal


def _note_outcomes(known: Mapping[str, _Known], outcomes: Sequence[Outcome], started: float) -> None:
    for outcome in outcomes:
        pipeline = known.get(outcome.pipeline)
        # A slow run ends after later ones, and its news is then old.
        if pipeline and outcome.state != "locked" and not started < pipeline.as_of <= time.time():
            error = f"{outcome.error[-_LONGEST_ERROR:]} {outcome.way_on} {outcome.effect}".strip()
            pipeline.error, pipeline.as_of = "" if outcome.ok else error, started


def _note_staleness(known: Mapping[str, _Known], project: Project, specs: Sequence[Spec]) -> NoConnectionFree | None:
    if watched := [spec for spec in specs if spec.stale_after or known[spec.name].stale]:
        try:
            with open_warehouse(project) as cursor:
                for spec in watched:
                    known[spec.name].stale = is_stale(spec, status(cursor, spec.owner))
        except HeadraceError as error:
            return error if isinstance(error, NoConnectionFree) else None
    return None


def _alert(project: Project, changed: Mapping[str, _Known]) -> _Alert:
    news = {
        name: f"{name} is failing" if now.error else f"{name} is stale" if now.stale else f"{name} has recovered"
        for name, now in changed.items()
    }
    paragraphs = [
        f"{news[name]}. {now.error or 'It has had no good run within its stale_after.' * now.stale}".strip()
        for name, now in changed.items()
    ]
    paragraphs.append(f"Seen at {time.strftime('%Y-%m-%d %H:%M %Z')} in {project.root} on {socket.gethostname()}.")
    kind = "failure" if any(now.is_troubled for now in changed.values()) else "success"
    return _Alert(f"Headrace: {', '.join(news.values())}", redact("\n\n".join(paragraphs)), kind)


def _send(alerts: Sequence[_Alert], urls: str) -> None:
    apprise = import_extra("apprise", "alerts")
    logging.getLogger("apprise").disabled = True  # it would print the URLs, which hold the passwords
    services = apprise.Apprise()
    are_valid, failed = services.add(urls), []
    for service in services:
        address, one = digest(service.url()), apprise.Apprise(service)
        for alert in (alert for alert in alerts if address not in alert.reached):
            if not one.notify(alert.body, alert.title, alert.kind, body_format="text", timeout=_PATIENCE_SECONDS):
                failed.append(str(service.service_name))
                break
            alert.reached.append(address)
    if not are_valid:
        raise HeadraceError("ALERT_URL is not a list of Apprise URLs.", "Mend it, and the alert will be sent.")
    if failed:
        raise HeadraceError(
            f"An alert did not reach ALERT_URL ({', '.join(failed)}).", "Check that URL. The next run tries again."
        )


@contextmanager
def _without_netrc() -> Iterator[None]:
    """Apprise calls requests, which would send the `default` login of ~/.netrc to any host."""
    before, os.environ["NETRC"] = os.environ.get("NETRC"), os.devnull
    try:
        yield
    finally:
        if before is None:
            del os.environ["NETRC"]
        else:
            os.environ["NETRC"] = before


def _read(file: Path) -> tuple[dict[str, _Known], list[_Alert]]:
    try:
        state = json.loads(file.read_bytes())
    except (FileNotFoundError, ValueError):  # a power cut can leave it empty
        return {}, []
    return {name: _Known(**each) for name, each in state["known"].items()}, [_Alert(**a) for a in state["unsent"]]


def _write(file: Path, known: Mapping[str, _Known], unsent: Sequence[_Alert]) -> None:
    new = file.with_suffix(".new")
    new.write_text(json.dumps({"known": known, "unsent": unsent}, default=asdict))
    new.replace(file)
