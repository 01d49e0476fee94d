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
    """No wildcard matches it, as it is a view or a partition."""
    can_lock: bool = False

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
    ) -> tuple[list[Chosen], list[str]]:
        """The tables to read, and the session's state: the patterns that match a table, or once did."""
        matched = {pattern: [each for each in found if _takes(pattern, each)] for pattern in self.tables}
        taken = list(dict.fromkeys(each for tables in matched.values() for each in tables))
        matched |= {pattern: [each for each in found if matches(pattern, *each[:2])] for pattern in self.skip}
        for option, patterns in self._asdict().items():
            for pattern in patterns:
                if not matched[pattern] and pattern not in (earlier.state or ()):
                    names = {str(each) if "." in pattern or not each.is_visible else each.name for each in found}
                    raise HeadraceError(
                        f"`{option}` has {pattern!r}, which matches no table of the source.", nearest(pattern, names)
                    )
        skipped = {each for pattern in self.skip for each in matched[pattern]}
        if not (taken := sorted(each for each in taken if each not in skipped)):
            raise HeadraceError("The source has no table that `tables` and `skip` choose.", "Check them, and the URL.")
        return _with_history(taken, info, earlier.ledgers), sorted(matched)

    def missing(self, found: Iterable[SourceTable], ledgers: Iterable[Ledger]) -> list[SourceTable]:
        """The tables that were loaded and that `tables` still matches, but that are not among `found`.

        Skipped ones count, so that `skip` can name a table which has become hidden.
        """
        loaded = {SourceTable(*each.stream_state["names"][-1]) for each in ledgers if state_of(each)}
        gone = loaded - {SourceTable(*each[:2]) for each in found}
        return [table for table in sorted(gone) if any(_takes(each, table) for each in self.tables)]


def _takes(pattern: str, table: SourceTable) -> bool:
    if table.needs_its_name and set(pattern) & set("*?"):
        return False
    return matches(pattern, *table[:2]) and (table.is_visible or not _matches(pattern, table.name))


def _with_history(tables: Collection[SourceTable], info: StreamInfo, ledgers: Sequence[Ledger]) -> list[Chosen]:
    loaded = [each for each in ledgers if state_of(each)]
    by_identity = {each.stream_state["identity"]: each for each in sorted(loaded, key=lambda each: each.id)[::-1]}
    by_name = {tuple(each.stream_state["names"][-1]): each for each in loaded}
    namesakes = Counter(snake_case(each.name) for each in tables)
    chosen = []
    for table in tables:
        same = by_identity.get(table.identity) if table.identity else None
        named = by_name.get(table[:2])
        ledger = named if named and named.stream_state["identity"] == table.identity else same or named
        name = snake_case(table.name) or "unnamed"
        name = f"{snake_case(table.schema)}.{name}" if namesakes[name] > 1 else name
        renamed_from = same.destination if same and not named else ""
        own = replace(info, name=name, schema=table.schema, location=str(table), renamed_from=renamed_from)
        before = ledger.stream_state if ledger else {}
        if named and named is not ledger:  # it has taken another's place, and must hide what either of them did
            before = before | {"names": [*named.stream_state["names"], *before["names"]]}
        chosen.append(Chosen(table, own, before))
    return chosen
