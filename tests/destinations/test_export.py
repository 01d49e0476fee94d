"""Exported files: their values, and when they are replaced."""

import gzip
import json
import shutil
import stat
import time
import zipfile
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet
from python_calamine import CalamineWorkbook

from headrace import Database, Export, Files, Records
from headrace.errors import UsageError
from support.examples import copy_program, run_script
from support.project import Folder

IN, OUT = Files("in.csv"), Export("out/t.csv")
AWKWARD = r"""
    CREATE TABLE s (id int, t text, big bigint, n numeric, tiny numeric(20, 14), f float8, d date, ts timestamp,
                    tz timestamptz, j json, b bytea, ok boolean, tags text[]);
    INSERT INTO s VALUES
    (1, '', 9007199254740993, 12345678901234567890123456789012345678901.5, 0.00000000000123, 0.30000000000000004,
     'infinity', '2031-03-02 14:05:00.000001', '2031-03-02 14:05+01', E'{"a":\n 1.10}', '\x01ff', true, '{"a,b",NULL}'),
    (2, E'=1+1, "é"\r\n\\.\x01', 7, 'NaN', 0, 'NaN', '2031-03-02', '2031-03-02 14:05', '-infinity',
     'null', '', false, '{}'),
    (3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
"""


def rows(*records):
    return Records(lambda: list(records))


def cells(path):
    return list(openpyxl.load_workbook(path).active.iter_rows())


@pytest.mark.parametrize("delimiter", [",", "\t", "-"])
def test_postgresql_reads_a_text_export_back_as_the_same_values(project, source, delimiter):
    source.execute(AWKWARD + "; CREATE TABLE back (LIKE s)")
    project.load(Database("s"), Export("t.txt", delimiter=delimiter))
    connection = source.connect()
    with connection, (project.root / "t.txt").open("rb") as file:
        connection.cursor().copy_expert(f"COPY back FROM STDIN (FORMAT csv, HEADER, DELIMITER '{delimiter}')", file)
    connection.close()
    assert source.texts("back") == source.texts("s")
    assert b"0.00000000000123" in (project.root / "t.txt").read_bytes()


def test_json_lines_keep_digits_and_nest_json(project, source):
    source.execute(AWKWARD)
    project.load(Database("s"), Export("t.jsonl"))
    one, two, three = (json.loads(line, parse_float=Decimal) for line in (project.root / "t.jsonl").open())
    assert one == {
        "id": 1,
        "t": "",
        "big": 9007199254740993,
        "n": Decimal("12345678901234567890123456789012345678901.5"),
        "tiny": Decimal("0.00000000000123"),
        "f": Decimal("0.30000000000000004"),
        "d": "infinity",
        "ts": "2031-03-02T14:05:00.000001",
        "tz": "2031-03-02T13:05:00Z",
        "j": {"a": Decimal("1.10")},
        "b": "\\x01ff",
        "ok": True,
        "tags": '{"a,b",NULL}',
    }
    assert (two["t"], two["n"], two["f"]) == ('=1+1, "é"\r\n\\.\x01', "NaN", "nan")
    assert set(three.values()) == {3, None}


def test_parquet_has_a_decimal_where_one_holds_the_numbers(project, source):
    source.execute(AWKWARD + "; ALTER TABLE s ADD price numeric; UPDATE s SET price = id * 1.25 WHERE id < 3")
    project.load(Database(query="SELECT * FROM s ORDER BY id"), Export("t.parquet"))
    table = parquet.read_table(project.root / "t.parquet")
    assert table["price"].to_pylist() == [Decimal("1.25"), Decimal("2.50"), None]
    assert table["n"].to_pylist() == ["12345678901234567890123456789012345678901.5", "NaN", None]
    assert table["b"].to_pylist() == [b"\x01\xff", b"", None]
    assert table["d"].type == pa.date32()


def test_a_workbook_writes_as_text_what_a_cell_would_change(project, source):
    source.execute(AWKWARD)
    project.load(Database(query="SELECT id, big, n, tiny, f, d, ts, tz, ok FROM s"), Export("t.xlsx"))
    header, one, two, three = ([cell.value for cell in row] for row in cells(project.root / "t.xlsx"))
    assert header == ["id", "big", "n", "tiny", "f", "d", "ts", "tz", "ok"]
    assert one[:5] == [1, "9007199254740993", "12345678901234567890123456789012345678901.5", 1.23e-12, 0.1 + 0.2]
    assert one[5:] == ["infinity", "2031-03-02 14:05:00.000001", "2031-03-02 13:05:00Z", True]
    assert two == [2, 7, "NaN", 0, "nan", datetime(2031, 3, 2), datetime(2031, 3, 2, 14, 5), "-infinity", False]
    assert three == [3] + [None] * 8


def test_text_in_a_workbook_stays_text(project):
    texts = ["=1+1", "{=A1}", "+1", "007", "https://example.com", "<r><t>a</t></r>", "<r>&</r>", " a\nb "]
    project.load(rows(*({"t": text} for text in texts)), Export("t.xlsx"))
    found = [(cell.value, cell.data_type, cell.hyperlink) for (cell,) in cells(project.root / "t.xlsx")[1:]]
    assert found == [(text, "s", None) for text in texts]


def test_a_workbook_keeps_what_xml_has_no_place_for(project):
    texts = ["a\r\nb\tc", "\x01\x1f", "_x0041_", "_x0041_x0042_", "_x0041\x01", "]]>&amp;", "\uff21😀", "é" * 32_767]
    project.load(rows(*({"t": text} for text in texts)), Export("t.xlsx"))
    sheet = CalamineWorkbook.from_path(project.root / "t.xlsx").get_sheet_by_name("Sheet1", load_merged_cells=False)
    assert [text for (text,) in sheet.to_python()[1:]] == texts
    project.load(rows({"t": "\uffff\ufffe\x01"}), Export("t.xlsx"))
    assert cells(project.root / "t.xlsx")[1][0].value == "_xFFFF__xFFFE__x0001_"  # openpyxl leaves these as they are


@pytest.mark.parametrize(
    ("numbers", "texts"),
    [
        ([-999_999_999_999_999, 10**18, 0], {10**15 + 1: "1000000000000001"}),
        ([1e-7, -1.5e300, 0.0], {5e-324: "5e-324", float("-inf"): "-inf"}),
        (
            [datetime(1901, 1, 1), datetime(1969, 12, 31, 23, 59, 59, 999_000), datetime(9999, 12, 31, 23, 59, 59)],
            {datetime(1900, 12, 31, 23): "1900-12-31 23:00:00"},
        ),
    ],
)
def test_a_cell_holds_a_number_up_to_its_limits(project, numbers, texts):
    project.load(Records(lambda: pa.table({"v": [None, *numbers, *texts]})), Export("t.xlsx"))
    assert [cell.value for (cell,) in cells(project.root / "t.xlsx")[1:]] == [None, *numbers, *texts.values()]


def test_a_workbook_of_many_pieces_has_each_row_in_its_place(project, monkeypatch):
    monkeypatch.setattr("headrace.destinations.export.workbook._CELLS_AT_ONCE", 100)
    data = [{"day": date(2031, 3, 1 + row)} | {f"c{n}": row * n for n in range(30)} for row in range(10)]
    project.load(rows(*data), Export("t.xlsx"))
    sheet = openpyxl.load_workbook(project.root / "t.xlsx", read_only=True).active
    assert sheet.calculate_dimension() == "A1:AE11"
    assert [(day.date(), *others) for day, *others in list(sheet.values)[1:]] == [tuple(row.values()) for row in data]
    assert sheet["A11"].number_format == "yyyy-mm-dd"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (lambda: pa.table({"t": pa.repeat(1, 1_048_576)}), "A sheet holds 1,048,575 rows of data"),
        (lambda: [{"t": "a"}, {"t": "a" * 32_768}], "A cell holds 32,767 characters, and t has more in row 2"),
    ],
)
def test_a_workbook_past_its_limits_is_refused_and_the_old_one_stays(project, data, message):
    project.load(rows({"t": date(2031, 3, 2)}), Export("out/t.xlsx"))
    assert message in project.run(Records(data), Export("out/t.xlsx")).error
    assert [path.name for path in (project.root / "out").iterdir()] == ["t.xlsx"]
    assert cells(project.root / "out/t.xlsx")[1][0].value == datetime(2031, 3, 2)


def test_packed_files_and_their_options(project):
    data = rows({"a": 1, "b": "x y"}, {"a": 2, "b": None})
    project.load(data, Export("t.TSV.gz"))
    project.load(data, Export("t.csv.zip"))
    project.load(data, Export("log.zip", member="visits.txt", delimiter="#", header=False))
    assert gzip.decompress((project.root / "t.TSV.gz").read_bytes()) == b"a\tb\n1\tx y\n2\t\n"
    assert zipfile.Path(project.root / "t.csv.zip", "t.csv").read_text() == "a,b\n1,x y\n2,\n"
    assert zipfile.Path(project.root / "log.zip", "visits.txt").read_text() == "1#x y\n2#\n"


def test_the_same_rows_later_leave_every_format_untouched(project):
    project.write("in.csv", "id,day\n1,2031-03-02\n")
    names = ["t.csv.gz", "t.jsonl.zip", "t.xlsx", "t.parquet", "t.parquet.gz"]
    for name in names:
        project.load(IN, Export(name))
    before = [(project.root / name).stat().st_mtime_ns for name in names]
    time.sleep(2)  # a zip's clock ticks every two seconds
    project.write("in.csv", "ID;Day\r\n1;2031-03-02\r\n")
    assert {project.load(IN, Export(name)).added for name in names} == {0}
    assert [(project.root / name).stat().st_mtime_ns for name in names] == before


def test_a_glob_is_mirrored_with_the_columns_of_all_its_files(project):
    first = project.write("in/a.csv", "id,qty\n1,3\n")
    project.load(Files("in/*.csv"), OUT)
    project.write("in/b.csv", "id,qty,note\n2,2.5,hi\n")
    project.load(Files("in/*.csv"), OUT)
    assert (project.root / "out/t.csv").read_text() == "id,qty,note\n1,3.0,\n2,2.5,hi\n"
    first.unlink()
    project.load(Files("in/*.csv"), OUT)
    assert (project.root / "out/t.csv").read_text() == "id,qty,note\n2,2.5,hi\n"


def test_a_deleted_or_edited_file_heals_and_a_reader_keeps_the_old_one(project):
    project.write("in.csv", "id\n1\n")
    project.load(IN, OUT)
    path = project.root / "out/t.csv"
    path.unlink()
    project.load(IN, OUT)
    assert path.read_text() == "id\n1\n"
    path.write_text("id\n77\n")
    path.chmod(0o600)
    with path.open() as reader:
        project.load(IN, OUT)
        assert reader.read() == "id\n77\n"
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("id\n1\n", 0o600)
    assert project.load(IN, OUT).state == "unchanged"


def test_someone_elses_file_needs_adopt(project):
    project.write("in.csv", "id\n1\n")
    path = project.write("out/t.csv", "mine")
    outcome = project.run(IN, OUT)
    assert outcome.error == "Headrace did not write the file out/t.csv."
    assert "--adopt" in outcome.way_on and path.read_text() == "mine"
    project.load(IN, OUT, adopt=True)
    assert path.read_text() == "id\n1\n"
    assert project.run(IN, OUT, name="other").error == "the file out/t.csv is filled by the pipeline t."


def test_a_kill_between_the_first_write_and_the_ledger_heals(project):
    project.write("in.csv", "id\n1\n")
    project.declare("""
        import os

        class Killed(Export):
            def apply(self, change):
                super().apply(change)
                os._exit(9)

        class T(Pipeline):
            source = Files("in.csv")
            into = Killed("out/t.csv")
    """)
    assert project.cli("run").returncode != 0
    assert (project.root / "out/t.csv").read_text() == "id\n1\n"
    project.write("in.csv", "id\n2\n")
    project.load(IN, OUT)
    assert (project.root / "out/t.csv").read_text() == "id\n2\n"


def test_guards_stop_an_empty_file_and_a_lost_column(project):
    project.load(rows({"a": 1, "b": 2}), OUT)
    assert project.run(rows(), OUT).error == "out/t.csv would go from 1 rows to 0."
    assert project.run(rows({"a": 1}), OUT).error == "out/t.csv would lose the column b."
    assert (project.root / "out/t.csv").read_text() == "a,b\n1,2\n"
    project.load(rows(), OUT, allow_shrink=True)
    assert (project.root / "out/t.csv").read_text() == "a,b\n"


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl.gz", "t.parquet", "t.xlsx"])
def test_a_source_with_no_rows_yet_gives_a_file(project, name):
    assert project.load(rows(), Export(name)).rows == 0
    assert project.load(rows(), Export(name)).state == "unchanged"
    assert (project.root / name).is_file()


def test_a_dry_run_shows_rows_and_guards_and_writes_nothing(project):
    assert project.load(rows({"a": 1}), OUT, dry_run=True).samples["added"] == [{"a": "1"}]
    assert not (project.root / "out").exists()
    project.load(rows({"a": 1}), OUT)
    assert "would lose the column a" in project.run(rows({"b": 1}), OUT, dry_run=True).guards[0]
    assert (project.root / "out/t.csv").read_text() == "a\n1\n"


def test_moving_the_project_reloads_nothing(project, tmp_path):
    project.write("in.csv", "id\n1\n")
    project.load(IN, Export(project.root / "t.csv"))
    moved = Folder(shutil.move(project.root, tmp_path / "moved"))
    assert moved.load(IN, Export(moved.root / "t.csv")).state == "unchanged"


def test_a_path_that_cannot_be_written_is_named(project):
    project.write("out", "a file")
    assert project.run(rows({"a": 1}), OUT).error == "Cannot write out/t.csv: Not a directory."


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("t.xls", {}, "cannot tell the format of t.xls"),
        ("log.zip", {}, "member="),
        ("log.zip", {"member": "../t.csv"}, "stays inside the zip"),
        ("t.csv", {"member": "t.csv"}, "t.csv is not one"),
        ("t.xlsx", {"delimiter": ";"}, "for delimited text"),
        ("t.csv", {"delimiter": "||"}, "one ASCII character"),
        ("t.csv", {"mode": "append"}, "is a mirror"),
        ("t.csv", {"delimeter": ";"}, "Did you mean 'delimiter'"),
        ("s3://bucket/t.csv", {}, "not to a URL"),
    ],
)
def test_a_mistaken_declaration_is_refused(path, options, message):
    with pytest.raises(UsageError, match=message):
        Export(path, **options)


def test_the_manuals_program_runs_and_is_then_idle_without_arrow(project):
    copy_program("export.md", "Export", project).write("inbox/orders-1.csv", "id\n1\n")
    run_script(project)
    assert [cell.value for (cell,) in cells(project.root / "out/orders.xlsx")] == ["id", 1]
    assert "pyarrow" not in run_script(project, PYTHONPROFILEIMPORTTIME="1")
