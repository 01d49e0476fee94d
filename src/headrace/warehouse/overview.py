"""Read-only queries on what the pipelines have loaded and rejected."""

from typing import Any, NamedTuple

from headrace.clients.postgres.connection import Cursor, one
from headrace.contracts.ledger import Owner


class Reject(NamedTuple):
    part: str
    line: int | None
    reason: str
    original: Any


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


def parts_of_older_code(cursor: Cursor, ledger: int, code: str) -> int:
    return one(cursor, "SELECT count(*) FROM headrace.parts WHERE ledger = %s AND code <> %s", [ledger, code])


def reject_counts(cursor: Cursor, ledger: int) -> dict[str, int]:
    """The number of rejects by reason, the most frequent first."""
    cursor.execute(
        "SELECT reason, count(*) FROM headrace.rejects WHERE ledger = %s GROUP BY 1 ORDER BY 2 DESC, 1", [ledger]
    )
    return dict(cursor.fetchall())


def reject_samples(cursor: Cursor, ledger: int, count: int) -> list[Reject]:
    """Up to `count` rejects, taken from each reason in turn, so that a frequent one does not hide the others."""
    cursor.execute(
        """
        SELECT part, line, reason, original FROM headrace.rejects WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM headrace.rejects WHERE ledger = %s
            ORDER BY row_number() OVER (PARTITION BY reason ORDER BY part_id, line), part_id, line LIMIT %s))
        ORDER BY part, line
        """,
        [ledger, count],
    )
    return [Reject(*row) for row in cursor.fetchall()]


def all_rejects_query(cursor: Cursor, ledger: int) -> str:
    """A query to export all rejects. Text that a spreadsheet would run as a formula gets an apostrophe."""
    return cursor.mogrify(
        """
        SELECT regexp_replace(part, %(formula)s, %(quoted)s) AS part, line,
               regexp_replace(reason, %(formula)s, %(quoted)s) AS reason, original
        FROM headrace.rejects WHERE ledger = %(ledger)s ORDER BY rejects.part, line
        """,
        {"ledger": ledger, "formula": r"^[-=+@\t\r]", "quoted": r"'\&"},
    ).decode()
