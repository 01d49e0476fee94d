"""Everyday pandas gives the right values on the frames that a function gets, or an error."""

from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from headrace.basics.frames import from_frame, to_frame


@pytest.fixture
def rows():
    moments = [datetime(2031, 3, 25, 10, 0, 5, 250000), datetime(2031, 3, 26), None]
    return to_frame(
        pa.table(
            {
                "price": [Decimal("19.99"), Decimal("0.26"), None],
                "ratio": [19.99, 0.5, None],
                "qty": [7, -2, None],
                "word": ["3", "n/a", None],
                "day": [date(2031, 3, 25), date(2031, 3, 26), None],
                "at": moments,
                "utc": [moment and moment.replace(tzinfo=UTC) for moment in moments],
            }
        )
    )


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (lambda rows: rows["price"] == 19.99, [True, False, None]),
        (lambda rows: rows["price"].between(0.26, 19.99), [True, True, None]),
        (lambda rows: rows["price"] == rows["ratio"], [True, False, None]),
        (lambda rows: rows["ratio"] >= rows["price"], [True, True, None]),
        (lambda rows: rows["price"] < np.inf, [True, True, None]),
        (lambda rows: 1.1 * rows["price"], [Decimal("21.989"), Decimal("0.286"), None]),
        (lambda rows: (rows["price"] / 1.19).round(9), [Decimal("16.798319328"), Decimal("0.218487395"), None]),
        (lambda rows: (rows["price"] ** 0.5).round(2), [4.47, 0.51, None]),
        (lambda rows: rows["price"].fillna(0.5), [Decimal("19.99"), Decimal("0.26"), Decimal("0.5")]),
        (lambda rows: pd.Series([rows["price"].mean()]), [Decimal("10.125")]),
        (lambda rows: rows.groupby([0, 0, 0])["price"].mean(), [Decimal("10.125")]),
        (lambda rows: rows["qty"] % 3, [1, 1, None]),
        (lambda rows: rows["qty"].fillna(2.0), [7, -2, 2]),
        (lambda rows: rows["day"] == "2031-03-25", [True, False, None]),
        (lambda rows: rows["day"] > pd.Timestamp("2031-03-25 12:00"), [False, True, None]),
        (lambda rows: rows["day"] == rows["at"], [False, True, None]),
        (lambda rows: rows["at"] >= date(2031, 3, 26), [False, True, None]),
        (lambda rows: rows["utc"] == "2031-03-26", [False, True, None]),
        (lambda rows: rows["at"].dt.strftime("%H:%M:%S"), ["10:00:05", "00:00:00", None]),
        (lambda rows: rows["at"].dt.strftime("%S.%f"), ["05.250000", "00.000000", None]),
        (lambda rows: rows["utc"].dt.tz_convert("Asia/Tokyo").dt.strftime("%T"), ["19:00:05", "09:00:00", None]),
    ],
)
def test_values(rows, expression, expected):
    assert [None if pd.isna(value) else value for value in expression(rows)] == expected


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        (lambda rows: rows["qty"].fillna(rows["qty"].mean()), "Invalid value|whole numbers"),
        (lambda rows: rows["qty"].where(rows["qty"].notna(), 2.5), "whole numbers"),
        (lambda rows: rows["qty"].clip(upper=2.5), "whole numbers"),
        (lambda rows: rows["word"] * 2, "Declare the column's type"),
        (lambda rows: rows["qty"] * rows["word"], "Declare the column's type"),
    ],
)
def test_errors(rows, expression, message):
    with pytest.raises(TypeError, match=message):
        expression(rows)


def test_an_infinite_date_is_later_than_any_other():
    days = to_frame(pa.table({"day": pa.array([2**31 - 1, 0], pa.int32()).view(pa.date32())}))["day"]
    assert list(days > "9999-12-31") == [True, False]


@pytest.mark.parametrize(
    ("expression", "names"),
    [
        (lambda rows: rows.groupby(np.array(["a", "b", "a"]))[["qty"]].sum(), ["index", "qty"]),
        (lambda rows: rows.groupby(rows["qty"] // 2)[["qty"]].sum(), ["qty_key", "qty"]),
        (lambda rows: rows[["qty"]].set_index("qty", drop=False), ["qty"]),
        (lambda rows: rows[["qty"]].reset_index(drop=True), ["qty"]),
    ],
)
def test_an_index_that_holds_data_becomes_a_column(rows, expression, names):
    assert from_frame(expression(rows)).column_names == names
