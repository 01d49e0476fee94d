"""A stream, the destination that it fills, and that destination's ledger."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger, LoadState
from headrace.contracts.parts import WHOLE, Part, digest
from headrace.contracts.streams import Stream
from headrace.destinations.base import Applied, Condition, Destination
from headrace.engine.commit import committing
from headrace.engine.guards import guard_other_path, guard_owner, guard_sample, guard_whole_rows
from headrace.engine.plan import Loaded, Selection, make_plan
from headrace.engine.stored_values import new_masks
from headrace.errors import HeadraceError
from headrace.pipeline.fingerprint import settings_version
from headrace.pipeline.spec import Spec
from headrace.warehouse import ledger as ledgers
from headrace.warehouse import rejects
from headrace.warehouse.ledger import Entry


class Target:
    """The job calls its methods in their order here."""

    condition: Condition = "missing"
    error: HeadraceError | None = None
    """Why it is held, as one table of several."""

    def __init__(
        self, stream: Stream, spec: Spec, context: Context, into: Destination, ledger: Ledger, code: str
    ) -> None:
        """The `ledger` has another address than `into` if the source has renamed the table."""
        self.stream, self.name, self.spec, self.context = stream, stream.info.name, spec, context
        self.into, self.ledger, self.rows = into, ledger, ledger.rows
        self.code = digest(code, settings_version(ledger.last_load))
        self.full_name = f"{spec.name}.{self.name}" if self.name else spec.name
        self._group = spec.into.address(context) if self.name else ""
        self.stored_rules = spec.source.rules_for(ledger)
        self.masks = new_masks(ledger.last_load, self.stored_rules)
        self._stamp = ""
        self._entry: Entry | None = None
        self._read: Sequence[Part] = ()

    def check(self, condition: Condition) -> None:
        """Check the destination against the ledger."""
        self.condition = condition
        if condition == "missing":
            self.rows = None
            return
        guard_owner(self.context, self.ledger)
        guard_sample(self.stream.info, self.ledger)
        if condition == "edits stay":
            self._accept_edits()

    def _accept_edits(self) -> None:
        """Record the destination as manual edits have left it, so that its rows are counted only once."""
        context, ledger = self.context, self.ledger
        with committing(context, self._group or ledger.destination, [ledger], [ledger]) as generation:
            now = self.into.accept_edits(context, ledger)
            ledger = replace(ledger, rows=now.rows)
            if not context.options.dry_run:
                ledger = replace(
                    ledger, generation=generation, last_load=replace(ledger.last_load, destination=now.memory)
                )
                ledgers.write_ledgers(context.cursor, [Entry(ledger)])
        self.ledger, self.rows, self.condition = ledger, now.rows, "intact"

    def may_have_changed(self) -> bool:
        fingerprint = self.stream.fingerprint()
        self._stamp = fingerprint and digest(fingerprint, self.code)
        is_intact = self.condition == "intact" and self.name == self.ledger.stream
        return not (is_intact and self._stamp and self._stamp == self.ledger.stamp)

    def list_parts(self, parts_of: Callable[[Ledger], Mapping[str, Part]]) -> None:
        self._loaded = Loaded(self.ledger, parts_of(self.ledger), self.condition)
        is_gone = self.condition == "missing"
        ledger, known = (Ledger(self.ledger.destination), {}) if is_gone else (self.ledger, self._loaded.parts)
        self.listing = self.stream.listing(ledger, known)
        for note in self.listing.notes:
            self.context.note(note)

    def make_plan(self, *, every_part: bool, held: Collection[str]) -> None:
        mode = self.context.mode
        all_or_none = self.spec.needs_whole_data or (mode.equals_source and not self.into.replaces_parts)
        select = Selection(every_part, all_or_none, frozenset(held), self.context.options.allow_shrink)
        self.plan = make_plan(self.listing, self.stream.info, self._loaded, mode, self.code, select)
        self._entry, self._read = None, ()
        guard_other_path(self.context, self.plan, self.stream.info)
        guard_whole_rows(self.context, self.plan)

    @property
    def changes_ledger(self) -> bool:
        """Also if only the stream's name is new, which gets its schema when another table of that name appears."""
        return self.plan.changes_ledger or (bool(self.ledger.owner) and self.name != self.ledger.stream)

    def mark_unfinished(self, notes: Mapping[str, Any]) -> None:
        """Commit at once that a destination outside the transaction is about to be written. The load overwrites this.

        After a kill its parts are read again, even if the source has changed back. The new generation makes a run
        that read the ledger earlier, and waits for the lock, read it again.
        """
        cursor, ledger = self.context.cursor, self.ledger
        last_load = replace(ledger.last_load, destination=ledger.last_load.destination | dict(notes))
        marked = replace(ledger, generation=ledgers.new_generation(), stamp="", last_load=last_load)
        ledgers.write_ledgers(cursor, [Entry(marked)])
        ledgers.invalidate_parts(cursor, ledger.id, self.plan.replaced)
        ledgers.commit_so_far(cursor, ledger)

    def entry(
        self,
        generation: str,
        last_load: LoadState | None = None,
        applied: Applied | None = None,
        read: Sequence[Part] = (),
    ) -> Entry:
        """The ledger with the parts that were `read`. Without a load, only its parts' names and its state change."""
        plan, ledger = self.plan, self.ledger
        new = replace(
            ledger,
            owner=self.context.owner,
            generation=generation,
            stamp=self._stamp if plan.stores_stamp else "",
            last_part=max([ledger.last_part, *(part.id for part in read)]),
            last_load=replace(last_load or ledger.last_load, group=self._group),
            stream=self.name,
            stream_state=plan.stream_state,
        )
        if applied:
            changed_at = datetime.now(UTC) if applied.added or applied.removed or applied.updated else ledger.changed_at
            address = self.into.address(self.context) if self.name else ledger.destination
            new = replace(new, destination=address, rows=applied.rows, changed_at=changed_at)
        renewed = [*plan.outdated, *(part.id for part in (*plan.touched, *plan.forgotten))]
        self._entry, self._read = Entry(new, None if plan.starts_over else renewed, [*read, *plan.touched]), read
        return self._entry

    def remove_obsolete_rejects(self) -> None:
        cursor, plan, ledger = self.context.cursor, self.plan, self.ledger
        if not ledger.id:
            return
        if plan.starts_over or plan.replaced is None:
            rejects.remove_rejects(cursor, ledger.id, None)
        elif not plan.mode.upserts:
            rejects.remove_rejects(cursor, ledger.id, [*plan.outdated, *([WHOLE] if self._read else [])])
        if plan.listing.renamed or ledger.owner != self.context.owner:
            rejects.follow_renames(cursor, ledger.id)

    def committed(self) -> None:
        """Tell the stream."""
        self.stream.committed([*self._read, *self.plan.unchanged])

    @property
    def ledger_now(self) -> Ledger:
        """Once the run has committed."""
        return self._entry.ledger if self._entry else self.ledger

    @property
    def restamped(self) -> Ledger | None:
        """If nothing was new, the ledger with the stream's fingerprint, so that the next run need not list it."""
        is_due = self._stamp not in ("", self.ledger.stamp) and self.plan.stores_stamp and not self._entry
        return replace(self.ledger, stamp=self._stamp) if is_due else None
