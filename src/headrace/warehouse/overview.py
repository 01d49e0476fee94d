"""Read-only queries on what the pipelines have loaded and rejected."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from headrace.clients.postgres.connection import Cursor, array
from headrace.contracts.ledger import Ledger, Owner


class Reject(NamedTuple):
    table: str
    """Empty unless the pipeline has several."""
    part: str
    line: int | None
    reason: str
    original: Any

    @property
    def place(self) -> str:
        return ", ".join(filter(None, [self.table, self.part, f"line {self.line}" if self.line else ""]))


def owners(cursor: Cursor) -> list[Owner]:
    """The pipelines that have run here, and the tables that `headrace load` filled and that still exist."""
    cursor.execute(
        """
        SELECT name, adhoc FROM headrace.pipelines
        WHERE NOT adhoc OR EXISTS (
            SELECT FROM headrace.ledgers JOIN pg_tables ON ledgers.destination = schemaname || '.' || tablename
            WHERE ledgers.adhoc AND ledgers.pipeline = pipelines.name)
        ORDER BY adhoc, name
        """
    )
    return [Owner(*row) for row in cursor.fetchall()]


def existing_tables(cursor: Cursor, ledgers: Sequence[Ledger]) -> set[str]:
    """Those of the ledgers' destinations that are tables in the warehouse."""
    cursor.execute(
        "SELECT name FROM pg_tables, concat(schemaname, '.', tablename) name WHERE name = ANY(%s)",
        [[each.destination for each in ledgers]],
    )
    return {name for (name,) in cursor}


def parts_of_older_code(cursor: Cursor, ledgers: Sequence[Ledger]) -> dict[int, int]:
    """Their number, by the ledger's id."""
    cursor.execute(
        "SELECT id, (SELECT count(*) FROM headrace.parts WHERE ledger = last_load.id AND code <> last_load.code)"
        " FROM unnest(%s::int[], %s::text[]) last_load (id, code)",
        [_ids(ledgers), [each.last_load.code for each in ledgers]],
    )
    return dict(cursor.fetchall())


def reject_counts(cursor: Cursor, ledgers: Sequence[Ledger]) -> defaultdict[int, Counter[str]]:
    """By the ledger's id, the number of rejects by reason, the most frequent first."""
    cursor.execute(
        "SELECT ledger, reason, count(*) FROM headrace.rejects WHERE ledger = ANY(%s::int[])"
        " GROUP BY 1, 2 ORDER BY 3 DESC, 2",
        [_ids(ledgers)],
    )
    counts = defaultdict[int, Counter[str]](Counter)
    for ledger, reason, count in cursor:
        counts[ledger][reason] = count
    return counts


def reject_samples(cursor: Cursor, ledgers: Sequence[Ledger], count: int) -> list[Reject]:
    """Up to `count` rejects, taken from each reason in turn, so that a frequent one does not hide the others."""
    cursor.execute(
        """
        SELECT stream, part, line, reason, original FROM headrace.rejects JOIN headrace.ledgers ON id = ledger
        WHERE rejects.ctid = ANY(ARRAY(
            SELECT ctid FROM headrace.rejects WHERE ledger = ANY(%s::int[])
            ORDER BY row_number() OVER (PARTITION BY ledger, reason ORDER BY part_id, line), part_id, line LIMIT %s))
        ORDER BY stream, part, line
        """,
        [_ids(ledgers), count],
    )
    return [Reject(*row) for row in cursor.fetchall()]


def all_rejects_query(cursor: Cursor, ledgers: Sequence[Ledger], *, with_table: bool) -> str:
    """A query to export all rejects. Text that a spreadsheet would run as a formula gets an apostrophe."""
    table = 'stream AS "table",' if with_table else ""
    return cursor.mogrify(
        f"""
        SELECT {table} regexp_replace(part, %(formula)s, %(quoted)s) AS part, line,
               regexp_replace(reason, %(formula)s, %(quoted)s) AS reason, original
        FROM headrace.rejects JOIN headrace.ledgers ON id = ledger
        WHERE ledger = ANY(%(ledgers)s::int[]) ORDER BY stream, rejects.part, line
        """,
        {"ledgers": _ids(ledgers), "formula": r"^[-=+@\t\r]", "quoted": r"'\&"},
    ).decode()


def _ids(ledgers: Sequence[Ledger]) -> str:
    return array(each.id for each in ledgers)
