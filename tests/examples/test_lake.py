"""examples/lake, as a user runs it."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from support.clickhouse import ClickHouse
from support.project import REPOSITORY

EXAMPLE = REPOSITORY / "examples/lake"


@pytest.fixture
def lake(embedded_project):
    for name in ("etl_pipeline.py", "data/sample"):
        copy = shutil.copytree if (EXAMPLE / name).is_dir() else shutil.copy
        copy(EXAMPLE / name, embedded_project.root / name)
    return embedded_project


def python(lake, *arguments):
    result = subprocess.run([sys.executable, *arguments], cwd=lake.root, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_sample_loads_with_no_settings_and_gives_way_to_a_bucket(lake, bucket):
    house = ClickHouse(lake)
    python(lake, "etl_pipeline.py")
    assert house.rows("SELECT (SELECT count() FROM abc), (SELECT count() FROM xyz)") == [(6, 4)]
    query = re.search(r'python -c "(.*)"', (EXAMPLE / "README.md").read_text())[1]
    assert "2031-03-04 15:47:09" in python(lake, "-c", query)

    os.environ["LAKE_URL"] = f"{bucket.url}/drop"
    bucket.put_all({"drop/1ABC.csv": "a\n1\n", "drop/day/1XYZ.csv": "x\n2\n", "drop/1DEF.csv": "a\n9\n"})
    python(lake, "etl_pipeline.py")
    assert (house.texts("abc"), house.texts("xyz")) == ([("1",)], [("2",)])


def test_each_days_files_reach_a_server_once(lake, bucket, clickhouse_server):
    os.environ["LAKE_URL"] = bucket.url
    for day in (1, 2, 2):
        bucket.put_all({f"{day}_ABC.csv": f"a\n{day}\n", f"{day}_XYZ.csv": f"x\n{day}0\n"})
        python(lake, "etl_pipeline.py")
    house = ClickHouse(lake)
    assert (house.texts("abc"), house.texts("xyz")) == ([("1",), ("2",)], [("10",), ("20",)])
    assert list(lake.root.glob("data/downloads/*")) == []


def test_the_examples_in_the_docs_run(project, warehouse, bucket):
    os.environ["LAKE_URL"] = bucket.url
    bucket.put("day/1ABC.csv", "id\n1\n")
    project.write("inbox/a.csv", "id\n2\n")
    for page in ("buckets", "clickhouse"):
        text = (REPOSITORY / f"docs/{page}.md").read_text()
        project.write("etl_pipeline.py", re.search(r"```python\n(.*?)```", text, re.DOTALL)[1])
        python(project, "etl_pipeline.py")
    assert (warehouse.texts("trades"), ClickHouse(project).texts("trades")) == ([("1",)], [("2",)])
