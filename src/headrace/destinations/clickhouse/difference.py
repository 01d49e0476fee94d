"""Making some of a table's rows equal to the staged ones. The write is idempotent, and safe to retry from any point.

The nth stored copy of a row is paired with its nth staged copy. Paired rows stay, under the staged row's part.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from headrace.destinations.clickhouse.relation import TAG, Relation
from headrace.destinations.clickhouse.session import identifier, literal
from headrace.errors import TransientError

_KEY = "_headrace_hash, _headrace_copy"


def _hash(values: Sequence[str]) -> str:
    """SQL for a row's hash. The values are hashed as text, since the hash of a tuple with a NULL is NULL."""
    return f"sipHash128(toString(tuple({', '.join(['0', *values])})))"


def _numbered(table: Relation, values: Sequence[str], part: str, condition: str, extra: Sequence[str]) -> str:
    shown = ", ".join([*extra, f"{part} AS _headrace_owner", f"{_hash(values)} AS _headrace_hash"])
    copy = "row_number() OVER (PARTITION BY _headrace_hash ORDER BY _headrace_owner)"
    return f"(SELECT *, {copy} AS _headrace_copy FROM (SELECT {shown} FROM {table.sql} WHERE {condition}))"


@dataclass(frozen=True)
class Difference:
    table: Relation
    staged: Relation
    names: Sequence[str]
    """SQL for the staged columns."""
    values: Sequence[str]
    """SQL for the same columns' stored values."""
    leaving: str | None
    """SQL for the stored rows to replace. None if all are untagged: they are kept, and a part may claim them."""
    part: str = TAG
    """SQL for a stored row's part."""

    @property
    def _compared(self) -> str:
        return self.leaving or f"{_hash(self.values)} IN (SELECT {_hash(self.names)} FROM {self.staged.sql})"

    @cached_property
    def _has_stored_rows(self) -> bool:
        return bool(self.table.count(self._compared))

    def _old(self, *extra: str) -> str:
        return _numbered(self.table, self.values, self.part, self._compared, extra) + " AS _old"

    def _new(self, *extra: str) -> str:
        return _numbered(self.staged, self.names, TAG, "true", extra) + " AS _new"

    def count(self) -> tuple[int, Counter[int]]:
        """How many rows would be added, and how many each part would lose."""
        if not self._has_stored_rows:
            return self.staged.count(), Counter()
        unpaired = Counter[int | None]()
        for part, rows in self.table.session.rows(
            f"SELECT _old._headrace_owner, count() FROM {self._old()} FULL JOIN {self._new()} USING ({_KEY})"
            " WHERE _old._headrace_owner IS NULL OR _new._headrace_owner IS NULL GROUP BY 1"
        ):
            unpaired[part] = rows
        removed = {part: rows for part, rows in unpaired.items() if part is not None and self.leaving}
        return unpaired[None], Counter(removed)

    def write(self, shadow: Relation) -> None:
        """Build the partitions in `shadow`, and move them over, so that readers see each whole, old or new."""
        session, table = self.table.session, self.table
        versions = table.versions()
        session.run(f"CREATE TABLE {shadow.sql} AS {table.sql} ENGINE = {table.plain_engine()}")
        rebuilt = self._partitions_to_rebuild()
        if rebuilt:
            self._copy_rows_that_stay(rebuilt, shadow)
        feeds_views = table.feeds_views()  # materialized views see only rows that are inserted
        if not feeds_views:
            self._insert_missing_rows(shadow)
        built = shadow.versions()
        for partition in sorted({*built, *rebuilt}):
            which = f"PARTITION ID {literal(partition)}"
            if partition not in rebuilt:
                action = f"ATTACH {which} FROM {shadow.sql}"
            elif table.versions().get(partition) == versions.get(partition):
                action = f"REPLACE {which} FROM {shadow.sql}" if partition in built else f"DROP {which}"
            else:
                raise TransientError(f"Someone else wrote to {table} during the load.", "The next run will try again.")
            session.run(f"ALTER TABLE {table.sql} {action}")
        if feeds_views:
            self._insert_missing_rows(table)
        self._check_count(may_insert=not feeds_views)

    def _check_count(self, *, may_insert: bool) -> None:
        """Verify the row count, and insert missing rows: a replicated table silently skips a data part that equals one
        it has attached before.
        """
        table, expected = self.table, self.staged.count()
        loaded = f"{TAG} IN (SELECT DISTINCT {TAG} FROM {self.staged.sql})"
        found = table.count(loaded)
        if found < expected and may_insert:
            replace(self, leaving=loaded)._insert_missing_rows(table)
            found = table.count(loaded)
        is_short = found < expected and not table.expires_rows()
        if is_short or (found > expected and (found := table.count(f"{loaded} AND {TAG} != 0")) > expected):
            raise TransientError(
                f"{table} holds {found:,} rows of this load, and should hold {expected:,}.",
                "Check that nothing else changes the table, and that no row policy hides its rows.",
            )

    def _partitions_to_rebuild(self) -> set[str]:
        """The partitions with any copy of a row that is removed, or moves to another part."""
        if not self._has_stored_rows:
            return set()
        unpaired = "-1" if self.leaving else "_old._headrace_owner"
        changed = (
            f"SELECT _old._headrace_hash FROM {self._old()} LEFT JOIN {self._new()} USING ({_KEY})"
            f" WHERE ifNull(_new._headrace_owner, {unpaired}) != _old._headrace_owner"
        )
        query = f"SELECT DISTINCT _partition_id FROM {self.table.sql} WHERE ({self._compared})"
        return {row[0] for row in self.table.session.rows(f"{query} AND {_hash(self.values)} IN ({changed})")}

    def _copy_rows_that_stay(self, partitions: set[str], shadow: Relation) -> None:
        session = self.table.session
        stored = (column for column in self.table.columns() if column.default_kind not in ("ALIAS", "EPHEMERAL"))
        names = [identifier(column.name) for column in stored if column.name != TAG]
        into = f"INSERT INTO {shadow.sql} ({', '.join(names)}, {TAG})"
        among = f"IN ({', '.join(map(literal, partitions))})"
        session.insert(
            f"{into} SELECT {', '.join(names)}, {TAG} FROM {self.table.sql}"
            f" WHERE _partition_id {among} AND NOT ({self._compared})"
        )
        session.insert(
            f"{into} SELECT {', '.join(f'_old.{name}' for name in names)}, ifNull(_new._headrace_owner, 0)"
            f" FROM {self._old(*names, '_partition_id AS _headrace_partition')}"
            f" {'INNER' if self.leaving else 'LEFT'} JOIN {self._new()} USING ({_KEY})"
            f" WHERE _old._headrace_partition {among}"
        )

    def _insert_missing_rows(self, target: Relation) -> None:
        names = ", ".join([*self.names, TAG])
        rows = f"SELECT {names} FROM {self.staged.sql}"
        if self._has_stored_rows:
            rows = (
                f"SELECT {', '.join(f'_new.{name}' for name in (*self.names, '_headrace_owner'))}"
                f" FROM {self._new(*self.names)} LEFT JOIN {self._old()} USING ({_KEY})"
                " WHERE _old._headrace_owner IS NULL"
            )
        self.table.session.insert(f"INSERT INTO {target.sql} ({names}) {rows}")
