import os
import re
import time
from datetime import UTC, datetime, timedelta

import pytest

from headrace import HeadraceError
from headrace.pipeline.schedule import Schedule
from support.project import REPOSITORY

MINUTE = timedelta(minutes=1)


@pytest.fixture
def berlin(environment):
    before = os.environ.get("TZ")
    os.environ["TZ"] = "CET-1CEST,M3.5.0,M10.5.0/3"
    time.tzset()
    yield
    del os.environ["TZ"]
    os.environ.update({"TZ": before} if before else {})
    time.tzset()


def runs(schedule, first, days, asleep=lambda now: False):
    """The local times at which a cron that ticks every minute runs it, after a run at `first`."""
    last = now = datetime.fromisoformat(first).astimezone(UTC)
    end, found = now + timedelta(days=days), []
    while (now := now + MINUTE) <= end:
        if not asleep(now.astimezone()) and schedule.next_after(last) <= now:
            last = now
            found.append(f"{now.astimezone():%d %H:%M %Z}")
    return found


def test_at_keeps_to_the_wall_clock_when_the_clocks_change(berlin):
    assert runs(Schedule.of(None, "06:00"), "2031-03-29 05:00", 2) == ["29 06:00 CET", "30 06:00 CEST", "31 06:00 CEST"]


def test_a_time_that_the_clocks_skip_runs_once_that_day(berlin):
    assert runs(Schedule.of(None, "02:30"), "2031-03-29 12:00", 2) == ["30 03:30 CEST", "31 02:30 CEST"]


def test_a_time_that_the_clocks_repeat_runs_once_that_day(berlin):
    assert runs(Schedule.of(None, "02:30"), "2031-10-25 12:00", 2) == ["26 02:30 CEST", "27 02:30 CET"]


def test_missed_ticks_are_made_up_for_once(berlin):
    found = runs(Schedule.of(None, "06:00"), "2031-01-01 06:00", 4, asleep=lambda now: (now.day, now.hour) < (4, 9))
    assert found == ["04 09:00 CET", "05 06:00 CET"]


def test_at_with_every_skips_days(berlin):
    assert runs(Schedule.of("2d", "06:00"), "2031-01-01 06:00", 4) == ["03 06:00 CET", "05 06:00 CET"]


def test_every_loses_no_tick_to_cron_s_drift():
    last = datetime(2031, 1, 1, 6, 0, 2, tzinfo=UTC)
    due = Schedule.of("5m", None).next_after(last)
    assert last + 4 * MINUTE < due <= last + 5 * MINUTE - timedelta(seconds=2)


@pytest.mark.parametrize(
    ("every", "at", "words"),
    [(None, "6am", 'like "06:00"'), (None, "24:00", 'like "06:00"'), ("2h", "06:00", "whole days"), ("x", None, "15m")],
)
def test_a_wrong_schedule_is_refused(every, at, words):
    with pytest.raises(HeadraceError, match=words):
        Schedule.of(every, at)


def state(project, *arguments):
    result = project.cli("run", *arguments)
    return result.returncode, re.split(r"  +", result.stdout.splitlines()[-1])[1]


HOURLY = 'class A(Pipeline):\n    source = Files("a.csv")\n    into = Table("a")\n    every = "1h"\n'


def test_a_pipeline_waits_until_it_is_due_unless_it_is_named(project, warehouse):
    project.declare(HOURLY)
    project.write("a.csv", "id\n1\n")
    assert state(project) == (0, "loaded")
    project.write("a.csv", "id\n2\n")
    assert state(project) == (0, "not due")
    assert state(project, "a") == (0, "loaded")
    project.write("a.csv", "id\n3\n")
    warehouse.execute("UPDATE headrace.pipelines SET last_attempt = now() - interval '1 hour'")
    assert state(project) == (0, "loaded")
    assert warehouse.column("SELECT id FROM a") == [3]


def test_a_failed_pipeline_stays_failed_while_it_is_not_due(project, warehouse):
    project.declare(HOURLY)
    assert state(project) == (1, "failed")
    project.write("a.csv", "id\n1\n")
    result = project.cli("run")
    assert result.returncode == 1
    assert "There is no file" in result.stderr
    assert "It is due at" in result.stdout
    assert state(project, "a") == (0, "loaded")


@pytest.mark.parametrize(("error", "expected", "calls"), [("TransientError", 0, 2), ("HeadraceError", 1, 1)])
def test_only_faults_that_may_pass_are_retried(project, error, expected, calls):
    project.write("a.csv", "id\n1\n")
    project.declare(f"""
        def flaky(rows):
            with open("calls", "a") as calls:
                calls.write("x")
                if calls.tell() == 1:
                    raise {error}("Not now.")
            return rows

        class A(Pipeline):
            source = Files("a.csv")
            transform = flaky
            into = Table("a")
            retries = 3
    """)
    assert state(project)[0] == expected
    assert len((project.root / "calls").read_text()) == calls


def test_a_timeout_ends_a_wait_for_the_source_and_spares_the_other_pipelines(project, warehouse):
    project.write("b.csv", "id\n1\n")
    project.declare("""
        class A(Pipeline):
            source = Database(query="SELECT 1 AS id FROM pg_sleep(600)", connection="warehouse")
            into = Table("a")
            timeout = "1s"
            retries = 3

        class B(Pipeline):
            source = Files("b.csv")
            into = Table("b")
    """)
    result = project.cli("run")
    assert result.returncode == 1
    assert "longer than its timeout of 1 s" in result.stderr
    assert warehouse.column("SELECT id FROM b") == [1]


def test_the_manual_s_example_loads_once_a_day(project):
    project.write("inbox/orders-1.csv", "id\n1\n")
    project.write(
        "etl_pipeline.py", re.search(r"(?s)```python\n(.*?)```", (REPOSITORY / "docs/operating.md").read_text())[1]
    )
    assert [state(project), state(project)] == [(0, "loaded"), (0, "not due")]
