import json

import pytest
from click.testing import CliRunner

import headrace
from headrace import Files
from headrace.cli import command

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
