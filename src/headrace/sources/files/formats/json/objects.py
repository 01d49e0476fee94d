"""Finding the rows in a file that is one object: in a list inside it, in its keys as a table, or as one row."""

import re
from collections.abc import Generator, Iterator, Mapping
from typing import IO, Any

from headrace.contracts.options import option
from headrace.errors import HeadraceError
from headrace.sources.files.formats.archives import listed
from headrace.sources.files.formats.json.lists import Findings, holds_names, named_rows, names_in
from headrace.sources.files.formats.json.scanner import Scanner, Value
from headrace.sources.files.formats.json.tables import by_column, by_row, has_id, layout_of
from headrace.sources.files.formats.limits import MAX_COLUMNS, MAX_NESTING, require_few_columns
from headrace.sources.files.formats.spool import Spool

LIST_OF_LISTS = re.compile(r"\[\s*\[")
_LIST_OF_OBJECTS = re.compile(r"\[\s*\{")
_EMPTY_LIST = re.compile(r"\[\s*\]")
_USUAL_KEYS = {
    *("data", "result", "results", "records", "rows", "items", "value", "values", "features"),
    *("hits", "docs", "response", "d", "_embedded", "dataset", "datatable"),
}
_ONE_ROW = option("member", ".")

Members = dict[str, Value]


class Wrapper:
    """Reads the scanner's next object. A path is the keys that lead to a value, joined by dots."""

    def __init__(self, scanner: Scanner, member: str | None, findings: Findings, spool_file: IO[bytes]) -> None:
        self._scanner, self._findings = scanner, findings
        self._layout = next((each for each in ("rows", "columns") if member and member.endswith(f"[{each}]")), None)
        self._wanted = (member or "").removesuffix(f"[{self._layout}]")
        self._has_member_option = bool(member)
        self._taken: str | None = None
        """The path of the rows."""
        self._lists = Spool[Value](spool_file)
        """Rows that are lists are spooled, as their column names may come after them."""
        self._beside: Members = {}

    def rows(self, header: bool | None) -> Iterator[Value]:
        line = self._scanner.line
        members = yield from self._members(())
        is_one_of_several = self._scanner.peek() == "{"
        if self._taken is None and self._wanted:
            paths = [path for path, _ in _tables_in(_plain(members), "")]
            raise HeadraceError(
                f"it has no list {self._wanted!r}.",
                f"Its keys are: {listed(list(members))}." + (f" Try {option('member', paths[0])}." if paths else ""),
            )
        if self._taken is None:
            yield from [_joined(line, members)] if is_one_of_several else self._own_rows("", line, members)
        elif is_one_of_several:
            raise HeadraceError(
                f"it has several objects, and the first holds the list {self._taken}.",
                f"Make each object a row with {_ONE_ROW}.",
            )
        else:
            yield from named_rows(self._lists, _plain(self._beside), header, self._findings)
            self._note_others(self._taken, members | self._beside)

    def _members(self, keys: tuple[str, ...]) -> Generator[Value, None, Members]:
        """Yield the rows that are found, and return the other members."""
        scanner, members, has_own_id = self._scanner, Members(), False
        is_wanted, taken_before = ".".join(keys) == self._wanted, self._taken
        names = scanner.keys()
        for key in names:
            path, opening, line = ".".join((*keys, key)), scanner.peek(), scanner.line
            if opening == "[" and self._holds_rows(path, key, members, has_own_id):
                yield from self._items(path, members)
            elif opening == "{" and len(keys) < MAX_NESTING and self._leads_to_rows(path, key, has_own_id):
                inner = yield from self._members((*keys, key))
                if path == self._wanted and self._taken is None:
                    yield from self._own_rows(path, line, inner)
                members[key] = _joined(line, inner)
            else:
                members[key] = scanner.value()
            has_own_id = has_own_id or key.lower() in ("id", "_id")
            if len(members) > MAX_COLUMNS and is_wanted:
                if self._taken or not (self._layout == "rows" or _are_objects(members)):
                    require_few_columns(len(members))
                self._taken = ".".join(keys)  # too many for columns, so they are rows
                yield from by_row(members, ((label, scanner.value()) for label in names))
                return {}
        if (
            not self._has_member_option
            and self._taken != taken_before
            and "." in (self._taken or "")
            and has_id(_plain(members))
        ):
            raise _unclear(f"it may be one row, or its rows may be those of {self._taken}.", self._taken or "")
        return members

    def _holds_rows(self, path: str, key: str, members: Members, has_own_id: bool) -> bool:
        if self._has_member_option:
            return path == self._wanted and not self._layout
        if has_own_id or holds_names(key):
            return False
        opens = self._scanner.opens
        if opens(_EMPTY_LIST):  # `values` may well be a field of one row
            return key.lower() in _USUAL_KEYS and (key != "values" or any(map(holds_names, members)))
        if opens(LIST_OF_LISTS):
            is_named = key != "index" and any(map(holds_names, members))
            return key.lower() in _USUAL_KEYS or (is_named and names_in(_plain(members)) is not None)
        return opens(_LIST_OF_OBJECTS)

    def _leads_to_rows(self, path: str, key: str, has_own_id: bool) -> bool:
        if self._has_member_option:
            return f"{self._wanted}.".startswith(f"{path}.")
        return key.lower() in _USUAL_KEYS and not has_own_id

    def _items(self, path: str, beside: Members) -> Iterator[Value]:
        if self._taken is not None:
            raise _unclear(f"it has two lists that could be its rows: {self._taken} and {path}.", self._taken, path)
        self._taken, self._beside = path, beside
        if self._scanner.opens(LIST_OF_LISTS):
            for row in self._scanner.items():
                self._lists.add(row, row.size + 8)
        else:
            yield from self._scanner.items()

    def _own_rows(self, path: str, line: int, members: Members) -> Iterator[Value]:
        """The rows of an object in which no list was chosen as the rows."""
        self._taken, plain = path, _plain(members)
        layout = self._layout or layout_of(plain)
        tables = [] if self._has_member_option else sorted(_tables_in(plain, ""), key=lambda table: -table[1])
        paths = [path for path, _ in tables]
        # The list names no other list's columns.
        if len(paths) == 1 and holds_names(paths[0]) and _are_rows(plain[paths[0]], dict):
            held = members[paths[0]]
            yield from (Value(held.line, row, held.size // len(held.value)) for row in held.value)
            self._note_others(paths[0], members)
        elif layout in ("columns", "rows"):
            yield from (by_column if layout == "columns" else by_row)(members)
            if not self._has_member_option:
                self._note(f"its keys were taken for {layout}")
            others = [key for key, value in plain.items() if not isinstance(value, list)]
            if layout == "columns" and 0 < len(others) < len(plain):
                self._findings.notes.append(f"its lists are the columns, and not {listed(others)}.")
        elif layout:
            lengths = {len(each) for each in plain.values() if isinstance(each, list)}
            layouts = ["columns"] if len(lengths) == 1 else ["rows", "columns"] if _are_objects(members) else ["rows"]
            raise _unclear("it may be one row, or its keys may be a table's.", *(f"{path}[{each}]" for each in layouts))
        elif paths:
            raise _unclear(f"it may be one row, or its rows may be those of {listed(paths)}.", paths[0])
        else:
            yield _joined(line, members)

    def _note_others(self, path: str, members: Members) -> None:
        others = [key for key in members if key not in path.split(".")]
        if self._findings.heading:
            others = [key for key in others if not holds_names(key) and key != "index"]
        if others and not self._has_member_option:
            self._note(f"the rows are those of the list {path}, and not {listed(others)}")

    def _note(self, what: str) -> None:
        self._findings.notes.append(f"{what}. To take the whole object for one row, say {_ONE_ROW}.")


def _tables_in(members: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, int]]:
    """The path and length of each possible table. An object with an id is a row, and holds none."""
    for key, value in () if has_id(members) else members.items():
        if key == "coordinates":  # a shape in GeoJSON
            continue
        if isinstance(value, list) and value and (_are_rows(value, dict) or _are_rows(value, list)):
            yield prefix + key, len(value)
        elif isinstance(value, dict) and len(value) > 1 and layout_of(value) in ("columns", "rows"):
            yield prefix + key, max(len(value), *map(len, value.values()))
        elif isinstance(value, dict):
            yield from _tables_in(value, f"{prefix}{key}.")


def _are_rows(values: list[Any], type_: type) -> bool:
    return all(isinstance(value, type_) for value in values)


def _are_objects(members: Members) -> bool:
    return all(member.fault or isinstance(member.value, dict) for member in members.values())


def _plain(members: Members) -> dict[str, Any]:
    return {key: member.value for key, member in members.items()}


def _joined(line: int, members: Members) -> Value:
    fault = next((member.fault for member in members.values() if member.fault), "")
    return Value(line, _plain(members), sum(member.size for member in members.values()), fault)


def _unclear(problem: str, *members: str) -> HeadraceError:
    choices = " or ".join(option("member", member) for member in members)
    return HeadraceError(problem, f"Say {choices}, or take the whole object for one row with {_ONE_ROW}.")
