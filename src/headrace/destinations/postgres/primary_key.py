"""Giving a table the primary key that its source has."""

from contextlib import nullcontext

from psycopg2.sql import SQL, Identifier

from headrace.clients.postgres.connection import defer
from headrace.destinations.postgres.columns import Columns
from headrace.destinations.postgres.relation import Relation, altering, describe


class PrimaryKey:
    """A primary key that the user gave the table is left alone."""

    def __init__(self, relation: Relation, columns: Columns, wanted: tuple[str, ...], before: tuple[str, ...]) -> None:
        """`before` is the source's key at the last load."""
        self._relation, self._wanted = relation, wanted
        self._stored = relation.facts.primary_key
        self._columns = tuple(map(str, self._stored.columns)) if self._stored else ()
        self.is_in_place = bool(wanted) and tuple(map(columns.name_now, self._columns)) == wanted
        """Whether the stored rows have the wanted key, also after a change of columns."""
        self.is_in_place = self.is_in_place and all(map(columns.keeps_values_of, self._columns))
        self.is_outdated = bool(self._stored) and not self.is_in_place and self._columns == before

    def drop_if_outdated(self) -> None:
        relation = self._relation
        if self._stored and self.is_outdated:
            actions = [SQL("DROP CONSTRAINT {}").format(Identifier(self._stored.name))]
            actions += [SQL("ALTER {} DROP NOT NULL").format(Identifier(name)) for name in self._columns]
            with altering(relation, "primary key"):
                for action in actions:
                    defer(relation.cursor, SQL("ALTER TABLE {} {}").format(relation.sql, action))
            describe([relation])

    def add_if_missing(self) -> None:
        relation = self._relation
        if self._wanted and (self.is_outdated or not self._stored):
            names = SQL(", ").join(map(Identifier, self._wanted))
            with altering(relation, "primary key") if relation.oid() else nullcontext():
                defer(relation.cursor, SQL("ALTER TABLE {} ADD PRIMARY KEY ({})").format(relation.sql, names))
