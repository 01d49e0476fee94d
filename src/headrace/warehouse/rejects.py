"""The table `headrace.rejects`: rows that were set aside, until their source is fixed."""

import csv
import io
from collections.abc import Collection, Iterable, Mapping

from headrace.clients.postgres.connection import Cursor, one
from headrace.warehouse.ledger import delete_by_part

WITHHELD = "withheld, as an excluded value could be anywhere in this row"

RejectRow = tuple[int, int | None, str, str]
"""The part's id, the line, the reason, and the original values as JSON."""


def remove_rejects(cursor: Cursor, ledger: int, parts: Collection[int] | None) -> None:
    """Remove the rejects of these parts, or of all."""
    delete_by_part(cursor, "headrace.rejects", "part_id", ledger, parts)


def add_rejects(
    cursor: Cursor, ledger: int, pipeline: str, names: Mapping[int, str], rows: Iterable[RejectRow]
) -> None:
    text = io.StringIO()
    csv.writer(text).writerows((ledger, pipeline, names.get(row[0], "the whole data set"), *row) for row in rows)
    text.seek(0)
    cursor.copy_expert(
        "COPY headrace.rejects (ledger, pipeline, part, part_id, line, reason, original) FROM STDIN (FORMAT csv)",
        text,
        1 << 20,
    )


def count_rejects(cursor: Cursor, ledger: int, parts: Collection[int], reasons: Iterable[str]) -> int:
    """How many rejects of these parts have a reason that starts with one of these."""
    query = "SELECT count(*) FROM headrace.rejects WHERE ledger = %s AND part_id = ANY(%s) AND reason ^@ ANY(%s)"
    return int(one(cursor, query, [ledger, list(parts), list(reasons)]))


def withhold(cursor: Cursor, ledger: int, headers: list[str]) -> None:
    """Remove these columns' values from the stored rejects, and clear their keys for a merge to compute again."""
    cursor.execute(
        "UPDATE headrace.rejects SET original = CASE jsonb_typeof(original) WHEN 'object' THEN original - %s::text[]"
        " ELSE to_jsonb(%s::text) END, key = NULL, order_by = NULL WHERE ledger = %s",
        [headers, WITHHELD, ledger],
    )


def follow_renames(cursor: Cursor, ledger: int) -> None:
    """Update each reject's part name and pipeline name after a rename."""
    cursor.execute(
        """
        UPDATE headrace.rejects SET part = parts.name FROM headrace.parts
        WHERE rejects.ledger = %(ledger)s AND (parts.ledger, parts.id) = (rejects.ledger, rejects.part_id)
          AND rejects.part <> parts.name;
        UPDATE headrace.rejects SET pipeline = ledgers.pipeline FROM headrace.ledgers
        WHERE ledgers.id = %(ledger)s AND rejects.ledger = ledgers.id AND rejects.pipeline <> ledgers.pipeline
        """,
        {"ledger": ledger},
    )
