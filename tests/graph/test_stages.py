"""Checkpoints, resuming, and what counts as a change."""

import json
import re
import shutil
import stat

import pyarrow as pa
import pytest

from headrace import Files, Integer, Number, rowwise

FILE = Files("t.csv")
STAGES = ("raw", "validated", "transformed", "loaded")


@pytest.fixture
def failed_load(project, warehouse):
    """A run whose Load failed, and whose cause has been fixed since."""
    project.write("t.csv", "id\n1\n")
    project.load(FILE)
    warehouse.execute("ALTER TABLE t ADD CONSTRAINT small CHECK (id < 10)")
    project.write("t.csv", "id\n1\n12345\n")
    assert not project.run(FILE).ok
    warehouse.execute("ALTER TABLE t DROP CONSTRAINT small")


def batch(project, stage):
    [path] = project.root.glob(f"data/{stage}/t/*/0*.arrow")
    return path


def test_s8_a_failed_load_resumes_without_extracting_again(project, warehouse, failed_load):
    written = batch(project, "raw").stat().st_mtime_ns
    assert project.load(FILE).read == 2
    assert warehouse.texts("t") == [("1",), ("12345",)]
    assert batch(project, "raw").stat().st_mtime_ns == written


@pytest.mark.parametrize("stage", STAGES[:3])
@pytest.mark.parametrize("damage", ["bit", "cut", "deleted", "manifest"])
def test_a_damaged_checkpoint_is_made_again(project, warehouse, failed_load, stage, damage):
    path = batch(project, stage)
    content = path.read_bytes()
    if damage == "deleted":
        shutil.rmtree(project.root / "data" / stage)
    elif damage == "manifest":
        manifest = path.with_name("manifest.json")
        manifest.write_text(re.sub(r'"batches": \[.*?\]\]', '"batches": []', manifest.read_text()))
    else:
        flipped = content.replace(b"12345", b"12346").replace((12345).to_bytes(8, "little"), bytes(8))
        path.write_bytes(flipped if damage == "bit" else content[:100])
    project.load(FILE)
    assert warehouse.texts("t") == [("1",), ("12345",)]


def test_checkpoints_are_private_arrow_files_of_which_only_the_newest_stay(project):
    for number in range(3):
        project.write("t.csv", f"Order ID\n{number}\n")
        project.load(FILE)
    for stage in STAGES:
        assert stat.S_IMODE((project.root / "data" / stage).stat().st_mode) == 0o700
        assert len(list(project.root.glob(f"data/{stage}/t/*"))) == 1
    assert [pa.ipc.open_file(batch(project, stage)).read_all()["order_id"].to_pylist() for stage in STAGES[:2]] == [
        ["2"],
        [2],
    ]
    assert not list(project.root.glob("data/runs/*"))


def test_force_reads_again_and_writes_nothing(project):
    project.write("t.csv", "id\n1\n")
    project.load(FILE)
    written = batch(project, "raw").stat().st_mtime_ns
    outcome = project.load(FILE, force=True)
    assert (outcome.read, outcome.added) == (1, 0)
    assert batch(project, "raw").stat().st_mtime_ns > written


def test_rejects_leave_when_the_source_is_fixed(project, warehouse):
    project.write("t.csv", "id\n1\nx\n")
    outcome = project.load(FILE, columns={"id": Integer()})
    assert (outcome.read, outcome.passed, outcome.reasons) == (2, 1, {"id is not a whole number": 1})
    assert warehouse.rejects() == [("t.csv", 3, "id is not a whole number", {"id": "x"})]
    project.write("t.csv", "id\n1\n2\n")
    project.load(FILE, columns={"id": Integer()})
    assert warehouse.rejects() == []


def test_s16_an_excluded_value_reaches_no_checkpoint_and_no_reject(project, warehouse):
    project.write("t.csv", "id,Card\n1,SECRET\nx,SECRET\n3,4,SECRET\n")
    assert project.load(Files("t.csv", exclude=["card"]), columns={"id": Integer()}).rejected == 2
    assert "SECRET" not in str(warehouse.rejects())
    assert not [path for path in project.root.glob("data/**/*") if path.is_file() and b"SECRET" in path.read_bytes()]
    assert "Did you mean 'card'?" in project.run(Files("t.csv", exclude=["crad"])).way_on


def test_s12_the_table_follows_a_change_in_code_that_the_pipeline_imports(project, warehouse):
    project.write("t.csv", "id\n1\n")
    project.write("rules/__init__.py", "")
    project.write("rules/cleaning.py", "def clean(rows):\n    from .factor import FACTOR\n    return rows * FACTOR\n")
    project.write("unrelated.py", "")
    project.declare("""
        from rules.cleaning import clean
        class T(Pipeline):
            source, transform, into = Files("t.csv"), clean, Table("t")
    """)
    for factor in (2, 30):
        project.write("rules/factor.py", f"FACTOR = {factor}\n")
        assert project.cli("run").returncode == 0
        assert warehouse.texts("t") == [(str(factor),)]
    project.write("unrelated.py", "x = 1")
    assert "unchanged" in project.cli("run").stdout


def test_a_load_with_no_function_imports_no_pandas_and_an_idle_run_no_arrow(project, source):
    project.write("t.csv", "id\n1\n")
    source.execute("CREATE TABLE t AS SELECT 1 AS id")
    project.declare("""
        class A(Pipeline):
            source, columns, into = Files("t.csv"), {"id": Integer()}, Table("a")
        class B(Pipeline):
            source, into = Database("t"), Table("b")
    """)
    for unwanted in ({"pandas.core", "sqlalchemy"}, {"pyarrow", "numpy", "bs4", "rich"}):
        result = project.cli("run", env={"PYTHONPROFILEIMPORTTIME": "1"})
        imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
        assert (result.returncode, "luigi" in imported, imported & unwanted) == (0, True, set())


def test_a_join_runs_after_its_tables_and_is_skipped_when_one_fails(project, warehouse):
    project.declare("""
        class A(Pipeline):
            source, into = Files("a.csv"), Table("a")
        class Doubled(Pipeline):
            after = [A]
            source, into = Database(query="SELECT id * 2 AS id FROM a", connection="warehouse"), Table("doubled")
    """)
    result = project.cli("run", "--json")
    assert (result.returncode, [each["state"] for each in json.loads(result.stdout)["pipelines"]]) == (
        1,
        ["failed", "skipped"],
    )
    project.write("a.csv", "id\n21\n")
    assert project.cli("run", "doubled").returncode == 0
    assert warehouse.texts("doubled") == [("42",)]


def test_a_transform_that_is_passed_to_a_factory_is_followed(project, warehouse):
    project.write("t.csv", "id\n1\n")
    for x in (2, 30):
        words = f"source=Files('t.csv'), into=Table('t'), transform=lambda rows: rows.assign(x={x})"
        project.declare(f"Q = type('Q', (Pipeline,), dict({words}))")
        project.cli("run")
    assert warehouse.texts("t") == [("1", "30")]


def test_a_dry_run_leaves_no_result_for_the_real_run(project, warehouse):
    project.write("t.csv", "id\n1\n")
    rate = {"now": 1}  # a lookup file, a setting, or the clock
    function = rowwise(lambda d: d.assign(rate=rate["now"]))
    project.load(FILE, transform=function, dry_run=True)
    rate["now"] = 2
    project.load(FILE, transform=function)
    assert warehouse.texts("t") == [("1", "2")]


def test_pandas_works_after_a_pipeline_that_did_without_it(project, warehouse):
    project.write("t.csv", "id\n1\n")
    project.declare("""
        def gaps(rows):
            import pandas as pd, pyarrow as pa
            return rows.assign(gaps=pa.array([pd.NA, pd.NaT], from_pandas=True).null_count)
        class A(Pipeline):
            source, into = Files("t.csv"), Table("a")
        class B(Pipeline):
            after, source, transform, into = [A], Files("t.csv"), gaps, Table("b")
    """)
    assert project.cli("run", "--workers", "1").returncode == 0
    assert warehouse.texts("b") == [("1", "2")]


def test_a_long_checkpoint_shares_the_columns_that_its_stage_left_alone(project, warehouse):
    rows = 30_000
    project.write("t.csv", "id,zero,text\n" + "".join(f"{n},0,{'x' * 40}{n}\n" for n in range(rows)))
    declared = {"columns": {"zero": Number()}, "transform": rowwise(lambda rows: rows.assign(zero=-rows["zero"]))}
    project.load(FILE, **declared)
    expected = [(rows, "-0", "x" * 40 + "9999")]
    assert warehouse.rows("SELECT count(*), max(zero::text), max(text) FROM t") == expected
    [folder] = project.root.glob("data/transformed/t/*")
    assert pa.ipc.open_file(folder / "000000.arrow").schema.names == ["zero"]
    assert (folder / "000000.earlier.earlier.arrow").samefile(batch(project, "raw"))
    shutil.rmtree(project.root / "data/raw")
    assert json.loads(project.cli("inspect", folder, "--json").stdout)["last_rows"][-1]["id"] == str(rows - 1)
