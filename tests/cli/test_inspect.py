import json
import re
from itertools import zip_longest

import pytest
from click.testing import CliRunner

import headrace
from headrace import Database, Files, Schema
from headrace.cli import command
from headrace.clients.postgres import binary_copy

ORDERS = "Orders\n\nOrder ID;Amount;Day;Note\n1;12,50;25/03/2031;a\n2;x\n3;;02/03/2031;\x1b[31m\n4;1,00;03/03/2031;d\n"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def inspect(*arguments):
    return CliRunner().invoke(command, ["inspect", *map(str, arguments)])


def test_it_tells_what_is_in_a_file_with_no_warehouse(tmp_path):
    (tmp_path / "f").write_text(ORDERS)
    result = inspect("f", "--rows", 1)
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert {
        "dialect delimiter ';', quote \", utf-8, LF line ends",
        "header line 3",
        f"size {len(ORDERS)} bytes",
        "rows 3, and 1 rejected",
        "truncated no",
        "amount numeric 1 (33%) 1.00 to 12.50 12.50 | 1.00",
        "1 12.50 2031-03-25 a",
        "4 1.00 2031-03-03 d",
        'line 5 the row has 2 values, and the header 4 ["2", "x"]',
    } <= set(lines)
    assert "\x1b" not in result.stdout
    assert (result.exit_code, [path.name for path in tmp_path.iterdir()]) == (0, ["f"])


def test_a_load_gives_what_it_reports_also_with_the_pasted_columns(project, warehouse):
    path = project.write("f.csv", ORDERS)
    found = json.loads(inspect(path, "--json").stdout)
    pasted = {name: getattr(headrace, name) for name in headrace.__all__}
    exec(found["declaration"], pasted)
    for columns in ({}, pasted["columns"]):
        outcome = project.load(Files("f.csv"), columns=columns)
        assert (outcome.rows, outcome.rejected) == (found["rows"], found["rejected"])
        assert warehouse.types("t") == {column["name"]: column["type"] for column in found["columns"]}
        assert warehouse.texts("t") == [tuple(row.values()) for row in found["first_rows"]]
    assert found["columns"][0]["header"] == "Order ID"


def test_a_cut_file_shows_its_rows_and_fails(tmp_path):
    (tmp_path / "f").write_text("id,n\n1,a\n2")
    result = inspect("f", "--json")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["truncated"], found["first_rows"]) == (1, True, [{"id": "1", "n": "a"}])
    assert "cut short, in line 3" in result.stderr


@pytest.mark.parametrize(
    ("content", "why"), [("%PDF-1.7", "it is a PDF document"), ("a,b\n" + "1,2\n1\n" * 20, "20 of the 40 rows")]
)
def test_it_says_why_a_load_would_fail(tmp_path, content, why):
    (tmp_path / "f").write_text(content)
    result = inspect("f")
    assert result.exit_code == 1
    assert why in result.stderr


def test_it_reads_a_url(web):
    web.routes["/f"] = '{"id": 1}\n{"id": 2}\n'
    found = json.loads(inspect(web.url + "/f", "--json").stdout)
    assert (found["layout"]["format"], found["rows"]) == ("JSON Lines", 2)


def test_it_reads_a_checkpoint_and_one_of_its_files(project):
    project.write("f.csv", ORDERS)
    project.load(Files("f.csv"))
    file = next((project.root / "data/validated").rglob("000000.arrow"))
    for path in (file, file.parent, file.parent.parent):
        found = json.loads(inspect(path, "--json").stdout)
        assert (found["layout"], found["rows"]) == ({"format": "checkpoint"}, 3)
        assert [column["type"] for column in found["columns"]] == ["bigint", "numeric", "date", "text"]
    file.write_bytes(file.read_bytes()[:-9])
    for path in (file, file.parent):
        assert "is cut short or damaged" in inspect(path).stderr


VALUES = {
    "boolean": ["true", "false"],
    "smallint": ["-32768"],
    "integer": ["0", "2147483647"],
    "bigint": ["-9223372036854775808"],
    "real": ["0.1", "3.4028235e+38", "-0", "NaN", "-Infinity", "1e-45"],
    "double precision": ["0.30000000000000004", "1e+300", "100", "Infinity"],
    "numeric": ["0", "0.000", "-0.000000012", "100000000", "12345.678900", "NaN", "-Infinity"],
    "bytea": ["\\x", "\\x00ff5c"],
    "uuid": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
    "text": ["", "\\N", "é\t\n\r\\n"],
    "character varying(5)": ["a"],
    "character(2)": ["ab"],
    "bpchar": ["a"],
    "json": ['{"a":  "\\n"}'],
    "jsonb": ['{"a": 1}'],
    "date": ["1999-12-31", "0001-01-01 BC", "5874897-12-31", "infinity", "-infinity"],
    "time without time zone": ["00:00:00", "24:00:00", "01:02:10.5"],
    "timestamp(3) without time zone": ["1969-12-31 23:59:59.999", "0044-03-15 12:00:00 BC", "-infinity"],
    "timestamp with time zone": ["2031-03-01 10:00:00.25+00", "0044-03-15 12:00:00+00 BC", "infinity"],
}


def test_it_reads_the_copied_rows_of_each_table_as_the_source_has_them(project, source):
    assert {re.sub(r"\(\d\)", "", sql) for sql in VALUES} == binary_copy.TYPES
    types = {f"c{place}": sql for place, sql in enumerate(VALUES)}
    rows = [*zip_longest(*VALUES.values()), (None,) * len(types)]
    source.execute(f"CREATE TABLE bytes ({', '.join(map(' '.join, types.items()))}); CREATE TABLE empty (a int)")
    source.execute(f"INSERT INTO bytes VALUES {', '.join(['%s'] * len(rows))}", rows)
    source.execute("CREATE TABLE words AS SELECT *, '{1}'::int[] tags FROM bytes")  # an array travels as text
    source.set(TimeZone="Asia/Kolkata")
    project.load(Database(tables="*"), Schema("app"))
    for table, stage, is_binary in (("bytes", "raw", True), ("words", "transformed", False)):
        folder = project.root / "data" / stage / "t" / table
        [file] = folder.glob("*/*.copy")
        assert file.read_bytes().startswith(binary_copy.HEADER) == is_binary
        found = json.loads(inspect(folder, "--json", "--rows", len(rows) - 1).stdout)
        assert found["rows"] == len(rows)
        assert [tuple(row[name] for name in types) for row in found["first_rows"]] == rows[:-1]
        assert [tuple(row[name] for name in types) for row in found["last_rows"]] == rows[1:]
        assert [(each["type"], each["missing"]) for each in found["columns"][: len(types)]] == [
            (sql, len(rows) - len(values)) for sql, values in VALUES.items()
        ]
    assert "a     integer  0" in inspect(project.root / "data/validated/t/empty").stdout
    listing = inspect(project.root / "data/raw/t").stdout
    assert listing.splitlines()[1:4] == ["  bytes", "  empty", "  words"]
    assert listing.endswith(f"headrace inspect {project.root}/data/raw/t/bytes\n")


def test_it_reads_the_copied_rows_of_one_table_unless_they_are_damaged(project, source):
    source.execute("CREATE TABLE t AS SELECT generate_series(1, 500) id")
    project.load(Database("t"))
    [file] = (project.root / "data/raw").rglob("*.copy")
    for path in (file, file.parents[1]):
        found = json.loads(inspect(path, "--json", "--rows", 1).stdout)
        assert (found["rows"], found["first_rows"], found["last_rows"]) == (500, [{"id": "1"}], [{"id": "500"}])
    file.write_bytes(file.read_bytes()[:-9])
    for path in (file, file.parents[1]):
        assert "is cut short or damaged" in inspect(path).stderr
