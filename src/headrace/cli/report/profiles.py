"""Each column's profile, and how it moved since the load before."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from headrace.basics.outcome import Outcome
from headrace.cli.wording import shortened

_LONGEST_VALUE = 26


class Column(NamedTuple):
    name: str
    type: str
    missing: float
    """In percent."""
    missing_text: str
    range: list[str]
    moves: list[str]


class Profile(NamedTuple):
    loaded: datetime
    rows: int
    complete: bool
    is_compared: bool
    columns: list[Column]
    gone: list[str]


def profiles(loads: Sequence[tuple[datetime, Outcome]], *, is_mirror: bool) -> list[Profile]:
    """That of the last load that read rows. For a mirror also that of its last whole load, if that was another."""
    profiled = [load for load in loads if load[1].profile and load[1].passed]
    whole = [load for load in profiled if is_mirror and load[1].complete]
    series = [profiled] if whole[-1:] == profiled[-1:] else [profiled, whole]
    return [_profile(each) for each in series if each]


def _profile(loads: Sequence[tuple[datetime, Outcome]]) -> Profile:
    loaded, last = loads[-1]
    before = {column["name"]: column for column in loads[-2][1].profile} if len(loads) > 1 else {}
    columns = [
        Column(
            column["name"],
            column["type"],
            round(_missing(column), 1),
            _missing_text(column),
            _range(column),
            list(_moves(column, before.get(column["name"]))) if before else [],
        )
        for column in last.profile
    ]
    gone = sorted(before.keys() - {column.name for column in columns})
    return Profile(loaded, last.passed, last.complete, bool(before), columns, gone)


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
    """0% and 100% are never the result of rounding."""
    share = _missing(column)
    if share in (0, 100):
        return f"{share:.0f}%"
    return "<0.1%" if share < 0.1 else ">99.9%" if share > 99.9 else f"{share:.1f}%"


def _range(column: Mapping[str, Any]) -> list[str]:
    return [shortened(str(column[end]), _LONGEST_VALUE) for end in ("min", "max") if end in column]
