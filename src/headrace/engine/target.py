"""A stream, the destination that it fills, and that destination's ledger."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from headrace.clients.postgres.connection import transaction
from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger, LoadState
from headrace.contracts.parts import WHOLE, Part, digest
from headrace.contracts.streams import Stream
from headrace.engine.guards import guard_other_path, guard_owner, guard_sample, guard_whole_rows
from headrace.engine.plan import Loaded, Selection, make_plan
from headrace.pipeline.fingerprint import settings_version
from headrace.pipeline.spec import Spec
from headrace.warehouse import ledger as ledgers
from headrace.warehouse import rejects
from headrace.warehouse.ledger import read_parts


class Target:
    """The job calls its methods in their order here."""

    def __init__(self, stream: Stream, spec: Spec, context: Context, address: str, code: str) -> None:
        """Reads the ledger, and checks the destination against it. `address` is that of the pipeline's `into`."""
        self.stream, self.name, self.spec = stream, stream.info.name, spec
        self.into = spec.into.for_stream(stream.info)
        if self.into is not spec.into:
            context = replace(context, mode=replace(spec, into=self.into).mode())
            address = self.into.address(context)
        self.context = context
        self.ledger = ledgers.read_ledger(context.cursor, address)
        self.condition = self.into.condition(context, self.ledger)
        if self.condition != "missing":
            guard_owner(context, self.ledger)
            guard_sample(stream.info, self.ledger)
        if self.condition == "edits stay":
            self.ledger, self.condition = self._accept_edits(), "intact"
        self.rows = None if self.condition == "missing" else self.ledger.rows
        self._code = digest(code, settings_version(self.ledger.last_load))

    def _accept_edits(self) -> Ledger:
        """Record the destination as manual edits have left it, so that its rows are counted only once."""
        context, ledger = self.context, self.ledger
        with transaction(context.cursor):
            if context.options.dry_run:
                return replace(ledger, rows=self.into.accept_edits(context, ledger).rows)
            ledgers.lock(context.cursor, ledger)
            now = self.into.accept_edits(context, ledger)
            last_load = replace(ledger.last_load, destination=now.memory)
            ledger = replace(ledger, generation=ledgers.new_generation(), rows=now.rows, last_load=last_load)
            ledgers.write_ledger(context.cursor, ledger)
            return ledger

    def may_have_changed(self) -> bool:
        stamp = self.stream.stamp()
        self._stamp = stamp and digest(stamp, self._code)
        return not (self._stamp and self._stamp == self.ledger.stamp and self.condition == "intact")

    def read_parts(self) -> None:
        self._loaded = Loaded(self.ledger, read_parts(self.context.cursor, self.ledger), self.condition)

    def list_parts(self) -> None:
        is_gone = self.condition == "missing"
        ledger, known = (Ledger(self.ledger.destination), {}) if is_gone else (self.ledger, self._loaded.parts)
        self.listing = self.stream.listing(ledger, known)

    def make_plan(self, *, every_part: bool, held: Collection[str]) -> None:
        mode = self.context.mode
        all_or_none = self.spec.needs_whole_data or (mode.equals_source and not self.into.replaces_parts)
        select = Selection(every_part, all_or_none, frozenset(held), self.context.options.allow_shrink)
        self.plan = make_plan(self.listing, self.stream.info, self._loaded, mode, self._code, select)
        self._recorded: Sequence[Part] = ()
        guard_other_path(self.context, self.plan, self.stream.info)
        guard_whole_rows(self.context, self.plan)

    def mark_unfinished(self, notes: Mapping[str, Any]) -> None:
        """Commit at once that a destination outside the transaction is about to be written. `record` overwrites this.

        After a kill its parts are read again, even if the source has changed back. The new generation makes a run
        that read the ledger earlier, and waits for the lock, read it again.
        """
        cursor, ledger = self.context.cursor, self.ledger
        last_load = replace(ledger.last_load, destination=ledger.last_load.destination | dict(notes))
        marked = replace(ledger, generation=ledgers.new_generation(), stamp="", last_load=last_load)
        ledgers.write_ledger(cursor, marked)
        ledgers.invalidate_parts(cursor, ledger.id, self.plan.replaced)
        ledgers.commit_so_far(cursor, ledger)

    def record(self, generation: str, last_load: LoadState, rows: int | None, read: Sequence[Part] = ()) -> int:
        """Write the ledger with the parts that were `read`, and remove obsolete rejects. Returns the ledger's id."""
        cursor, owner, plan, ledger = self.context.cursor, self.context.owner, self.plan, self.ledger
        new = replace(
            ledger,
            owner=owner,
            generation=generation,
            stamp=self._stamp if plan.stores_stamp else "",
            last_part=max([ledger.last_part, *(part.id for part in read)]),
            rows=rows,
            last_load=last_load,
            stream=self.name,
            stream_state=plan.stream_state,
        )
        id_ = ledgers.write_ledger(cursor, new)
        renewed = [*plan.outdated, *(part.id for part in (*plan.touched, *plan.forgotten))]
        ledgers.replace_parts(cursor, id_, None if plan.starts_over else renewed, [*read, *plan.touched])
        if plan.starts_over or plan.replaced is None:
            rejects.remove_rejects(cursor, id_, None)
        elif not plan.mode.upserts:
            rejects.remove_rejects(cursor, id_, [*plan.outdated, *([WHOLE] if read else [])])
        if plan.listing.renamed or ledger.owner != owner:
            rejects.follow_renames(cursor, id_)
        self._recorded = read
        return id_

    def committed(self) -> None:
        """Tell the stream. If nothing was new, store its stamp, so that the next run need not list it."""
        if self._stamp and self.plan.stores_stamp and not self.plan.changes_ledger:
            ledgers.write_stamp(self.context.cursor, self.ledger, self._stamp)
        self.stream.committed([*self._recorded, *self.plan.unchanged])
