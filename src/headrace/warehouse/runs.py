"""Each pipeline's present state, and a bounded history of its runs."""

import json
from dataclasses import asdict
from datetime import datetime
from typing import NamedTuple

from headrace.clients.postgres.connection import Cursor, one
from headrace.contracts.ledger import Owner
from headrace.contracts.outcome import Outcome

KEPT_LOADS = 500
KEPT_FAILURES = 100
# These records are written twice a minute and are not worth a wait for the disk. A load's own commit always waits.
NO_WAIT = "SET LOCAL synchronous_commit = off;"


class RunStatus(NamedTuple):
    running: bool
    """Stays true after a run is killed."""
    waiting: str
    """Why the last run skipped the pipeline, if it did."""
    destination: str | None
    first_attempt: datetime
    last_attempt: datetime | None
    last_success: datetime | None
    last_change: datetime | None
    error: str
    """Empty unless the last run that ended failed."""
    way_on: str


def status(cursor: Cursor, owner: Owner) -> RunStatus | None:
    cursor.execute(
        f"SELECT {', '.join(RunStatus._fields)} FROM headrace.pipelines WHERE (name, adhoc) = (%s, %s)", owner
    )
    row = cursor.fetchone()
    return RunStatus._make(row) if row else None


def only_held(cursor: Cursor, owner: Owner) -> bool:
    """Whether the last run in the history failed only because some parts are held."""
    last = "SELECT outcome->'only_held' FROM headrace.runs WHERE (pipeline, adhoc) = (%s, %s) ORDER BY id DESC LIMIT 1"
    return bool(one(cursor, last, owner))


def record_start(cursor: Cursor, owner: Owner, destination: str, started: datetime) -> None:
    cursor.execute(
        NO_WAIT
        + """
        INSERT INTO headrace.pipelines (name, adhoc, destination, running, first_attempt, last_attempt)
        VALUES (%s, %s, %s, true, %s, %s)
        ON CONFLICT (name, adhoc) DO UPDATE
        SET destination = excluded.destination, running = true, waiting = '', last_attempt = excluded.last_attempt
        """,
        [*owner, destination, started, started],
    )


def record_waiting(cursor: Cursor, owner: Owner, reason: str) -> None:
    """Record why the pipeline was skipped. An empty `reason` means that nothing blocks it."""
    cursor.execute(
        NO_WAIT
        + """
        INSERT INTO headrace.pipelines (name, adhoc, first_attempt, waiting) VALUES (%s, %s, now(), %s)
        ON CONFLICT (name, adhoc) DO UPDATE SET running = false, waiting = excluded.waiting
        """,
        [*owner, reason],
    )


def record_end(cursor: Cursor, owner: Owner, outcome: Outcome, started: datetime) -> None:
    """Record a run's outcome. A run that changed nothing and did not fail is not added to the history."""
    values = {
        **owner._asdict(),
        "started": started,
        "ok": outcome.ok,
        "changed": outcome.changed,
        "rows_differ": outcome.changed and outcome.rows_differ,
        "error": outcome.error,
        "way_on": outcome.way_on,
        "outcome": json.dumps(asdict(outcome), ensure_ascii=False),
        "kept": KEPT_LOADS if outcome.changed else KEPT_FAILURES,
    }
    state = """
        INSERT INTO headrace.pipelines (name, adhoc, first_attempt) VALUES (%(name)s, %(adhoc)s, %(started)s)
        ON CONFLICT DO NOTHING;
        UPDATE headrace.pipelines SET
            running = false,
            last_attempt = %(started)s,
            last_success = CASE WHEN %(ok)s THEN clock_timestamp() ELSE last_success END,
            last_change = CASE WHEN %(rows_differ)s THEN clock_timestamp() ELSE last_change END,
            error = %(error)s, way_on = %(way_on)s
        WHERE (name, adhoc) = (%(name)s, %(adhoc)s);
    """
    history = """
        INSERT INTO headrace.runs (pipeline, adhoc, started_at, changed, outcome)
        VALUES (%(name)s, %(adhoc)s, %(started)s, %(changed)s, %(outcome)s);
        DELETE FROM headrace.runs WHERE id IN (
            SELECT id FROM headrace.runs WHERE (pipeline, adhoc, changed) = (%(name)s, %(adhoc)s, %(changed)s)
            ORDER BY id DESC OFFSET %(kept)s);
    """
    cursor.execute(NO_WAIT + state + (history if outcome.changed or not outcome.ok else ""), values)


def forget_profiles(cursor: Cursor, owner: Owner, columns: list[str]) -> None:
    """Delete these columns' profiles from the history, since a profile holds the lowest and highest value."""
    cursor.execute(
        "UPDATE headrace.runs SET outcome = jsonb_set(outcome, '{profile}', jsonb_path_query_array("
        " outcome, '$.profile[*] ? (!(@.name == $columns[*]))', jsonb_build_object('columns', %s::text[])))"
        " WHERE (pipeline, adhoc) = (%s, %s)",
        [columns, *owner],
    )


def history(cursor: Cursor, owner: Owner) -> list[tuple[datetime, Outcome]]:
    """The kept runs that loaded or failed, oldest first, without their `tables`."""
    cursor.execute(
        "SELECT started_at, outcome - 'tables' FROM headrace.runs WHERE (pipeline, adhoc) = (%s, %s) ORDER BY id", owner
    )
    return [(started, Outcome(**outcome)) for started, outcome in cursor.fetchall()]
