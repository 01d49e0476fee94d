"""The rejects of a merge, which are looked up by key.

`key` is NULL until it has been computed, and empty for a row that has none. The rejects that the open transaction added
are those with `rejected_at = now()`.
"""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from headrace.clients.postgres.connection import Cursor, array

_ROWS_AT_ONCE = 10_000


class Version(NamedTuple):
    """A row's key and its `order_by` values, as text."""

    key: str
    order_by: Sequence[str | None]


class KeyedReject(NamedTuple):
    ctid: str
    key: str
    order_by: Sequence[str | None]
    part_id: int
    part: str
    line: int | None
    is_new: bool


def without_key(cursor: Cursor, ledger: int, *, or_with: bool) -> Iterator[dict[str, Any]]:
    """Batches of original values by ctid, for the rejects whose key is not yet computed, or for all."""
    cursor.execute(
        "DECLARE headrace_rejects CURSOR FOR"
        " SELECT ctid, original FROM headrace.rejects WHERE ledger = %s AND (%s OR key IS NULL)",
        [ledger, or_with],
    )
    while True:
        cursor.execute("FETCH %s FROM headrace_rejects", [_ROWS_AT_ONCE])
        if not (originals := dict(cursor.fetchall())):
            break
        yield originals
    cursor.execute("CLOSE headrace_rejects")


def set_keys(cursor: Cursor, versions: Mapping[str, Version]) -> None:
    cursor.execute(
        """
        UPDATE headrace.rejects SET key = found.key, order_by = found.order_by
        FROM jsonb_to_recordset(%s) AS found (place tid, key text, order_by jsonb)
        WHERE rejects.ctid = found.place AND rejects.ctid = ANY(%s::tid[])
        """,
        [json.dumps([{"place": ctid, **version._asdict()} for ctid, version in versions.items()]), list(versions)],
    )


def remove_fixed(cursor: Cursor, ledger: int, parts: Collection[int]) -> None:
    """Delete the earlier rejects of these reread parts that have no key, or the same key as a new reject."""
    cursor.execute(
        """
        DELETE FROM headrace.rejects old
        WHERE ledger = %s AND part_id = ANY(%s::bigint[]) AND rejected_at <> now() AND (key = '' OR EXISTS (
            SELECT FROM headrace.rejects new
            WHERE new.ledger = old.ledger AND new.key = old.key AND new.key <> '' AND new.rejected_at = now()))
        """,
        [ledger, array(parts)],
    )


def remove_repeated(cursor: Cursor, ledger: int, *, keyless_too: bool) -> None:
    """Deduplicate equal rejects from several runs or parts, keeping those of the latest."""
    cursor.execute(
        """
        DELETE FROM headrace.rejects WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM (
                SELECT ctid, rank() OVER (
                    PARTITION BY key, jsonb_strip_nulls(original) ORDER BY rejected_at = now() DESC, part_id DESC)
                FROM headrace.rejects WHERE ledger = %(ledger)s AND (key <> '' OR %(keyless_too)s) AND key IN (
                    SELECT key FROM headrace.rejects WHERE ledger = %(ledger)s AND rejected_at = now())
            ) twins WHERE rank > 1))
        """,
        {"ledger": ledger, "keyless_too": keyless_too},
    )


def some_keys(cursor: Cursor, ledger: int, count: int) -> list[str]:
    cursor.execute("SELECT key FROM headrace.rejects WHERE ledger = %s AND key <> '' LIMIT %s", [ledger, count])
    return [key for (key,) in cursor]


def with_keys(cursor: Cursor, ledger: int, keys: list[str]) -> list[KeyedReject]:
    cursor.execute(
        "SELECT ctid, key, order_by, part_id, part, line, rejected_at = now() FROM headrace.rejects"
        " WHERE ledger = %s AND key <> '' AND key = ANY(%s::text[])",
        [ledger, keys],
    )
    return list(map(KeyedReject._make, cursor))


def remove(cursor: Cursor, rejects: Sequence[KeyedReject]) -> None:
    if rejects:
        cursor.execute("DELETE FROM headrace.rejects WHERE ctid = ANY(%s::tid[])", [[each.ctid for each in rejects]])
