"""Applying `exclude`, `include` and `hash` to a table's columns, and following those columns through renames."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from headrace.contracts.column_rules import ColumnRules
from headrace.contracts.ledger import Ledger
from headrace.contracts.names import no_such_column, snake_case
from headrace.errors import HeadraceError, nearest
from headrace.sources.database.table_choice import SourceTable, matches, state_of


class ColumnChoice:
    def __init__(
        self,
        rules: ColumnRules,
        table: SourceTable,
        columns: Mapping[str, int | None],
        before: Mapping[str, Any],
        *,
        is_one_of_several: bool,
    ) -> None:
        """`columns` has a number for each name that stays when it is renamed, or None. `before` is the last `state`."""
        self._table, self._columns, self._is_one_of_several = table, columns, is_one_of_several
        self._names = [each for each in before.get("names", ()) if each != [*table[:2]]] + [[*table[:2]]]
        self._was = _earlier_names(columns, before, table.identity)
        self._is_new, self._displaced = not before, before.get("displaced")
        self._matched: dict[str, list[str]] = {}
        """The columns that each rule applies to. A rule that applied to one which is gone keeps its entry."""
        self._vanished: list[str] = []
        self._is_bound = False
        self._named = {option: self._apply(option, names, before) for option, names in rules._asdict().items()}
        is_wanted = self._named["include"] if self._is_bound else columns
        self.read = [name for name in columns if name in is_wanted and name not in self._named["exclude"]]
        """The names of the columns to read, in the table's order."""

    def _apply(self, option: str, names: Iterable[str], before: Mapping[str, Any]) -> set[str]:
        """The columns that an option names, or did name before they were renamed."""
        found: set[str] = set()
        for name in names:
            table, _, column = name.rpartition(".") if self._is_one_of_several else ("*", "", name)
            earlier = before.get("rules", {}).get(rule := _rule(option, name))
            tables = [*self._names, *(() if option == "include" else self._table.relatives)]
            if earlier is None and not any(matches(table, *each) for each in tables):
                continue
            self._is_bound |= option == "include"
            named = [column, *before.get("taken_over", {}).get(rule, ())]
            now = [
                each
                for each in self._columns
                if any(_same(each, at) for at in named) or self._was.get(each) in (earlier or ())
            ]
            if now or earlier is not None:
                self._matched[rule] = now
            if option != "include":
                self._vanished += [each for each in earlier or () if each not in self._was.values()]
            found.update(now)
        return found

    def require_safe(self) -> None:
        """Raise if there is nothing to read, or if a column that is read may be a protected one under a new name."""
        if not self.read:
            way_on = "Name it in `skip`." if self._is_one_of_several else "Fix the pipeline's `source`."
            raise HeadraceError("The source has no columns to read.", way_on)
        known = {*self._was, *self._named["hash"], *self._named["include"]}
        if self._vanished and (appeared := [name for name in self.read if name not in known]):
            raise HeadraceError(
                f"The protected column {', '.join(self._vanished)} is gone, and {', '.join(appeared)} is new, so it may"
                " hold the same values.",
                "Name it in `exclude` or `hash`. If it needs neither, exclude it for one run.",
            )

    @property
    def rules(self) -> ColumnRules:
        """The headers that are left out, also as they were at the last load, and those to hash."""
        left_out = [name for name in self._columns if name not in self.read]
        earlier = [self._was[name] for name in left_out if name in self._was and self._was[name] not in self.read]
        hashed = [name for name in self.read if name in self._named["hash"]]
        return ColumnRules(exclude=tuple(dict.fromkeys([*left_out, *earlier])), hash=tuple(hashed))

    @property
    def renamed(self) -> dict[str, str]:
        return {new: old for new, old in self._was.items() if old not in self.read}

    @property
    def notes(self) -> list[str]:
        named = {*self.read, *self._was, *self._named["exclude"]}
        new = [] if self._is_new else [name for name in self._columns if name not in named]
        protected = {*self._named["exclude"], *self._named["hash"]}
        renamed = {name: old for name, old in self._was.items() if name != old and name in protected}
        return [f"The new column {name} is left out, as `include` does not name it." for name in new] + [
            f"The protected column {old} is now {name}, and stays protected." for name, old in renamed.items()
        ]

    @property
    def state(self) -> dict[str, Any]:
        state = {"identity": self._table.identity, "names": self._names, "columns": dict(self._columns)}
        return state | {"rules": self._matched} | ({"displaced": self._displaced} if self._displaced else {})

    def key(self, names: Collection[str]) -> tuple[str, ...]:
        """The table's key, if all of it is read."""
        return tuple(names) if set(names) <= set(self.read) else ()


def require_matches(rules: ColumnRules, choices: Collection[ColumnChoice], ledgers: Iterable[Ledger]) -> None:
    """Refuse a name that no table has, or has had, as a misspelt one would let its column through."""
    states = [*(each.state for each in choices), *(each.stream_state for each in ledgers if state_of(each))]
    matched = {rule for state in states for rule in state["rules"]}
    for option, names in rules._asdict().items():
        for name in names:
            if _rule(option, name) not in matched and not any(_had(state, name) for state in states):
                has_tables = any(each._is_one_of_several for each in choices)
                tables = [(f"{state['names'][-1][1]}." * has_tables, state["columns"]) for state in states]
                known = {table + (snake_case(column) or column) for table, columns in tables for column in columns}
                raise no_such_column(name, nearest(name, known), option)


def _had(state: Mapping[str, Any], name: str) -> bool:
    """Whether a table, which may have left the source, has the column `table.column`."""
    table, _, column = name.rpartition(".")
    is_named = any(matches(table, *each) for each in state["names"])
    return is_named and any(_same(each, column) for each in state["columns"])


def _earlier_names(columns: Mapping[str, int | None], before: Mapping[str, Any], identity: str) -> dict[str, str]:
    """The name that each column had at the last load, if it was there."""
    numbers = before.get("columns", {})
    by_number = {number: name for name, number in numbers.items()} if identity == before.get("identity") != "" else {}
    found = {name: by_number[number] for name, number in columns.items() if number is not None and number in by_number}
    return {name: name for name in columns if name in numbers and name not in found.values()} | found


def _rule(option: str, name: str) -> str:
    """A column stays protected when its name moves between `exclude` and `hash`."""
    return f"{'include' if option == 'include' else 'protect'} {name}"


def _same(column: str, name: str) -> bool:
    return (snake_case(column) or column) == (snake_case(name) or name)
