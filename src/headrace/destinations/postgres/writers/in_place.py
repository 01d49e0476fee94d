"""Writing a difference in which a removed row and an added row with the same key become one UPDATE.

That is for a table with the source's primary key, or with foreign keys, where deleting a row would fail or cascade.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import compress
from typing import NamedTuple

import psycopg2
from psycopg2.sql import SQL, Composable, Identifier, Literal

from headrace.clients.postgres.connection import array, defer, one
from headrace.contracts.sql_types import base_type
from headrace.destinations.postgres.keys import ForeignKey, UniqueKey, unique_keys
from headrace.destinations.postgres.staging import Staging
from headrace.errors import HeadraceError

_COLUMNS_AT_ONCE = 800  # a join's row holds each twice, and at most 1,664 values
# Each step holds the ctid of a stored row to delete, of a staged row to insert, or of both for an update.
_CREATE_STEPS = """
    CREATE TEMP TABLE IF NOT EXISTS {steps} (stored tid, staged tid, part bigint, is_move boolean) ON COMMIT DROP;
    TRUNCATE {steps}
"""
_ANALYZE = "ANALYZE {steps}; SET LOCAL enable_seqscan TO DEFAULT"
_INDEX_STEP = "CREATE INDEX IF NOT EXISTS {index} ON {steps} ({column})"
# The statistics may be missing, and the rows asked for are few. `*=` compares the values' bytes.
_FILL_BY_KEY = """
    SET LOCAL enable_seqscan = off;
    INSERT INTO {steps}
    SELECT t.place, s.place, s.part, t.content *= s.content
    FROM (SELECT ctid, _part, ROW({stored_values}), {stored_key} FROM ONLY {table} t WHERE {scope} OFFSET 0)
            t (place, part, content, {key})
        FULL JOIN (SELECT ctid, _part, ROW({staged_values}), {staged_key} FROM {staged} s OFFSET 0)
            s (place, part, content, {key}) USING ({key})
    WHERE (t.part = s.part AND t.content *= s.content) IS NOT TRUE
"""
_MOVE = """
    WITH moved AS (DELETE FROM {steps} WHERE is_move RETURNING stored, part)
    UPDATE ONLY {table} t SET _part = moved.part FROM moved WHERE t.ctid = moved.stored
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
_WRITES = """
    {removed} AS (
        DELETE FROM ONLY {table} t USING {steps} step
        WHERE t.ctid = step.stored AND step.staged IS NULL AND {scope} RETURNING true),
    {updated} AS (
        UPDATE ONLY {table} t SET {assignments} FROM {steps} step JOIN {staged} s ON s.ctid = step.staged
        WHERE t.ctid = step.stored AND {scope} RETURNING true),
    {added} AS (
        INSERT INTO {table} ({names}) OVERRIDING SYSTEM VALUE
        SELECT {values} FROM {steps} step JOIN {staged} s ON s.ctid = step.staged
        WHERE step.stored IS NULL AND {scope} RETURNING true)
"""
_COUNTS = "SELECT (SELECT count(*) FROM {removed}), (SELECT count(*) FROM {updated}), (SELECT count(*) FROM {added})"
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

    def __init__(self, staging: Staging, foreign_keys: Sequence[ForeignKey], name: str) -> None:
        """Tables that are written one after another may share a `name`, as each new table takes locks."""
        self._staging, self._name = staging, name
        self._cursor = staging.cursor
        self.foreign_keys = foreign_keys
        has_keys = foreign_keys or any(
            each.is_unique and not each.is_primary for each in staging.relation.facts.indexes
        )
        keys = unique_keys(staging.relation) if has_keys else []
        self._keys = [key for key in keys if staging.types.keys() >= set(key.columns)]
        self._identifying = _identifying(self._keys) if any(key.is_incoming for key in foreign_keys) else []
        self.leaving: Counter[int] = Counter()
        """How many stored rows are deleted or updated, by part."""
        self.temporary_updates = 0
        """How many updates it took to let rows exchange unique values."""
        defer(self._cursor, self._sql(_CREATE_STEPS))

    def _sql(self, template: str, **more: Composable) -> Composable:
        steps = Identifier("pg_temp", self._name)
        return SQL(template).format(steps=steps, table=self._staging.relation.sql, staged=self._staging.table, **more)

    def fill_by_key(self, key: Sequence[str], parts: Collection[int] | None) -> None:
        """Compare the staged rows with those of `parts`, by a key that is unique in both. Moves are written at once."""
        staging = self._staging
        statement = self._sql(
            _FILL_BY_KEY,
            scope=staging.in_parts(parts),
            key=SQL(", ").join(Identifier(f"key_{at}") for at in range(len(key))),
            stored_values=_of("t", list(staging.types)),
            staged_values=_of("s", list(staging.types)),
            **_both_sides(key),
        )
        for each in (statement, self._sql(_ANALYZE), self._sql(_MOVE)):
            defer(self._cursor, each)
        self._changed = self._changed_columns()

    def add(self, side: str, places: Composable, parts: Sequence[int]) -> None:
        insert = "INSERT INTO {steps} ({side}, part) SELECT * FROM unnest({places}, {parts}::bigint[])"
        self._cursor.execute(self._sql(insert, side=SQL(side), places=places, parts=Literal(array(parts))))

    def pair_by_unique_keys(self) -> None:
        for column in ("stored", "staged", "part"):
            defer(self._cursor, self._sql(_INDEX_STEP, index=Identifier(f"{self._name}_{column}"), column=SQL(column)))
        defer(self._cursor, self._sql(_ANALYZE))
        for key in self._identifying:
            defer(self._cursor, self._sql(_PAIR, **_both_sides(key.columns)))
        self._changed = self._changed_columns()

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
                self._cursor.execute(
                    self._sql(_SET_SPARE_VALUES, spares=SQL(", ").join(spares), **_both_sides(key.columns))
                )
            except (psycopg2.IntegrityError, psycopg2.DataError) as error:
                if any(each.is_incoming and each.name == error.diag.constraint_name for each in self.foreign_keys):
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
        return write_together([self], part)[0]

    def _writes(self, results: dict[str, Identifier], part: int | None) -> Composable:
        names = [*self._staging.types, "_part"]
        return self._sql(
            _WRITES,
            scope=SQL("true") if part is None else SQL("step.part = {}").format(Literal(part)),
            assignments=SQL(", ").join(
                SQL("{0} = s.{0}").format(Identifier(name)) for name in [*self._changed, "_part"]
            ),
            names=SQL(", ").join(map(Identifier, names)),
            values=_of("s", names),
            **results,
        )


def write_together(tables: Sequence[Steps], part: int | None = None) -> list[Written]:
    """Write them in one statement, so that a foreign key between two of them sees both as they end."""
    results = [{name: Identifier(f"{name}_{at}") for name in Written._fields} for at in range(len(tables))]
    writes = SQL(", ").join(steps._writes(names, part) for steps, names in zip(tables, results, strict=True))
    counts = SQL(" UNION ALL ").join(SQL(_COUNTS).format(**names) for names in results)
    cursor = tables[0]._cursor
    cursor.execute(SQL("WITH {} {}").format(writes, counts))
    return list(map(Written._make, cursor.fetchall()))


def _identifying(keys: Sequence[UniqueKey]) -> list[UniqueKey]:
    """The keys that match a changed row with its stored version.

    Referenced keys come first, so that references keep their meaning. Then the primary key, or else any unique key.
    """
    others = [key for key in keys if key.is_primary] or keys
    return [key for key in keys if key.is_referenced] + [key for key in others if not key.is_referenced]


def _both_sides(key: Sequence[str]) -> dict[str, Composable]:
    return {"stored_key": _of("t", key), "staged_key": _of("s", key)}


def _of(alias: str, names: Sequence[str]) -> Composable:
    return SQL(", ").join(Identifier(alias, name) for name in names)
