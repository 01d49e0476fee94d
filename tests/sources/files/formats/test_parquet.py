from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from headrace import Files
from support.reading import Raw


def test_columns_keep_their_types(project, warehouse):
    columns = {
        "small": (pa.array([1], pa.int8()), "smallint", "1"),
        "huge": (pa.array([2**64 - 1], pa.uint64()), "numeric", "18446744073709551615"),
        "price": (pa.array([Decimal("0.10")]), "numeric", "0.10"),
        "ratio": (pa.array([0.1]), "double precision", "0.1"),
        "digits": (pa.array(["12"]).dictionary_encode(), "text", "12"),
        "day": (pa.array([date(2031, 3, 2)]), "date", "2031-03-02"),
        "at": (
            pa.array([datetime(2031, 3, 2, tzinfo=UTC)], pa.timestamp("ns", "Europe/Oslo")),
            "timestamp with time zone",
            "2031-03-02 00:00:00+00",
        ),
        "nested": (pa.array([{"a": [1, None]}]), "jsonb", '{"a": [1, null]}'),
        "raw": (pa.array([b"\0"]), "bytea", "\\x00"),
    }
    parquet.write_table(pa.table({name: each[0] for name, each in columns.items()}), project.root / "f.parquet")
    project.load(Files("f.parquet"))
    assert warehouse.types("t") == {name: each[1] for name, each in columns.items()}
    assert warehouse.texts("t") == [tuple(each[2] for each in columns.values())]


def test_rows_are_numbered_across_row_groups_and_an_unnamed_index_is_left(tmp_path):
    pd.DataFrame({"id": [5, 6, 7]}, index=[9, 2, 4]).to_parquet(tmp_path / "f", row_group_size=2)
    found = Raw.of(tmp_path / "f")
    assert (found.headers, found.rows, found.lines) == (["id"], [(5,), (6,), (7,)], [1, 2, 3])


def test_a_file_with_no_rows_has_columns(tmp_path):
    parquet.write_table(pa.table({"id": pa.array([], pa.int64())}), tmp_path / "f")
    assert Raw.of(tmp_path / "f") == Raw(headers=["id"])


def test_times_finer_than_a_microsecond_keep_every_digit(project, warehouse):
    types = {"at": pa.timestamp("ns", "UTC"), "clock": pa.time64("ns"), "took": pa.duration("ns")}
    parquet.write_table(pa.table({name: pa.array([1], type_) for name, type_ in types.items()}), project.root / "f")
    project.load(Files("f"))
    assert warehouse.texts("t") == [("1970-01-01 00:00:00.000000001Z", "00:00:00.000000001", "1 ns")]


def test_nested_times_keep_their_nanoseconds(tmp_path):
    events = pa.array([[{"at": 1}]], pa.list_(pa.struct([("at", pa.timestamp("ns"))])))
    parquet.write_table(pa.table({"events": events}), tmp_path / "f")
    assert Raw.of(tmp_path / "f").rows == [('[{"at": "1970-01-01 00:00:00.000000001"}]',)]


def test_an_unnamed_index_of_labels_is_data(tmp_path):
    pd.DataFrame({"n": [5]}, index=["north"]).to_parquet(tmp_path / "f")
    assert Raw.of(tmp_path / "f").rows == [(5, "north")]


def test_pandas_periods_are_not_loaded_as_numbers(project):
    pd.DataFrame({"month": pd.period_range("2031-01", periods=2, freq="M")}).to_parquet(project.root / "t.parquet")
    assert "month holds pandas' periods" in project.cli("load", "t.parquet", "--into", "t").stderr
