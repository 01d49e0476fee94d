"""A function that is wrongly marked `@rowwise` stops the run."""

import uuid

import numpy as np
import pandas as pd
import pytest

from headrace import Files, Pipeline, Table, check, preview, rowwise

FILE = Files("t.csv")
ROWS = [
    {"id": n, "kind": "abc"[n % 3], "price": None if n == 700 else n / 4, "code": "x" if n == 0 else str(n)}
    for n in range(1000)
]


def pipeline(**declaration):
    return type(Pipeline)("T", (Pipeline,), {"source": FILE, "into": Table("t"), **declaration})


@pytest.mark.parametrize(
    "function",
    [
        lambda f: f.drop_duplicates("id"),
        lambda f: f.groupby("kind")[["price"]].sum(),
        lambda f: f.assign(total=f.groupby("kind")["price"].transform("sum")),
        lambda f: f.assign(share=f["price"] / f["price"].sum()),
        lambda f: f.assign(price=f["price"].fillna(f["price"].mean())),
        lambda f: f.assign(most=f.groupby(f["id"] // 2)["id"].transform("max")),
        lambda f: f.ffill(),
        lambda f: f.assign(total=f["price"].cumsum()),
        lambda f: f.assign(rank=f["price"].rank()),
        lambda f: f.assign(before=f["price"].shift()),
        lambda f: f.assign(band=pd.cut(f["price"], 3)),
        lambda f: f.assign(number=range(len(f)), loaded=pd.Timestamp.now()),
        lambda f: f.assign(code=f["kind"].astype("category").cat.codes),
        lambda f: f[f["price"] > f["price"].median()],
        lambda f: f.nlargest(10, "price"),
        lambda f: pd.get_dummies(f, columns=["kind"]),
    ],
)
def test_a_function_that_looks_at_other_rows(function):
    with pytest.raises(Exception, match=r"marked @rowwise, but a row's result depends on other rows.*Remove @rowwise"):
        preview(pipeline(transform=rowwise(function)), ROWS)
    assert len(preview(pipeline(transform=function), ROWS).rows)


@pytest.mark.parametrize("count", [1, 2, 1000])
@pytest.mark.parametrize(
    "function",
    [
        lambda f: f.assign(loaded=pd.Timestamp.now()),
        lambda f: f.assign(key=[uuid.uuid4() for _ in range(len(f))]),
        lambda f: f.assign(noise=np.random.default_rng().random(len(f))),
        lambda f: f.assign(score=f["id"] + 0.5 + len(f) * 1e-9),
        lambda f: f.merge(pd.DataFrame({"id": range(1000)}), validate="one_to_one"),
        lambda f: f.assign(n=pd.to_numeric(f["code"], errors="coerce").astype(str)),
        lambda f: f.assign(most=f["code"].map(list).explode().groupby(level=0).max()),
    ],
)
def test_a_function_that_does_not(function, count):
    assert len(preview(pipeline(transform=rowwise(function)), ROWS[:count]).rows) == count


def test_text_that_depends_on_a_gap_names_the_fix():
    function = rowwise(lambda f: f.assign(n=pd.to_numeric(f["code"], errors="coerce").astype(str).fillna("?")))
    with pytest.raises(Exception, match=r'spells a whole number in n as 3.0.*astype\("Int64"\)'):
        preview(pipeline(transform=function), ROWS)


@pytest.mark.parametrize(
    ("declaration", "title"),
    [
        ({"transform": rowwise(lambda f: f.drop_duplicates())}, "The transform <lambda> is marked"),
        (
            {"checks": [check("id is unique", rowwise(lambda f: ~f.duplicated("id")))]},
            "The check 'id is unique' is marked",
        ),
    ],
)
def test_nothing_is_loaded(project, warehouse, declaration, title):
    project.write("t.csv", "id\n1\n2\n")
    assert project.run(FILE, **declaration).error.startswith(title)
    assert warehouse.rows("SELECT to_regclass('t')") == [(None,)]
