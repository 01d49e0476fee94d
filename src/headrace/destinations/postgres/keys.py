"""A table's unique keys, and the foreign keys that lead to it or from it."""

from typing import NamedTuple

from headrace.destinations.postgres.relation import Relation

_ACTIONS = {"c": "CASCADE", "n": "SET NULL", "d": "SET DEFAULT"}
"""The referential actions that write to the referring rows, by catalog code. The others refuse the change."""


class UniqueKey(NamedTuple):
    name: str
    columns: list[str]
    is_primary: bool
    is_referenced: bool
    is_deferrable: bool


class ForeignKey(NamedTuple):
    name: str
    table: str
    """The referring table, like `public.orders`."""
    oid: int
    """The referring table's oid."""
    is_incoming: bool
    is_outgoing: bool
    on_update: str
    on_delete: str
    is_nullable: bool
    drop: str
    """The statement that drops it."""
    definition: str
    """The constraint's SQL, without its referential actions and its DEFERRABLE clause."""
    timing: str

    @property
    def writes(self) -> bool:
        """Whether it changes or deletes the referring rows."""
        return self.on_update in _ACTIONS or self.on_delete in _ACTIONS

    @property
    def cascading_on_delete(self) -> str:
        return _ACTIONS.get(self.on_delete, "SET NULL" if self.is_nullable else "CASCADE")

    @property
    def cascading(self) -> str:
        """The statement that recreates the key to cascade or set null, where it now refuses a change."""
        actions = f"ON UPDATE {_ACTIONS.get(self.on_update, 'CASCADE')} ON DELETE {self.cascading_on_delete}"
        return f"{self.drop}, ADD {self.definition} {actions}{self.timing}"


def unique_keys(relation: Relation) -> list[UniqueKey]:
    """The unique keys on plain columns: the primary key first, then the rest in column order."""
    relation.cursor.execute(
        """
        SELECT relname,
            ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY(numbers)),
            indisprimary,
            EXISTS (SELECT FROM pg_constraint WHERE confrelid = indrelid AND confkey @> numbers AND confkey <@ numbers),
            NOT indimmediate
        FROM pg_index JOIN pg_class ON oid = indexrelid, LATERAL (SELECT indkey[:indnkeyatts - 1]) key (numbers)
        WHERE indrelid = %s AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
        ORDER BY indisprimary DESC, numbers
        """,
        [relation.oid()],
    )
    return [UniqueKey(*row) for row in relation.cursor.fetchall()]


def foreign_keys(relation: Relation) -> list[ForeignKey]:
    if not relation.facts.linked:
        return []
    relation.cursor.execute(
        """
        SELECT conname, nspname || '.' || relname, conrelid, confrelid = %(oid)s, conrelid = %(oid)s,
            confupdtype, confdeltype,
            NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY(conkey) AND attnotnull),
            format('ALTER TABLE %%I.%%I DROP CONSTRAINT %%I', nspname, relname, conname),
            format('CONSTRAINT %%I ', conname)
                || regexp_replace(pg_get_constraintdef(k.oid), ' (ON UPDATE|ON DELETE|DEFERRABLE|NOT VALID).*', ''),
            concat(CASE WHEN condeferrable THEN ' DEFERRABLE' END, CASE WHEN condeferred THEN ' INITIALLY DEFERRED' END)
        FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
        WHERE contype = 'f' AND %(oid)s IN (confrelid, conrelid) ORDER BY 2, 1
        """,
        {"oid": relation.oid()},
    )
    return [ForeignKey(*row) for row in relation.cursor.fetchall()]
