import csv
import io
import json

import pytest

from support.terminal import on_terminal


@pytest.fixture
def loaded(project):
    project.write("=orders.csv", 'id,amount\n1,5\n2,"=1+1"\n,3\n4,\x1b[2Jmany\n5,6\n')
    project.declare("""
        class Orders(Pipeline):
            source = Files("=orders.csv")
            columns = {"id": Integer(required=True), "amount": Money()}
            into = Table("orders")
    """)
    assert project.cli("run").returncode == 0
    return project


def test_a_pipe_gets_csv_in_which_no_cell_is_a_formula(loaded):
    result = loaded.cli("rejects", "Orders")
    header, *rows = csv.reader(io.StringIO(result.stdout))
    assert header == ["part", "line", "reason", "original"]
    assert [row[:3] for row in rows] == [
        ["'=orders.csv", "3", "amount is not a number"],
        ["'=orders.csv", "4", "id is missing"],
        ["'=orders.csv", "5", "amount is not a number"],
    ]
    assert json.loads(rows[0][3]) == {"id": "2", "amount": "=1+1"}
    assert [line.split(None, 1) for line in result.stderr.splitlines()] == [
        ["orders:", "3 rejected rows"],
        ["2", "amount is not a number"],
        ["1", "id is missing"],
    ]


def test_a_terminal_gets_counts_then_rows_without_their_control_codes(loaded):
    shown = on_terminal(loaded, "rejects", "orders")
    assert shown.index("2  amount is not a number") < shown.index("=orders.csv, line 4: id is missing")
    assert r"amount=\x1b[2Jmany" in shown
    assert "\x1b" not in shown


def test_an_unknown_name_gets_the_nearest(loaded):
    result = loaded.cli("rejects", "order")
    assert (result.returncode, result.stderr) == (2, "Error: There is no pipeline 'order'. Did you mean 'orders'?\n")
