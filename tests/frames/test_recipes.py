"""Everyday pandas gives in a transform the values that it gives on `read_csv`'s frame."""

import json
import math
import os
import re
import warnings
from datetime import date, time
from decimal import Decimal
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from headrace import (
    Boolean,
    Database,
    Date,
    Destination,
    Files,
    Integer,
    Money,
    Number,
    Text,
    Timestamp,
    rowwise,
)
from headrace.arrow.batches import as_text, conform, data_of, joined, with_origin
from headrace.arrow.types import sql_type
from headrace.frames.transformer import Transformer
from support.project import Folder

CSV = """\
id,status,name,code,price,cost,rate,qty,weight,paid,day,at
1,open,Ann Lane,A12,19.99,12.40,0.10,3,1.5,true,2031-03-05,2031-03-05 10:30:05.25
2,,bo  ray,77,5.00,4.10,0.25,,0.25,false,,2031-04-01 23:59:59
3,cancelled,Dan Park,,120.50,80.00,0.10,0,,true,2031-12-29,
4,open,,x-4,,7.77,,12,2.0,,2031-06-30,2031-07-02 08:00:00
,unknown,EVA,9,0.30,,0.07,1,0.1,false,2031-01-01,2031-01-01 06:15:00
6,open,Ann Lane,B7,1049.90,999.99,0.25,3,12.75,true,2031-03-05,2031-03-09 12:00:00
7,cancelled,Ian,12,19.99,20.01,0.10,2,3.0,false,2031-08-16,2031-08-16 00:00:01
"""
DECLARED = {
    **dict.fromkeys(["id", "qty"], Integer()),
    **dict.fromkeys(["price", "cost", "rate"], Money()),
    "code": Text(),
    "weight": Number(),
    "paid": Boolean(),
    "day": Date(),
    "at": Timestamp(),
}
TABLE = (
    "id bigint, status varchar(20), name text, code text, price numeric(10,2), cost numeric, rate numeric(4,2),"
    " qty integer, weight real, paid boolean, day date, at timestamp"
)
NAMES = {
    "math": math,
    "np": np,
    "pd": pd,
    "RATES": pd.DataFrame({"rate": [0.1, 0.25, 0.5], "band": ["low", "high", "top"]}),
    "PACKS": pd.DataFrame({"qty": [3, 5, 12], "pack": ["small", "half", "dozen"]}),
    "FEES": pd.DataFrame({"status": ["open", "cancelled"], "fee": [1.5, 0.2], "times": [1, 2]}),
    "TIERS": pd.DataFrame({"price": [0.0, 19.99], "tier": ["a", "b"]}),
    "EVENTS": pd.DataFrame({"day": pd.to_datetime(["2031-01-01", "2031-06-30"]), "event": ["a", "b"]}),
}
ROWWISE, PLAIN = (
    [line for line in section.splitlines() if line and not line.startswith("#")]
    for section in re.split(r"(?m)^\[(?:rowwise|plain)\]$", Path(__file__).with_name("recipes.txt").read_text())[1:]
)


def function_of(recipe):
    *statements, expression = recipe.split("; ")

    def function(frame):
        names = NAMES | dict(frame.items()) | {"f": frame}
        with warnings.catch_warnings(action="ignore"):
            for statement in statements:
                exec(statement, names)
            result = eval(expression, names)
        return result if isinstance(result, pd.DataFrame) else frame.assign(result=result)

    return function


def comparable(value):
    if isinstance(value, list):
        return repr(list(map(comparable, value)))
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_) or value in ("true", "false"):
        return str(value).lower()
    if isinstance(value, date):
        moment = pd.Timestamp(value)
        return str(moment.tz_convert("UTC") if moment.tz else moment)
    if isinstance(value, str) and value.startswith("["):
        return comparable(json.loads(value))
    if isinstance(value, int | float | Decimal | np.number) or re.fullmatch(r"-?(\d+(\.\d+)?|Infinity)", str(value)):
        return f"{round(float(value), 11) + 0:.9g}"
    return str(value if isinstance(value, str | time) else pd.Timedelta(value))


def rows_of(columns):
    return sorted(zip(*(map(comparable, column) for column in columns), strict=True))


def by_plain_pandas(recipe):
    frame = function_of(recipe)(pd.read_csv(StringIO(CSV), parse_dates=["day", "at"], date_format="ISO8601"))
    is_numbering = frame.index.names == [None] and frame.index.dtype.kind == "i"
    return rows_of(column.tolist() for _, column in frame.reset_index(drop=is_numbering).items())


@pytest.fixture(scope="module")
def inputs(server, tmp_path_factory):
    """The rows as the Transform stage gets them."""
    found = []

    class Keep(Destination):
        def apply(self, change):
            found.append(pa.concat_tables(conform(batch, change.schema) for batch in change.batches()))

    database = server.create_database()
    with database.connect() as connection:
        connection.cursor().copy_expert(
            f"CREATE TABLE t ({TABLE}); COPY t FROM STDIN (FORMAT csv, HEADER)", StringIO(CSV)
        )
    project = Folder(tmp_path_factory.mktemp("recipes"))
    project.write("t.csv", CSV)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "environ", os.environ | {"WAREHOUSE_URL": database.url, "SOURCE_URL": database.url})
        for source in (Files("t.csv"), Database("t")):
            for columns in ({}, DECLARED):
                project.load(source, Keep(), columns=columns, force=True)
    database.drop()
    return found


def stored(table):
    return rows_of((as_text(each) if each.type == pa.float32() else each).to_pylist() for each in table.columns)


@pytest.mark.parametrize("recipe", ROWWISE)
def test_a_rowwise_recipe_however_the_rows_are_cut(inputs, recipe):
    expected = by_plain_pandas(recipe)
    for data, sizes in zip(inputs, ([7], [7, 1], [7, 2], [4]), strict=True):
        batch, types = with_origin(data, 1), set()
        for size in sizes:
            transformer = Transformer(rowwise(function_of(recipe)), data.schema)
            result = data_of(joined([transformer.rowwise(batch[at : at + size]) for at in range(0, len(batch), size)]))
            assert stored(result) == expected
            types.add(tuple(map(sql_type, result.schema)))
        assert len(types) == 1, [each for each in zip(*types, strict=True) if len(set(each)) > 1]
    transformer.require_rowwise(batch)


@pytest.mark.parametrize("recipe", PLAIN)
def test_a_plain_recipe(inputs, recipe):
    for data in inputs:
        result = Transformer(function_of(recipe), data.schema).whole([data[:3], data[3:]])
        assert stored(data_of(result)) == by_plain_pandas(recipe)
