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
    assert (
        "pin, which `include` now leaves out, and who, which `hash`" in project.run(Files("in/*", **once), APPEND).error
    )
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


@pytest.mark.parametrize("has_a_file", [True, False])
def test_a_misspelt_include_drops_nothing(project, warehouse, has_a_file):
    archive(project, "1.csv", "id,amount\n1,5\n")
    if has_a_file:
        project.write("in/2.csv", "id,amount\n2,6\n")
    outcome = project.run(Files("in/*", include=["id", "amout"]), APPEND, allow_shrink=True)
    assert (outcome.way_on, warehouse.texts("t")) == ("Did you mean 'amount'?", [("1", "5")])


def test_nothing_is_hashed_twice_when_hash_goes_and_comes_back(project, warehouse):
    for name, hashed in (("1.csv", "card"), ("2.csv", ()), ("3.csv", "card")):
        file = project.write(f"in/{name}", f"file,card\n{name},a\n")
        project.load(Files("in/*", hash=hashed), APPEND, allow_shrink=True)
        file.unlink()
    assert warehouse.column("SELECT card FROM t") == [digest("a")] * 3


def test_a_key_is_hashed_on_both_sides_of_a_foreign_key_and_no_error_quotes_it(project, source, warehouse):
    source.execute("CREATE TABLE a (mail text PRIMARY KEY); INSERT INTO a VALUES ('PLAIN'); CREATE TABLE b AS TABLE a")
    project.load(Database(tables="*"), Schema("app"))
    warehouse.execute("""
        CREATE TABLE own AS SELECT mail FROM app.a; ALTER TABLE own ADD FOREIGN KEY (mail) REFERENCES app.a;
        ALTER TABLE app.b ADD FOREIGN KEY (mail) REFERENCES app.a
    """)
    hashed = Database(tables="*", hash="*.mail")
    outcome = project.run(hashed, Schema("app"), allow_shrink=True)
    assert ("own_mail_fkey" in outcome.error, "PLAIN" in repr(outcome)) == (True, False)
    warehouse.execute("DROP TABLE own")
    project.load(hashed, Schema("app"), allow_shrink=True)
    assert warehouse.texts("app.a") == warehouse.texts("app.b") == [(digest("PLAIN"),)]


def test_a_merge_finds_its_stored_rows_once_their_key_is_hashed(project, source, warehouse):
    source.execute("CREATE TABLE t AS SELECT '10.0.0.1'::inet AS host, 'a'::char(3) AS code, true AS up")
    into = Table("t", mode="merge", key=["host", "code", "up"])
    project.load(Database("t"), into)
    project.load(Database("t", hash=["host", "code", "up"]), into, allow_shrink=True)
    assert warehouse.texts("t") == [(digest("10.0.0.1"), digest("a  "), digest("true"))]
