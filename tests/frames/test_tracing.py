"""Each row of a `@rowwise` result belongs to the part that it came from, or a later delete would leave it behind."""

import pandas as pd
import pyarrow as pa
import pytest

from headrace import rowwise
from headrace.arrow.batches import PART, with_origin
from headrace.frames.transformer import Transformer

DATA = pa.table({"kind": [1, 2, 1, 1], "id": [10, 20, 30, 40], "name": list("abcd")})
PARTS = {"a": 1, "b": 1, "c": 2, "d": 3}


@pytest.mark.parametrize(
    "function",
    [
        lambda f: f.set_index(["kind", "name"]).reset_index(),
        lambda f: f.set_index(["kind", "name"]).query("id > 20").reset_index()[["kind", "name"]],
        lambda f: f[["kind"]].drop_duplicates().merge(f)[["kind", "name"]],
        lambda f: f.sort_values("id", ascending=False).set_axis(f.index),
        lambda f: f.merge(pd.DataFrame({"kind": [1, 1, 2]}))[["id", "name"]],
    ],
)
def test_a_function_that_renumbers_its_rows(function):
    batch = with_origin(DATA, pa.array(PARTS.values()))
    result = Transformer(rowwise(function), DATA.schema).rowwise(batch)
    assert len(result) == len(function(DATA.to_pandas()))
    assert result[PART].to_pylist() == [PARTS[name] for name in result["name"].to_pylist()]
