"""The tables `headrace.ledgers` and `headrace.parts`: which parts each destination was built from."""

import csv
import io
import json
import secrets
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple, cast

from psycopg2.errors import LockNotAvailable

from headrace.clients.postgres.connection import Connection, Cursor, array, defer, one
from headrace.contracts.ledger import Ledger, LoadState, Owner
from headrace.contracts.parts import Part
from headrace.errors import BusyError

_COLUMNS = "destination, pipeline, adhoc, generation, stamp, last_part, rows, memory, stream, stream_state, changed_at"
_PART_COLUMNS = ("name", "fingerprint", "hint", "size", "id", "code", "rows_read", "rows_rejected")


class LedgerMoved(BusyError):
    """Another run loaded the destination after this one read the ledger."""


class Entry(NamedTuple):
    """A ledger as a load leaves it."""

    ledger: Ledger
    outdated: Collection[int] | None = ()
    """The ids of the parts to delete, or None for all."""
    parts: Iterable[Part] = ()
    """The parts to insert."""


def new_generation() -> str:
    return secrets.token_hex(8)


def read_ledgers(cursor: Cursor, destinations: Sequence[str]) -> list[Ledger]:
    """Those that these destinations have, whoever owns them."""
    if not destinations:
        return []
    cursor.execute(f"SELECT id, {_COLUMNS} FROM headrace.ledgers WHERE destination = ANY(%s)", [list(destinations)])
    return list(_fetched(cursor))


def all_ledgers(cursor: Cursor) -> list[Ledger]:
    cursor.execute(f"SELECT id, {_COLUMNS} FROM headrace.ledgers ORDER BY id")
    return list(_fetched(cursor))


def ledgers_of(cursor: Cursor, owner: Owner, address: str) -> list[Ledger]:
    """The ledger of the pipeline's current `into`, or the ledgers of its tables."""
    cursor.execute(
        f"SELECT id, {_COLUMNS} FROM headrace.ledgers WHERE (pipeline, adhoc) = (%s, %s) ORDER BY stream", owner
    )
    return [each for each in _fetched(cursor) if address == (each.last_load.group or each.destination)]


def _fetched(cursor: Cursor) -> Iterator[Ledger]:
    for id_, destination, name, adhoc, generation, stamp, last_part, rows, memory, *rest in cursor.fetchall():
        yield Ledger(
            destination, id_, Owner(name, adhoc), generation, stamp, last_part, rows, LoadState(**memory), *rest
        )


def read_parts(cursor: Cursor, ledgers: Iterable[Ledger]) -> Callable[[Ledger], dict[str, Part]]:
    """Fetch the parts of all these ledgers. The function parses those of one, which only a changed stream needs."""
    columns = ", ".join(f"to_json(array_agg({name}))::text" for name in _PART_COLUMNS)
    cursor.execute(
        f"SELECT wanted, found.* FROM unnest(%s::int[]) wanted,"
        f" LATERAL (SELECT {columns} FROM headrace.parts WHERE ledger = wanted HAVING count(*) > 0) found",
        [array(each.id for each in ledgers)],
    )
    fetched = {id_: columns for id_, *columns in cursor}

    def parts_of(ledger: Ledger) -> dict[str, Part]:
        return {row[0]: Part._make(row) for row in zip(*map(json.loads, fetched.get(ledger.id, ())), strict=True)}

    return parts_of


def lock(cursor: Cursor, address: str, read: Sequence[Ledger], changing: Sequence[Ledger] = ()) -> None:
    """Lock a pipeline's `into` for this transaction, on all machines. Raises LedgerMoved if a ledger has changed.

    The rows of the `changing` ledgers are locked too, as a pipeline with another address may adopt one table.
    """
    try:
        cursor.execute(
            "SELECT pg_advisory_xact_lock(hashtextextended(%s, 0));"
            " SELECT FROM headrace.ledgers WHERE id = ANY(%s::int[]) FOR UPDATE;"
            " SELECT destination, generation FROM headrace.ledgers WHERE destination = ANY(%s)",
            [address, array(each.id for each in changing), [each.destination for each in read]],
        )
    except LockNotAvailable:
        raise BusyError(f"Another run is loading {address}.") from None
    stored = dict(cursor.fetchall())
    if any(stored.get(each.destination, "") != each.generation for each in read):
        raise LedgerMoved(f"Another run has just loaded {address}.")


def has_generation(cursor: Cursor, generation: str) -> bool:
    return one(cursor, "SELECT EXISTS (SELECT FROM headrace.ledgers WHERE generation = %s)", [generation])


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


def write_ledgers(cursor: Cursor, entries: Sequence[Entry]) -> list[int]:
    """Insert or update the ledgers and their parts, in a few round trips of an open transaction. Returns their ids."""
    new_ids: list[int] = []
    if new := sum(not each.ledger.id for each in entries):
        sequence = "pg_get_serial_sequence('headrace.ledgers', 'id')"
        new_ids = one(cursor, f"SELECT array_agg(nextval({sequence})) FROM generate_series(1, %s)", [new])
    ids = [each.ledger.id or new_ids.pop(0) for each in entries]
    update = f"UPDATE headrace.ledgers SET ({_COLUMNS}) = %s WHERE id = %s"
    insert = f"INSERT INTO headrace.ledgers (id, {_COLUMNS}) OVERRIDING SYSTEM VALUE VALUES %s"
    rows = io.StringIO()
    for id_, (ledger, outdated, parts) in zip(ids, entries, strict=True):
        if ledger.id:
            defer(cursor, update, [_values(ledger), id_])
            delete_by_part(cursor, "headrace.parts", "id", id_, outdated)
        else:
            defer(cursor, insert, [(id_, *_values(ledger))])
        csv.writer(rows, quoting=csv.QUOTE_NONNUMERIC).writerows((id_, *part) for part in parts)
    if rows.tell():
        rows.seek(0)
        copy = f"COPY headrace.parts (ledger, {', '.join(_PART_COLUMNS)}) FROM STDIN (FORMAT csv)"
        cursor.copy_expert(copy, rows, 1 << 20)
    return ids


def _values(ledger: Ledger) -> tuple[object, ...]:
    assert ledger.owner
    return (
        *(ledger.destination, *ledger.owner, ledger.generation, ledger.stamp, ledger.last_part, ledger.rows),
        *(json.dumps(vars(ledger.last_load)), ledger.stream, json.dumps(ledger.stream_state), ledger.changed_at),
    )


def write_stamps(cursor: Cursor, ledgers: Sequence[Ledger]) -> None:
    """Store these ledgers' stamps, unless another run has loaded meanwhile."""
    if ledgers:
        cursor.execute(
            "SET LOCAL synchronous_commit = off; UPDATE headrace.ledgers SET stamp = new.stamp"
            " FROM unnest(%s, %s, %s) new (id, generation, stamp)"
            " WHERE (ledgers.id, ledgers.generation) = (new.id, new.generation)",
            [[getattr(each, name) for each in ledgers] for name in ("id", "generation", "stamp")],
        )


def invalidate_parts(cursor: Cursor, ledger: int, ids: Collection[int] | None) -> None:
    """Mark these parts, or all, to be read again whatever their fingerprints, until a load records them again."""
    cursor.execute(
        "UPDATE headrace.parts SET code = '' WHERE ledger = %(ledger)s AND (%(all)s OR id = ANY(%(ids)s::bigint[]))",
        {"ledger": ledger, "all": ids is None, "ids": array(ids or ())},
    )


def delete_by_part(cursor: Cursor, table: str, column: str, ledger: int, ids: Collection[int] | None) -> None:
    if ids is None:
        defer(cursor, f"DELETE FROM {table} WHERE ledger = %s", [ledger])
    elif ids:
        defer(cursor, f"DELETE FROM {table} WHERE ledger = %s AND {column} = ANY(%s::bigint[])", [ledger, array(ids)])
