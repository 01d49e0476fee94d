"""Where a frame departs from plain pandas: nothing is lost, and nothing depends on a gap in another row."""

import math
import operator
from datetime import date, datetime
from decimal import Decimal, localcontext

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace import rowwise
from headrace.arrow.batches import as_text, data_of, table_of, with_origin
from headrace.arrow.types import sql_type, text_field
from headrace.arrow.values import from_arrow
from headrace.frames.convert import from_frame, to_frame
from headrace.frames.transformer import Transformer

BIG = 2**62 + 1
LONG = "1234567890123456789012345678901234567890.123"
DATA = table_of(
    [
        from_arrow("price", pa.array([Decimal("19.99"), Decimal("0.10"), None])),
        from_arrow("qty", pa.array([3, None, 2], pa.int32())),
        from_arrow("big", pa.array([BIG, None, BIG + 1])),
        (text_field("long", "numeric"), pa.array([LONG, "NaN", "1.0"])),
        from_arrow("ratio", pa.array([math.nan, None, -0.0])),
        from_arrow("paid", pa.array([True, None, False])),
        from_arrow("word", pa.array(["ab", "c", None])),
        from_arrow("day", pa.array([date(2031, 3, 5), None, date(2031, 12, 29)])),
        from_arrow("until", pa.array([2**31 - 1, 0, None], pa.date32())),
        from_arrow("at", pa.array([datetime(2031, 3, 5), None, datetime(2031, 3, 6)])),
    ]
)


def result_of(function, data=DATA):
    return data_of(Transformer(rowwise(function), data.schema).rowwise(with_origin(data, 1)))


def stored(table, name):
    return sql_type(table.field(name)), as_text(table[name]).to_pylist()


@pytest.mark.parametrize(
    ("recipe", "sql", "values"),
    [
        ("f.price * 3", "numeric", ["59.97", "0.30", None]),
        ("f.price * f.qty", "numeric", ["59.97", None, None]),
        ("f.price + 0.2", "numeric", ["20.19", "0.30", None]),
        ("1.1 * f.price", "numeric", ["21.989", "0.110", None]),
        ("f.price * Decimal('1.10')", "numeric", ["21.9890", "0.1100", None]),
        ("f.price.fillna(0.105) * 3", "numeric", ["59.97", "0.30", "0.315"]),
        ("(f.price / 1.19).round(2)", "numeric", ["16.80", "0.08", None]),
        ("(f.price * 0 + 2.675).round(2)", "numeric", ["2.68", "2.68", None]),
        ("f.price / 4", "numeric", ["4.9975", "0.025", None]),
        ("f.price / 0", "numeric", ["Infinity", "Infinity", None]),
        ("f.price * np.array([0.5, 0.5, 0.5])", "numeric", ["9.995", "0.05", None]),
        ("f.price * f.word.map({'ab': 3}).fillna(1)", "numeric", ["59.97", "0.10", None]),
        ("f.qty.replace({3: 'three'}).str.title()", "text", ["Three", None, None]),
        ("f[['qty']].to_dict('records')", "jsonb", ['{"qty": 3}', '{"qty": null}', '{"qty": 2}']),
        ("f.price.astype(float)", "double precision", ["19.99", "0.1", None]),
        ("f.price.case_when([(f.qty == 3, 0)])", "numeric", ["0.00", "0.10", None]),
        ("f[['price', 'qty']].sum(axis=1)", "numeric", ["22.99", "0.10", "2.00"]),
        ("f[['price', 'qty']].prod(axis=1)", "numeric", ["59.97", "0.10", "2.00"]),
        ("f.price * f.big", "numeric", [str(Decimal("19.99") * BIG), None, None]),
        ("f.long + 1", "numeric", [LONG.replace("890.", "891."), None, "2.000"]),
        ("f.long.mask(f.qty == 2, 5)", "numeric", [LONG, "NaN", "5.000"]),
        ("f.qty.fillna(0)", "integer", ["3", "0", "2"]),
        ("f.qty.fillna(2**40)", "bigint", ["3", str(2**40), "2"]),
        ("f.qty.fillna(2.5)", "double precision", ["3", "2.5", "2"]),
        ("f.qty % 2", "bigint", ["1", None, "0"]),
        ("f.qty / 2", "double precision", ["1.5", None, "1"]),
        ("f.qty.astype(str)", "text", ["3", None, "2"]),
        ("f.qty.map('{}'.format, na_action='ignore')", "text", ["3", None, "2"]),
        ("f.apply(lambda row: f'{row.qty}', axis=1)", "text", ["3", "nan", "2"]),
        ("f.qty.map({3: 30})", "bigint", ["30", None, None]),
        ("np.where(f.qty > 2, f.qty, 0)", "bigint", ["3", "0", "0"]),
        ("f.big + 1", "bigint", [str(BIG + 1), None, str(BIG + 2)]),
        ("f.big * 4", "numeric", [str(BIG * 4), None, str(BIG * 4 + 4)]),
        ("f.big // 10 % 1000", "bigint", [str(BIG // 10 % 1000), None, str(BIG // 10 % 1000)]),
        ("f.big == BIG", "boolean", ["true", "false", "false"]),
        ("f.big.isin([BIG + 1])", "boolean", ["false", "false", "true"]),
        ("f.big.astype(str)", "text", [str(BIG), None, str(BIG + 1)]),
        ("f.big.astype('Int64')", "bigint", [str(BIG), None, str(BIG + 1)]),
        ("f.big.apply(lambda n: n - 1)", "bigint", [str(BIG - 1), None, str(BIG)]),
        ("f.big.map({BIG: 'first'})", "text", ["first", None, None]),
        ("np.where(f.paid == True, f.big, 0)", "bigint", [str(BIG), "0", "0"]),
        ("np.maximum(f.big, 0)", "bigint", [str(BIG), None, str(BIG + 1)]),
        ("f.ratio.where(f.qty != 2)", "double precision", ["nan", None, None]),
        ("~f.paid.fillna(False)", "boolean", ["false", "true", "true"]),
        ("f.price.mask(f.paid, 0)", "numeric", ["0.00", "0.10", None]),
        ("f.word.str.len()", "bigint", ["2", "1", None]),
        ("f.word.str.len().astype(str)", "text", ["2", "1", None]),
        ("f.day.dt.year", "integer", ["2031", None, "2031"]),
        ("f.day.dt.year.astype(str).fillna('?')", "text", ["2031", "?", "2031"]),
        ("pd.cut(f.qty, [0, 2, 5])", "text", ["(2, 5]", None, "(0, 2]"]),
        ("f.day + pd.Timedelta(days=3)", "date", ["2031-03-08", None, "2032-01-01"]),
        (
            "f.day + pd.Timedelta(hours=3)",
            "timestamp without time zone",
            ["2031-03-05 03:00:00", None, "2031-12-29 03:00:00"],
        ),
        ("f.until.fillna(f.day)", "date", ["infinity", "1970-01-01", "2031-12-29"]),
        ("f.until > '9999-12-31'", "boolean", ["true", "false", "false"]),
    ],
)
def test_a_new_column(recipe, sql, values):
    names = {"np": np, "pd": pd, "Decimal": Decimal, "BIG": BIG}
    assert stored(result_of(lambda f: f.assign(new=eval(recipe, names | {"f": f}))), "new") == (sql, values)


@pytest.mark.parametrize(
    "function",
    [
        lambda f: f,
        lambda f: f.add_prefix("x_").reset_index(drop=True),
        lambda f: f.iloc[::-1].sort_index().reset_index(drop=True),
        lambda f: pd.concat([f[:1], f[1:]], ignore_index=True),
        lambda f: f.merge(pd.DataFrame({"big": [BIG, 7]}), on="big", how="left"),
        lambda f: f.set_index(["price", "day"]).reset_index()[list(f)],
        lambda f: f.replace("unknown", None),
    ],
)
def test_columns_that_are_left_alone_keep_their_values_and_types(function):
    result = result_of(function)
    assert [stored(result, name) for name in result.schema.names] == [stored(DATA, name) for name in DATA.schema.names]


def test_a_dtype_follows_an_edit_in_place():
    frame = to_frame(DATA).fillna({"qty": 0})
    assert frame["qty"].dtype == "int64"
    frame.loc[0, "qty"] = 0.5
    assert frame["qty"].dtype == "float64"
    assert not pd.api.types.is_integer_dtype(frame.dtypes["qty"])


def test_long_keys_are_told_apart():
    lookup = pd.DataFrame({"big": [BIG + 1, 7], "found": True})
    assert stored(result_of(lambda f: f.merge(lookup)), "big")[1] == [str(BIG + 1)]
    counts = Transformer(lambda f: f.groupby("big")[["qty"]].sum(), DATA.schema).whole([DATA])
    assert counts.select(["big", "qty"]).to_pydict() == {"big": [BIG, BIG + 1], "qty": [3, 2]}


def test_a_column_that_has_never_had_a_value_is_text_or_numbers():
    data = pa.table({"n": [1, 2], "empty": pa.nulls(2)})
    assert result_of(lambda f: f.assign(x=f["empty"].str.upper().fillna("?")), data)["x"].to_pylist() == ["?", "?"]
    assert result_of(lambda f: f.assign(x=f["empty"] > 0), data)["x"].to_pylist() == [False, False]


def columns(length):
    def of_scale(scale):
        units = st.integers(-(10**4), 10**4) | st.integers(-(10**16), 10**16) | st.integers(-(10**30), 10**30)
        values = st.none() | units.map(lambda n: Decimal(f"{n}e-{scale}"))
        return st.lists(values, min_size=length, max_size=length).map(
            lambda each: pa.array(each, pa.decimal128(38, scale))
        )

    integers = st.lists(st.none() | st.integers(-(2**63), 2**63 - 1), min_size=length, max_size=length)
    return st.sampled_from([0, 2, 7, 25]).flatmap(of_scale) | integers.map(lambda each: pa.array(each, pa.int64()))


def decimals(series):
    return [text and Decimal(text) for text in as_text(from_frame(series.to_frame("x"))["x"]).to_pylist()]


@settings(max_examples=150)
@given(columns(5), columns(5))
def test_arithmetic_equals_that_of_pythons_decimals(one, other):
    frame = to_frame(pa.table({"a": one, "b": other, "group": [0, 0, 1, 1, 1]}))
    a, b = ([each if each is None else Decimal(each) for each in column.to_pylist()] for column in (one, other))
    with localcontext(prec=200):
        for op in (operator.add, operator.sub, operator.mul):
            expected = [None if None in pair else op(*pair) for pair in zip(a, b, strict=True)]
            assert decimals(op(frame["a"], frame["b"])) == expected
        assert list(frame["a"] < frame["b"]) == [None not in (x, y) and x < y for x, y in zip(a, b, strict=True)]
        assert decimals((-frame["a"]).round(1)) == [each and round(-each, 1) for each in a]
        groups = [[each for each in group if each is not None] for group in (a[:2], a[2:])]
        assert decimals(frame.groupby("group")["a"].sum().reset_index(drop=True)) == list(map(sum, groups))
        assert decimals(frame.groupby("group")["a"].max().reset_index(drop=True)) == [
            max(g, default=None) for g in groups
        ]
        running = [each if each is None else sum(filter(None, a[: at + 1])) for at, each in enumerate(a)]
        assert decimals(frame["a"].cumsum()) == running
        assert decimals(frame["a"].dropna().sort_values()) == sorted(groups[0] + groups[1])


@pytest.mark.parametrize(
    ("expression", "names"),
    [
        (lambda rows: rows.groupby(np.array(["a", "b", "a"]))[["qty"]].sum(), ["index", "qty"]),
        (lambda rows: rows.groupby(rows["qty"] // 2)[["qty"]].sum(), ["qty_key", "qty"]),
        (lambda rows: rows[["qty"]].set_index("qty", drop=False), ["qty"]),
        (lambda rows: rows[["qty"]].reset_index(drop=True), ["qty"]),
    ],
)
def test_an_index_that_holds_data_becomes_a_column(expression, names):
    assert from_frame(expression(to_frame(DATA))).column_names == names
