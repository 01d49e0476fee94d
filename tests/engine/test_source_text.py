"""An adopted text column gets a file's own spelling, though the pipeline's functions see it typed."""

import pytest

from headrace import Files, Integer, Table, check, rowwise

FOLDER, BY_DAY = Files("in/*.csv"), Table("t", mode="merge", key="day")
FILE = "price,day,ok\n1.5,25/03/2031,yes\n-1,26/03/2031,no\n1.50,27/03/2031,\n2.125,28/03/2031,NO\n"
ROWS = [("1.5", "25/03/2031", "yes"), ("1.50", "27/03/2031", None), ("2.125", "28/03/2031", "NO")]


def positive(rows):
    return rows[rows["price"] > 0]


@pytest.fixture(autouse=True)
def table(warehouse):
    warehouse.execute("CREATE TABLE t (price text, day varchar(10), ok text)")


@pytest.mark.parametrize(
    ("into", "functions"),
    [
        (Table("t"), {"checks": [check("positive", rowwise(lambda rows: rows["price"] > 0))]}),
        (Table("t"), {"transform": rowwise(positive)}),
        (BY_DAY, {"checks": [check("positive", lambda rows: rows["price"] > 0)]}),
        (BY_DAY, {"transform": lambda rows: positive(rows).sort_values("day", ascending=False, ignore_index=True)}),
    ],
)
def test_values_that_the_functions_leave_alone_keep_their_spelling(project, warehouse, into, functions):
    project.write("in/a.csv", FILE)
    project.load(FOLDER, into, adopt=True, **functions)
    assert warehouse.texts("t") == ROWS
    assert project.load(FOLDER, into, force=True, **functions).added == 0
    assert warehouse.types("t") == {"price": "text", "day": "character varying(10)", "ok": "text"}


def test_a_renamed_column_keeps_its_spelling_and_a_changed_value_does_not(project, warehouse):
    @rowwise
    def tidy(rows):
        return rows.rename(columns={"date": "day"}).assign(price=rows["price"].abs())

    project.write("in/a.csv", FILE.replace("day", "date"))
    project.load(FOLDER, adopt=True, transform=tidy)
    assert warehouse.texts("t") == [("1.000", "26/03/2031", "no"), *ROWS]


@pytest.mark.parametrize("transform", [None, rowwise(positive)])
def test_a_reject_leaves_when_such_a_key_loads(project, warehouse, transform):
    options = {"columns": {"n": Integer()}, "checks": [check("any", rowwise(lambda rows: rows["price"] < 9))]}
    for name, rows, left in (("a", "1,25/03/2031,x\n1,26/03/2031,1", 1), ("b", "1,25/03/2031,1", 0)):
        project.write(f"in/{name}.csv", f"price,day,n\n{rows}\n")
        project.load(FOLDER, BY_DAY, adopt=True, transform=transform, **options)
        assert len(warehouse.rejects()) == left
