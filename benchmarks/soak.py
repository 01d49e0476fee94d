"""A long trial of the mirror: random runs and kills, with a writer on the source all the while.

python benchmarks/soak.py [--runs 1000] [--kills 200] [--seed 1]

Every transaction of the writer keeps the sum of `balance` at zero, so a table that mixes two moments shows it.
After each run the writer pauses with its transactions still open, and the mirror, brought up to date, must equal the
source. After each kill the mirror must be a state that the source has had.
"""

import argparse
import os
import random
import sys
import threading
import time
from collections import Counter
from contextlib import suppress

import psycopg2
from harness import Bench, kill_run

from headrace import Database
from support.project import Folder

CONTENT = "SELECT count(*), coalesce(sum(balance), 0), sum(hashtext(ROW(pair, balance, note)::text)) FROM t"
WRITES = [
    "INSERT INTO t (pair, balance, note) SELECT {n}, sign * {n}, repeat('x', {n} % 90)"
    " FROM unnest('{{1,-1,1,-1}}'::int[]) sign",
    "UPDATE t SET balance = balance + sign(balance) WHERE pair = {n}",
    "UPDATE t SET note = md5(random()::text) WHERE pair BETWEEN {n} AND {n} + 9",
    "DELETE FROM t WHERE pair = {n}",
]
UPKEEP = [
    "VACUUM t",
    "VACUUM FREEZE t",
    "VACUUM FULL t",
    "ALTER TABLE t ADD extra int DEFAULT 1",
    "ALTER TABLE t DROP extra",
]
EDITS = ["DELETE FROM t WHERE pair < 99", "UPDATE t SET note = 'edited' WHERE pair = 500", "TRUNCATE t", "DROP TABLE t"]


class Writer(threading.Thread):
    """Writes in three sessions, whose transactions commit late or roll back."""

    def __init__(self, source, seed):
        super().__init__(daemon=True)
        self.source, self.random = source, random.Random(seed)
        self.turn = threading.Lock()
        self.commits = 0

    def run(self):
        sessions = [self.source.connect() for _ in range(3)]
        while True:
            time.sleep(0.004)
            with self.turn:
                self.step(sessions)

    def step(self, sessions):
        session, chance = self.random.choice(sessions), self.random.random()
        try:
            statement = self.random.choice(WRITES).format(n=self.random.randint(1, 5000))
            session.cursor().execute("SET LOCAL lock_timeout = 5;" + statement)
        except psycopg2.errors.LockNotAvailable:
            chance = 0
        if chance < 0.1:
            session.rollback()
        elif chance < 0.6:
            session.commit()
            self.commits += 1
        elif chance > 0.998:
            for each in sessions:
                each.commit()
            with suppress(psycopg2.errors.DuplicateColumn, psycopg2.errors.UndefinedColumn):
                self.source.execute(self.random.choice(UPKEEP))


def soak(bench, runs, kills, seed):
    source, warehouse, chance = bench.source, bench.server.create_database(), random.Random(seed)
    os.environ.update(SOURCE_URL=source.url, WAREHOUSE_URL=warehouse.url)
    source.execute(
        "CREATE TABLE t AS SELECT n AS pair, (n * sign)::numeric AS balance, 'first' AS note"
        " FROM generate_series(1, 5000) n, unnest('{1,-1}'::int[]) sign; CREATE INDEX ON t (pair)"
    )
    project = Folder(bench.folder / "project")
    project.declare("class T(Pipeline):\n    source, into = Database('t'), Table('t')\n")
    started = time.monotonic()
    project.cli("run")
    length = time.monotonic() - started
    writer, seen = Writer(source, seed), Counter()
    writer.start()
    events = ["run"] * runs + ["kill"] * kills
    chance.shuffle(events)
    for event in events:
        before = warehouse.rows(CONTENT)
        if event == "kill":
            was_killed = kill_run(project, length * chance.uniform(0.25, 0.95), "--allow-shrink")
            seen["kills" if was_killed else "runs that ended before their kill"] += 1
            if not was_killed:
                events.append("kill")
        else:
            if chance.random() < 0.05:
                warehouse.execute(chance.choice(EDITS))
                before, seen["edits of the mirror"] = None, seen["edits of the mirror"] + 1
            outcome = project.run(Database("t"), allow_shrink=True)
            seen["runs" if outcome.ok else f"runs that failed: {outcome.error}"] += 1
        if (before or event == "kill" or outcome.ok) and warehouse.rows(CONTENT)[0][1] != 0:
            sys.exit(f"After a {event} the mirror is no state of the source.")
        with writer.turn:
            project.load(Database("t"), allow_shrink=True)
            if warehouse.rows(CONTENT) != source.rows(CONTENT):
                sys.exit(f"After a {event} the next run did not make the mirror equal to the source.")
        seen["comparisons, all equal"] += 1
    writer.turn.acquire()
    return seen + Counter({"commits on the source": writer.commits})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    with Bench() as bench:
        print(bench.hardware())
        for what, count in sorted(soak(bench, **vars(parser.parse_args())).items()):
            print(f"{count:,} {what}")
