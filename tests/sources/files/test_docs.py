"""The pages on files and columns say what the product does."""

import re
from dataclasses import fields

from headrace import Files
from headrace.cli.load import load
from support.project import REPOSITORY

FILES, COLUMNS = ((REPOSITORY / "docs" / page).read_text() for page in ("files.md", "columns.md"))


def run_example(project, page):
    project.write("etl_pipeline.py", re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    result = project.cli("run")
    assert result.returncode == 0, result.stderr


def test_the_example_of_files(project, warehouse):
    project.write("inbox/orders-1.csv", "id,city\n1,Zürich\n".encode("cp1252"))
    run_example(project, FILES)
    assert warehouse.texts("orders") == [("1", "Zürich")]


def test_the_example_of_columns(project, warehouse):
    project.write("orders.csv", "Order ID,Total (EUR),Qty,Ordered\n007,5,many,02/03/2031\n008,-1,1,02/03/2031\n")
    run_example(project, COLUMNS)
    assert warehouse.texts("orders") == [("007", "5.00", None, "2031-03-02")]


def test_every_option_of_files_is_on_the_command_line_and_on_the_page():
    flags = {flag for option in load.params for flag in option.opts}
    for name in {field.name for field in fields(Files)} - {"path"}:
        flag = "--" + name.replace("_", "-")
        assert flag in flags
        assert f"`{name}`" in FILES
        assert f"`{flag}`" in FILES
