"""What a pipeline's last read of its source left for the next one, and which of its tables are behind the others."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from headrace.clients.postgres.connection import Cursor
from headrace.contracts.ledger import Owner
from headrace.warehouse.runs import NO_WAIT


class Behind(NamedTuple):
    """One table of several that is held or, if it has no `error`, has left the source."""

    stream: str
    as_of: datetime | None
    """When it last equalled the source. None if it has never loaded."""
    error: str = ""
    way_on: str = ""


class LastRead(NamedTuple):
    stamp: str = ""
    """Of the session, the code and the ledgers, if all was loaded."""
    state: Any = None
    at: datetime | None = None
    behind: Mapping[str, Behind] = {}
    """By destination."""


def last_read(cursor: Cursor, owner: Owner) -> LastRead:
    cursor.execute(
        "SELECT stamp, source_state, greatest(read_at, last_success), behind FROM headrace.pipelines"
        " WHERE (name, adhoc) = (%s, %s)",
        owner,
    )
    stamp, state, at, behind = cursor.fetchone() or LastRead()
    tables = {
        destination: Behind(stream, as_of and datetime.fromisoformat(as_of), *rest)
        for destination, (stream, as_of, *rest) in (behind or {}).items()
    }
    return LastRead(stamp, state, at, tables)


def record_read(cursor: Cursor, owner: Owner, read: LastRead) -> None:
    cursor.execute(
        NO_WAIT + "UPDATE headrace.pipelines SET (stamp, source_state, read_at, behind) = (%s, %s, %s, %s)"
        " WHERE (name, adhoc) = (%s, %s)",
        [read.stamp, json.dumps(read.state), read.at, json.dumps(read.behind, default=datetime.isoformat), *owner],
    )
