"""The columns to read from a PostgreSQL source, and the types that they get in the warehouse."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from headrace.contracts.parts import digest
from headrace.sources.database.postgres.catalog import Column, quoted
from headrace.sources.database.postgres.types import Types, WarehouseType

_INSTANT = re.compile(r"timestamp(\(\d\))? with time zone")
_DOLLARS = "-$1,234.50"


class Money(NamedTuple):
    """What lc_monetary makes of `money`."""

    spelling: str
    """Of -1234.5, in the source."""
    digits: int
    warehouse_digits: int


class SelectList:
    def __init__(
        self, columns: Sequence[tuple[str, Column]], hashed: Collection[str], types: Types, money: Money
    ) -> None:
        """Each column comes with its name in a relation called `source`. Those to be `hashed` are read as text."""
        self.columns = [column for _, column in columns]
        self.aliases = [f"c{at}" for at in range(len(columns))]
        self._values = [f"source.{quoted(name)}" for name, _ in columns]
        found = [
            WarehouseType("text", False) if each.name in hashed else types.in_warehouse[each.type]
            for each in self.columns
        ]
        for place, each in enumerate(self.columns):
            if each.name in hashed and types.in_warehouse[each.type].sql == "boolean":
                self._values[place] += "::text"  # "true", as from other sources, and not "t"
        self.types = [each.sql for each in found]
        self.is_binary = all(each.is_binary for each in found)
        self.inner_types = types.inside(each.type_oid for each in self.columns)
        currency = [self._keep_amounts(money)] if "money" in self.inner_types.names else []
        self.identity = digest([each.name for each in self.columns], self.types, sorted(hashed), *currency)
        """Changes with whatever makes the same stored rows give other values."""

    def values(self, *, is_binary: bool = False) -> str:
        """As text, an instant is given in UTC and with no zone, so that it does not depend on the source's."""
        zones = [" AT TIME ZONE 'UTC'" if not is_binary and _INSTANT.fullmatch(sql) else "" for sql in self.types]
        return ", ".join(map("{}{} AS {}".format, self._values, zones, self.aliases))

    def _keep_amounts(self, money: Money) -> str:
        """Keep `money` amounts exact, whose unit depends on lc_monetary. Returns the source's spelling.

        The warehouse parses dollars and plain numbers, as cents. If either side has another unit, the column is
        numeric.
        """
        has_cents = money.digits == money.warehouse_digits == 2
        for place, sql in enumerate(self.types):
            if sql in ("money", "money[]") and not (has_cents and money.spelling == _DOLLARS):
                numeric = sql.replace("money", "numeric")
                self._values[place] += f"::{numeric}"
                self.types[place] = sql if has_cents else numeric
        return money.spelling
