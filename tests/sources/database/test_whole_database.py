"""`Database(tables=...)` into a `Schema`: one moment, keys, migrations, and tables that are held."""

import json
import os

import pytest

from headrace import Database, Schema, Table, rowwise
from headrace.engine.stages.copy_load import CopyLoad
from headrace.engine.target import Target
from headrace.errors import UsageError
from support.conformance import holds_anywhere
from support.postgres import direct
from support.project import real_data
from support.proxy import CountingProxy

ALL, APP = Database(tables="public.*"), Schema("app")
SHOP = """
    CREATE TABLE customer (id int PRIMARY KEY, name text);
    CREATE TABLE orders (id int PRIMARY KEY, customer int REFERENCES customer, note text);
    CREATE TABLE queue (job text);
    INSERT INTO customer VALUES (1, 'a'), (2, 'b'); INSERT INTO orders VALUES (1, 1, 'x'), (2, 2, 'y');
    INSERT INTO queue VALUES ('j'), ('j')
"""
TABLES = ["customer", "orders", "queue"]


def tables_of(warehouse, pattern="app"):
    query = "SELECT tablename FROM pg_tables WHERE schemaname LIKE %s ORDER BY 1"
    return warehouse.column(query, [pattern])


def key_of(warehouse, table):
    query = "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = %s::regclass AND contype = 'p'"
    return "".join(warehouse.column(query, [f"app.{table}"]))


def are_equal(source, warehouse, *tables):
    return all(warehouse.texts(f"app.{each}") == source.texts(each) for each in tables or TABLES)


def held(outcome):
    return {each.pipeline: each.error for each in outcome.tables if each.error}


def behind(warehouse):
    recorded = warehouse.value("SELECT behind FROM headrace.pipelines")
    return {name: bool(error) for name, _, error, _ in recorded.values()}


@pytest.fixture
def shop(project, source):
    source.execute(SHOP)
    project.load(ALL, APP)


@pytest.fixture
def reader(source):
    source.execute(f"CREATE ROLE {source.name} LOGIN CONNECTION LIMIT 3")
    source.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {source.name}")
    os.environ["SOURCE_URL"] = source.server.url(source.name, user=source.name)
    return source.name


def before_reading(monkeypatch, action):
    """Calls `action` with each table's name, between the listing and its rows."""
    run_stage = CopyLoad.run_stage
    monkeypatch.setattr(CopyLoad, "run_stage", lambda load, stage: (stage or action(load.name), run_stage(load, stage)))


def test_a_changed_row_is_updated_in_place_and_other_tables_are_not_read(project, source, warehouse, shop):
    assert [key_of(warehouse, each) for each in TABLES] == ["PRIMARY KEY (id)", "PRIMARY KEY (id)", ""]
    arrived = warehouse.rows("SELECT id, created_at FROM app.orders ORDER BY id")
    source.execute("UPDATE orders SET note = 'z' WHERE id = 1; DELETE FROM queue WHERE ctid = '(0,1)'")
    outcome = project.load(ALL, APP)
    lines = [(each.pipeline, each.read, each.added, each.updated, each.removed) for each in outcome.tables]
    assert lines == [("t.orders", 2, 0, 1, 0), ("t.queue", 1, 0, 0, 1)]
    assert (outcome.rows, warehouse.rows("SELECT id, created_at FROM app.orders ORDER BY id")) == (5, arrived)
    assert are_equal(source, warehouse)
    assert project.load(ALL, APP).state == "unchanged"


def test_all_tables_are_read_at_one_moment(project, source, warehouse, monkeypatch):
    source.execute(SHOP)
    before, ids = {each: source.texts(each) for each in TABLES}, iter(range(10, 20))
    both = "INSERT INTO customer VALUES ({0}); INSERT INTO orders VALUES ({0}, {0})"
    before_reading(monkeypatch, lambda _: source.execute(both.format(next(ids))))
    project.load(ALL, APP)
    assert {each: warehouse.texts(f"app.{each}") for each in TABLES} == before


def test_patterns_choose_tables_and_a_view_needs_its_name(project, source, warehouse):
    source.execute("""
        CREATE TABLE "Order Details" ("OrderID" int PRIMARY KEY); CREATE TABLE audit_log (id int);
        CREATE TABLE events (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE e1 PARTITION OF events DEFAULT;
        INSERT INTO events VALUES (1); CREATE VIEW seen AS TABLE events; CREATE VIEW unseen AS TABLE events;
        CREATE SCHEMA crm; CREATE TABLE crm.events (id int); CREATE TABLE crm.leads (id int)
    """)
    project.load(Database(tables=["*", "seen", "crm.leads"], skip="audit_*"), APP)
    assert tables_of(warehouse) == ["events", "leads", "order_details", "seen"]
    assert (key_of(warehouse, "order_details"), are_equal(source, warehouse, "events", "seen")) == (
        "PRIMARY KEY (order_id)",
        True,
    )
    outcome = project.run(Database(tables="*.events"), Schema("both"))
    assert outcome.error == "The tables crm.events and public.events would both be both.events."
    project.load(Database(tables="*.events"), Schema("both_{schema}"))
    assert (warehouse.texts("both_public.events"), warehouse.texts("both_crm.events")) == ([("1",)], [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"tables": ["*", "order"]},
            "`tables` has 'order', which matches no table of the source. Did you mean 'orders'?",
        ),
        ({"skip": "queu"}, "`skip` has 'queu', which matches no table of the source. Did you mean 'queue'?"),
        (
            {"tables": "pubic.*"},
            "`tables` has 'pubic.*', which matches no table of the source. Did you mean 'public.*'?",
        ),
        ({"exclude": "customer.nam"}, "`exclude` names 'customer.nam', and the source has no such column. Did you"),
        ({"include": "*.zip"}, "`include` names '*.zip', and the source has no such column."),
    ],
)
def test_a_name_that_matches_nothing_changes_nothing(project, source, warehouse, options, message):
    source.execute(SHOP)
    outcome = project.run(Database(**{"tables": "*", **options}), APP)
    assert (f"{outcome.error} {outcome.way_on}"[: len(message)], tables_of(warehouse)) == (message, [])


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda run: run(ALL, Table("t")), "The source has several tables, and Table takes one."),
        (lambda run: run(Database("t"), APP), "Schema takes several tables, and the source has one."),
        (lambda run: run(ALL, APP, transform=rowwise(lambda rows: rows)), "takes no `transform`"),
        (lambda _: Database(tables="*", exclude="phone"), 'Write "people.phone", or "\\*.phone"'),
        (lambda _: Database("t", tables="*"), "a table, a query or `tables`"),
        (lambda _: Schema("headrace"), "Headrace's own records"),
        (lambda _: Schema("app_{table}"), "cannot be named"),
    ],
)
def test_mistakes_in_the_declaration(project, declare, message):
    with pytest.raises(UsageError, match=message):
        declare(project.run)


def test_migrations_are_followed_and_what_is_renamed_keeps_its_rows_and_views(project, source, warehouse, shop):
    warehouse.execute("CREATE VIEW notes AS SELECT id, note, created_at FROM app.orders")
    notes = warehouse.rows("TABLE notes ORDER BY id")
    source.execute("""
        ALTER TABLE orders RENAME TO sales; ALTER TABLE sales RENAME note TO remark; ALTER TABLE sales RENAME id TO no;
        ALTER TABLE customer ADD age int DEFAULT 7, DROP name, ALTER id TYPE bigint; DROP TABLE queue;
        CREATE TABLE empty (id int PRIMARY KEY)
    """)
    dry = project.load(ALL, APP, dry_run=True)
    assert (tables_of(warehouse), [each.pipeline for each in dry.tables]) == (
        TABLES,
        ["t.customer", "t.empty", "t.sales"],
    )
    outcome = project.load(ALL, APP)
    assert (outcome.added, outcome.updated, outcome.removed) == (0, 2, 0)
    assert tables_of(warehouse) == ["customer", "empty", "queue", "sales"]
    assert are_equal(source, warehouse, "customer", "sales")
    assert (warehouse.rows("TABLE notes ORDER BY id"), key_of(warehouse, "sales")) == (notes, "PRIMARY KEY (no)")
    assert (outcome.notes, behind(warehouse)) == (
        ["queue has left the source or is skipped, and keeps its last rows."],
        {"queue": False},
    )
    assert len(warehouse.texts("app.queue")) == 2
    source.execute("CREATE TABLE queue AS SELECT 'k' AS job")
    assert (project.load(ALL, APP).read, warehouse.texts("app.queue"), behind(warehouse)) == (1, [("k",)], {})


def test_a_table_that_takes_anothers_name_takes_over_its_mirror(project, source, warehouse, shop):
    warehouse.execute("CREATE VIEW jobs AS SELECT job FROM app.queue")
    source.execute(
        "CREATE TABLE new AS SELECT 'k' AS job; ALTER TABLE queue RENAME TO old; ALTER TABLE new RENAME TO queue"
    )
    project.load(ALL, APP)
    assert (warehouse.rows("TABLE jobs"), are_equal(source, warehouse, "old", "queue")) == ([("k",)], True)


def test_the_primary_key_follows_the_sources(project, source, warehouse, shop):
    for change, key in [
        ("DROP CONSTRAINT orders_pkey, ADD PRIMARY KEY (note, id)", "PRIMARY KEY (note, id)"),
        ("ALTER note TYPE int USING id + 5", "PRIMARY KEY (note, id)"),
        ("DROP CONSTRAINT orders_pkey, ALTER id DROP NOT NULL; UPDATE orders SET id = NULL", ""),
        ("ADD PRIMARY KEY (customer)", "PRIMARY KEY (customer)"),
    ]:
        source.execute(f"ALTER TABLE orders {change}")
        project.load(ALL, APP)
        assert (key_of(warehouse, "orders"), are_equal(source, warehouse)) == (key, True)


@pytest.mark.parametrize("action", ["", "ON DELETE RESTRICT", "ON DELETE CASCADE"])
def test_a_load_gets_past_foreign_keys_between_its_tables(project, source, warehouse, shop, action):
    source.execute("ALTER TABLE customer ADD best int; ALTER TABLE queue ADD customer int DEFAULT 1")
    project.load(ALL, APP)
    warehouse.execute(f"""
        ALTER TABLE app.orders ADD FOREIGN KEY (customer) REFERENCES app.customer {action};
        ALTER TABLE app.queue ADD FOREIGN KEY (customer) REFERENCES app.customer {action};
        ALTER TABLE app.customer ADD FOREIGN KEY (best) REFERENCES app.orders {action}
    """)
    source.execute("""
        INSERT INTO customer VALUES (3, 'c', 3); INSERT INTO orders VALUES (3, 3); UPDATE queue SET customer = 3;
        UPDATE orders SET customer = 3 WHERE id = 1; DELETE FROM orders WHERE id = 2; DELETE FROM customer WHERE id < 3
    """)
    project.load(ALL, APP)
    assert (are_equal(source, warehouse), project.load(ALL, APP).state) == (True, "unchanged")


@pytest.mark.parametrize(
    ("cause", "cure", "message"),
    [
        ("REVOKE SELECT ON orders FROM {}", "GRANT SELECT ON orders TO {}", "The source's user may not read it."),
        (
            "REVOKE SELECT ON orders FROM {0}; GRANT SELECT (id, customer) ON orders TO {0}",
            "GRANT SELECT (note) ON orders TO {}",
            "The source's user may not read its column note.",
        ),
        ("ALTER TABLE orders ENABLE ROW LEVEL SECURITY", "ALTER ROLE {} BYPASSRLS", "Row security may hide"),
        ("ALTER TABLE orders DROP note", "ALTER TABLE orders ADD note text", "The columns of app.orders must change"),
    ],
)
def test_a_table_that_cannot_load_holds_up_only_itself(project, source, warehouse, shop, reader, cause, cure, message):
    warehouse.execute("CREATE VIEW notes AS SELECT note FROM app.orders")
    orders = warehouse.texts("app.orders")
    source.execute(cause.format(reader) + "; UPDATE customer SET name = 'new'; UPDATE orders SET customer = 1")
    for _ in range(2):
        outcome = project.run(ALL, APP)
        assert (outcome.state, outcome.only_held, list(held(outcome))) == ("failed", True, ["t.orders"])
        assert outcome.error.startswith(f"t.orders: {message}")
    assert (warehouse.texts("app.orders"), are_equal(source, warehouse, "customer")) == (orders, True)
    assert behind(warehouse) == {"orders": True}
    source.execute(cure.format(reader))
    project.load(ALL, APP)
    assert (are_equal(source, warehouse), behind(warehouse)) == (True, {})


def test_a_table_of_the_users_is_not_overwritten(project, source, warehouse):
    source.execute(SHOP)
    warehouse.execute("CREATE SCHEMA app; CREATE TABLE app.orders AS SELECT 9 AS id")
    assert held(project.run(ALL, APP)) == {"t.orders": "Headrace did not create the table app.orders."}
    assert (warehouse.texts("app.orders"), are_equal(source, warehouse, "customer")) == ([("9",)], True)
    project.load(ALL, APP, adopt=True)
    assert (are_equal(source, warehouse), key_of(warehouse, "orders")) == (True, "PRIMARY KEY (id)")


def test_a_locked_table_holds_up_only_itself(project, source, warehouse, shop, monkeypatch):
    monkeypatch.setattr("headrace.sources.database.postgres.snapshot._LOCK_SECONDS", 0.1)
    source.execute("UPDATE customer SET name = 'new'")
    locking = source.connect()
    locking.cursor().execute("LOCK queue")
    assert list(held(project.run(ALL, APP))) == ["t.queue"]
    locking.close()
    assert are_equal(source, warehouse)


def test_the_shrink_guard_looks_at_the_whole_and_at_tables_that_others_refer_to(project, source, warehouse, shop):
    source.execute("TRUNCATE queue")
    assert project.load(ALL, APP).removed == 2
    source.execute("TRUNCATE customer CASCADE; INSERT INTO queue VALUES ('k')")
    assert project.run(ALL, APP).error == "app.customer would go from 2 rows to 0."
    assert (len(warehouse.texts("app.orders")), warehouse.texts("app.queue")) == (2, [])
    project.load(ALL, APP, allow_shrink=True)
    source.execute("TRUNCATE queue")
    assert project.run(ALL, APP).error == "The tables of app, above all app.queue, would go from 1 rows to 0."


def test_ddl_does_not_wait_for_a_run_and_a_table_that_is_emptied_all_the_time_still_loads(
    project, source, warehouse, shop, reader, monkeypatch
):
    ddl = "SET lock_timeout = '5s'; TRUNCATE queue; INSERT INTO queue VALUES ('{0}'); ALTER TABLE orders ADD c{0} int"
    numbers = iter(range(100))
    source.execute(ddl.format(next(numbers)))
    before_reading(monkeypatch, lambda _: source.execute(ddl.format(next(numbers))))
    project.load(ALL, APP)
    [(job,)] = warehouse.texts("app.queue")
    assert list(warehouse.types("app.orders"))[-1] == f"c{job}" != "c0"


def test_columns_that_swap_names_during_a_run_do_not_leak(project, source, warehouse, monkeypatch):
    source.execute("CREATE TABLE staff AS SELECT 'ann' AS name, 'hunter2' AS password")
    protected = Database(tables="*", exclude="staff.password")
    project.load(protected, APP)
    swaps = iter(["ALTER TABLE staff RENAME name TO login; ALTER TABLE staff RENAME password TO name"])
    before_reading(monkeypatch, lambda _: source.execute(next(swaps, "SELECT")))
    project.load(protected, APP, force=True)
    assert (warehouse.types("app.staff"), warehouse.texts("app.staff")) == ({"login": "text"}, [("ann",)])
    assert not holds_anywhere(project, warehouse, "hunter2")


def test_protected_columns_are_followed_through_renames_and_a_doubtful_one_holds_its_table(project, source, warehouse):
    os.environ["HASH_KEY"] = "a key"
    source.execute("""
        CREATE TABLE staff AS SELECT 1 AS id, 'hunter2' AS password, 'ann@b.example' AS email;
        CREATE TABLE leads AS SELECT 1 AS id, 'hunter2' AS more
    """)
    options = {"tables": "*", "exclude": ["staff.password"], "hash": "*.email", "include": "leads.id"}
    project.load(Database(**options), APP)
    rows = warehouse.texts("app.staff")
    source.execute("""
        ALTER TABLE staff RENAME password TO secret; ALTER TABLE staff RENAME email TO mail;
        ALTER TABLE staff RENAME TO people; ALTER TABLE leads RENAME TO hopes; ALTER TABLE hopes ADD extra int
    """)
    hopes, _ = project.load(Database(**options), APP).tables
    assert "The new column extra is left out, as `include` does not name it." in hopes.notes
    assert (warehouse.texts("app.people", ["id", "mail"]), warehouse.texts("app.hopes")) == (rows, [("1",)])
    source.execute("ALTER TABLE people ADD pass text; UPDATE people SET pass = secret; ALTER TABLE people DROP secret")
    assert "secret is gone, and pass is new" in held(project.run(Database(**options), APP))["t.people"]
    options["exclude"].append("people.pass")
    project.load(Database(**options), APP)
    assert (warehouse.texts("app.people"), len(rows[0][1])) == (rows, 64)
    assert not holds_anywhere(project, warehouse, "hunter2") and not holds_anywhere(project, warehouse, "ann@b")


def test_a_copy_of_a_protected_table_that_has_gone_is_held(project, source, warehouse):
    source.execute("CREATE TABLE staff AS SELECT 'ann' AS name, 'hunter2' AS password")
    protected = Database(tables="*", exclude="staff.password")
    project.load(protected, APP)
    source.execute("CREATE TABLE people AS TABLE staff; DROP TABLE staff")
    assert "its column password was protected" in held(project.run(protected, APP))["t.people"]
    project.load(Database(tables="*", exclude="people.password"), APP)
    assert (warehouse.texts("app.people"), holds_anywhere(project, warehouse, "hunter2")) == ([("ann",)], False)


STAFF = "CREATE TABLE {} AS SELECT 'ann' AS name, 'hunter2' AS {};"
SWAP = "ALTER TABLE staff RENAME TO old; ALTER TABLE next RENAME TO staff;"


@pytest.mark.parametrize(
    "steps",
    [
        ["CREATE TABLE child () INHERITS (staff); INSERT INTO child TABLE staff"],
        ["CREATE TABLE parent (password text); ALTER TABLE staff INHERIT parent"],
        [
            "CREATE TABLE next (name text)",
            "ALTER TABLE next ADD password text DEFAULT 'hunter' || 2;" + SWAP,
            "ALTER TABLE staff RENAME TO people",
        ],
        [
            "ALTER TABLE staff RENAME password TO secret; CREATE TABLE next (name text)",
            "ALTER TABLE next ADD secret text; INSERT INTO next TABLE staff;" + SWAP,
        ],
        [
            STAFF.format("next", "password") + SWAP + "ALTER TABLE old ENABLE ROW LEVEL SECURITY",
            "ALTER TABLE old DISABLE ROW LEVEL SECURITY",
        ],
        ["ALTER TABLE vault RENAME TO safe", "ALTER TABLE safe RENAME TO locker"],
    ],
    ids=["child", "parent", "swapped and renamed", "renamed and swapped", "held when swapped", "skipped"],
)
def test_no_migration_lets_a_protected_value_through(project, source, warehouse, steps):
    source.execute(STAFF.format("staff", "password") + STAFF.format("vault", "pin"))
    source.execute(f"CREATE ROLE {source.name} LOGIN IN ROLE pg_read_all_data")
    os.environ["SOURCE_URL"] = source.server.url(source.name, user=source.name)
    for step in ["SELECT", *steps]:
        source.execute(step)
        outcome = project.run(Database(tables="*", skip="vault", exclude="staff.password"), APP)
        rows = [warehouse.texts(f"app.{table}") for table in tables_of(warehouse)]
        assert "hunter2" not in str(rows) and not holds_anywhere(project, warehouse, "hunter2")
    assert outcome.ok or "no columns to read" in outcome.error


def test_a_renamed_column_stays_protected_under_another_schema_or_pipeline(project, source, warehouse):
    source.execute(STAFF.format("a", "password") + STAFF.format("b", "password"))
    protected = Database(tables="*", exclude="*.password")
    project.load(protected, APP)
    source.execute("ALTER TABLE a RENAME password TO secret")
    project.load(protected, APP)
    project.load(protected, Schema("other"), name="other")
    assert warehouse.texts("other.a") == warehouse.texts("app.a") == [("ann",)]


@pytest.mark.parametrize("hashed", [(), "t.word"])
@pytest.mark.parametrize(
    "ddl",
    ["ALTER TABLE t ENABLE ROW LEVEL SECURITY", "ALTER TABLE t DETACH PARTITION middle"],
    ids=["rows", "partition"],
)
def test_rows_that_ddl_hides_during_a_run_are_not_missed(project, source, warehouse, monkeypatch, ddl, hashed):
    os.environ["HASH_KEY"] = "a key"
    source.execute(f"""
        CREATE TABLE t (id int, word text) PARTITION BY LIST (id); CREATE TABLE rest PARTITION OF t DEFAULT;
        CREATE TABLE middle PARTITION OF t FOR VALUES IN (1) PARTITION BY LIST (id);
        CREATE TABLE leaf PARTITION OF middle DEFAULT; INSERT INTO t VALUES (1), (2);
        CREATE ROLE {source.name} LOGIN IN ROLE pg_read_all_data
    """)
    os.environ["SOURCE_URL"] = source.server.url(source.name, user=source.name)
    make_plan, once = Target.make_plan, [ddl]
    with monkeypatch.context() as patch:
        patch.setattr(
            Target, "make_plan", lambda *given, **more: (once and source.execute(once.pop()), make_plan(*given, **more))
        )
        project.run(Database(tables="t", hash=hashed), APP)
    undo = "DISABLE ROW LEVEL SECURITY" if "ROW" in ddl else "ATTACH PARTITION middle FOR VALUES IN (1)"
    source.execute(f"ALTER TABLE t {undo}")
    assert (project.load(Database(tables="t", hash=hashed), APP).rows, len(warehouse.texts("app.t"))) == (2, 2)


def test_a_cascade_does_not_reach_a_held_table(project, source, warehouse, shop):
    warehouse.execute("""
        ALTER TABLE app.orders ADD FOREIGN KEY (customer) REFERENCES app.customer ON DELETE CASCADE;
        CREATE VIEW notes AS SELECT note FROM app.orders
    """)
    source.execute("ALTER TABLE orders DROP note; UPDATE orders SET customer = 1; DELETE FROM customer WHERE id = 2")
    assert list(held(project.run(ALL, APP))) == ["t.customer", "t.orders"]
    assert len(warehouse.texts("app.orders")) == 2


def test_a_published_table_may_change_its_key_and_any_table_a_type(project, source, warehouse, shop):
    warehouse.execute("CREATE PUBLICATION everything FOR ALL TABLES")
    source.execute("UPDATE customer SET name = ''''; CREATE TABLE bare ()")
    project.load(ALL, APP)
    source.execute("""
        ALTER TABLE orders DROP CONSTRAINT orders_pkey, ADD PRIMARY KEY (note); UPDATE orders SET id = 7;
        ALTER TABLE customer ALTER name TYPE tsvector USING to_tsvector(name)
    """)
    project.load(ALL, APP)
    assert (are_equal(source, warehouse), tables_of(warehouse)) == (True, TABLES)


def test_a_long_load_that_fails_for_one_table_goes_on_with_the_others(project, source, warehouse):
    source.execute("".join(f"CREATE TABLE {each} (id int PRIMARY KEY, word text);" for each in "abc"))
    project.load(ALL, APP)
    warehouse.execute("ALTER TABLE app.b ADD CHECK (id < 5000)")
    rows = "INSERT INTO {} SELECT n, repeat('x', 100) FROM generate_series(1, 12000) n;"
    source.execute("".join(map(rows.format, "abc")))
    assert list(held(project.run(ALL, APP))) == ["t.b"]
    assert (are_equal(source, warehouse, "a", "c"), warehouse.texts("app.b")) == (True, [])


def test_many_tables_cost_few_round_trips_and_no_arrow(project, source, warehouse):
    source.execute("".join(f"CREATE TABLE t{n} (id int PRIMARY KEY); INSERT INTO t{n} VALUES (1);" for n in range(60)))
    project.declare("""
        import atexit, sys
        atexit.register(lambda: print("pyarrow" in sys.modules, file=sys.stderr))
        class App(Pipeline):
            source, into = Database(tables="public.*"), Schema("app")
    """)
    result = project.cli("run", "--json")
    assert (json.loads(result.stdout)["pipelines"][0]["added"], result.stderr) == (60, "False\n")
    source.execute("CREATE SCHEMA elsewhere")
    with CountingProxy(source.server.port) as proxy:
        for name in ("SOURCE_URL", "WAREHOUSE_URL"):
            os.environ[name] = direct(os.environ[name]).replace(str(proxy.target), str(proxy.port))
        assert "unchanged" in project.cli("run").stdout
    assert proxy.round_trips < 45


def test_northwind(project, source, warehouse):
    source.execute(next(real_data("").rglob("northwind*.sql")).read_text())
    tables = source.column("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    project.load(ALL, APP)
    assert (len(tables), are_equal(source, warehouse, *tables)) == (14, True)
    assert all(key_of(warehouse, each) for each in tables)
