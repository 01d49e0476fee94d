"""A setting that a transform or a check reads counts as its code."""

import json

from headrace import Files, Records, Setting, Table, check, rowwise

FILES = Files("in/*.csv")


@rowwise
def taxed(rows):
    return rows.assign(gross=rows["net"] * float(Setting("TAX", default="1").get()))


def test_a_new_value_reads_every_part_again_and_only_its_digest_is_stored(project, warehouse, monkeypatch):
    def run():
        return project.load(FILES, transform=taxed).read, warehouse.column("SELECT gross FROM t ORDER BY net")

    project.write("in/a.csv", "net\n100\n")
    assert run() == (1, [100])
    assert run() == (0, [100])
    monkeypatch.setenv("TAX", "1.2575")
    project.write("in/b.csv", "net\n400\n")
    assert run() == (2, [125.75, 503])
    assert run() == (0, [125.75, 503])
    assert "1.2575" not in str(warehouse.rows("SELECT * FROM headrace.ledgers"))
    assert not [path for path in project.root.rglob("*.json") if "1.2575" in path.read_text()]
    monkeypatch.delenv("TAX")
    assert run() == (2, [100, 400])


def test_a_run_that_a_checks_setting_stopped_goes_on_with_a_new_value(project, warehouse, monkeypatch):
    checks = [check("is small", rowwise(lambda rows: rows["net"] < int(Setting("MOST").get())))]
    project.write("in/a.csv", "net\n100\n200\n")
    for most, is_ok in (("5", False), ("150", True)):
        monkeypatch.setenv("MOST", most)
        assert project.run(FILES, Table("t", mode="mirror"), checks=checks).ok == is_ok
    assert warehouse.column("SELECT net FROM t") == [100]


def test_a_setting_that_only_the_source_reads_does_not_count(project, monkeypatch):
    source = Records(lambda: {"net": len(Setting("API_TOKEN").get())})
    for token, read in (("first", 1), ("other", 0)):
        monkeypatch.setenv("API_TOKEN", token)
        assert project.load(source, Table("t", mode="mirror"), transform=taxed).read == read


def test_a_setting_that_is_read_on_import_counts(project, warehouse):
    project.write("in/a.csv", "net\n100\n")
    project.declare("""
        FACTOR = int(Setting("FACTOR").get())

        class T(Pipeline):
            source, into = Files("in/*.csv"), Table("t")
            transform = rowwise(lambda rows: rows.assign(gross=rows["net"] * FACTOR))
    """)
    for factor, read in ((2, 1), (2, 0), (3, 1)):
        project.write(".env", f"FACTOR={factor}\n")
        assert json.loads(project.cli("run", "--json").stdout)["pipelines"][0]["read"] == read
    assert warehouse.column("SELECT gross FROM t") == [300]
