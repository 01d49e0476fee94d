"""A source of several streams: a ledger and a state for each, and one transaction for all."""

import json

import pyarrow as pa
import pytest

from headrace import Schema, Source, Table
from headrace.contracts.parts import Part
from headrace.contracts.streams import Listing, Rows, Session, Stream, StreamInfo


class Shop(Source):
    """`tables` has each stream's rows by part. A stream's state counts the parts that it last listed."""

    has_several_tables = True

    def __init__(self, **tables):
        self.tables, self.events = tables, []

    def open(self, context):
        self.events.append("open")
        return ShopSession(self)


class ShopSession(Session):
    def __init__(self, shop):
        self._shop = shop

    def streams(self, earlier):
        return [ShopStream(self._shop, name) for name in self._shop.tables]


class ShopStream(Stream):
    def __init__(self, shop, name):
        self._parts, self._events = shop.tables[name], shop.events
        self.info = StreamInfo(name=name)

    def listing(self, ledger, known):
        self._events.append((self.info.name, ledger.stream_state))
        return Listing([Part(name, repr(rows)) for name, rows in self._parts.items()], {"parts": len(self._parts)})

    def read(self, parts, *, remote):
        return (Rows(pa.Table.from_pylist(self._parts[part.name]), part.id) for part in parts)


class Tables(Schema):
    def __init__(self):
        super().__init__("public")

    def for_stream(self, stream):
        if stream.name == "people":
            return Table("public.people", mode="merge", key="id")
        return super().for_stream(stream)


@pytest.fixture
def shop(project):
    shop = Shop(people={"a": [{"id": 1, "name": "Ann"}]}, orders={"a": [{"n": 1}], "b": [{"n": 2}]})
    assert project.load(shop, Tables()).added == 3
    shop.events.clear()
    return shop


def test_each_stream_has_its_ledger_mode_and_state(project, warehouse, shop):
    shop.tables.update(people={"b": [{"id": 1, "name": "Anne"}]}, orders={"a": [{"n": 3}], "b": [{"n": 2}]})
    outcome = project.load(shop, Tables())
    assert (outcome.read, outcome.added, outcome.removed, outcome.updated, outcome.rows) == (2, 1, 1, 1, 3)
    assert (warehouse.texts("people"), warehouse.texts("orders")) == ([("1", "Anne")], [("2",), ("3",)])
    assert shop.events == ["open", ("people", {"parts": 1}), ("orders", {"parts": 2})]
    assert warehouse.rows("SELECT stream, destination FROM headrace.ledgers ORDER BY 1") == [
        ("orders", "public.orders"),
        ("people", "public.people"),
    ]
    assert project.load(shop, Tables()).state == "unchanged"
    [status] = json.loads(project.cli("status", "--json", cwd=project.root.parent).stdout)["pipelines"]
    assert status["rows"] == 3


def test_a_stream_that_fails_keeps_its_rows_and_its_state(project, warehouse, shop):
    warehouse.execute("ALTER TABLE orders ADD CHECK (n > 0)")
    shop.tables["people"]["b"] = [{"id": 2, "name": "Bo"}]
    shop.tables["orders"]["c"] = [{"n": 0}]
    outcome = project.run(shop, Tables())
    assert (outcome.only_held, outcome.error.partition(":")[0], outcome.added) == (True, "t.orders", 1)
    assert warehouse.column("SELECT stream_state FROM headrace.ledgers ORDER BY stream") == [{"parts": 2}, {"parts": 2}]
    assert (warehouse.column("SELECT id FROM people"), warehouse.column("SELECT n FROM orders")) == ([1, 2], [1, 2])


def test_a_stream_that_must_start_over_does_so_alone_and_in_the_same_session(project, warehouse, shop):
    shop.tables["people"]["b"] = [{"id": 2, "name": "Bo"}]
    shop.tables["orders"]["a"] = [{"n": 1, "note": "a new column"}]
    assert project.load(shop, Tables()).read == 1 + 2
    assert shop.events.count("open") == 1
    assert warehouse.texts("orders") == [("1", "a new column"), ("2", None)]


def test_a_new_state_commits_without_rows(project, warehouse, shop):
    shop.tables["people"].clear()
    assert project.load(shop, Tables()).state == "unchanged"
    assert warehouse.value("SELECT stream_state FROM headrace.ledgers WHERE stream = 'people'") == {"parts": 0}


@pytest.fixture
def snapshots(monkeypatch):
    """Makes a session unreadable once it is released, as that of a database is."""
    streams, read = ShopSession.streams, ShopStream.read

    def tied_streams(session, earlier):
        for stream in (made := streams(session, earlier)):
            stream.session = session
        return made

    def read_in_snapshot(stream, parts, *, remote):
        assert stream.session.can_read
        return read(stream, parts, remote=remote)

    monkeypatch.setattr(ShopSession, "streams", tied_streams)
    monkeypatch.setattr(ShopStream, "read", read_in_snapshot)
    monkeypatch.setattr(ShopSession, "release", lambda session: setattr(session, "can_read", False))


def test_a_forced_run_reads_every_stream_before_the_snapshot_ends(project, snapshots):
    shop = Shop(**{name: {"a": [{"n": 1}]} for name in "abcd"})
    assert [project.load(shop, Tables(), force=True).read for _ in range(3)] == [4, 4, 4]
