"""`exclude`, `include` and `hash`, when they are added later, reach what is stored. So does a new key."""

import hmac
import os

import pytest

from headrace import Database, Files, Integer, Schema, Table
from support.conformance import holds_anywhere

APPEND = Table("t", mode="append")


def digest(text, key="first key"):
    return hmac.new(key.encode(), text.encode(), "sha256").hexdigest()


@pytest.fixture(autouse=True)
def key(environment):
    os.environ["HASH_KEY"] = "first key"


def archive(project, name, text, into=APPEND, **declared):
    file = project.write(f"in/{name}", text)
    project.load(Files("in/*"), into, **declared)
    file.unlink()


@pytest.mark.parametrize("into", [APPEND, Table("t", mode="merge", key="card")])
def test_hash_reaches_the_rows_and_rejects_of_an_archived_file(project, warehouse, into):
    columns = {"id": Integer()}
    archive(project, "1.csv", "id,card\n1,4111999\nx,4222999\n", into, columns=columns)
    project.write("in/2.csv", "id,card\n2,4111999\n")
    hashed = Files("in/*", hash="card")
    assert project.run(hashed, into, columns=columns).error == "public.t still holds card, which `hash` now names."
    assert warehouse.texts("t") == [("1", "4111999")]
    project.load(hashed, into, columns=columns, allow_shrink=True)
    assert warehouse.texts("t") == [("1", digest("4111999"))] * (not into.key) + [("2", digest("4111999"))]
    assert not holds_anywhere(project, warehouse, "4111999") and not holds_anywhere(project, warehouse, "4222999")
    assert project.load(hashed, into, columns=columns).state == "unchanged"


def test_nested_keys_and_include_reach_stored_rows_when_no_file_is_left(project, warehouse):
    archive(project, "1.jsonl", '{"id": 1, "pin": 7, "who": {"mail": "a@b.example", "age": 3, "town": "Oslo"}}\n')
    once = {"include": ["id", "who"], "hash": "who.mail"}
    assert "which `include` now leaves out or `hash` now names" in project.run(Files("in/*", **once), APPEND).error
    project.load(Files("in/*", **once), APPEND, allow_shrink=True)
    project.load(Files("in/*", **once, exclude="who.age"), APPEND, allow_shrink=True)
    assert list(warehouse.types("t")) == ["id", "who"]
    assert warehouse.value("SELECT who FROM t") == {"mail": digest("a@b.example"), "town": "Oslo"}


def test_a_new_key_stops_the_run_until_it_is_forced(project, warehouse):
    hashed = Files("in/*", hash="card")
    old = project.write("in/1.csv", "card\na\n")
    project.write("in/2.csv", "card\nb\n")
    project.load(hashed, APPEND)
    old.unlink()
    os.environ["HASH_KEY"] = "second key"
    assert project.run(hashed, APPEND).error.startswith("HASH_KEY has changed")
    outcome = project.load(hashed, APPEND, force=True)
    assert any("stay under the old HASH_KEY" in note for note in outcome.notes)
    assert set(warehouse.column("SELECT card FROM t")) == {digest("a"), digest("b", "second key")}
    assert project.load(hashed, APPEND).state == "unchanged"


def test_they_reach_a_table_that_has_left_the_source(project, source, warehouse):
    source.execute("""
        CREATE TABLE staff (id int PRIMARY KEY, phone text, mail varchar(20)); CREATE TABLE leads (LIKE staff);
        INSERT INTO staff VALUES (1, '555', 'a@b.example'); INSERT INTO leads TABLE staff
    """)
    project.load(Database(tables="*"), Schema("app"))
    arrived = warehouse.value("SELECT created_at FROM app.staff")
    source.execute("DROP TABLE leads")
    protected = Database(tables="*", exclude="*.phone", hash=["staff.mail", "leads.mail"])
    assert "--allow-shrink" in project.run(protected, Schema("app")).way_on
    project.load(protected, Schema("app"), allow_shrink=True)
    assert warehouse.texts("app.leads") == warehouse.texts("app.staff") == [("1", digest("a@b.example"))]
    assert warehouse.value("SELECT created_at FROM app.staff") == arrived
    assert not holds_anywhere(project, warehouse, "a@b.example")
