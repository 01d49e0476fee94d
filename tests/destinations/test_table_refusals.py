"""What happens when the server refuses a row or a statement."""

import os
import re

import pytest

from headrace import Database, Files, Records, Table
from headrace.destinations.postgres.writers.in_place import Steps

FILE, FOLDER = Files("t.csv"), Files("in/*.csv")
BY_ID = Table("t", mode="merge", key="id")
TRIGGER = """
    CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN IF NEW.n IS NULL THEN RAISE 'n is needed' USING ERRCODE = 'U0001'; END IF; RETURN NEW; END $$;
    CREATE TRIGGER refuse BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION refuse()
"""
FOREIGN_KEY = "CREATE TABLE u AS SELECT 1 AS n; CREATE UNIQUE INDEX ON u (n); ALTER TABLE t ADD FOREIGN KEY (n)"


def named_files(outcome):
    return re.findall(r"in/(\w+)\.csv", outcome.error)


@pytest.fixture
def loaded(project):
    project.write("in/a.csv", "id,n\n1,1\n")
    project.load(FOLDER)


@pytest.mark.usefixtures("loaded")
@pytest.mark.parametrize(
    ("rule", "row", "reason"),
    [
        ("CREATE UNIQUE INDEX ON t (id)", "1,1", "Key (id)=(1) already exists"),
        ("ALTER TABLE t ADD UNIQUE (id) DEFERRABLE INITIALLY DEFERRED", "2,1", "Key (id)=(2) already exists"),
        ("ALTER TABLE t ADD CHECK (n > 0)", "9,0", "t_n_check"),
        ("ALTER TABLE t ALTER n SET NOT NULL", "9,", "not-null"),
        (FOREIGN_KEY + " REFERENCES u (n)", "9,2", "t_n_fkey"),
        (TRIGGER, "9,", "n is needed"),
    ],
    ids=["unique", "deferred", "check", "not null", "foreign key", "trigger"],
)
def test_in_append_only_the_file_with_a_refused_row_is_held(project, warehouse, rule, row, reason):
    warehouse.execute(rule)
    for name, rows in {"b": "2,1", "c": f"3,1\n{row}", "d": "4,1"}.items():
        project.write(f"in/{name}.csv", f"id,n\n{rows}\n")
    outcome = project.run(FOLDER)
    assert (outcome.state, named_files(outcome), outcome.rows) == ("failed", ["c"], 3)
    assert reason in outcome.error
    assert "fix the source's rows" in outcome.way_on.lower()
    project.write("in/c.csv", "id,n\n3,1\n")
    project.load(FOLDER)
    assert warehouse.column("SELECT id FROM t ORDER BY id") == [1, 2, 3, 4]


@pytest.mark.usefixtures("loaded")
def test_many_refused_files_are_found_in_one_pass(project, warehouse, monkeypatch):
    warehouse.execute("ALTER TABLE t ADD CHECK (n > 0)")
    for number in range(40):
        project.write(f"in/b{number:02}.csv", f"id,n\n{number},{number % 2}\n")
    tried, write = [], Steps.write
    monkeypatch.setattr(Steps, "write", lambda self, part: tried.append(part) or write(self, part))
    outcome = project.run(FOLDER)
    assert (outcome.added, len(tried)) == (20, 40 + 20)
    assert outcome.error.endswith("And 15 more.")


@pytest.mark.usefixtures("loaded")
def test_a_grown_file_that_is_refused_keeps_its_rows_and_one_that_needs_a_later_file_loads(project, warehouse):
    warehouse.execute("ALTER TABLE t ADD PRIMARY KEY (id), ADD FOREIGN KEY (n) REFERENCES t")
    project.write("in/a.csv", "id,n\n1,1\n7,99\n")
    project.write("in/b.csv", "id,n,more\n2,3,x\n")
    project.write("in/c.csv", "id,n\n3,1\n")
    assert named_files(project.run(FOLDER)) == ["a"]
    assert warehouse.texts("t") == [("1", "1", None), ("2", "3", "x"), ("3", "1", None)]


def test_adopting_a_table_holds_only_the_file_that_its_key_refuses(project, warehouse):
    warehouse.execute("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2)")
    project.write("in/a.csv", "id,n\n1,1\n3,3\n")
    project.write("in/b.csv", "id,n\n2,99\n")
    assert named_files(project.run(FOLDER, adopt=True)) == ["b"]
    assert warehouse.texts("t") == [("1", "1"), ("2", "2"), ("3", "3")]


def test_a_refused_call_waits_and_later_calls_load(project, warehouse):
    calls = iter([[{"id": 1}], [{"id": -2}], [{"id": 3}], []])
    source, into = Records(calls.__next__), Table("t", mode="append")
    project.load(source, into)
    warehouse.execute("ALTER TABLE t ADD CONSTRAINT positive CHECK (id > 0)")
    assert "for the call at" in project.run(source, into).error
    assert project.run(source, into).added == 1
    warehouse.execute("ALTER TABLE t DROP CONSTRAINT positive")
    project.load(source, into)
    assert warehouse.column("SELECT id FROM t ORDER BY id") == [-2, 1, 3]


def test_a_dry_run_with_a_bad_file_still_shows_that_the_table_is_someone_elses(project, warehouse):
    warehouse.execute("CREATE TABLE t (id int CHECK (id > 0))")
    project.write("in/a.csv", "id\n1\n")
    project.write("in/b.csv", "id\n-1\n")
    outcome = project.run(FOLDER, dry_run=True)
    assert (named_files(outcome), outcome.added) == (["b"], 1)
    assert "Headrace did not create the table public.t" in outcome.guards[0]


@pytest.fixture
def role(warehouse, server):
    """Headrace's role, with no privilege but to connect, and the schema `headrace` for its own."""
    name = f"{warehouse.name}_loader"
    warehouse.execute(
        f"CREATE ROLE {name} LOGIN; REVOKE ALL ON DATABASE {warehouse.name} FROM PUBLIC;"
        f"REVOKE ALL ON SCHEMA public FROM PUBLIC; GRANT CONNECT ON DATABASE {warehouse.name} TO {name};"
        f"CREATE SCHEMA headrace AUTHORIZATION {name}; CREATE SCHEMA shop"
    )
    os.environ["WAREHOUSE_URL"] = server.url(warehouse.name, name)
    return name


def test_the_privileges_that_the_manual_lists_are_enough(project, warehouse, role):
    warehouse.execute(
        f"GRANT TEMPORARY ON DATABASE {warehouse.name} TO {role}; GRANT USAGE, CREATE ON SCHEMA shop TO {role}"
    )
    modes = {"mirror": {}, "append": {}, "merge": {"key": "id"}}
    for content in ("id\n1\n", "id,name\n1,a\n2,b\n"):
        project.write("t.csv", content)
        for mode, more in modes.items():
            for dry_run in (True, False):
                into = Table(f"shop.{mode}", mode=mode, **more)
                project.load(FILE, into, name=mode, allow_shrink=True, dry_run=dry_run)
    assert [warehouse.texts(f"shop.{mode}") for mode in modes] == [[("1", "a"), ("2", "b")]] * 3
    warehouse.execute(
        "CREATE UNIQUE INDEX ON shop.mirror (id);"
        "CREATE TABLE notes (id bigint REFERENCES shop.mirror (id) ON DELETE CASCADE); INSERT INTO notes VALUES (2)"
    )
    project.write("t.csv", "id,name\n1,A\n")
    assert "deleted 1 of the rows of public.notes" in project.load(FILE, Table("shop.mirror"), name="mirror").notes[0]


@pytest.mark.parametrize(
    ("table", "granted", "missing"),
    [
        ("shop.t", "USAGE, CREATE ON SCHEMA shop", "GRANT TEMPORARY ON DATABASE"),
        ("shop.t", "TEMPORARY ON DATABASE {}", "GRANT USAGE, CREATE ON SCHEMA shop"),
        ("fresh.t", "TEMPORARY ON DATABASE {}", "GRANT CREATE ON DATABASE"),
        (
            "shop.theirs",
            "TEMPORARY ON DATABASE {} TO PUBLIC; GRANT ALL ON SCHEMA shop",
            "ALTER TABLE shop.theirs OWNER",
        ),
    ],
)
def test_a_missing_privilege_is_named_with_the_statement_that_gives_it(
    project, warehouse, role, table, granted, missing
):
    warehouse.execute(
        f"GRANT {granted.format(warehouse.name)} TO {role};"
        f"CREATE TABLE shop.theirs (id bigint); GRANT ALL ON shop.theirs TO {role}"
    )
    project.write("t.csv", "id\n1\n")
    into = Table(table, mode="merge", key="id")
    way_on = project.run(FILE, into, adopt=True).way_on
    assert way_on.startswith(f"Have an administrator run: {missing}")
    assert project.run(FILE, into, adopt=True, dry_run=True).way_on == way_on
    warehouse.execute(way_on.partition(": ")[2])
    assert project.load(FILE, into, adopt=True).rows == 1


@pytest.mark.parametrize("into", [Table("t"), BY_ID])
def test_1500_integer_columns_load_and_change(project, source, warehouse, into):
    columns = ", ".join(f"id + {number} AS c{number}" for number in range(1499))
    source.execute(f"CREATE TABLE t AS SELECT id, {columns} FROM generate_series(1, 2) id")
    project.load(Database("t"), into)
    if not into.key:
        warehouse.execute("ALTER TABLE t ADD PRIMARY KEY (id); CREATE TABLE notes (id int REFERENCES t)")
    source.execute("UPDATE t SET c1498 = 0 WHERE id = 2")
    assert project.load(Database("t"), into, dry_run=True).samples["updated"][0]["c1498"] == "0"
    project.load(Database("t"), into)
    assert warehouse.texts("t") == source.texts("t")


def test_too_many_columns_for_a_page_are_not_blamed_on_a_row(project, source):
    names = [f"c{number}" for number in range(1100)]
    source.execute(f"CREATE VIEW t AS SELECT {', '.join(f'7::bigint AS {name}' for name in names)}")
    outcome = project.run(Database("t"))
    assert "row is too big" in outcome.error
    assert "Leave some columns out with `exclude`" in outcome.way_on
    assert project.load(Database("t", exclude=names[1000:])).rows == 1
