"""A mistake in a declaration fails when the class is defined, and says how to fix it."""

import subprocess
import sys

import pytest

from headrace import Database, Files, HeadraceError, Money, Pipeline, Table, Text, check

GOOD = {"source": Files("t.csv"), "into": Table("t")}


def declare(**words):
    return type(Pipeline)("Orders", (Pipeline,), GOOD | words)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: declare(colums={}), "Did you mean `columns`?"),
        (lambda: declare(check=[]), "Did you mean `checks`?"),
        (lambda: declare(into=None, destination=Table("t")), "Did you mean `into`?"),
        (lambda: declare(mode="append"), "Table(..., mode=...)"),
        (lambda: declare(into=None), "`into` must be a destination"),
        (lambda: declare(source="t.csv"), "`source` must be a source"),
        (lambda: declare(columns={"id": Text}), "with its brackets"),
        (lambda: declare(columns={"Order ID": Text()}), "Did you mean 'order_id'?"),
        (lambda: declare(checks=[lambda rows: True]), "`checks` must be a list"),
        (lambda: declare(transform=lambda self, rows: rows), "takes one frame, and no self"),
        (lambda: declare(after=declare()), "`after` must be a list"),
        (lambda: declare(source=(Files("t.csv"),)), "Remove the comma"),
        (lambda: declare(checks=([],)), "Remove the comma"),
        (lambda: declare(columns={"id": int}), "It is the class int."),
        (lambda: declare(transform=[len, len]), "`transform` must be one function"),
        (lambda: declare(every="often"), '"15m"'),
        (lambda: declare(max_rejects=10), "a share from 0 to 1"),
        (lambda: declare(name="../x"), "`name` must be"),
        (lambda: declare(source=Files("*.csv"), transform=lambda rows: rows), "takes @rowwise functions only"),
        (lambda: declare(source=Files("*.csv"), checks=[check("a", len)]), "takes @rowwise functions only"),
        (lambda: declare(source=Database("t"), into=Table("t", mode="append")), "cannot be loaded in `append`"),
        (lambda: Table("t", mode="miror"), "Did you mean 'mirror'?"),
        (lambda: Table("t", mode="merge"), "has no key"),
        (lambda: Table("t", key="id"), 'Add mode="merge"'),
        (lambda: Money(requierd=True), "Did you mean 'required'?"),
        (lambda: Money(on_invalid="nul"), "Did you mean 'null'?"),
        (lambda: Files("t.csv", delimeter=";"), "Did you mean 'delimiter'?"),
        (lambda: Database("SELECT * FROM t"), 'Database(query="...")'),
        (lambda: Database("t", connection="postgresql://u:hunter2@h/d"), "a name, not a URL"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(HeadraceError) as error:
        mistake()
    assert message in str(error.value)


def test_a_pipeline_is_named_after_its_class_and_may_have_attributes_of_its_own():
    assert type(Pipeline)("WebText", (Pipeline,), GOOD | {"tax_rate": 2}).name == "web_text"


def test_a_mistake_exits_2_with_its_place_and_no_traceback(project):
    project.declare("class T(Pipeline):\n    source = Files('t.csv')\n    into = Table('t', mode='miror')\n")
    as_script = subprocess.run([sys.executable, project.root / "etl_pipeline.py"], capture_output=True, text=True)
    for result in (as_script, project.cli("run")):
        assert result.returncode == 2
        assert result.stderr.endswith("etl_pipeline.py, line 5: mode cannot be 'miror'. Did you mean 'mirror'?\n")
        assert "Traceback" not in result.stderr
