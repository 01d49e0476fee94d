"""Headrace beside tuned dlt, Sling, pandas and bare COPY. Prints a table in Markdown.

python benchmarks/run.py [JOB...] [--runs 3] [--scale 10] [--tools headrace,dlt]
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import inputs
from harness import Bench, Figures
from tools import PEERS, Copy, Dlt, Headrace, Input, Pandas, Sling

TOOLS = {"headrace": Headrace, "dlt": Dlt, "sling": Sling, "pandas": Pandas, "copy": Copy}
ORDERS = "id::bigint, upper(city), round(amount::numeric, 2), extract(epoch FROM ordered_at::timestamp)"


@dataclass(frozen=True)
class Job:
    input: Callable[[], Input]
    compared: str
    """The values on which the tools' tables must agree."""
    tools: tuple[str, ...] = ("headrace", "dlt")
    change: Callable[[int], object] | None = None
    """Then the figures are of the run after this, which is given the turn's number, and not of the first load."""
    needs_real_data: bool = False


def jobs(bench, scale):
    folder, source, million = bench.folder, bench.source, int(1_000_000 * scale)
    narrow = cache(lambda: str(inputs.narrow_csv(source, folder / "narrow.csv", 2 * million)))
    products = cache(lambda: str(inputs.products_csv(folder / "products.csv", max(1, int(scale)))))

    def table(kind, *work):
        inputs.wide_table(source, million)
        return Input(kind, "orders", work)

    def replaced_file(turn):
        edit_every = None if turn % 2 else million // 1000
        return Input("file", str(inputs.narrow_csv(source, folder / "replaced.csv", million, edit_every)))

    def many_files():
        return Input("folder", str(inputs.small_files(source, folder / "inbox", int(120 * scale), 1700)))

    every = tuple(TOOLS)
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
            lambda: table("table"), ORDERS, change=lambda turn: inputs.scatter_changes(source, million, turn)
        ),
        "file-replaced": Job(lambda: replaced_file(1), ORDERS + ", quantity::int", change=replaced_file),
        "table-idle": Job(lambda: table("cursor"), ORDERS, ("headrace", "dlt", "sling"), change=lambda turn: None),
        "folder-idle": Job(many_files, ORDERS, change=lambda turn: None),
    }


def measure(bench, job, names, runs, python):
    """Each tool's median over interleaved runs."""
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
        contents = {}
        for name in names:
            tool = tools.get(name) or TOOLS[name](bench, python)
            results[name].append(tool.run(job_input))
            contents[name] = tool.warehouse.rows(
                f"SELECT count(*), sum(hashtext(ROW({job.compared})::text)) FROM {tool.table}"
            )[0]
            tool.warehouse.execute("VACUUM ANALYZE") if job.change else tool.close()
        if len(set(contents.values())) > 1:
            sys.exit(f"The tables differ: {contents}")
    for tool in tools.values():
        tool.close()
    return {name: Figures.median(figures) for name, figures in results.items()}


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
    arguments = parser.parse_args()
    python = arguments.peers_python or peers_python()
    subprocess.run([sys.executable, "-m", "compileall", "-q", Path(__file__).parents[1] / "src"], check=True)
    with Bench() as bench:
        print(f"{bench.hardware()}. Median of {arguments.runs}, at {arguments.scale:g} times the usual size.\n")
        print("| Job | Tool | Time | Peak memory | WAL | Times Headrace's time |\n|---|---|--:|--:|--:|--:|")
        known = jobs(bench, arguments.scale)
        for title in arguments.jobs or known:
            job = known[title]
            if job.needs_real_data and not inputs.real(""):
                print(f"| {title} | needs HEADRACE_REAL_DATA | | | | |")
                continue
            names = [name for name in job.tools if name in arguments.tools.split(",")]
            results = measure(bench, job, names, arguments.runs, python)
            for name, (seconds, memory, wal) in results.items():
                ratio = seconds / results[names[0]].seconds
                print(
                    f"| {title} | {name} | {seconds:.2f} s | {memory:.0f} MB | {wal:.1f} MB | {ratio:.1f} |", flush=True
                )


if __name__ == "__main__":
    main()
