"""Headrace beside tuned dlt, Sling, pandas, pgcopydb, pg_dump and bare COPY. Prints tables in Markdown.

python benchmarks/run.py [JOB...] [--runs 3] [--scale 10] [--tools headrace,dlt] [--latency 20]
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import contents
import inputs
from harness import Bench, Figures
from tools import PEERS, Copy, Dlt, Headrace, Input, Pandas, Pgcopydb, PgDump, Sling, Tool

TOOLS = {
    "headrace": Headrace,
    "dlt": Dlt,
    "sling": Sling,
    "pandas": Pandas,
    "copy": Copy,
    "pgcopydb": Pgcopydb,
    "pg_dump": PgDump,
}
ORDERS = "id::bigint, upper(city), round(amount::numeric, 2), extract(epoch FROM ordered_at::timestamp)"


@dataclass(frozen=True)
class Job:
    input: Callable[[], Input]
    compared: str | None = None
    """The values on which the tools' tables must agree. A database is compared whole, with its source."""
    tools: tuple[str, ...] = ("headrace", "dlt")
    change: Callable[[int], object] | None = None
    """Then the figures are of the run after this, which is given the turn's number, and not of the first load."""
    needs_real_data: bool = False
    counts_traffic: bool = False


def jobs(bench, scale):
    folder, source, million = bench.folder, bench.source, int(1_000_000 * scale)
    narrow = cache(lambda: str(inputs.narrow_csv(source, folder / "narrow.csv", 2 * million)))
    products = cache(lambda: str(inputs.products_csv(folder / "products.csv", max(1, int(scale)))))
    orders = [inputs.orders_table(million)]
    application, small, mixed = inputs.application_tables(scale), inputs.small_tables(scale), inputs.mixed_tables(scale)

    def database(tables, kind="database"):
        inputs.create(source, tables)
        return Input(kind, "public")

    def changes(tables, **counts):
        return lambda turn: inputs.scatter_changes(source, tables, turn, **counts)

    def elsewhere(turn):
        bench.commit_elsewhere()

    def table(kind, *work):
        inputs.create(source, orders)
        return Input(kind, "orders", work)

    def replaced_file(turn):
        edit_every = None if turn % 2 else million // 1000
        return Input("file", str(inputs.narrow_csv(source, folder / "replaced.csv", million, edit_every)))

    def many_files():
        return Input("folder", str(inputs.small_files(source, folder / "inbox", int(120 * scale), 1700)))

    every = ("headrace", "dlt", "sling", "pandas", "copy")
    copiers, followers = ("headrace", "dlt", "sling", "pgcopydb", "pg_dump"), ("headrace", "dlt", "sling")
    return {
        "csv": Job(lambda: Input("file", narrow()), ORDERS, every),
        "products": Job(lambda: Input("file", products()), "id, brand, md5(keys)", every, needs_real_data=True),
        "table": Job(lambda: table("table"), ORDERS, every),
        "csv-work": Job(lambda: Input("file", narrow(), ("amount", "city")), ORDERS + ", doubled::numeric(14, 2)"),
        "products-work": Job(
            lambda: Input("file", products(), ("prices.amountMax", "brand")),
            "id, brand, doubled::numeric(14, 2)",
            needs_real_data=True,
        ),
        "table-work": Job(lambda: table("table", "amount", "city"), ORDERS + ", doubled::numeric(14, 2)"),
        "categories": Job(
            lambda: Input("folder", str(inputs.category_files(folder / "categories"))), "link", needs_real_data=True
        ),
        "table-changes": Job(
            lambda: table("table"), ORDERS, change=changes(orders, updates=400, deletes=300, inserts=300)
        ),
        "file-replaced": Job(lambda: replaced_file(1), ORDERS + ", quantity::int", change=replaced_file),
        "table-idle": Job(lambda: table("cursor"), ORDERS, followers, change=elsewhere),
        "folder-idle": Job(many_files, ORDERS, change=lambda turn: None),
        "database": Job(lambda: database(application), tools=copiers),
        "database-changes": Job(
            lambda: database(application), change=changes(application[:5], updates=160, deletes=20, inserts=20)
        ),
        "database-idle": Job(lambda: database(application, "database-cursor"), tools=followers, change=elsewhere),
        "small-tables": Job(lambda: database(small), tools=copiers, counts_traffic=True),
        "small-tables-changes": Job(lambda: database(small), change=changes(small, updates=1), counts_traffic=True),
        "small-tables-idle": Job(
            lambda: database(small, "database-cursor"), tools=followers, change=elsewhere, counts_traffic=True
        ),
        "mixed": Job(lambda: database(mixed), tools=copiers),
        "mixed-changes": Job(lambda: database(mixed), change=changes(mixed, updates=101, deletes=12, inserts=12)),
    }


def trial(bench, job, names, runs, python, observe=Tool.run):
    """For each tool, what `observe` gives of each of its interleaved runs."""
    bench.empty_source()
    job_input = job.input()
    time.sleep(0.1)
    results = {name: [] for name in names}
    tools = {}
    for turn in range(runs):
        if job.change and not tools:
            tools = {name: TOOLS[name](bench, python) for name in names}
            for tool in tools.values():
                tool.run(job_input)
                tool.warehouse.execute("VACUUM ANALYZE")  # or autovacuum would do it during someone's turn
        if job.change:
            job.change(turn)
        found = {}
        for name in names:
            tool = tools.get(name) or TOOLS[name](bench, python)
            results[name].append(observe(tool, job_input))
            found[name] = digests(bench, job, tool)
            if job_input.is_database and name == "headrace":
                keys = contents.primary_keys(tool.warehouse, tool.schema)
                require_same("primary keys", {"source": contents.primary_keys(bench.source, "public"), name: keys})
            tool.warehouse.execute("VACUUM ANALYZE") if job.change else tool.close()
        if job_input.is_database:  # only now, as reading the changed rows would do some of the first tool's work
            found = {"source": contents.digests(bench.source, bench.source, "public"), **found}
        require_same("rows", found)
    for tool in tools.values():
        tool.close()
    return results


def digests(bench, job, tool):
    if job.compared is None:
        return contents.digests(bench.source, tool.warehouse, tool.schema)
    return {
        "loaded": tool.warehouse.rows(f"SELECT count(*), sum(hashtext(ROW({job.compared})::text)) FROM {tool.table}")
    }


def require_same(what, found):
    (first, expected), *others = found.items()
    for name, tables in others:
        if differing := contents.differing(expected, tables):
            sys.exit(f"The {what} of {name} and {first} differ in: {', '.join(differing)}")


def count_traffic(bench, job, names, python):
    """Rows of a table. The job is done once more for them, as counting would distort its times."""
    with bench.counting() as (source, warehouse):

        def observe(tool, job_input):
            source.reset()
            warehouse.reset()
            tool.run(job_input)
            return f"{source.most_connections} | {source.round_trips:,} | {warehouse.round_trips:,}"

        return [f"{name} | {counts}" for name, [counts] in trial(bench, job, names, 1, python, observe).items()]


def peers_python():
    """The peers get an environment of their own."""
    environment = PEERS / ".venv"
    if not (environment / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin/pip", "install", "-q", "-r", PEERS / "requirements.txt"], check=True)
        (environment / "installed").touch()
    return environment / "bin/python"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="times the usual size")
    parser.add_argument("--tools", default=",".join(TOOLS))
    parser.add_argument("--peers-python", type=Path, help="a Python that has peers/requirements.txt")
    parser.add_argument("--latency", type=float, default=0, metavar="MS", help="added to each round trip to the server")
    arguments = parser.parse_args()
    python = arguments.peers_python or peers_python()
    chosen = [name for name in TOOLS if name in arguments.tools.split(",")]
    installed = [name for name in chosen if TOOLS[name].is_installed(python)]
    subprocess.run([sys.executable, "-m", "compileall", "-q", Path(__file__).parents[1] / "src"], check=True)
    with Bench(arguments.latency / 1000) as bench:
        known, traffic = jobs(bench, arguments.scale), []
        if unknown := [title for title in arguments.jobs if title not in known]:
            parser.error(f"There is no job {unknown[0]}. Choose from: {', '.join(known)}.")
        distance = f", with {arguments.latency:g} ms more for each round trip" if arguments.latency else ""
        print(
            f"{bench.hardware()}. Median of {arguments.runs}, at {arguments.scale:g} times the usual size{distance}.\n"
        )
        print("| Job | Tool | Time | Peak memory | WAL | Times Headrace's time |\n|---|---|--:|--:|--:|--:|")
        for title in arguments.jobs or known:
            job = known[title]
            if job.needs_real_data and not inputs.real(""):
                print(f"| {title} | needs HEADRACE_REAL_DATA | | | | |")
                continue
            for name in job.tools:
                if name in chosen and name not in installed:
                    print(f"| {title} | {name} | not installed | | | |")
            names = [name for name in job.tools if name in installed]
            if not names:
                continue
            runs = trial(bench, job, names, arguments.runs, python)
            results = {name: Figures.median(figures) for name, figures in runs.items()}
            for name, (seconds, memory, wal) in results.items():
                ratio = seconds / results[names[0]].seconds
                print(
                    f"| {title} | {name} | {seconds:.2f} s | {memory:.0f} MB | {wal:.1f} MB | {ratio:.1f} |", flush=True
                )
            if job.counts_traffic:
                traffic += [f"| {title} | {row} |" for row in count_traffic(bench, job, names, python)]
        if traffic:
            print("\n| Job | Tool | Source connections at once | Round trips to the source | To the warehouse |")
            print("|---|---|--:|--:|--:|", *traffic, sep="\n")


if __name__ == "__main__":
    main()
