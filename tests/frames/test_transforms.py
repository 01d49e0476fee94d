"""What a user's pandas function gets, and what becomes of its result."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from headrace import Database, Files, Money, rowwise

FILE, T = Files("t.csv"), Database("t")
SIZES = pd.DataFrame({"kind": [0, 1], "size": ["even", "odd"]})


def test_s11_a_plain_function_sees_twins_that_lie_far_apart(project, warehouse):
    rows = "".join(f"{number},filler\n" for number in range(1_500_000))
    project.write("t.csv", "id,word\n" + rows * 2)
    outcome = project.load(FILE, transform=lambda rows: rows.drop_duplicates())
    assert (outcome.passed, outcome.transformed) == (3_000_000, 1_500_000)
    assert warehouse.rows("SELECT count(*), count(DISTINCT id) FROM t") == [(1_500_000, 1_500_000)]


def test_money_stays_decimal_and_integers_with_gaps_stay_integers(project, warehouse):
    project.write("t.csv", "amount,factor,qty\n19.99,1.25,9007199254740993\n0.10,1.1,\n")

    @rowwise
    def gross(rows):
        return rows.assign(
            gross=(rows["amount"] * rows["factor"]).round(2),
            total=rows["amount"] * rows["factor"] * rows["qty"],
            next=rows["qty"] + 1,
        )

    project.load(FILE, columns={"amount": Money()}, transform=gross)
    assert warehouse.rows("SELECT gross, total, next FROM t ORDER BY amount") == [
        (Decimal("0.11"), None, None),
        (Decimal("24.99"), Decimal("24.9875") * 9007199254740993, 9007199254740994),
    ]


def test_a_groupby_keeps_its_keys_and_follows_the_source(project, source, warehouse):
    source.execute("CREATE TABLE t AS SELECT n % 2 AS kind, 0.25 AS price FROM generate_series(1, 1000) n")

    def totals(rows):
        return rows.groupby("kind").agg({"price": ["sum", "count"]})

    project.load(T, transform=totals)
    source.execute("INSERT INTO t VALUES (1, 1)")
    assert project.load(T, transform=totals).added == 1
    assert warehouse.rows("SELECT kind, price_sum, price_count FROM t ORDER BY 1") == [(0, 125, 500), (1, 126, 501)]


@pytest.mark.parametrize(
    "function",
    [
        lambda rows: rows[rows["id"] % 3 > 0].sort_values("id", ascending=False),
        lambda rows: rows[rows["id"] % 3 > 0].reset_index(drop=True),
        lambda rows: rows.sort_values("id", ascending=False, ignore_index=True),
        lambda rows: rows.merge(SIZES, on="kind"),
        lambda rows: rows.merge(SIZES, on="kind")[["id", "size"]],
        lambda rows: pd.concat([rows, rows.assign(id=-rows["id"])]),
        lambda rows: rows.assign(copy=[[1, 2]] * len(rows)).explode("copy"),
        lambda rows: pd.DataFrame({"id": rows["id"].to_list()[::-1]}),
        lambda rows: pd.DataFrame({"id": rows["id"].astype(str).to_list()}),
        lambda rows: pd.DataFrame({"kind": rows["kind"].astype(str).to_list()}),
        lambda rows: rows.set_index("id"),
        lambda rows: rows.reset_index(),
    ],
)
def test_each_row_of_a_rowwise_result_leaves_with_its_source_row(project, source, warehouse, function):
    source.execute("CREATE TABLE t AS SELECT n AS id, n % 2 AS kind FROM generate_series(1, 1000) n")
    project.load(T, transform=rowwise(function))
    source.execute("DELETE FROM t WHERE id IN (1, 2); UPDATE t SET id = 5000 WHERE id = 500")
    assert project.load(T, transform=rowwise(function)).read < 700
    again = project.load(T, transform=rowwise(function), force=True)
    assert (again.added, again.removed) == (0, 0)
    assert not [name for name in warehouse.types("t") if "row" in name or "carried" in name]


@pytest.mark.parametrize(("columns", "most_calls"), [(["id", "size"], 8), (["name", "size"], 30)])
def test_a_function_that_renumbers_its_rows_is_not_called_for_each_part(
    project, source, warehouse, columns, most_calls
):
    source.execute(
        "CREATE TABLE t AS SELECT n AS id, n % 2 AS kind, md5(n::text) AS name FROM generate_series(1, 20000) n"
    )
    calls = []

    @rowwise
    def sized(rows):
        calls.append(len(rows))
        return rows.merge(SIZES)[columns]

    project.load(T, transform=sized)
    assert len(calls) <= most_calls
    source.execute("DELETE FROM t WHERE id % 3001 = 0")
    assert project.load(T, transform=sized).removed == 6
    assert project.load(T, transform=sized, force=True).removed == 0


def test_a_load_of_nothing_but_gaps_changes_no_type(project, warehouse):
    function = rowwise(lambda rows: rows.assign(word=rows["word"].map(len, na_action="ignore"), at=rows["at"].dt.time))
    for name, row in (("a", "1,abc,2031-03-05 10:00"), ("b", "2,,")):
        project.write(f"in/{name}.csv", f"id,word,at\n{row}\n")
        project.load(Files("in/*.csv"), transform=function)
        assert warehouse.types("t") == {"id": "bigint", "word": "bigint", "at": "time without time zone"}


def test_a_quotient_does_not_depend_on_which_rows_changed(project, source):
    source.execute(
        "CREATE TABLE t AS SELECT CASE n WHEN 1 THEN 0.125 ELSE 1 END AS price FROM generate_series(1, 1000) n"
    )
    third = rowwise(lambda rows: rows.assign(third=rows["price"] / 3))
    project.load(T, transform=third)
    source.execute("INSERT INTO t VALUES (2)")
    outcome = project.load(T, transform=third)
    assert (outcome.added, outcome.removed) == (1, 0)


def test_results_of_many_kinds_get_a_fitting_type(project, warehouse):
    project.write("t.csv", "n,word\n1,a b\n2,\n")

    def many(rows):
        return rows.assign(
            ratio=[0.5, np.nan],
            kind=pd.Categorical(["x", None]),
            band=pd.cut([1, 5], [0, 2, 9]),
            words=rows["word"].str.split(),
            at=pd.to_datetime(["2031-01-02 03:04", None]).tz_localize("Asia/Jakarta"),
            month=pd.to_datetime(["2031-01-02", None]).to_period("M"),
            span=pd.to_timedelta(["90min", None]),
            exact=[Decimal("1.10"), None],
            huge=[2**70, 1],
            small=np.array([1, 2], np.uint8),
            nothing=None,
            **{"Total Cost": True},
        )

    project.load(FILE, transform=many)
    assert dict(zip(warehouse.types("t").items(), warehouse.texts("t")[0], strict=True)) == {
        ("n", "bigint"): "1",
        ("word", "text"): "a b",
        ("ratio", "double precision"): "0.5",
        ("kind", "text"): "x",
        ("band", "text"): "(0, 2]",
        ("words", "jsonb"): '["a", "b"]',
        ("at", "timestamp with time zone"): "2031-01-01 20:04:00+00",
        ("month", "text"): "2031-01",
        ("span", "interval"): "01:30:00",
        ("exact", "numeric"): "1.10",
        ("huge", "numeric"): str(2**70),
        ("small", "smallint"): "1",
        ("nothing", "text"): None,
        ("total_cost", "boolean"): "true",
    }
    assert warehouse.texts("t", ["ratio", "kind", "words", "at", "month", "span", "exact"])[1] == (None,) * 7


def test_a_renamed_column_keeps_its_type_and_an_edited_one_is_not_cut_to_fit(project, source, warehouse):
    source.execute(
        "CREATE TABLE t AS SELECT gen_random_uuid() AS id, 'abc'::varchar(3) AS code, 9.99::numeric(3,2) AS price"
    )
    edit = rowwise(
        lambda rows: rows.rename(columns={"id": "key"}).assign(code=rows["code"] + "d", price=rows["price"] * 100)
    )
    project.load(T, transform=edit)
    assert warehouse.types("t") == {"key": "uuid", "code": "text", "price": "numeric"}
    assert warehouse.rows("SELECT code, price FROM t") == [("abcd", 999)]


def test_a_small_change_does_not_narrow_a_type_or_read_everything(project, source, warehouse):
    source.execute(
        "CREATE TABLE t AS SELECT (CASE n WHEN 1 THEN ' a' ELSE 'b' END)::varchar(9) AS code"
        " FROM generate_series(1, 1000) n"
    )
    strip = rowwise(lambda rows: rows.assign(code=rows["code"].str.strip(), label=rows["code"].map({" a": "first"})))
    project.load(T, transform=strip)
    source.execute("INSERT INTO t VALUES ('c')")
    assert project.load(T, transform=strip).read < 300
    assert warehouse.types("t") == {"code": "text", "label": "text"}


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda rows: rows.dropna(inplace=True), "returned nothing, not a DataFrame"),
        (lambda rows: rows["amonut"], "Did you mean 'amount'?"),
        (lambda rows: rows.assign(x=1 / 0), "test_transforms.py"),
        (lambda rows: rows.assign(x=pd.Timestamp("2031-01-01 00:00:00.000000001")), "finer than a microsecond"),
        (lambda rows: rows.assign(x="a\0b"), "NUL"),
        (lambda rows: rows.assign(x=1j), "The column x"),
    ],
)
def test_a_mistake_in_a_function_is_explained(project, function, message):
    project.write("t.csv", "amount\n1\n")
    outcome = project.run(FILE, transform=function)
    assert message in f"{outcome.error} {outcome.way_on}"
    assert "headrace/" not in outcome.error


def test_a_nan_in_the_batch_changes_no_other_rows_digits(project, source, warehouse):
    third = rowwise(lambda rows: rows.assign(third=rows["a"] / 3))
    source.execute("CREATE TABLE t AS SELECT 1 AS id, 1.00::numeric AS a, 1::numeric AS b")
    project.load(Database("t"), transform=third)
    [alone] = warehouse.column("SELECT third::text FROM t")
    source.execute("INSERT INTO t VALUES (2, 'NaN', 1), (3, 1.00, 'Infinity'), (4, 1.00, 1)")
    project.load(Database("t"), transform=third)
    assert warehouse.column("SELECT third::text FROM t ORDER BY id") == [alone, None, alone, alone]
    assert warehouse.column("SELECT a::text FROM t ORDER BY id") == ["1.00", "NaN", "1.00", "1.00"]
