"""Checks, the limit of rejects, and the profile."""

import pandas as pd
import pytest

from headrace import Files, Integer, Pipeline, Table, check, preview, rowwise

FILE = Files("f.csv")
POSITIVE = check("n is positive", rowwise(lambda rows: rows["n"] > 0))


def test_a_check_rejects_with_the_original_values_and_passes_null(project, warehouse):
    project.write("f.csv", "ID,N\n1,£5\n2,-£1\n3,\n")
    project.load(FILE, checks=[POSITIVE])
    assert warehouse.texts("t") == [("1", "5"), ("3", None)]
    assert warehouse.rejects() == [("f.csv", 3, "n is positive", {"ID": "2", "N": "-£1"})]


@pytest.mark.parametrize(
    ("condition", "rejected"),
    [
        ("f.price <= 19.99", [4]),
        ("f.price.between(0.3, 19.99)", [4]),
        ("f.price + 0.1 + 0.1 == f.price + 0.2", []),
        ("f.price * f.qty == 59.97", [4]),
        ("f.qty * f.price < 100", [4]),
        ("f.price % 0.01 == 0", []),
        ("f.price % 0.05 == 0.04", [4]),
        ("f.price // 0.01 == 1999", [4]),
        ("f.price / f.qty < 10", [4]),
        ("f.price ** 0.5 < 5", [4]),
        ("f.price.abs().round() < f.qty * 10", [4]),
        ("f.price.map(lambda price: price < 100)", [4]),
        ("f[['price', 'qty']].sum(axis=1, min_count=2) < 100", [4]),
        ("f.price.notna()", [3]),
        ("f.qty % 2 == 1", [4]),
        ("f.qty.isin([3])", [3, 4]),
        ("(f.qty > 2) & (f.id < 2)", [3, 4]),
        ("~(f.status == 'cancelled')", [4]),
        ("f.status.str.len() < 5", [4]),
        ("f.status.str.startswith('o')", [4]),
        ("f.paid", [4]),
        ("f.day == '2031-03-05'", [4]),
        ("f.day.isin(['2031-03-05'])", [3, 4]),
        ("f.day.between('2031-01-01', pd.Timestamp('2031-06-01').date())", [4]),
        ("f.day.dt.month < 6", [4]),
        ("f.day + pd.Timedelta(days=1) < '2031-06-01'", [4]),
        ("f.day <= f['at']", [4]),
        ("f.utc < '2031-06-01'", [4]),
        ("(f['at'] - f.day).dt.days == 0", [4]),
    ],
)
def test_a_comparison_with_a_gap_passes(tmp_path, condition, rejected):
    (tmp_path / "f.csv").write_text(
        "id,price,qty,status,paid,day,at,utc\n"
        "1,19.99,3,open,true,2031-03-05,2031-03-05 10:00,2031-03-05T10:00Z\n"
        "2,,,,,,,\n"
        "3,120.50,2,cancelled,false,2031-12-29,2031-12-01 10:00,2031-12-01T10:00Z\n"
    )

    class Checked(Pipeline):
        source, into = FILE, Table("t")
        checks = [check("holds", rowwise(lambda f: eval(condition, {"f": f, "pd": pd})))]

    assert list(preview(Checked, tmp_path / "f.csv").rejects["line"]) == rejected


def test_a_plain_check_sees_every_file_and_only_the_rows_that_are_left(project, warehouse):
    project.write("in/a.csv", "id,n\n1,-1\n1,2\n")
    project.write("in/b.csv", "n;id;note\n3.5;1;twin\n4;2;\n")
    checks = [POSITIVE, check("id is unique", lambda rows: ~rows.duplicated("id"))]
    project.load(Files("in/*.csv"), Table("t", mode="mirror"), checks=checks)
    assert warehouse.rows("SELECT id, n FROM t ORDER BY id") == [(1, 2), (2, 4)]
    assert [reject[:3] for reject in warehouse.rejects()] == [
        ("in/a.csv", 2, "n is positive"),
        ("in/b.csv", 2, "id is unique"),
    ]


def test_a_check_that_sorts_still_speaks_of_the_right_rows(project, warehouse):
    project.write("f.csv", "n\n3\n-1\n2\n")
    project.load(FILE, checks=[check("n is positive", lambda rows: rows.sort_values("n")["n"] > 0)])
    assert warehouse.texts("t") == [("2",), ("3",)]


def test_a_column_that_one_file_lacks_is_null_in_a_check(project, warehouse):
    project.write("in/a.csv", "id,n\n1,5\n")
    project.write("in/b.csv", "id\n2\n")
    assert project.load(Files("in/*.csv"), checks=[POSITIVE]).added == 2


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda rows: rows["n"], "did not give True or False for each row"),
        (lambda rows: True, "did not give True or False for each row"),
        (lambda rows: rows["m"] > 0, "KeyError"),
    ],
)
def test_a_faulty_check_is_named(project, function, message):
    project.write("f.csv", "n\n3\n4\n")
    error = project.run(FILE, checks=[check("mine", function)]).error
    assert "'mine'" in error
    assert message in error


def test_many_rejects_stop_the_load_until_the_limit_is_raised(project):
    project.write("f.csv", "n\n" + "1\n" * 89 + "x\n" * 11)
    columns = {"n": Integer()}
    assert (
        "11 of the 100 rows of f.csv are rejected: n is not a whole number" in project.run(FILE, columns=columns).error
    )
    assert project.load(FILE, columns=columns, max_rejects=0.2).added == 89


def test_the_profile_describes_the_rows_that_passed(project):
    project.write("in/a.csv", "n,d,s\n5,2031-03-02,x\n-1,2020-01-01,y\n")
    project.write("in/b.csv", "n,d\n10.5,\n9,2031-03-25\n")
    assert project.load(Files("in/*.csv"), checks=[POSITIVE]).profile == [
        {"name": "n", "type": "numeric", "rows": 3, "missing": 0, "min": "5", "max": "10.5"},
        {"name": "d", "type": "date", "rows": 3, "missing": 1, "min": "2031-03-02", "max": "2031-03-25"},
        {"name": "s", "type": "text", "rows": 3, "missing": 2},
    ]
