"""The job in examples/lake on 1,001 objects in MinIO: the first load, one new object, and nothing new.

python benchmarks/lake.py --repeats 5
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

REPOSITORY = Path(__file__).parents[1]
sys.path.insert(0, str(REPOSITORY / "tests"))

from support.s3 import Bucket, Minio  # noqa: E402

OBJECTS = 1001
COUNT = "import chdb; print(chdb.query('SELECT count() FROM merge(\\'^(abc|xyz)$\\')', path='data/clickhouse'))"


def trades(number: int, rows: int) -> str:
    pick = random.Random(number)
    lines = (
        f"{number * rows + row},2031-03-{number % 28 + 1:02} {row % 24:02}:{row % 60:02}:00,"
        f"S{pick.randrange(500)},{pick.randrange(10**5) / 100:.2f},{pick.randint(1, 5000)}\n"
        for row in range(rows)
    )
    return "trade_id,traded_at,symbol,price,quantity\n" + "".join(lines)


def measure(repeats: int, rows: int) -> dict[str, float]:
    """The median seconds of each run as a whole process. The embedded warehouse is already running."""
    minio = Minio()
    try:
        bucket = Bucket(minio)
        bucket.put_all({f"{n:04}_{'XYZ' if n % 2 else 'ABC'}.csv": trades(n, rows) for n in range(OBJECTS)})
        # Only these settings, so that no warehouse or ClickHouse of whoever runs this is written to.
        settings = {name: os.environ[name] for name in ("PATH", "HOME")} | minio.settings | {"LAKE_URL": bucket.url}
        rounds = [_round(bucket, settings, rows) for _ in range(repeats)]
    finally:
        minio.remove()
    return {case: round(median(each[case] for each in rounds), 2) for case in rounds[0]}


def _round(bucket: Bucket, settings: dict[str, str], rows: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as project:

        def python(*arguments: str) -> str:
            return subprocess.check_output([sys.executable, *arguments], cwd=project, env=settings, text=True)

        def timed(objects: int) -> float:
            start = time.perf_counter()
            python("etl_pipeline.py")
            seconds = time.perf_counter() - start
            if (found := int(python("-c", COUNT))) != objects * rows:
                sys.exit(f"The tables hold {found:,} rows, and the bucket {objects * rows:,}.")
            return seconds

        shutil.copy(REPOSITORY / "examples/lake/etl_pipeline.py", project)
        try:
            python("-m", "headrace", "sql", "SELECT 1")
            first = timed(OBJECTS)
            bucket.put("new_ABC.csv", trades(OBJECTS, rows))
            return {"first load": first, "one new": timed(OBJECTS + 1), "idle": timed(OBJECTS + 1)}
        finally:
            bucket.delete("new_ABC.csv")
            python("-m", "headrace", "db", "stop")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--rows", type=int, default=1000, help="in each object")
    arguments = parser.parse_args()
    print(json.dumps(measure(arguments.repeats, arguments.rows), indent=2))
