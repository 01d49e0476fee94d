"""Finding the parts whose rows a table's own constraints or triggers refuse."""

from collections.abc import Iterable

import psycopg2

from headrace.clients.postgres.errors import explain
from headrace.destinations.base import Change
from headrace.destinations.postgres.advice import advice, refuses_a_row
from headrace.destinations.postgres.relation import Relation
from headrace.destinations.postgres.writers.in_place import Steps
from headrace.errors import HeadraceError


def refused_parts(change: Change, relation: Relation, steps: Steps) -> dict[int, HeadraceError]:
    """Write the parts one by one, and return the error of each that fails. In a conflict, a part that was loaded before
    wins.
    """
    change.guard_protected(steps.leaving)
    relation.cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")
    steps.free_unique_values()
    replaced = set(change.scope.replaced or ())
    parts = sorted(change.scope.part_names, key=lambda part: part not in replaced)
    refused = _try_each(relation, steps, parts)
    if len(refused) < len(parts):  # retry, as a part may depend on a later one
        refused = _try_each(relation, steps, reversed(refused))
    return {
        part: explain(refused[part], f"the table {relation}, for {name}", advice(relation, refused[part]))
        for part, name in change.scope.part_names.items()
        if part in refused
    }


def _try_each(relation: Relation, steps: Steps, parts: Iterable[int]) -> dict[int, psycopg2.Error]:
    refused = {}
    relation.cursor.execute("SAVEPOINT part")
    for part in parts:
        try:
            steps.write(part)
            relation.cursor.execute("RELEASE part; SAVEPOINT part")
        except psycopg2.Error as error:
            if not refuses_a_row(error):
                raise
            relation.cursor.execute("ROLLBACK TO part")
            refused[part] = error
    return refused
