"""A stream, and the destination that it fills."""

import secrets
from dataclasses import dataclass, field, replace

from headrace.clients.postgres.connection import transaction
from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger
from headrace.contracts.parts import digest
from headrace.contracts.streams import Listing, Stream
from headrace.destinations.base import Condition, Destination
from headrace.engine.guards import guard_other_path, guard_owner, guard_sample, guard_whole_rows
from headrace.engine.plan import Loaded, Plan, Selection, make_plan
from headrace.engine.work import Work
from headrace.pipeline.fingerprint import settings_version
from headrace.pipeline.spec import Spec
from headrace.system.threads import Workers
from headrace.warehouse.ledger import lock, read_ledger, read_parts, write_ledger


@dataclass
class Target:
    """Its methods are called in their order here."""

    spec: Spec
    context: Context
    stream: Stream
    into: Destination
    ledger: Ledger
    condition: Condition
    code: str
    rows: int | None
    """How many the destination holds."""
    stamp: str = ""
    """To store in the ledger, if every part loads."""
    listing: Listing = field(default_factory=lambda: Listing([]))

    @classmethod
    def of(cls, stream: Stream, spec: Spec, context: Context, address: str, code: str) -> "Target":
        """Read the stream's ledger, and see whether the destination is as that says. `address` is that of `into`."""
        into = spec.into.for_stream(stream.info)
        if into is not spec.into:
            context = replace(context, mode=replace(spec, into=into).mode())
            address = into.address(context)
        ledger = read_ledger(context.cursor, address)
        condition = into.condition(context, ledger)
        if condition != "missing":
            guard_owner(context, ledger)
            guard_sample(stream.info, ledger)
        if condition == "edits stay":
            ledger, condition = _with_edits(into, context, ledger), "intact"
        code, rows = digest(code, settings_version(ledger.last_load)), None if condition == "missing" else ledger.rows
        return cls(spec, context, stream, into, ledger, condition, code, rows)

    @property
    def name(self) -> str:
        return self.stream.info.name

    def may_have_changed(self) -> bool:
        stamp = self.stream.stamp()
        self.stamp = stamp and digest(stamp, self.code)
        return not (self.stamp and self.stamp == self.ledger.stamp and self.condition == "intact")

    def read_parts(self) -> None:
        self._loaded = Loaded(self.ledger, read_parts(self.context.cursor, self.ledger), self.condition)

    def list_parts(self) -> None:
        is_gone = self.condition == "missing"
        ledger, known = (Ledger(self.ledger.destination), {}) if is_gone else (self.ledger, self._loaded.parts)
        self.listing = self.stream.listing(ledger, known)
        self.stamp = "" if self.listing.is_volatile else self.stamp

    def plan(self, select: Selection) -> Plan:
        mode, options = self.context.mode, self.context.options
        select = replace(
            select,
            all_or_none=self.spec.needs_whole_data or (mode.equals_source and not self.into.replaces_parts),
            may_lose_rows=options.allow_shrink,
        )
        plan = make_plan(self.listing, self.stream.info, self._loaded, mode, self.code, select)
        guard_other_path(self.context, plan, self.stream.info)
        guard_whole_rows(self.context, plan)
        return plan

    def work(self, plan: Plan, workers: Workers) -> Work:
        into, is_typed = (
            self.into,
            self.stream.info.parts_are_slices,
        )  # and its snapshot must not wait for the warehouse
        text_columns = () if is_typed else into.text_columns(self.context, self.ledger)
        keys = into.required_columns(), into.ordering_columns()
        return Work(self.spec, self.context, self.stream, plan, workers, *keys, text_columns)


def _with_edits(into: Destination, context: Context, ledger: Ledger) -> Ledger:
    """Record the destination as edits by hand have left it, so that its rows are counted only once."""
    with transaction(context.cursor):
        if context.options.dry_run:
            return replace(ledger, rows=into.accept_edits(context, ledger).rows)
        lock(context.cursor, ledger)
        now = into.accept_edits(context, ledger)
        last_load = replace(ledger.last_load, destination=now.memory)
        ledger = replace(ledger, generation=secrets.token_hex(8), rows=now.rows, last_load=last_load)
        write_ledger(context.cursor, ledger)
        return ledger
