"""Which of a database's tables `tables` and `skip` choose, and what each was at the last load."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from headrace.contracts.ledger import Ledger
from headrace.contracts.names import snake_case
from headrace.contracts.streams import Earlier, StreamInfo
from headrace.errors import HeadraceError, nearest


class SourceTable(NamedTuple):
    schema: str
    name: str
    identity: str = ""
    """Stays the same when it is renamed. Empty if the server does not tell."""
    is_visible: bool = True
    """Whether its name alone finds it."""
    needs_its_name: bool = False
    """No wildcard matches it, as it is a view or a partition, or has no columns."""
    can_lock: bool = False
    relatives: tuple[tuple[str, str], ...] = ()
    """The tables with which it shares rows or columns, so that what is protected in one is protected in all."""

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"


class Chosen(NamedTuple):
    table: SourceTable
    info: StreamInfo
    before: dict[str, Any]
    """The state of its stream at the last load, as `ColumnChoice` made it. Empty if it is new."""


def state_of(ledger: Ledger) -> dict[str, Any]:
    """What `ColumnChoice` stored. Empty if the last load was from another kind of source."""
    state = ledger.stream_state
    return state if isinstance(state, dict) and {"identity", "names", "columns", "rules"} <= state.keys() else {}


def matches(pattern: str, schema: str, name: str) -> bool:
    """Whether `orders`, `shop.order*` or the like names the table, as the source or the warehouse spells it."""
    of_schema, dot, of_name = pattern.partition(".")
    return _matches(pattern, name) or (bool(dot) and _matches(of_schema, schema) and _matches(of_name, name))


def _matches(pattern: str, name: str) -> bool:
    return any(map(_compiled(pattern).fullmatch, (name, snake_case(name))))


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), re.IGNORECASE | re.DOTALL)


class TableChoice(NamedTuple):
    tables: tuple[str, ...]
    skip: tuple[str, ...]

    def choose(
        self, found: Sequence[SourceTable], info: StreamInfo, earlier: Earlier
    ) -> tuple[list[Chosen], dict[str, list[str]]]:
        """The tables to read, and the session's state.

        That has each pattern that matches a table, or once did. With a name in `skip` come its tables' identities.
        """
        known = earlier.state or {}
        matched = {pattern: [each for each in found if _takes(pattern, each)] for pattern in self.tables}
        taken = {each for tables in matched.values() for each in tables}
        mirrored = {tuple(state["names"][-1]) for state in map(state_of, earlier.ledgers) if state}
        skipped: dict[str, list[SourceTable]] = {}
        for pattern in self.skip:  # a table that is renamed stays skipped, unless it takes the place of a mirrored one
            renamed = [each for each in found if each.identity in known.get(pattern, ()) and each[:2] not in mirrored]
            named = [
                each for each in found if matches(pattern, *each[:2]) and (each in taken or not each.needs_its_name)
            ]
            skipped[pattern] = [*named, *renamed]
        for option, tables_of in (("tables", matched), ("skip", skipped)):
            for pattern in (each for each, tables in tables_of.items() if not tables and each not in known):
                raise _no_match(option, pattern, found)
        if not (taken := taken.difference(*skipped.values())):
            raise HeadraceError("The source has no table that `tables` and `skip` choose.", "Check them, and the URL.")
        state: dict[str, list[str]] = {pattern: [] for pattern in matched}
        state |= {
            pattern: sorted({each.identity for each in tables if each.identity and not _has_wildcard(pattern)})
            for pattern, tables in skipped.items()
        }
        return _with_history(sorted(taken), {each.identity for each in found}, info, earlier.ledgers), state

    def missing(self, found: Iterable[SourceTable], ledgers: Iterable[Ledger]) -> list[SourceTable]:
        """The tables that were loaded and that `tables` still matches, but that are not among `found`.

        Skipped ones count, so that `skip` can name a table which has become hidden.
        """
        loaded = {SourceTable(*each.stream_state["names"][-1]) for each in ledgers if state_of(each)}
        gone = loaded - {SourceTable(*each[:2]) for each in found}
        return [table for table in sorted(gone) if any(_takes(each, table) for each in self.tables)]


def _has_wildcard(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


def _takes(pattern: str, table: SourceTable) -> bool:
    if table.needs_its_name and _has_wildcard(pattern):
        return False
    return matches(pattern, *table[:2]) and (table.is_visible or not _matches(pattern, table.name))


def _no_match(option: str, pattern: str, found: Sequence[SourceTable]) -> HeadraceError:
    names = {f"{each.schema}.*" for each in found}
    if not _has_wildcard(pattern.replace("%", "*")) or "." not in pattern:
        names |= {str(each) if "." in pattern or not each.is_visible else each.name for each in found}
    way_on = nearest(pattern, names) or "It has none that its user can see. Check the URL."
    if any(each.needs_its_name and matches(pattern, *each[:2]) for each in found):
        way_on = "A view is taken only by its full name, and a partition's rows come with its parent."
    way_on += " If there is nothing to skip, remove it." * (option == "skip")
    return HeadraceError(f"`{option}` has {pattern!r}, which matches no table of the source.", way_on)


def _with_history(
    tables: Collection[SourceTable], identities: Collection[str], info: StreamInfo, ledgers: Sequence[Ledger]
) -> list[Chosen]:
    # Of two ledgers of one table, the one that has known it under more names is the later.
    loaded = sorted(filter(state_of, ledgers), key=lambda each: len(each.stream_state["names"]))
    by_identity = {each.stream_state["identity"]: each for each in loaded if each.stream_state["identity"]}
    displaced = {state["identity"]: state for each in loaded for state in each.stream_state.get("displaced", ())}
    by_name = {tuple(each.stream_state["names"][-1]): each.stream_state for each in loaded}
    namesakes = Counter(snake_case(each.name) for each in tables)
    chosen = []
    for table in tables:
        same, named = by_identity.get(table.identity), by_name.get(table[:2], {})
        before = same.stream_state if same else displaced.get(table.identity, named)
        if named and named["identity"] == table.identity:
            before = named
        elif named:
            before = _taking_over(before, named)
        before = before and before | {
            "displaced": [at for at in before.get("displaced", ()) if at["identity"] in identities]
        }
        name = snake_case(table.name) or "unnamed"
        name = f"{snake_case(table.schema)}.{name}" if namesakes[name] > 1 else name
        renamed_from = same.destination if same and not named else ""
        own = replace(info, name=name, schema=table.schema, location=str(table), renamed_from=renamed_from)
        chosen.append(Chosen(table, own, before))
    return chosen


def _taking_over(own: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    """The state of a table that has taken another's name and ledger. It must hide what either of them did.

    It keeps the other's state too, for as long as that table exists, as that may not get a ledger of its own at once.
    """
    names = [*other["names"], *(each for each in own["names"] if each not in other["names"])]
    names.sort(key=lambda each: each == own["names"][-1])
    displaced = list(other.get("displaced", ()))
    if other["rules"]:
        displaced.append(other | {"displaced": []})
    return own | {"names": names, "taken_over": other["rules"], "displaced": displaced}
