"""Foreign keys to a table, from it, and between two mirrors."""

import re

import pytest

from headrace import Database, Files, Integer, Table

FILE, FOLDER = Files("t.csv"), Files("in/*.csv")
PEOPLE = "id,email\n1,a\n2,b\n3,c\n"
UNIQUE = "ALTER TABLE t ADD PRIMARY KEY (id), ADD UNIQUE (email);"
BY_ID = "CREATE TABLE notes (id bigint REFERENCES t ON DELETE CASCADE); INSERT INTO notes VALUES (1), (2);"


def by_email(actions="", emails="('a'), ('b')"):
    return f"CREATE TABLE mails (email text REFERENCES t (email) {actions}); INSERT INTO mails VALUES {emails};"


def rows_of(content):
    return sorted(tuple(value or None for value in line.split(",")) for line in content.splitlines()[1:])


def follow_advice(outcome, warehouse):
    assert (outcome.state, outcome.effect) == ("failed", "Nothing was changed.")
    warehouse.execute(re.search("ALTER TABLE .*;", outcome.way_on)[0])


@pytest.fixture
def run(project):
    def run(content, **options):
        project.write("t.csv", content)
        return project.run(FILE, **options)

    return run


@pytest.fixture
def load(run, warehouse):
    def load(content, **options):
        outcome = run(content, **options)
        assert outcome.ok, f"{outcome.error} {outcome.way_on}"
        assert warehouse.texts("t", content.partition("\n")[0].split(",")) == rows_of(content)
        return outcome

    return load


@pytest.mark.parametrize("keys", [by_email(emails="('c')") + BY_ID, BY_ID + by_email(emails="('c')")])
def test_a_changed_email_takes_no_rows_along_whichever_key_is_older(load, run, warehouse, keys):
    load(PEOPLE)
    warehouse.execute(UNIQUE + keys)
    changed = "id,email\n1,z\n3,c\n2,b\n4,d\n"
    samples = run(changed, dry_run=True).samples
    assert samples == {"updated": [{"id": "1", "email": "z"}], "added": [{"id": "4", "email": "d"}]}
    outcome = load(changed)
    assert (outcome.added, outcome.updated, outcome.removed, outcome.rows) == (1, 1, 0, 4)
    assert warehouse.texts("notes") == [("1",), ("2",)]


def test_a_row_is_known_by_its_primary_key_when_its_referenced_column_changes(load, run, warehouse):
    load(PEOPLE)
    warehouse.execute(UNIQUE + by_email("ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED"))
    changed = "id,email\n1,z\n2,b\n3,c\n"
    outcome = run(changed)
    assert "mails_email_fkey" in outcome.error
    assert warehouse.texts("mails") == [("a",), ("b",)]
    follow_advice(outcome, warehouse)
    assert load(changed).notes == ["Foreign keys to public.t changed some of the rows of public.mails."]
    assert warehouse.texts("mails") == [("b",), ("z",)]
    assert warehouse.value("SELECT condeferred FROM pg_constraint WHERE conname = 'mails_email_fkey'")


def test_rows_that_are_numbered_anew_keep_what_refers_to_their_email(load, warehouse):
    load(PEOPLE)
    warehouse.execute(UNIQUE + by_email("ON UPDATE CASCADE ON DELETE CASCADE"))
    assert load("id,email\n1,new\n2,a\n3,b\n4,c\n").updated == 3
    assert warehouse.texts("mails") == [("a",), ("b",)]


@pytest.mark.parametrize("changed", ["1,b\n2,a\n3,c\n", "1,b\n2,c\n3,d\n", "1,c\n2,a\n4,b\n"])
@pytest.mark.parametrize("followed", [False, True])
def test_rows_may_take_each_others_unique_values(load, warehouse, changed, followed):
    load(PEOPLE)
    warehouse.execute(UNIQUE + BY_ID)
    if followed:
        warehouse.execute(by_email("ON UPDATE CASCADE") + "ALTER TABLE mails ADD id bigint")
        warehouse.execute("UPDATE mails SET id = t.id FROM t WHERE t.email = mails.email")
    load("id,email\n" + changed)
    assert warehouse.texts("notes") == [("1",), ("2",)]
    assert not followed or warehouse.texts("mails", ["id", "email"]) == warehouse.texts("t")[:2]


def test_a_swap_that_no_spare_value_allows_names_the_key_to_drop(load, run, warehouse):
    load(PEOPLE)
    warehouse.execute(UNIQUE + BY_ID + "ALTER TABLE t ALTER email SET NOT NULL, ADD CHECK (length(email) = 1)")
    swapped = "id,email\n1,b\n2,a\n3,c\n"
    assert run(swapped).way_on == "Drop t_email_key, run again, and create it anew."
    warehouse.execute("ALTER TABLE t DROP CONSTRAINT t_email_key")
    load(swapped)
    assert warehouse.texts("notes") == [("1",), ("2",)]


@pytest.mark.parametrize(
    ("action", "left", "done"), [("CASCADE", [], "deleted 1"), ("SET NULL", [(None,)], "changed some")]
)
def test_a_row_that_leaves_does_what_the_key_says_and_the_run_tells(load, warehouse, action, left, done):
    load(PEOPLE)
    warehouse.execute(UNIQUE + by_email(f"ON DELETE {action}"))
    outcome = load("id,email\n1,a\n3,c\n9,z\n")
    assert outcome.notes == [f"Foreign keys to public.t {done} of the rows of public.mails."]
    assert warehouse.texts("mails") == [("a",), *left]


def test_a_row_with_a_composite_key_changes_as_it_moves_to_another_file(project, warehouse):
    mirror = Table("t", mode="mirror")
    project.write("in/a.csv", "shop,id,name\n1,1,a\n1,2,b\n")
    project.write("in/b.csv", "shop,id,name\n2,1,c\n")
    project.write("in/c.csv", "shop,id,name\n3,1,d\n")
    project.load(FOLDER, mirror)
    warehouse.execute(
        "CREATE UNIQUE INDEX ON t (shop, id) INCLUDE (name);"
        "CREATE TABLE notes (i bigint, s bigint, FOREIGN KEY (i, s) REFERENCES t (id, shop) ON DELETE CASCADE);"
        "INSERT INTO notes VALUES (2, 1)"
    )
    project.write("in/a.csv", "shop,id,name\n1,1,a\n")
    project.write("in/b.csv", "shop,id,name\n2,1,c\n1,2,B\n")
    assert project.load(FOLDER, mirror).updated == 1
    assert warehouse.rows("SELECT t.name, _part FROM notes JOIN t ON (i, s) = (id, shop)") == [("B", 2)]


def test_in_append_a_fixed_file_takes_no_rows_along_while_another_grows(project, warehouse):
    project.write("in/a.csv", PEOPLE)
    project.load(FOLDER)
    warehouse.execute(UNIQUE + BY_ID)
    project.write("in/a.csv", PEOPLE.replace("1,a", "1,z"))
    assert "would remove 1 of the rows" in project.run(FOLDER).error
    project.write("in/b.csv", "id,email\n4,a\n")
    project.load(FOLDER, allow_shrink=True)
    assert warehouse.texts("t") == [("1", "z"), ("2", "b"), ("3", "c"), ("4", "a")]
    assert warehouse.texts("notes") == [("1",), ("2",)]


def test_a_merge_names_the_key_that_refuses_a_change(run, warehouse):
    into = Table("t", mode="merge", key="id")
    run(PEOPLE, into=into)
    warehouse.execute(UNIQUE + by_email())
    follow_advice(run("id,email\n1,z\n", into=into), warehouse)
    assert run("id,email\n1,z\n", into=into).updated == 1
    assert warehouse.texts("mails") == [("b",), ("z",)]


@pytest.mark.parametrize("action", ["", "ON DELETE RESTRICT", "ON DELETE CASCADE", "ON DELETE SET NULL"])
def test_a_table_that_refers_to_itself(load, run, warehouse, action):
    load("id,boss\n1,\n2,1\n3,2\n")
    warehouse.execute(f"ALTER TABLE t ADD PRIMARY KEY (id), ADD FOREIGN KEY (boss) REFERENCES t {action}")
    outcome = load("id,boss\n2,5\n3,2\n5,6\n6,\n")
    assert (outcome.added, outcome.updated, outcome.removed, outcome.notes) == (2, 1, 1, [])
    dangling = "id,boss\n3,2\n5,6\n6,\n"
    outcome = run(dangling)
    assert "t_boss_fkey" in outcome.error
    follow_advice(outcome, warehouse)
    load(dangling)


def test_a_key_that_the_source_lacks_needs_another_to_know_a_changed_row(load, run, warehouse):
    load("email,name\na,Ann\nb,Bo\n")
    warehouse.execute("ALTER TABLE t ADD id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY;" + BY_ID)
    changed = "email,name\na,Anna\nb,Bo\n"
    assert run(changed).way_on.startswith("Add a unique index on the columns that identify a row")
    warehouse.execute("CREATE UNIQUE INDEX ON t (email)")
    load(changed)
    assert warehouse.texts("notes") == [("1",), ("2",)]


def test_with_no_primary_key_a_row_that_changes_only_its_email_is_not_taken_to_have_left(load, run, warehouse):
    load(PEOPLE)
    warehouse.execute("ALTER TABLE t ADD UNIQUE (email);" + by_email("ON UPDATE CASCADE ON DELETE CASCADE"))
    load("id,email\n1,a\n3,c\n4,d\n")
    changed = "id,email\n1,z\n3,c\n4,d\n"
    assert run(changed).way_on.startswith("Add a unique index on the columns that identify a row")
    warehouse.execute("CREATE UNIQUE INDEX ON t (id)")
    load(changed)
    assert warehouse.texts("mails") == [("z",)]
    load("id,email\n3,c\n4,d\n")
    assert warehouse.texts("mails") == []


def test_a_key_that_prevents_a_change_of_type_is_named(load, run, warehouse):
    load(PEOPLE)
    warehouse.execute(UNIQUE + BY_ID)
    outcome = run(PEOPLE + "x,d\n")
    assert "notes_id_fkey" in outcome.error
    assert outcome.way_on.startswith("Drop that constraint")
    assert run(PEOPLE + "x,d\n", columns={"id": Integer()}).rejected == 1
    warehouse.execute("ALTER TABLE notes DROP CONSTRAINT notes_id_fkey")
    load(PEOPLE + "x,d\n")


def test_a_table_that_refuses_a_cascade_is_named(load, run, warehouse):
    load(PEOPLE)
    warehouse.execute(UNIQUE + by_email("ON DELETE SET NULL") + "ALTER TABLE mails ALTER email SET NOT NULL")
    assert "passes this load on to public.mails" in run("id,email\n1,a\n").way_on
    warehouse.execute("ALTER TABLE mails ALTER email DROP NOT NULL")
    load("id,email\n1,a\n")


@pytest.mark.parametrize("required", [False, True])
def test_a_parent_and_its_child_leave_two_mirrors(project, source, warehouse, required):
    def run(name):
        return project.run(Database(name), Table(name), name=name)

    source.execute(
        "CREATE TABLE customers AS SELECT generate_series(1, 2) AS id;"
        "CREATE TABLE orders AS SELECT id * 10 AS id, id AS customer FROM customers"
    )
    assert run("customers").ok
    assert run("orders").ok
    warehouse.execute(
        "ALTER TABLE customers ADD PRIMARY KEY (id);"
        "ALTER TABLE orders ADD FOREIGN KEY (customer) REFERENCES customers;"
        + "ALTER TABLE orders ALTER customer SET NOT NULL"
        * required
    )
    source.execute("UPDATE customers SET id = 3 WHERE id = 2; UPDATE orders SET id = 30, customer = 3 WHERE id = 20")
    child, parent = run("orders"), run("customers")
    assert "orders_customer_fkey" in child.error
    assert "name it in `after`" in child.way_on
    assert "orders_customer_fkey" in parent.error
    assert "Fix" not in parent.way_on
    follow_advice(parent, warehouse)
    for name in ("customers", "orders"):
        assert run(name).ok
        assert warehouse.texts(name) == source.texts(name)
