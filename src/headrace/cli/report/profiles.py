"""Each column's profile, and how it changed since the previous load."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from headrace.cli.wording import counted, shortened, when
from headrace.clients.postgres.connection import Cursor
from headrace.contracts.ledger import Ledger
from headrace.contracts.modes import MODES
from headrace.contracts.outcome import Outcome
from headrace.warehouse.table_profile import Columns, table_profile

_LONGEST_VALUE = 26


class Column(NamedTuple):
    name: str
    type: str
    missing: float
    """The share of missing values, in percent."""
    missing_text: str
    range: list[str]
    moves: list[str]


class Profile(NamedTuple):
    subject: str
    """Which rows it describes."""
    compared: str
    """The heading above the columns' changes. Empty when there is nothing to compare with."""
    columns: list[Column]
    gone: list[str]


def profiles(cursor: Cursor, loads: Sequence[tuple[datetime, Outcome]], ledger: Ledger) -> list[Profile]:
    """The table's profile, unless the last load profiled every row, and then the last load's profile.

    A mirror's changed parts are an arbitrary subset, so only its full loads are shown and compared.
    A load that passes COPY's bytes through has no profile.
    """
    is_mirror = MODES[ledger.last_load.mode].equals_source
    found = []
    if loads and not (is_mirror and loads[-1][1].complete and loads[-1][1].profile):
        now, earlier = table_profile(cursor, ledger.destination)
        if now:
            subject = f"the whole table, {counted(now[0]['rows'], 'row')}"
            found.append(_profile(subject, now, earlier, "Without the newest rows"))
    if read := [(at, load) for at, load in loads if load.profile and load.passed and (load.complete or not is_mirror)]:
        at, last = read[-1]
        subject = f"the {counted(last.passed, 'valid row')} read on {when(at)}"
        subject += "" if last.complete else ", from the parts that had changed"
        before = read[-2][1].profile if len(read) > 1 else []
        found.append(_profile(subject, last.profile, before, "Since the load before"))
    return found


def _profile(subject: str, now: Columns, earlier: Columns, compared: str) -> Profile:
    before = {column["name"]: column for column in earlier}
    columns = [
        Column(
            column["name"],
            column["type"],
            round(_missing(column), 1),
            _missing_text(column),
            _range(column),
            list(_moves(column, before.get(column["name"]))) if before else [],
        )
        for column in now
    ]
    gone = sorted(before.keys() - {column.name for column in columns})
    return Profile(subject, compared if before else "", columns, gone)


def _moves(now: Mapping[str, Any], before: Mapping[str, Any] | None) -> Iterator[str]:
    if before is None:
        yield "new column"
        return
    if before["type"] != now["type"]:
        yield f"type was {before['type']}"
    if _missing_text(before) != _missing_text(now):
        yield f"missing was {_missing_text(before)}"
    for end, old, new in zip(("min", "max"), _range(before), _range(now), strict=False):
        if old != new:
            yield f"{end} was {old}"


def _missing(column: Mapping[str, Any]) -> float:
    return 100 * column["missing"] / column["rows"]


def _missing_text(column: Mapping[str, Any]) -> str:
    """The share of missing values as text. 0% and 100% are never the result of rounding."""
    share = _missing(column)
    if share in (0, 100):
        return f"{share:.0f}%"
    return "<0.1%" if share < 0.1 else ">99.9%" if share > 99.9 else f"{share:.1f}%"


def _range(column: Mapping[str, Any]) -> list[str]:
    return [shortened(str(column[end]), _LONGEST_VALUE) for end in ("min", "max") if end in column]
