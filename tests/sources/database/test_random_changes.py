"""Random changes to the source and the mirror, with the two compared after every run."""

from contextlib import suppress

import psycopg2
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from headrace import Database, rowwise

WRITES = st.builds(
    str.format,
    st.sampled_from(
        [
            "INSERT INTO t (id, word) SELECT n % 50, repeat('x', {0}) FROM generate_series(1, {0} * 9) n",
            "UPDATE t SET word = word || '{0}' WHERE id % 50 = {0}",
            "UPDATE t SET id = id WHERE id < {0}",
            "DELETE FROM t WHERE id % 50 = {0}",
            "DELETE FROM t WHERE ctid IN (SELECT ctid FROM t ORDER BY ctid DESC LIMIT {0} * 5)",
            "SAVEPOINT s; DELETE FROM t WHERE id > {0}; ROLLBACK TO s; INSERT INTO t (id) VALUES ({0})",
        ]
    ),
    st.integers(0, 49),
)
UPKEEP = [
    "VACUUM (TRUNCATE off) t",
    "VACUUM (FREEZE, TRUNCATE off) t",
    "VACUUM t",
    "VACUUM FULL t",
    "TRUNCATE t",
    "ALTER TABLE t ADD IF NOT EXISTS extra int DEFAULT 7",
    "ALTER TABLE t DROP IF EXISTS extra",
    "ALTER TABLE t ALTER id TYPE bigint",
    "ALTER TABLE t ALTER id TYPE numeric(9,1)",
    "CREATE TABLE u AS SELECT * FROM t WHERE id <> 3; DROP TABLE t; ALTER TABLE u RENAME TO t",
]
EDITS = [
    "DELETE FROM t WHERE id < 9",
    "UPDATE t SET word = 'edited' WHERE id = 20",
    "UPDATE t SET _part = 2",
    "INSERT INTO t (id) VALUES (1)",
    "TRUNCATE t",
    "DROP TABLE t",
    "VACUUM FULL t",
]


def test_the_mirror_equals_the_source_after_every_run(project, source, warehouse):
    class Mirror(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            source.execute(
                "DROP TABLE IF EXISTS t;"
                " CREATE TABLE t AS SELECT n % 50 AS id, 'w' AS word FROM generate_series(1, 900) n"
            )
            self.sessions = [source.connect() for _ in range(2)]

        @rule(session=st.integers(0, 1), statement=WRITES, commit=st.booleans())
        def write(self, session, statement, commit):
            try:
                self.sessions[session].cursor().execute("SET LOCAL lock_timeout = 5;" + statement)
            except psycopg2.errors.LockNotAvailable:
                self.sessions[session].rollback()
            if commit:
                self.sessions[session].commit()

        @rule(session=st.integers(0, 1), commit=st.booleans())
        def end_transaction(self, session, commit):
            self.sessions[session].commit() if commit else self.sessions[session].rollback()

        @rule(statement=st.sampled_from(UPKEEP))
        def upkeep(self, statement):
            if statement not in UPKEEP[:2]:  # the others would wait for the open transactions
                for session in self.sessions:
                    session.commit()
            source.execute(statement)

        @rule(statement=st.sampled_from(EDITS))
        def edit_the_mirror(self, statement):
            with suppress(psycopg2.errors.UndefinedTable):
                warehouse.execute(statement)

        @rule(through_pandas=st.booleans())
        def run(self, through_pandas):
            project.load(
                Database("t"), transform=rowwise(lambda rows: rows) if through_pandas else None, allow_shrink=True
            )
            assert warehouse.types("t") == source.types("t")
            assert warehouse.texts("t", source.types("t")) == source.texts("t")

        def teardown(self):
            self.run(through_pandas=False)
            for session in self.sessions:
                session.close()

    run_state_machine_as_test(Mirror, settings=settings(max_examples=15, stateful_step_count=30))
