"""Which edits of a project count as a change of a pipeline's code."""

import json

import pytest

CODE = """
    def tidy(rows):
        "Doubles."
        return rows.assign(n=rows["n"] * 2)

    class Plain(Pipeline):
        source, into = Files("t.csv"), Table("plain")

    class Tidied(Pipeline):
        source, into, transform = Files("t.csv"), Table("tidied"), tidy
"""


def test_only_an_edit_that_may_change_its_rows_reads_a_pipeline_again(project):
    def read_again(code):
        project.declare(code)
        return [
            each["pipeline"] for each in json.loads(project.cli("run", "--json").stdout)["pipelines"] if each["read"]
        ]

    project.write("t.csv", "n\n1\n")
    assert read_again(code := CODE) == ["plain", "tidied"]
    for old, new, expected in (
        ('"Doubles."', '"""Twice as much."""  # a comment\n', []),
        ('rows["n"] * 2', "(rows['n']*2)", []),
        ("*2", "*3", ["tidied"]),
        ('Table("plain")', 'Table("plain")\n        columns = {"n": Text()}', ["plain", "tidied"]),
    ):
        assert read_again(code := code.replace(old, new)) == expected


@pytest.mark.parametrize(
    ("edit", "is_read"),
    [("pass", False), ("FACTOR = 3", True), ("def scaled(n): return n + FACTOR", True), ("OTHER = 1", False)],
)
def test_a_function_in_no_file_counts_by_its_instructions_and_constants(project, edit, is_read):
    from headrace import Files

    notebook = {"__name__": "a notebook"}
    exec("FACTOR = 2\ndef scaled(n): return n * FACTOR\ndef tidy(rows): return rows.assign(n=scaled(rows.n))", notebook)
    project.write("t.csv", "n\n1\n")
    project.load(Files("t.csv"), transform=notebook["tidy"])
    exec(edit, notebook)
    assert bool(project.load(Files("t.csv"), transform=notebook["tidy"]).read) == is_read
