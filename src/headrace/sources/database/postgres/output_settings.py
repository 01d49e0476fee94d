"""The settings that decide how a source formats its values as text.

They also decide what its views compute: `at::date` depends on the time zone. So a view runs under the source's own
settings, and Headrace's hold only while a finished row becomes text.
"""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from psycopg2.sql import SQL, Composable, Identifier, Literal

from headrace.clients.postgres.connection import set_local


class _Setting(NamedTuple):
    value: str
    is_equivalent: Callable[[str], bool]
    types: Collection[str]
    """The types whose text depends on the setting."""


_SETTINGS = {
    "TimeZone": _Setting("UTC", lambda own: own in ("UTC", "Etc/UTC", "GMT"), ["timestamptz"]),
    "DateStyle": _Setting("ISO", lambda own: own.startswith("ISO"), ["date", "timestamp", "timestamptz"]),
    "IntervalStyle": _Setting("postgres", "postgres".__eq__, ["interval"]),
    "extra_float_digits": _Setting(
        "3", lambda own: int(own) > 0, ["float4", "float8", "path", "polygon", "circle", "cube"]
    ),
    "bytea_output": _Setting("hex", "hex".__eq__, ["bytea"]),
    "quote_all_identifiers": _Setting("off", "off".__eq__, ["regclass", "regproc", "regtype"]),
}
USE_OURS = set_local({name: each.value for name, each in _SETTINGS.items()})
OWN = "ARRAY[{}]".format(", ".join(f"current_setting('{name}')" for name in _SETTINGS))
"""SQL for the values that `OutputSettings` takes."""


class OutputSettings:
    def __init__(self, own: Sequence[str]) -> None:
        values = zip(_SETTINGS, own, strict=True)
        self._own = {name: value for name, value in values if not _SETTINGS[name].is_equivalent(value)}

    def spelled(self, query: Composable, columns: Sequence[str], types: Collection[str]) -> Composable:
        """Wrap `query` to run under the source's own settings, and format its `columns` under Headrace's.

        `types` are the names of the columns' types, and of the types inside those.
        """
        own = {name: value for name, value in self._own.items() if any(each in types for each in _SETTINGS[name].types)}
        if not own:
            return query
        # A select list is computed from left to right, and OFFSET 0 keeps each level's work apart.
        return SQL("SELECT {} FROM (SELECT {}, {}, {} FROM ({} OFFSET 0) computed OFFSET 0) spelled").format(
            SQL(", ").join(map(Identifier, columns)),
            _setting({name: _SETTINGS[name].value for name in own}),
            SQL(", ").join(SQL("{} AS {}").format(as_text(name), Identifier(name)) for name in columns),
            _setting(own),
            query,
        )


def as_text(column: str) -> Composable:
    """SQL for the text that COPY would write for the column, unescaped. A cast to text differs for some types."""
    return SQL("CASE WHEN num_nulls({0}) = 0 THEN concat({0}) END").format(Identifier(column))


def _setting(values: dict[str, str]) -> Composable:
    return SQL(", ").join(SQL("set_config({}, {}, true)").format(*map(Literal, pair)) for pair in values.items())
