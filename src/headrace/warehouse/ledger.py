"""The ledger: which parts each destination was built from."""

import csv
import io
import json
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, cast

from psycopg2.errors import LockNotAvailable

from headrace.clients.postgres.connection import Connection, Cursor, one
from headrace.contracts.parts import Part
from headrace.errors import BusyError


class Owner(NamedTuple):
    """A pipeline. One that `headrace load` made is `adhoc`, and never the same as a project's of that name."""

    name: str
    adhoc: bool = False


class LedgerMoved(BusyError):
    """Another run loaded the destination after this one read the ledger."""


@dataclass(frozen=True)
class LoadState:
    """What a load leaves for the next one."""

    code: str = ""
    mode: str = ""
    location: str = ""
    sample: bool = False
    whole: bool = False
    """A plain transform made the rows, so they belong to no one part."""
    names: dict[str, str] = field(default_factory=dict)
    """The column name that each header got."""
    readings: dict[str, list[Any] | None] = field(default_factory=dict)
    """How each column's text was read."""
    scales: dict[str, int] = field(default_factory=dict)
    """The digits after the point that the transform saw in each decimal column."""
    destination: dict[str, Any] = field(default_factory=dict)
    """The destination's own notes."""
    settings: dict[str, str] = field(default_factory=dict)
    """A digest of each setting that the checks and the transform have read."""
    settings_version: str = ""


@dataclass(frozen=True)
class Ledger:
    """A destination's ledger as it was when it was read. It has no `owner` before the first load."""

    cursor: Cursor
    destination: str
    id: int = 0
    owner: Owner | None = None
    generation: str = ""
    stamp: str = ""
    """The source's stamp when it was last found equal to this ledger."""
    last_part: int = 0
    """The highest id that a part has had."""
    rows: int | None = None
    memory: LoadState = field(default_factory=LoadState)

    @classmethod
    def read(cls, cursor: Cursor, destination: str) -> "Ledger":
        cursor.execute(
            "SELECT id, pipeline, adhoc, generation, stamp, last_part, rows, memory"
            " FROM headrace.ledgers WHERE destination = %s",
            [destination],
        )
        if not (row := cursor.fetchone()):
            return cls(cursor, destination)
        id_, name, adhoc, generation, stamp, last_part, rows, memory = row
        return cls(
            cursor, destination, id_, Owner(name, adhoc), generation, stamp, last_part, rows, LoadState(**memory)
        )

    @cached_property
    def parts(self) -> dict[str, Part]:
        self.cursor.execute(
            "SELECT name, fingerprint, hint, size, id, code, rows_read, rows_rejected"
            " FROM headrace.parts WHERE ledger = %s",
            [self.id],
        )
        return {row[0]: Part._make(row) for row in self.cursor}

    def lock(self) -> None:
        """Take the destination for this transaction. A file lock would not cover a second machine."""
        try:
            self.cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [self.destination])
        except LockNotAvailable:
            raise BusyError(f"Another run is loading {self.destination}.") from None
        stored = one(self.cursor, "SELECT generation FROM headrace.ledgers WHERE destination = %s", [self.destination])
        if (stored or "") != self.generation:
            raise LedgerMoved(f"Another run has just loaded {self.destination}.")

    def commit_so_far(self) -> None:
        """Commit the open transaction and begin another, without letting go of the destination in between.

        The session's lock lasts for this one message, during which no pooler gives the session to another client.
        """
        preamble = cast(Connection, self.cursor.connection).preamble
        self.cursor.execute(
            "SELECT pg_advisory_lock(hashtextextended(%(name)s, 0)); COMMIT AND CHAIN;"
            f"{preamble} SELECT pg_advisory_xact_lock(hashtextextended(%(name)s, 0));"
            " SELECT pg_advisory_unlock(hashtextextended(%(name)s, 0))",
            {"name": self.destination},
        )

    def write(self) -> int:
        """Store this as the destination's ledger, apart from its parts. Returns its id."""
        assert self.owner
        values = [*self.owner, self.generation, self.stamp, self.last_part, self.rows, json.dumps(asdict(self.memory))]
        columns = "pipeline, adhoc, generation, stamp, last_part, rows, memory"
        update = f"UPDATE headrace.ledgers SET ({columns}) = (%s, %s, %s, %s, %s, %s, %s) WHERE destination = %s"
        insert = f"INSERT INTO headrace.ledgers ({columns}, destination) VALUES (%s, %s, %s, %s, %s, %s, %s, %s)"
        return one(self.cursor, (update if self.id else insert) + " RETURNING id", [*values, self.destination])

    def write_stamp(self, stamp: str) -> None:
        self.cursor.execute(
            "SET LOCAL synchronous_commit = off;"
            " UPDATE headrace.ledgers SET stamp = %s WHERE id = %s AND generation = %s",
            [stamp, self.id, self.generation],
        )


def replace_parts(cursor: Cursor, ledger: int, old: Collection[int] | None, new: Iterable[Part]) -> None:
    """Take the parts with the ids `old` out of a ledger, or all when it is None, and put `new` in."""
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


def doubt_parts(cursor: Cursor, ledger: int, ids: Collection[int] | None) -> None:
    """Have these parts, or all, read again whatever their fingerprints, until a load records them anew.

    For a destination outside the ledger's transaction, before it rewrites them: the run may be killed before the
    ledger is written, and the source may then change back.
    """
    cursor.execute(
        "UPDATE headrace.parts SET code = '' WHERE ledger = %(ledger)s AND (%(all)s OR id = ANY(%(ids)s::bigint[]));"
        " UPDATE headrace.ledgers SET stamp = '' WHERE id = %(ledger)s",
        {"ledger": ledger, "all": ids is None, "ids": array(ids or ())},
    )


def delete_by_part(cursor: Cursor, table: str, column: str, ledger: int, ids: Collection[int] | None) -> None:
    if ids is None:
        cursor.execute(f"DELETE FROM {table} WHERE ledger = %s", [ledger])
    elif ids:
        cursor.execute(f"DELETE FROM {table} WHERE ledger = %s AND {column} = ANY(%s::bigint[])", [ledger, array(ids)])


def array(ids: Iterable[int]) -> str:
    """An array literal, which the server parses far faster than the driver's `ARRAY[...]`."""
    return "{" + ",".join(map(str, ids)) + "}"
