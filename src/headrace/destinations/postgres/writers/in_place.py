"""Writing a difference to a table that foreign keys refer to, where deleting a row would fail or cascade.

A removed row and an added row with the same key become one UPDATE.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import psycopg2
from psycopg2.sql import SQL, Composable, Identifier, Literal

from headrace.arrow.types import base_type
from headrace.clients.postgres.connection import array, one
from headrace.destinations.postgres.keys import ForeignKey, UniqueKey, unique_keys
from headrace.destinations.postgres.staging import STAGED, Staging
from headrace.destinations.postgres.writers.replace import Differing, count_by_part, ctids, in_pieces
from headrace.errors import HeadraceError

_COLUMNS_AT_ONCE = 800  # a join's row holds each twice, and at most 1,664 values
# Each step holds the ctid of a stored row to delete, of a staged row to insert, or of both for an update.
_CREATE_STEPS = "CREATE TEMP TABLE headrace_steps (stored tid, staged tid, part bigint) ON COMMIT DROP"
_INDEX_STEPS = """
    CREATE INDEX ON {steps} (stored); CREATE INDEX ON {steps} (staged); CREATE INDEX ON {steps} (part);
    ANALYZE {steps}; SET LOCAL enable_seqscan TO DEFAULT
"""
_UPDATES = "{steps} step JOIN ONLY {table} t ON t.ctid = step.stored JOIN {staged} s ON s.ctid = step.staged"
_DELETES = "{steps} step JOIN ONLY {table} t ON t.ctid = step.stored WHERE step.staged IS NULL"
_INSERTS = "{steps} step JOIN {staged} s ON s.ctid = step.staged WHERE step.stored IS NULL"
_PAIR = """
    WITH pairs AS (
        SELECT DISTINCT ON (leaving.stored) leaving.stored, arriving.staged
        FROM ({steps} leaving JOIN ONLY {table} t ON t.ctid = leaving.stored AND leaving.staged IS NULL)
        JOIN ({steps} arriving JOIN {staged} s ON s.ctid = arriving.staged AND arriving.stored IS NULL)
            ON ({stored_key}) = ({staged_key})
        ORDER BY 1, 2),
    taken AS (DELETE FROM {steps} step USING pairs WHERE step.stored = pairs.stored)
    UPDATE {steps} step SET stored = pairs.stored FROM pairs WHERE step.staged = pairs.staged;
    ANALYZE {steps}
"""
_SET_SPARE_VALUES = f"""
    WITH blocking AS (
        SELECT step.*, row_number() OVER () AS number FROM {_UPDATES}
        WHERE ROW({{stored_key}}) IS DISTINCT FROM ROW({{staged_key}})
            AND ({{stored_key}}) IN (SELECT {{staged_key}} FROM {_UPDATES})),
    aside AS (
        UPDATE ONLY {{table}} t SET {{spares}} FROM blocking JOIN {{staged}} s ON s.ctid = blocking.staged
        WHERE t.ctid = blocking.stored RETURNING t.ctid AS stored, blocking.staged)
    UPDATE {{steps}} step SET stored = aside.stored FROM aside WHERE step.staged = aside.staged
"""
# Unique keys are checked row by row, so the final SELECT forces the order: delete, update, insert. Foreign keys are
# checked, and act, at the end of the statement, so a row may refer to one that is inserted with it, or stop referring
# to one that is deleted.
_WRITE = """
    WITH removed AS (
        DELETE FROM ONLY {table} t USING {steps} step
        WHERE t.ctid = step.stored AND step.staged IS NULL AND {scope} RETURNING true),
    updated AS (
        UPDATE ONLY {table} t SET {assignments} FROM {steps} step JOIN {staged} s ON s.ctid = step.staged
        WHERE t.ctid = step.stored AND {scope} RETURNING true),
    added AS (
        INSERT INTO {table} ({names}) OVERRIDING SYSTEM VALUE
        SELECT {values} FROM {steps} step JOIN {staged} s ON s.ctid = step.staged
        WHERE step.stored IS NULL AND {scope} RETURNING true)
    SELECT (SELECT count(*) FROM removed), (SELECT count(*) FROM updated), (SELECT count(*) FROM added)
"""
_ABOVE_ALL = "greatest((SELECT max({name}) FROM ONLY {table}), (SELECT max({name}) FROM {staged}))"
_SPARE_VALUES = {
    **dict.fromkeys(("smallint", "integer", "bigint", "numeric"), _ABOVE_ALL + " + blocking.number"),
    **dict.fromkeys(
        ("date", "timestamp without time zone", "timestamp with time zone"),
        _ABOVE_ALL + " + blocking.number * interval '1 day'",
    ),
    **dict.fromkeys(("text", "character varying", "character", "citext"), "md5(random()::text) || t.{name}"),
    "uuid": "gen_random_uuid()",
}


class Written(NamedTuple):
    removed: int
    updated: int
    added: int


class Steps:
    """A difference in a temporary table, so that all of it, or one part of it, can be written in one statement."""

    def __init__(self, staging: Staging, differing: Differing, foreign_keys: Sequence[ForeignKey]) -> None:
        self._staging = staging
        self._cursor = staging.cursor
        self._foreign_keys = foreign_keys
        self._keys = [key for key in unique_keys(staging.relation) if staging.types.keys() >= set(key.columns)]
        self._identifying = _identifying(self._keys) if any(key.is_incoming for key in foreign_keys) else []
        self.leaving: Counter[int] = Counter()
        """How many stored rows are deleted or updated, by part."""
        self.temporary_updates = 0
        """How many updates it took to let rows exchange unique values."""
        self._fill(differing)
        for key in self._identifying:
            self._cursor.execute(self._sql(_PAIR, **_both_sides(key)))
        self._changed = self._changed_columns()

    def _sql(self, template: str, **more: Composable) -> Composable:
        steps = Identifier("pg_temp", "headrace_steps")
        return SQL(template).format(steps=steps, table=self._staging.relation.sql, staged=STAGED, **more)

    def _fill(self, differing: Differing) -> None:
        self._cursor.execute(_CREATE_STEPS)
        insert = "INSERT INTO {steps} ({side}, part) SELECT * FROM unnest({places}, {parts}::bigint[])"
        for gone, new in differing:
            self.leaving.update(count_by_part(gone))
            for side, bucket in (("stored", gone), ("staged", new)):
                for rows in in_pieces(bucket):
                    parts = Literal(array(rows["part"].tolist()))
                    self._cursor.execute(self._sql(insert, side=SQL(side), places=ctids(rows["place"]), parts=parts))
        self._cursor.execute(self._sql(_INDEX_STEPS))

    def _changed_columns(self) -> list[str]:
        """The columns that any update changes. Only these are assigned, as an identity column refuses any
        assignment.
        """
        names, exact = list(self._staging.types), self._staging.exact
        tests = [SQL("bool_or({} IS DISTINCT FROM {})").format(exact("t", name), exact("s", name)) for name in names]
        differs: list[bool | None] = []
        for start in range(0, len(tests), _COLUMNS_AT_ONCE):
            some = SQL(", ").join(tests[start : start + _COLUMNS_AT_ONCE])
            differs += one(self._cursor, self._sql(f"SELECT ARRAY[{{tests}}] FROM {_UPDATES}", tests=some))
        return list(compress(names, differs))

    def may_delete_a_changed_row(self) -> bool:
        """Whether a row to delete and one to insert differ only in their unique keys, or there is no key to match by.

        Always false with a primary key: a different key means a different row.
        """
        keyed = {name for key in self._identifying for name in key.columns}
        others = [name for name in self._staging.types if name not in keyed] if keyed else []
        if any(key.is_primary for key in self._identifying) or (keyed and not others):
            return False
        old, new = (self._staging.hash(alias, others) for alias in "ts")
        query = f"SELECT EXISTS (SELECT {{old}} FROM {_DELETES} INTERSECT SELECT {{new}} FROM {_INSERTS})"
        return one(self._cursor, self._sql(query, old=old, new=new))

    def free_unique_values(self) -> None:
        """Give a temporary value to each row whose unique value another row is about to take, as in a swap."""
        for key in self._keys:
            spares = [spare for name in key.columns if name in self._changed and (spare := self._spare(name))]
            if key.is_deferrable or not spares:
                continue
            try:
                self._cursor.execute(self._sql(_SET_SPARE_VALUES, spares=SQL(", ").join(spares), **_both_sides(key)))
            except (psycopg2.IntegrityError, psycopg2.DataError) as error:
                if any(each.is_incoming and each.name == error.diag.constraint_name for each in self._foreign_keys):
                    raise
                raise HeadraceError(
                    f"Rows of {self._staging.relation} exchange their values of the unique key {key.name},"
                    f" and no other value can stand in meanwhile: {error.diag.message_primary}.",
                    f"Drop {key.name}, run again, and create it anew.",
                ) from None
            self.temporary_updates += self._cursor.rowcount

    def _spare(self, name: str) -> Composable | None:
        """An assignment of a temporary value. NULL passes most constraints, but would detach the referring rows."""
        sql = self._staging.types[name]
        is_referenced = any(key.is_referenced and name in key.columns for key in self._keys)
        takes_null = not is_referenced and self._staging.relation.is_nullable(name)
        if value := "NULL" if takes_null else _SPARE_VALUES.get(base_type(sql)):
            assignment = f"{{name}} = CASE WHEN t.{{name}} = s.{{name}} THEN t.{{name}} ELSE ({value})::{{type}} END"
            return self._sql(assignment, name=Identifier(name), type=SQL(sql))
        return None

    def sample(self) -> None:
        for what, rows, alias in (("removed", _DELETES, "t"), ("updated", _UPDATES, "s"), ("added", _INSERTS, "s")):
            self._staging.sample(what, self._sql(rows), alias)

    def write(self, part: int | None = None) -> Written:
        names = [*self._staging.types, "_part"]
        statement = self._sql(
            _WRITE,
            scope=SQL("true") if part is None else SQL("step.part = {}").format(Literal(part)),
            assignments=SQL(", ").join(
                SQL("{0} = s.{0}").format(Identifier(name)) for name in [*self._changed, "_part"]
            ),
            names=SQL(", ").join(map(Identifier, names)),
            values=_of("s", names),
        )
        self._cursor.execute(statement)
        return Written(*self._cursor.fetchall()[0])


def _identifying(keys: Sequence[UniqueKey]) -> list[UniqueKey]:
    """The keys that match a changed row with its stored version.

    Referenced keys come first, so that references keep their meaning. Then the primary key, or else any unique key.
    """
    others = [key for key in keys if key.is_primary] or keys
    return [key for key in keys if key.is_referenced] + [key for key in others if not key.is_referenced]


def _both_sides(key: UniqueKey) -> dict[str, Composable]:
    return {"stored_key": _of("t", key.columns), "staged_key": _of("s", key.columns)}


def _of(alias: str, names: Sequence[str]) -> Composable:
    return SQL(", ").join(Identifier(alias, name) for name in names)
