"""Writing the rows, rejects and ledgers of all streams in one transaction."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from headrace.contracts.context import Context
from headrace.contracts.parts import in_stream
from headrace.destinations.base import DestinationGroup
from headrace.engine.commit import committing
from headrace.engine.targets import Targets
from headrace.errors import HeadraceError
from headrace.warehouse.ledger import write_ledgers

if TYPE_CHECKING:
    from headrace.engine.checkpoints.folder import Steps
    from headrace.engine.stages.load import Load


def commit_loads(context: Context, targets: Targets, loads: "Sequence[Load]") -> "Steps":
    """It pauses once, between writing the rows and recording them, as it may begin before the last rows are read."""
    for load in _unheld(loads):
        with targets.holding(load.target):
            load.begin()
    into, changes = targets.into, [(each.into, each.change) for each in _unheld(loads)]
    if not isinstance(into, DestinationGroup):
        for _, change in changes:
            into.before_transaction(change)
    elif changes:
        into.before_all(changes)
    if not (changing := [each for each in targets.loadable if each.changes_ledger]):
        yield
        return
    read = [each.ledger for each in targets.all]
    with committing(context, targets.address, read, [each.ledger for each in changing]) as generation:
        if not isinstance(into, DestinationGroup):
            for load in loads:
                load.write()
        elif loads := _unheld(loads):
            _write_all(into, targets, loads)
        yield
        loads = _unheld(loads)
        entries = []
        for load in loads:
            with in_stream(load.name):
                entries.append(load.entry(generation))
        entries += [each.entry(generation) for each in changing if not each.plan.has_rows_to_change]
        ids = write_ledgers(context.cursor, entries)
        for target in (each for each in changing if not each.error):
            target.remove_obsolete_rejects()
        for load, ledger in zip(loads, ids, strict=False):
            load.record_rejects(ledger)
    for load in loads:
        load.finish()


def _unheld(loads: "Sequence[Load]") -> "list[Load]":
    return [each for each in loads if not each.target.error]


def _write_all(group: DestinationGroup, targets: Targets, loads: "Sequence[Load]") -> None:
    other_rows = (targets.rows or 0) - sum(each.target.rows or 0 for each in loads)
    results = group.apply_all([(each.into, each.change) for each in loads], other_rows)
    for load, result in zip(loads, results, strict=True):
        if isinstance(result, HeadraceError):
            load.target.error = result
        else:
            load.accept(result)
