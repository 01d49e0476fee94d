import json

import openpyxl

from headrace import Files


def load(project, *arguments, **options):
    return project.cli("load", *arguments, "--into", "t", **options)


def test_f22_another_file_does_not_replace_the_first(project, warehouse):
    project.write("jan.csv", "id\n1\n")
    project.write("feb.csv", "id\n2\n")
    assert load(project, "jan.csv").returncode == 0
    refused = load(project, "feb.csv")
    assert (refused.returncode, warehouse.texts("t")) == (1, [("1",)])
    assert "--mode append" in refused.stderr
    assert load(project, "feb.csv", "--mode", "append").returncode == 0
    assert warehouse.texts("t") == [("1",), ("2",)]


def test_a_file_is_the_same_however_it_is_named(project, warehouse):
    for name in "ab":
        project.write(f"in/{name}.csv", f"id\n{name}\n")
    assert load(project, "a.csv", "b.csv", cwd=project.root / "in").returncode == 0
    for files in ("in/*.csv", "in"):
        assert json.loads(load(project, files, "--json").stdout)["pipelines"][0]["state"] == "unchanged"
    assert warehouse.texts("t") == [("a",), ("b",)]


def test_the_options_reach_the_reader_and_the_table(project, warehouse):
    rows = "Order ID:Ver:Card:Sum:Day:Note\n7:2:4111:1.250:02/03/2031:é\n7:1:4111:1:02/03/2031:old\n"
    project.write("f.txt", rows.encode("cp1252"))
    reading = ["--encoding", "cp1252", "--delimiter", ":", "--decimal", ",", "--date-format", "%d/%m/%Y", "--header"]
    result = load(
        project,
        "f.txt",
        *reading,
        "--key",
        "Order ID",
        "--order-by",
        "ver",
        "--exclude",
        "Card",
        "--max-rejects",
        "10%",
    )
    assert result.returncode == 0, result.stderr
    assert warehouse.texts("t") == [("7", "2", "1250", "2031-03-02", "é")]


def test_it_never_passes_for_the_projects_pipeline_of_that_name(project, warehouse):
    project.write("f.csv", "id\n1\n")
    project.load(Files("f.csv"))
    project.declare("")
    result = load(project, "f.csv")
    assert result.returncode == 1
    assert "is filled by the pipeline t" in result.stderr


def test_wrong_usage_is_told_before_anything_is_loaded(project):
    for arguments, message in [
        (["f.csv", "--max-rejects", "5"], "such as 0.1 or 10%"),
        (["f.csv", "--mode", "merge"], "--key"),
        (["-"], "Save it to a file"),
    ]:
        result = load(project, *arguments)
        assert result.returncode == 2
        assert message in result.stderr


def test_a_glob_that_matches_nothing_is_told(project):
    result = load(project, "*.cvs")
    assert "No file matches" in result.stdout + result.stderr


def test_no_header_keeps_the_first_row_and_sheet_picks_one(project, warehouse):
    book = openpyxl.Workbook()
    book.active.append(["other"])
    sheet = book.create_sheet("March")
    sheet.append(["name", "city"])
    sheet.append(["Ann", "Oslo"])
    book.save(project.root / "f.xlsx")
    assert load(project, "f.xlsx", "--sheet", "March", "--no-header").returncode == 0
    assert warehouse.texts("t") == [("Ann", "Oslo"), ("name", "city")]


def test_identity_says_what_an_overwritten_file_is(project, warehouse):
    for day, options, status in ((1, [], 0), (2, [], 1), (2, ["--identity", "content"], 0)):
        project.write("today.csv", f"day\n{day}\n")
        assert load(project, "today.csv", "--mode", "append", *options).returncode == status
    assert warehouse.texts("t") == [("1",), ("2",)]


def test_the_ways_past_the_guards_are_options(project, warehouse):
    warehouse.execute("CREATE TABLE t AS SELECT 7::bigint AS id")
    for rows, option, after in (("id\n1\n", "--adopt", [("1",)]), ("id\n", "--allow-shrink", [])):
        project.write("f.csv", rows)
        before, refused = warehouse.texts("t"), load(project, "f.csv")
        assert (refused.returncode, option in refused.stderr) == (1, True)
        assert load(project, "f.csv", option, "--dry-run").returncode == 0
        assert warehouse.texts("t") == before
        assert load(project, "f.csv", option).returncode == 0
        assert warehouse.texts("t") == after


def test_outside_a_project_each_folder_shares_the_users_own_warehouse(embedded_project, tmp_path):
    elsewhere = embedded_project.write("in/f.csv", "id\n1\n").parent
    assert load(embedded_project, "f.csv", cwd=elsewhere).returncode == 0
    assert embedded_project.cli("sql", "SELECT id FROM t").stdout == "id\n1\n"
    assert (tmp_path / "user-data/headrace/data/warehouse").is_dir()
    assert [path.name for path in embedded_project.root.rglob("*")] == ["in", "f.csv"]
