"""The tables `headrace.ledgers` and `headrace.parts`: which parts each destination was built from."""

import csv
import io
import json
import secrets
from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict
from typing import cast

from psycopg2.errors import LockNotAvailable

from headrace.clients.postgres.connection import Connection, Cursor, array, one
from headrace.contracts.ledger import Ledger, LoadState, Owner
from headrace.contracts.parts import Part
from headrace.errors import BusyError

_COLUMNS = "destination, pipeline, adhoc, generation, stamp, last_part, rows, memory, stream, stream_state"


class LedgerMoved(BusyError):
    """Another run loaded the destination after this one read the ledger."""


def new_generation() -> str:
    return secrets.token_hex(8)


def read_ledger(cursor: Cursor, destination: str) -> Ledger:
    cursor.execute(f"SELECT id, {_COLUMNS} FROM headrace.ledgers WHERE destination = %s", [destination])
    return next(_fetched(cursor), Ledger(destination))


def ledgers_of(cursor: Cursor, owner: Owner, destination: str) -> list[Ledger]:
    """The ledger of the pipeline's current `destination`, or the ledgers of its streams."""
    cursor.execute(
        f"SELECT id, {_COLUMNS} FROM headrace.ledgers"
        " WHERE (pipeline, adhoc) = (%s, %s) AND (destination = %s OR stream <> '') ORDER BY stream",
        [*owner, destination],
    )
    return list(_fetched(cursor))


def _fetched(cursor: Cursor) -> Iterator[Ledger]:
    for id_, destination, name, adhoc, generation, stamp, last_part, rows, memory, stream, state in cursor.fetchall():
        owner, last_load = Owner(name, adhoc), LoadState(**memory)
        yield Ledger(destination, id_, owner, generation, stamp, last_part, rows, last_load, stream, state)


def read_parts(cursor: Cursor, ledger: Ledger) -> dict[str, Part]:
    cursor.execute(
        "SELECT name, fingerprint, hint, size, id, code, rows_read, rows_rejected"
        " FROM headrace.parts WHERE ledger = %s",
        [ledger.id],
    )
    return {row[0]: Part._make(row) for row in cursor}


def lock(cursor: Cursor, ledger: Ledger) -> None:
    """Lock the destination for this transaction, on all machines. Raises LedgerMoved if the ledger has changed."""
    try:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [ledger.destination])
    except LockNotAvailable:
        raise BusyError(f"Another run is loading {ledger.destination}.") from None
    stored = one(cursor, "SELECT generation FROM headrace.ledgers WHERE destination = %s", [ledger.destination])
    if (stored or "") != ledger.generation:
        raise LedgerMoved(f"Another run has just loaded {ledger.destination}.")


def commit_so_far(cursor: Cursor, ledger: Ledger) -> None:
    """Commit the open transaction and begin another, keeping the destination locked in between.

    The session-level lock lasts for this one message, during which no pooler gives the session to another client.
    """
    preamble = cast(Connection, cursor.connection).preamble
    cursor.execute(
        "SELECT pg_advisory_lock(hashtextextended(%(name)s, 0)); COMMIT AND CHAIN;"
        f"{preamble} SELECT pg_advisory_xact_lock(hashtextextended(%(name)s, 0));"
        " SELECT pg_advisory_unlock(hashtextextended(%(name)s, 0))",
        {"name": ledger.destination},
    )


def write_ledger(cursor: Cursor, ledger: Ledger) -> int:
    """Insert or update the ledger, without its parts. Returns its id."""
    assert ledger.owner
    values = (
        *(ledger.destination, *ledger.owner, ledger.generation, ledger.stamp, ledger.last_part, ledger.rows),
        *(json.dumps(asdict(ledger.last_load)), ledger.stream, json.dumps(ledger.stream_state)),
    )
    update = f"UPDATE headrace.ledgers SET ({_COLUMNS}) = %(values)s WHERE id = %(id)s RETURNING id"
    insert = f"INSERT INTO headrace.ledgers ({_COLUMNS}) VALUES %(values)s RETURNING id"
    return one(cursor, update if ledger.id else insert, {"values": values, "id": ledger.id})


def write_stamp(cursor: Cursor, ledger: Ledger, stamp: str) -> None:
    cursor.execute(
        "SET LOCAL synchronous_commit = off; UPDATE headrace.ledgers SET stamp = %s WHERE id = %s AND generation = %s",
        [stamp, ledger.id, ledger.generation],
    )


def replace_parts(cursor: Cursor, ledger: int, old: Collection[int] | None, new: Iterable[Part]) -> None:
    """Delete the ledger's parts with the ids `old`, or all if it is None, and insert `new`."""
    delete_by_part(cursor, "headrace.parts", "id", ledger, old)
    rows = io.StringIO()
    csv.writer(rows, quoting=csv.QUOTE_NONNUMERIC).writerows((ledger, *part) for part in new)
    rows.seek(0)
    cursor.copy_expert(
        "COPY headrace.parts (ledger, name, fingerprint, hint, size, id, code, rows_read, rows_rejected)"
        " FROM STDIN (FORMAT csv)",
        rows,
        1 << 20,
    )


def invalidate_parts(cursor: Cursor, ledger: int, ids: Collection[int] | None) -> None:
    """Mark these parts, or all, to be read again whatever their fingerprints, until a load records them again."""
    cursor.execute(
        "UPDATE headrace.parts SET code = '' WHERE ledger = %(ledger)s AND (%(all)s OR id = ANY(%(ids)s::bigint[]))",
        {"ledger": ledger, "all": ids is None, "ids": array(ids or ())},
    )


def delete_by_part(cursor: Cursor, table: str, column: str, ledger: int, ids: Collection[int] | None) -> None:
    if ids is None:
        cursor.execute(f"DELETE FROM {table} WHERE ledger = %s", [ledger])
    elif ids:
        cursor.execute(f"DELETE FROM {table} WHERE ledger = %s AND {column} = ANY(%s::bigint[])", [ledger, array(ids)])
