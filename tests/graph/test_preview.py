"""`headrace.preview`."""

import subprocess
import sys
from datetime import date

import pandas as pd
import pytest

from headrace import Database, Date, Files, HeadraceError, Money, Pipeline, Table, check, preview, rowwise

CSV = "Order ID;Amount;Day;Card\nA1;19,99;05.03.2031;4111\nA2;-5,00;06.03.2031;4112\nA3;x;;4113\n;1,00;;4114\n"


@rowwise
def tripled(orders):
    return orders.assign(total=orders["amount"] * 3, cheap=orders["amount"] <= 19.99)


class Orders(Pipeline):
    source = Files("inbox/*.csv", exclude=["card"], date_format="%d.%m.%Y")
    columns = {"amount": Money(), "day": Date()}
    checks = [check("amount is not negative", rowwise(lambda orders: orders["amount"] >= 0))]
    transform = tripled
    into = Table("orders", mode="merge", key="order_id")


def test_a_file_is_read_with_the_pipelines_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text(CSV)
    result = preview(Orders, "a.csv")
    assert result.rows.to_dict("records") == [
        {"order_id": "A1", "amount": 19.99, "day": pd.Timestamp("2031-03-05"), "total": 59.97, "cheap": True}
    ]
    assert result.rejects[["line", "reason"]].to_numpy().tolist() == [
        [3, "amount is not negative"],
        [4, "amount is not a number"],
        [5, "the key order_id is missing"],
    ]
    assert result.rejects["original"][0] == {"Order ID": "A2", "Amount": "-5,00", "Day": "06.03.2031"}
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


@pytest.mark.parametrize("shape", [list, iter, pd.DataFrame])
@pytest.mark.parametrize(("amount", "day"), [("19.99", "05.03.2031"), (19.99, date(2031, 3, 5))])
def test_dicts_and_frames(shape, amount, day):
    result = preview(Orders, shape([{"order_id": "A1", "amount": amount, "day": day, "card": 1, "qty": "2"}]))
    assert result.rows[["total", "day", "qty"]].to_numpy().tolist() == [[59.97, pd.Timestamp("2031-03-05"), 2]]
    assert (list(result.rejects), len(result.rejects)) == (["part", "line", "reason", "original"], 0)


def test_in_place_of_a_database_text_stays_text():
    class Codes(Pipeline):
        source, into = Database("codes"), Table("codes")

    assert preview(Codes, {"code": "12", "n": 12}).rows.to_dict("records") == [{"code": "12", "n": 12}]
    assert preview(Codes, []).rows.empty


def test_every_row_may_be_rejected():
    result = preview(Orders, [{"order_id": "A1", "amount": "-1", "day": None, "card": 1}])
    assert (len(result.rows), list(result.rejects["reason"])) == (0, ["amount is not negative"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((Orders, "missing.csv"), "missing.csv"),
        ((Orders, 5), "where rows should be"),
        ((tripled, []), "takes a pipeline"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    with pytest.raises(HeadraceError, match=message):
        preview(*arguments)


def test_nothing_in_pandas_is_changed():
    code = """
import pandas as pd
classes = [pd.arrays.ArrowExtensionArray, pd.arrays.ArrowStringArray, pd.Series, pd.DataFrame]
before = [dict(vars(each)) for each in classes]
import headrace.frames.transformer, headrace.frames.nullable
assert before == [dict(vars(each)) for each in classes]
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
