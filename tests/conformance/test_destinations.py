"""What every destination must do."""

import pytest

from headrace import Files
from headrace.engine.stages.load import Load
from headrace.engine.target import Target
from support.conformance import DESTINATIONS, as_csv, holds_anywhere, people, run_killed, texts

FOLDER = Files("in/*.csv")


@pytest.fixture(params=DESTINATIONS)
def adapter(request, project):
    project.write("in/1.csv", as_csv(people(1, 2)))
    return request.param(request)


def test_a_repeat_changes_nothing(project, adapter):
    assert project.load(FOLDER, adapter.into).added == 2
    assert project.load(FOLDER, adapter.into).state == "unchanged"
    project.load(FOLDER, adapter.into, force=True)
    assert adapter.rows() == texts(people(1, 2))


def test_a_kill_at_any_step_loses_and_doubles_nothing(project, adapter):
    for last, step in enumerate(
        [(Target, "remove_obsolete_rejects"), (Load, "write"), (Target, "remove_obsolete_rejects"), (Load, "finish")], 3
    ):
        project.write(f"in/{last}.csv", as_csv(people(last)))
        run_killed(project, step, FOLDER, adapter.into)
        project.load(FOLDER, adapter.into)
        assert adapter.rows() == texts(people(*range(1, last + 1)))


def test_empty_input_loses_no_row_unasked(project, adapter):
    project.load(FOLDER, adapter.into)
    (project.root / "in/1.csv").unlink()
    assert project.run(FOLDER, adapter.into).ok != adapter.is_mirror
    assert adapter.rows() == texts(people(1, 2))
    project.load(FOLDER, adapter.into, allow_shrink=True)
    assert adapter.rows() == ([] if adapter.is_mirror else texts(people(1, 2)))


def test_an_excluded_column_reaches_nothing(project, warehouse, adapter):
    project.load(Files("in/*.csv", exclude=["card"]), adapter.into)
    assert adapter.rows() == [{"id": "1", "name": "name 1"}, {"id": "2", "name": "name 2"}]
    assert not holds_anywhere(project, warehouse, "card-1")


def test_a_new_column_arrives(project, adapter):
    project.load(FOLDER, adapter.into)
    project.write("in/2.csv", as_csv(people(3, town="Oslo")))
    project.load(FOLDER, adapter.into)
    assert adapter.rows() == texts(people(1, 2, town=None) + people(3, town="Oslo"))
