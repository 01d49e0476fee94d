"""What every source must do."""

import pytest

from headrace import Table
from headrace.engine.stages.flow import Flow
from headrace.engine.stages.load import Load
from headrace.engine.target import Target
from support.conformance import SOURCES, holds_anywhere, people, run_killed, table_rows, texts

MIRROR = Table("t", mode="mirror")


@pytest.fixture(params=SOURCES)
def adapter(request):
    adapter = request.param(request)
    adapter.hold(people(1, 2))
    return adapter


def test_a_repeat_reads_nothing_and_a_forced_one_writes_nothing(project, warehouse, adapter):
    assert project.load(adapter.source(), MIRROR).added == 2
    written = warehouse.rows("SELECT ctid, created_at FROM t")
    assert project.load(adapter.source(), MIRROR).read == 0
    assert project.load(adapter.source(), MIRROR, force=True).read == 2
    assert warehouse.rows("SELECT ctid, created_at FROM t") == written


def test_a_kill_at_any_step_loses_and_doubles_nothing(project, warehouse, adapter):
    project.load(adapter.source(), MIRROR)
    for last, step in enumerate([(Flow, "load"), (Target, "remove_obsolete_rejects"), (Load, "finish")], 3):
        before, after = people(*range(1, last)), people(*range(1, last + 1))
        adapter.hold(after)
        run_killed(project, step, adapter.source(), MIRROR)
        assert table_rows(warehouse) == texts(after if step == (Load, "finish") else before)
        project.load(adapter.source(), MIRROR)
        assert table_rows(warehouse) == texts(after)


def test_empty_input_empties_a_mirror_only_when_that_is_allowed(project, warehouse, adapter):
    project.load(adapter.source(), MIRROR)
    adapter.hold([])
    assert project.run(adapter.source(), MIRROR).error
    assert table_rows(warehouse) == texts(people(1, 2))
    if adapter.can_lose_rows:
        assert project.load(adapter.source(), MIRROR, allow_shrink=True).rows == 0


def test_an_excluded_column_reaches_nothing(project, warehouse, adapter):
    project.load(adapter.source(exclude=["card"]), Table("t", mode="merge", key="id"))
    assert table_rows(warehouse) == [{"id": "1", "name": "name 1"}, {"id": "2", "name": "name 2"}]
    assert not holds_anywhere(project, warehouse, "card-1")


def test_a_new_column_arrives(project, warehouse, adapter):
    project.load(adapter.source(), MIRROR)
    adapter.hold(people(1, 2, 3, town="Oslo"))
    project.load(adapter.source(), MIRROR)
    assert table_rows(warehouse) == texts(people(1, 2, 3, town="Oslo"))
