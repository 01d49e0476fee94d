"""Upserting staged rows by key."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from psycopg2.sql import SQL, Composable, Identifier, Literal

from headrace.arrow.batches import PART, data_schema
from headrace.clients.postgres.connection import array, one
from headrace.contracts.parts import NeedsEveryPart
from headrace.destinations.base import Applied, Change
from headrace.destinations.postgres.relation import Relation
from headrace.destinations.postgres.staging import Staging
from headrace.errors import HeadraceError, nearest

ORDER = "_order"
"""A staged row's position in the change, which follows file names and lines."""
_WINNERS = Identifier("pg_temp", "headrace_winners")


def merge_rows(
    change: Change,
    relation: Relation,
    key: tuple[str, ...],
    order_by: tuple[str, ...],
    stage: Callable[[Iterable[pa.Table]], Staging],
    *,
    is_new: bool,
) -> Applied:
    """Upsert the change's rows. `stage` copies batches into the staging table."""
    if not change.schema.names:
        return Applied()
    known = [*change.schema.names, *change.ledger.last_load.destination.get("columns", ())]
    for name in (*key, *order_by):
        if name not in known:
            raise HeadraceError(f"The rows for {relation} have no column {name}.", nearest(name, known))
    columns: dict[int, frozenset[str]] = {}

    def numbered() -> Iterator[pa.Table]:
        count = 0
        for batch in filter(len, change.batches()):
            names = frozenset(data_schema(batch.schema).names)
            for part in batch[PART].unique().to_pylist():
                columns[part] = columns[part] | names if part in columns else names
            yield batch.append_column(ORDER, pa.array(np.arange(count, count := count + len(batch))))

    removed = 0
    if change.scope.replaces_sample:
        relation.cursor.execute(SQL("DELETE FROM ONLY {}").format(relation.sql))
        removed = relation.cursor.rowcount
    merge = Merge(stage(numbered()), key, order_by, {} if change.stream.parts_are_slices else change.scope.part_names)
    if not change.stream.has_columns_per_part:
        columns = dict.fromkeys(columns, frozenset(merge.staging.types))
    if not is_new:
        relation.index(key, unique=True)
    must_be_unique = change.stream.parts_are_slices and not order_by
    if must_be_unique:
        merge.require_unique_keys(change.scope.unchanged)
    if change.scope.repeated and not change.stream.parts_are_slices:
        merge.drop_replaced_rows(change.scope.repeated)
    added, updated = merge.upsert(columns, into_empty=is_new) if columns else (0, 0)
    if must_be_unique and not is_new:
        merge.update_parts()
    relation.index(key, unique=True)
    return Applied(added=added, updated=updated, removed=removed)


def _each(template: str, names: Sequence[str], between: str = ", ") -> Composable:
    return SQL(between).join(SQL(template).format(Identifier(name)) for name in names)


@dataclass(frozen=True)
class Merge:
    staging: Staging
    key: Sequence[str]
    order_by: Sequence[str]
    part_names: Mapping[int, str] = field(default_factory=dict)
    """Each part's name by id. Empty if the parts have no order."""

    @property
    def _same_key(self) -> Composable:
        return _each("t.{0} = s.{0}", self.key, " AND ")

    def require_unique_keys(self, unchanged: Collection[int]) -> None:
        """Raise if a key occurs twice. For a source whose rows have no order, so that neither duplicate can win."""
        cursor = self.staging.cursor
        twice = SQL("SELECT ROW({0})::text FROM {1} GROUP BY {0} HAVING count(*) > 1 LIMIT 1")
        if key := one(cursor, twice.format(_each("{}", self.key), self.staging.table)):
            raise HeadraceError(
                f"The source has the key ({', '.join(self.key)})={key} more than once.",
                "Name the column that tells the later row with order_by=, or choose a key that is unique.",
            )
        elsewhere = SQL("SELECT true FROM ONLY {} t JOIN {} s ON {} WHERE t._part = ANY({}::bigint[]) LIMIT 1")
        if unchanged and one(
            cursor,
            elsewhere.format(self.staging.relation.sql, self.staging.table, self._same_key, Literal(array(unchanged))),
        ):
            raise NeedsEveryPart  # only a full read shows whether the other row still exists

    def drop_replaced_rows(self, repeated: Collection[int]) -> None:
        """Unstage the rows of unchanged files that would overwrite a file that was loaded later or has a later name."""
        delete = SQL(
            "DELETE FROM {} s USING ONLY {} t WHERE s._part = ANY({}::bigint[]) AND {} AND (t._part > s._part OR {}) {}"
        )
        table, tie = self.staging.relation.sql, _each("AND t.{0} IS NOT DISTINCT FROM s.{0}", self.order_by, " ")
        self.staging.cursor.execute(
            delete.format(
                self.staging.table, table, Literal(array(repeated)), self._same_key, self._has_later_name, tie
            )
        )

    def upsert(self, columns: Mapping[int, frozenset[str]], *, into_empty: bool) -> tuple[int, int]:
        """Merge the staged rows. `columns` has each part's column names. Returns (added, updated)."""
        staging, table, shapes = self.staging, self.staging.relation.sql, set(columns.values())
        present = frozenset[str]().union(*shapes)
        names = [name for name in staging.types if name in present]
        winners = self._last_rows() if len(shapes) == 1 else self._last_values(names, columns)
        insert = SQL("INSERT INTO {0} AS added ({1}) OVERRIDING SYSTEM VALUE SELECT {1} FROM ").format(
            table, _each("{}", [*names, PART])
        )
        if into_empty:
            return staging.write("added", insert + SQL("({}) s").format(winners), "added"), 0
        create = SQL("CREATE TEMP TABLE {0} ON COMMIT DROP AS {1}; ANALYZE {0} ({2})")
        staging.cursor.execute(create.format(_WINNERS, winners, _each("{}", self.key)))
        insert += SQL("{} s WHERE NOT EXISTS (SELECT FROM ONLY {} t WHERE {})").format(_WINNERS, table, self._same_key)
        if self._refers_to_itself():  # a stored row may now point to a new one
            return staging.write("added", insert, "added"), self.update(names, _WINNERS, self._not_older())
        updated = self.update(names, _WINNERS, self._not_older())  # first, as it may free a unique value
        return staging.write("added", insert, "added"), updated

    @property
    def _best_first(self) -> Composable:
        ranking = (SQL("s.{} DESC NULLS LAST").format(Identifier(name)) for name in self.order_by)
        return SQL(", ").join([*ranking, SQL("s._order DESC")])

    def _last_rows(self) -> Composable:
        """The winning staged row of each key."""
        query = SQL("SELECT DISTINCT ON ({key}) * FROM {staged} s ORDER BY {key}, {best_first}")
        return query.format(key=_each("s.{}", self.key), staged=self.staging.table, best_first=self._best_first)

    def _last_values(self, names: Sequence[str], columns: Mapping[int, frozenset[str]]) -> Composable:
        """For each key, the row that merging the parts one by one would leave, when they have different columns.

        The versions of a key are the stored row and each staged row that no earlier one outranks. A column's value
        is that of the last version that has the column. `_has` has a bit for each column that some part lacks.
        """
        common = frozenset.intersection(*set(columns.values()))
        optional = {name: bit for bit, name in enumerate(name for name in names if name not in common)}
        bits = {shape: "".join("01"[name in shape] for name in optional) for shape in set(columns.values())}
        defaults = self._defaults()

        def last(name: str) -> Composable:
            type_ = self.staging.types.get(name, "bigint")
            has = SQL(f"get_bit(_has, {optional[name]}) = 1" if name in optional else "true")
            # Arrays of different lengths do not go into one array.
            values = SQL("array_agg({}::text)" if type_.endswith("]") else "array_agg({})").format(Identifier(name))
            value = SQL("({} FILTER (WHERE {}))[1]::{}").format(values, has, SQL(type_))
            if name in optional and name in defaults:
                value = SQL("CASE WHEN bool_or({}) THEN {} ELSE {} END").format(has, value, SQL(defaults[name]))
            return SQL("{} AS {}").format(value, Identifier(name))

        query = SQL("""
            SELECT {key}, {last_values} FROM (
                SELECT {columns}, _order, _has FROM (
                    SELECT s.*, parts._has,
                           min(s._order) OVER (PARTITION BY {staged_key} ORDER BY {best_first}) AS _first
                    FROM {staged} s JOIN unnest({parts}::bigint[], {bits}::varbit[]) parts (_part, _has) USING (_part)
                    WHERE NOT EXISTS (SELECT FROM ONLY {table} t WHERE {same_key} AND NOT ({not_older}))
                ) s WHERE _order = _first
                UNION ALL
                SELECT {columns}, -1, {all_bits}::varbit FROM ONLY {table} t
                WHERE EXISTS (SELECT FROM {staged} s WHERE {same_key})
                ORDER BY {key}, _order DESC
            ) versions GROUP BY {key} HAVING max(_order) >= 0
        """)
        return query.format(
            key=_each("{}", self.key),
            last_values=SQL(", ").join(last(name) for name in [*names, PART] if name not in self.key),
            columns=_each("{}", [*names, PART]),
            staged_key=_each("s.{}", self.key),
            best_first=self._best_first,
            staged=self.staging.table,
            parts=Literal(array(columns)),
            bits=Literal([bits[shape] for shape in columns.values()]),
            all_bits=Literal("1" * len(optional)),
            table=self.staging.relation.sql,
            same_key=self._same_key,
            not_older=self._not_older(),
        )

    def _defaults(self) -> dict[str, str]:
        self.staging.cursor.execute(
            "SELECT attname, pg_get_expr(adbin, adrelid) FROM pg_attrdef"
            " JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum) WHERE adrelid = %s",
            [self.staging.relation.oid()],
        )
        return dict(self.staging.cursor.fetchall())

    def _refers_to_itself(self) -> bool:
        query = "SELECT EXISTS (SELECT FROM pg_constraint WHERE conrelid = %s AND confrelid = conrelid)"
        return one(self.staging.cursor, query, [self.staging.relation.oid()])

    def update(self, names: Sequence[str], rows: Composable, condition: Composable) -> int:
        """Update the stored rows `t` from the rows `s` in `rows` with the same key, where the values differ."""
        update = SQL("UPDATE ONLY {} t SET {} FROM {} s WHERE {} AND {} AND ROW({}) IS DISTINCT FROM ROW({})").format(
            self.staging.relation.sql,
            _each("{0} = s.{0}", [*(name for name in names if name not in self.key), "_part"]),
            rows,
            self._same_key,
            condition,
            *(SQL(", ").join(self.staging.exact(alias, name) for name in names) for alias in "ts"),
        )
        return self.staging.write("updated", update, "t")

    def update_parts(self) -> None:
        """Record in which part each stored row was last seen, which `require_unique_keys` relies on."""
        follow = SQL("UPDATE ONLY {} t SET _part = s._part FROM {} s WHERE {} AND t._part IS DISTINCT FROM s._part")
        self.staging.cursor.execute(follow.format(self.staging.relation.sql, self.staging.table, self._same_key))

    @property
    def _has_later_name(self) -> Composable:
        """SQL for whether the stored row's file has a later name than the staged row's."""
        ranks = {part: rank for rank, part in enumerate(sorted(self.part_names, key=self.part_names.__getitem__))}
        return SQL("({0}::jsonb -> t._part::text) > ({0}::jsonb -> s._part::text)").format(Literal(json.dumps(ranks)))

    def _not_older(self) -> Composable:
        """SQL for whether the staged row's `order_by` is at least the stored row's, with NULL the lowest.

        On a tie the staged row wins, unless the stored row's file both was loaded later and has a later name.
        """
        condition: Composable = SQL("(t._part > s._part AND {}) IS NOT TRUE").format(self._has_later_name)
        for name in reversed(self.order_by):
            step = SQL(
                "CASE WHEN s.{0} IS NOT DISTINCT FROM t.{0} THEN {1} ELSE coalesce(s.{0} > t.{0}, t.{0} IS NULL) END"
            )
            condition = step.format(Identifier(name), condition)
        return condition
