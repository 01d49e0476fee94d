"""Random changes and migrations of several tables, between runs and during them, with both sides compared."""

from contextlib import suppress
from itertools import count

import psycopg2
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from headrace import Database, Schema
from headrace.engine.stages.copy_load import CopyLoad
from headrace.sources.database.postgres.survey import Survey
from support.conformance import holds_anywhere

SOURCE = Database(tables="*", exclude="*.secret")
CREATE = """
    CREATE TABLE {table} AS SELECT n AS id, n % 7 AS x, repeat('w', 60) AS y, 'hunter' || 2 AS secret
    FROM generate_series(1, {number} * 9) n;
"""
WRITES = [
    "INSERT INTO {table} (id) SELECT 1000 * {fresh} + n FROM generate_series(1, {number} * 3) n",
    "UPDATE {table} SET {column} = NULL WHERE id::int % 30 = {number}",
    "UPDATE {table} SET id = -id::int WHERE id::int % 30 = {number}",
    "DELETE FROM {table} WHERE id::int % 30 <= {number}",
]
MIGRATIONS = [
    CREATE,
    CREATE + "ALTER TABLE {table} ADD PRIMARY KEY (id)",
    "DROP TABLE {table}",
    "TRUNCATE {table}",
    "VACUUM FULL {table}",
    "ALTER TABLE {table} RENAME TO {other}",
    "ALTER TABLE {table} RENAME TO aside; ALTER TABLE {other} RENAME TO {table}; ALTER TABLE aside RENAME TO {other}",
    "ALTER TABLE {table} ADD {column} int DEFAULT {number}",
    "ALTER TABLE {table} DROP {column}",
    "ALTER TABLE {table} RENAME {column} TO {another}",
    "ALTER TABLE {table} RENAME x TO w; ALTER TABLE {table} RENAME y TO x; ALTER TABLE {table} RENAME w TO y",
    "ALTER TABLE {table} RENAME secret TO hidden",
    "ALTER TABLE {table} ALTER {column} TYPE text",
    "ALTER TABLE {table} ALTER {column} TYPE numeric(9,1) USING length({column}::text)",
    "ALTER TABLE {table} ALTER id TYPE bigint USING id::bigint",
    "ALTER TABLE {table} ALTER id TYPE text",
    "ALTER TABLE {table} ADD PRIMARY KEY (id)",
    "ALTER TABLE {table} DROP CONSTRAINT {table}_pkey",
]
EDITS = ["DELETE FROM app.{table} WHERE id::int < 9", "DROP TABLE app.{table}", "ALTER TABLE app.{table} DROP {column}"]
TABLES, COLUMNS = st.sampled_from("abc"), st.sampled_from("xyz")
_STATE = """
    SELECT relname, EXISTS (SELECT FROM pg_index WHERE indrelid = pg_class.oid AND indisprimary),
        ARRAY(SELECT concat(attname, ' ', format_type(atttypid, atttypmod)) FROM pg_attribute
            WHERE attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped AND attname <> ALL(%(unread)s)
            ORDER BY 1),
        query_to_xml(format(
            'SELECT (to_jsonb(t) - %%L::text[])::text FROM %%s t ORDER BY 1', %(unread)s, oid::regclass
        ), true, false, '')::text
    FROM pg_class WHERE relnamespace = to_regnamespace(%(schema)s) AND relkind = 'r'
"""


def statements(templates):
    names = {"table": TABLES, "other": TABLES, "column": COLUMNS, "another": COLUMNS, "number": st.integers(0, 29)}
    return st.builds(str.format, st.sampled_from(templates), fresh=st.just("{}"), **names)


def state(database, schema, unread):
    return {name: rest for name, *rest in database.rows(_STATE, {"schema": schema, "unread": unread})}


def test_every_table_equals_the_sources_at_one_moment_after_every_run(project, source, warehouse, monkeypatch):
    fresh, during, moments = count(1), {}, []
    source.set(lock_timeout="5s")

    def execute(statement):
        with suppress(psycopg2.ProgrammingError, psycopg2.errors.InvalidTableDefinition):  # it does not fit the tables
            source.execute(statement.format(next(fresh)))
        moments.append(state(source, "public", ["secret", "hidden"]))

    def interrupted(owner, name):
        method = getattr(owner, name)

        def with_a_change(*arguments, **keywords):
            if statement := during.pop(name, None):
                if owner is Survey and name != "of_tables":
                    arguments[0].snapshot.unlock()  # as its next step would
                execute(statement)
            return method(*arguments, **keywords)

        monkeypatch.setattr(owner, name, with_a_change)

    places = [(Survey, "of_tables"), (Survey, "_types"), (Survey, "_scan"), (CopyLoad, "run_stage")]
    for place in places:
        interrupted(*place)

    class Mirror(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            source.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public; CREATE TABLE kept (id int, secret text)")
            warehouse.execute("DROP SCHEMA IF EXISTS app, headrace CASCADE")
            execute(CREATE.format(table="a", number=20) + "ALTER TABLE a ADD PRIMARY KEY (id)")
            execute(CREATE.format(table="b", number=20))
            self.run()

        @rule(statement=statements(WRITES) | statements(MIGRATIONS))
        def change(self, statement):
            if "hidden" in statement:  # a column that no run has seen cannot be followed
                self.run()
            execute(statement)

        @rule(statement=statements(EDITS))
        def edit_the_mirror(self, statement):
            if statement.partition("app.")[2][0] in moments[-1]:
                self.run()
                with suppress(psycopg2.ProgrammingError):
                    warehouse.execute(statement)

        @rule(place=st.sampled_from([name for _, name in places]), statement=statements(WRITES + MIGRATIONS))
        def run_during(self, place, statement):
            if "hidden" in statement:
                self.run()
            during[place] = statement
            self.run()

        @rule()
        def run(self):
            del moments[:-1]
            project.load(SOURCE, Schema("app"), allow_shrink=True)
            during.clear()
            mirrored = state(warehouse, "app", ["_part", "created_at"])
            assert any(each == {name: mirrored.get(name) for name in each} for each in moments)

        def teardown(self):
            self.run()
            assert not holds_anywhere(project, warehouse, "hunter2")

    run_state_machine_as_test(Mirror, settings=settings(max_examples=4, stateful_step_count=20))
