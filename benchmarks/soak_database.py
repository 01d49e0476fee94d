"""A long trial of a whole database's mirror: random runs and kills, under pgbench and a stream of migrations.

python benchmarks/soak_database.py [--runs 200] [--kills 50] [--pooler] [--rate 500] [--seed 1]

Each transaction of pgbench adds one amount to four tables, so their sums differ in a mirror that mixes two moments.
Headrace reads as a role that has only SELECT and three connections. At the end the writers stop, and one more run must
make the mirror equal to the source. Runs that fail are counted. The exit status is 1 if the mirror was ever wrong.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import contents
from harness import Bench, kill_run

from support.postgres import PASSWORD
from support.project import Folder, wait_until

SUMS = """
    SELECT (SELECT sum(abalance) FROM app.pgbench_accounts), (SELECT sum(tbalance) FROM app.pgbench_tellers),
        (SELECT sum(bbalance) FROM app.pgbench_branches), (SELECT coalesce(sum(delta), 0) FROM app.pgbench_history)
"""
TRANSACTIONS = "SELECT count(*) FROM {}.pgbench_history"
SETUP = f"""
    CREATE TABLE queue (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, task text);
    CREATE TABLE settings AS SELECT n AS id, md5(n::text) AS value FROM generate_series(1, 2000) n;
    ALTER TABLE settings ADD PRIMARY KEY (id);
    CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}' CONNECTION LIMIT 3;
    GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader;
    ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader
"""
REFILL = "INSERT INTO queue (task) SELECT md5(random()::text) FROM generate_series(1, 200)"


def migrations(chance):
    """Endless steps: a kind of DDL and its statement. Names come back, with other objects behind them."""
    present = set()
    while True:
        yield "TRUNCATE", "TRUNCATE queue"
        number, luck = chance.randrange(4), chance.random()
        if luck < 0.15:
            present ^= {column := f"extra_{number}"}
            if column in present:
                yield "ADD COLUMN", f"ALTER TABLE settings ADD {column} int DEFAULT {chance.randrange(100)}"
            else:
                yield "DROP COLUMN", f"ALTER TABLE settings DROP {column}"
        elif luck < 0.3:
            present ^= {table := f"scratch_{number}"}
            if table in present:
                yield "CREATE TABLE", f"CREATE TABLE {table} AS SELECT n, random() FROM generate_series(1, 100) n"
            else:
                yield "DROP TABLE", f"DROP TABLE {table}"


@contextmanager
def migrating(source, seed):
    """Yields the seconds that each statement took, by its kind. That is its wait, and a few milliseconds of work."""
    seconds, stop, chance = defaultdict(list), threading.Event(), random.Random(seed)

    def migrate():
        with closing(source.connect()) as connection:
            cursor = connection.cursor()
            for kind, statement in migrations(chance):
                started = time.monotonic()
                cursor.execute(statement)
                seconds[kind].append(time.monotonic() - started)
                if kind == "TRUNCATE":
                    if chance.random() < 0.5:  # so that some snapshots find the queue empty
                        connection.commit()
                    cursor.execute(REFILL)
                connection.commit()
                if stop.wait(chance.uniform(0.05, 0.25)):
                    return

    with ThreadPoolExecutor(1) as pool:
        thread = pool.submit(migrate)
        try:
            yield seconds
        finally:
            stop.set()
            thread.result()


@contextmanager
def under_pgbench(source, rate):
    command = [source.server.programs / "pgbench", "-n", "-c", "2", "-R", str(rate), "-T", "1000000", source.url]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            yield
            if process.poll() is not None:
                sys.exit("pgbench ended before the soak did.")
        finally:
            process.terminate()
    wait_until(lambda: not source.rows("SELECT FROM pg_stat_activity WHERE application_name = 'pgbench'"))


def run(project):
    """Gives why the run failed, or nothing. Numbers are left out, so that like reasons are counted together."""
    result = project.cli("run", "--json")
    if not result.returncode:
        return ""
    try:
        [outcome] = json.loads(result.stdout)["pipelines"]
    except ValueError:
        return f"exit status {result.returncode}: {result.stderr.strip()[-500:]}"
    return re.sub(r"\d+", "N", outcome["error"]) or f"exit status {result.returncode}"


def soak(bench, runs, kills, pooler, rate, seed):
    """Gives the counts of what happened, those of the mirror's faults, and the times of the DDL."""
    server, source, warehouse = bench.server, bench.source, bench.server.create_database()
    subprocess.run([server.programs / "pgbench", "-i", "-q", source.url], check=True, capture_output=True)
    source.execute(SETUP)
    reader = server.url(source.name, "reader", server.pooler("default_pool_size = 3") if pooler else None)
    os.environ.update(SOURCE_URL=reader, WAREHOUSE_URL=warehouse.url)
    project = Folder(bench.folder / "project")
    project.declare("class App(Pipeline):\n    source, into = Database(tables='public.*'), Schema('app')\n")
    chance, seen, faults = random.Random(seed), Counter(), Counter()
    events = ["run"] * (runs - 1) + ["kill"] * kills
    chance.shuffle(events)
    events.insert(0, "run")  # the first load, which also tells how long a run takes
    with under_pgbench(source, rate), migrating(source, seed) as ddl_seconds:
        for event in events:
            if event == "run":
                committed, started = source.value(TRANSACTIONS.format("public")), time.monotonic()
                failure = run(project)
                length = time.monotonic() - started
                seen[f"runs that failed: {failure}" if failure else "runs that succeeded"] += 1
                if not warehouse.value("SELECT to_regclass('app.pgbench_history')"):
                    sys.exit(f"The first run made no mirror. {failure}")
                if not failure and warehouse.value(TRANSACTIONS.format("app")) < committed:
                    faults["runs that succeeded without a transaction that had committed before them"] += 1
            elif kill_run(project, length * chance.uniform(0.1, 1)):
                seen["kills"] += 1
            else:
                seen["runs that ended before their kill"] += 1
                events.append("kill")
            if len(set(warehouse.rows(SUMS)[0])) == 1:
                seen["comparisons in which the four sums agreed"] += 1
            else:
                faults[f"{event}s after which the four sums differed"] += 1
    seen["transactions of pgbench"] = source.value(TRANSACTIONS.format("public"))
    if failure := run(project):
        faults[f"last run, on a quiet source, that failed: {failure}"] += 1
    else:
        expected = contents.digests(source, source, "public")
        differing = contents.differing(expected, contents.digests(source, warehouse, "app"))
        differing += [table for table in expected if source.types(table) != warehouse.types(f"app.{table}")]
        faults.update(f"table that differs at the end: {table}" for table in set(differing))
        seen["tables equal to the source's at the end"] = len(expected.keys() - differing)
    return seen, faults, ddl_seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--pooler", action="store_true", help="read through PgBouncer in transaction mode")
    parser.add_argument("--rate", type=int, default=500, help="pgbench's transactions a second")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with Bench() as bench:
        print(bench.hardware())
        seen, faults, ddl_seconds = soak(bench, **vars(arguments))
    for what, count in sorted(seen.items()):
        print(f"{count:,} {what}")
    for kind, seconds in sorted(ddl_seconds.items()):
        print(f"{len(seconds):,} times {kind}, which waited at most {max(seconds):.2f} s")
    for what, count in sorted(faults.items()):
        print(f"FAULT: {count:,} {what}")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
