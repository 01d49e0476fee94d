"""Loading any number of tables in one transaction, so that one that fails leaves the others loaded."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import psycopg2
from psycopg2.extensions import TRANSACTION_STATUS_INTRANS

from headrace.clients.postgres.connection import Connection, defer
from headrace.contracts.parts import in_stream
from headrace.destinations.base import Applied
from headrace.destinations.postgres.advice import advising, blamed
from headrace.destinations.postgres.load import TableLoad
from headrace.destinations.postgres.relation import describe
from headrace.destinations.postgres.writers.referenced import Pending, write_in_place
from headrace.errors import HeadraceError

_SETTINGS = """
    SET LOCAL work_mem = '64MB'; SET LOCAL enable_tidscan = on;
    SELECT set_config(name, '128MB', true) FROM pg_settings WHERE name = 'maintenance_work_mem' AND source = 'default';
    SELECT set_config(name, 'lz4', true) FROM pg_settings
    WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals);
    SELECT set_config(name, CASE WHEN 'zstd' = ANY(enumvals) THEN 'zstd' ELSE 'on' END, true) FROM pg_settings
    WHERE name = 'wal_compression' AND setting = 'off' AND current_setting('is_superuser')::boolean AND {only_changes}
"""
"""The first change to a page after a checkpoint logs the whole page, so scattered changes write much WAL."""
_RESET = "DROP TABLE IF EXISTS pg_temp.headrace_winners; SET LOCAL enable_seqscan TO DEFAULT;"


class _Failed(Exception):
    def __init__(self, loads: Sequence[TableLoad], error: HeadraceError) -> None:
        self.loads, self.error = loads, error


def load_together(loads: Sequence[TableLoad]) -> list[Applied | HeadraceError]:
    """What each load did, or the error for which it was undone."""
    describe([each.relation for each in loads])
    results: dict[TableLoad, Applied | HeadraceError] = {}
    only_changes = all(each.relation.facts.oid for each in loads)  # compressing would slow a new index down
    loads[0].relation.cursor.execute(_SETTINGS.format(only_changes=only_changes))
    # DDL blocks a table's readers until the commit, so it comes last.
    for group in sorted(_linked(loads), key=lambda group: any(each.blocks_readers for each in group)):
        while group := [each for each in group if each not in results]:
            try:
                results |= _load(group)
            except _Failed as failed:
                results |= dict.fromkeys(failed.loads, failed.error)
    loaded = {load: applied for load, applied in results.items() if isinstance(applied, Applied)}
    describe([each.relation for each in loaded])
    for load, applied in loaded.items():
        facts = load.relation.facts
        results[load] = replace(applied, memory={"oid": facts.oid, "structure": facts.structure, **applied.memory})
    return [results[each] for each in loads]


def _linked(loads: Sequence[TableLoad]) -> list[list[TableLoad]]:
    """The loads in groups, so that no foreign key leads from one group to another."""
    by_oid = {each.relation.facts.oid: each for each in loads}
    groups: list[list[TableLoad]] = []
    seen: set[TableLoad] = set()
    for first in loads:
        if first not in seen:
            seen.add(first)
            groups.append(group := [first])
            for member in group:  # it grows
                found = {by_oid[oid]: None for oid in member.relation.facts.linked if oid in by_oid}
                group += [each for each in found if each not in seen]
                seen.update(found)
    return groups


def _load(group: Sequence[TableLoad]) -> dict[TableLoad, Applied]:
    """Raises _Failed, with nothing written, if the transaction can go on."""
    relations, cursor = [each.relation for each in group], group[0].relation.cursor
    before, at_work = [vars(each).copy() for each in relations], group
    try:
        with advising(*relations, hides_values=any(each.change.masks for each in group)):
            started: dict[TableLoad, Applied | Pending] = {}
            for place, load in enumerate(group):
                at_work, load.place, load.is_linked = [load], place, len(group) > 1
                with in_stream(load.change.stream.name):
                    started[load] = load.start()
            at_work = group
            if pending := {load: each for load, each in started.items() if isinstance(each, Pending)}:
                started |= zip(pending, write_in_place(list(pending.values())), strict=True)
            results = {load: load.finish(cast(Applied, each)) for load, each in started.items()}
            for load in group:
                at_work = [load]
                load.rename()
            at_work = group
            defer(cursor, _RESET + cast(Connection, cursor.connection).preamble)
            return results
    except HeadraceError as error:
        if cursor.connection.info.transaction_status != TRANSACTION_STATUS_INTRANS:
            raise
        for relation, state in zip(relations, before, strict=True):
            vars(relation).update(state)
        if isinstance(error.__cause__, psycopg2.Error):
            relation = blamed([each.relation for each in at_work], error.__cause__)
            at_work = [each for each in at_work if each.relation is relation]
        raise _Failed(at_work, error) from None
