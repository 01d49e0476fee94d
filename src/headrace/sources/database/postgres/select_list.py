"""The columns to read from a PostgreSQL source, and the types that they get in the warehouse."""

import re
from collections.abc import Sequence

from psycopg2.sql import SQL, Composable, Identifier

from headrace.clients.postgres.connection import Cursor
from headrace.contracts.names import Exclusion
from headrace.contracts.parts import digest
from headrace.errors import HeadraceError
from headrace.sources.database.postgres import catalog

_TIMESTAMP, _TIMESTAMPTZ = 1114, 1184
_INSTANT = re.compile(r"timestamp(\(\d\))? with time zone")
_DOLLARS = "-$1,234.50"


class SelectList:
    def __init__(
        self,
        cursor: Cursor,
        columns: Sequence[catalog.Column],
        names: Sequence[str],
        exclusion: Exclusion,
        warehouse_money_digits: int,
    ) -> None:
        """`names` are the names of the `columns` in a relation called `source`."""
        exclusion.require_among([column.name for column in columns])
        read = [at for at, column in enumerate(columns) if column.name not in exclusion and column.name != "_part"]
        if not read:
            raise HeadraceError("The source has no columns to read.", "Fix the pipeline's `source`.")
        self.columns = [columns[at] for at in read]
        self.aliases = [f"c{at}" for at in read]
        self.types = catalog.warehouse_types(cursor, [column[1:] for column in self.columns])
        self._values: list[Composable] = [catalog.Name("source", names[at]) for at in read]
        for place, sql in enumerate(self.types):
            if _INSTANT.fullmatch(sql):  # so that its text does not depend on the source's zone
                self._values[place] += SQL(" AT TIME ZONE 'UTC'")
        oids = [_TIMESTAMP if column.type_oid == _TIMESTAMPTZ else column.type_oid for column in self.columns]
        self.inner_types = catalog.inner_types(cursor, oids)
        currency = [self._keep_amounts(cursor, warehouse_money_digits)] if "money" in self.inner_types.names else []
        self.identity = digest(
            [column.name for column in self.columns], self.types, cursor.connection.encoding, *currency
        )
        """Changes with whatever makes the same stored rows give other values."""

    @property
    def values(self) -> Composable:
        pairs = zip(self._values, self.aliases, strict=True)
        return SQL(", ").join(SQL("{} AS {}").format(value, Identifier(alias)) for value, alias in pairs)

    def _keep_amounts(self, cursor: Cursor, warehouse_digits: int) -> str:
        """Keep `money` amounts exact, whose unit depends on lc_monetary. Returns a sample amount in the source's
        format.

        The warehouse parses dollars and plain numbers, as cents. If either side has another unit, the column is
        numeric.
        """
        cursor.execute("SELECT (-1234.5)::money::text, scale(0::money::numeric)")
        [(spelling, digits)] = cursor.fetchall()
        has_cents = digits == warehouse_digits == 2
        for place, sql in enumerate(self.types):
            if sql in ("money", "money[]") and not (has_cents and spelling == _DOLLARS):
                numeric = sql.replace("money", "numeric")
                self._values[place] += SQL(f"::{numeric}")
                self.types[place] = sql if has_cents else numeric
        return spelling
