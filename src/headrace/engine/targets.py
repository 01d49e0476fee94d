"""All the streams of an open source, with their destinations: which have changed, are held, or have left."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime

from headrace.contracts.column_rules import HASH_KEY
from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger
from headrace.contracts.outcome import Outcome
from headrace.contracts.parts import digest, in_stream
from headrace.contracts.streams import Earlier, Session, Stream, TableChanged
from headrace.destinations.base import DestinationGroup
from headrace.engine.failures import describe
from headrace.engine.stored_values import guard_key, has_new_key, new_masks, protect_unloaded
from headrace.engine.target import Target
from headrace.errors import HeadraceError
from headrace.pipeline.spec import Spec
from headrace.settings import redact
from headrace.warehouse.last_read import Behind, LastRead, last_read, record_read
from headrace.warehouse.ledger import ledgers_of, read_ledgers, write_stamps

_NEW_SNAPSHOTS = 5


class Targets:
    def __init__(
        self,
        session: Session,
        spec: Spec,
        context: Context,
        address: str,
        code: str,
        urgent: Collection[str],
        attempt: int,
    ) -> None:
        """Reads the ledgers. `urgent` names the streams whose tables changed under this run's earlier snapshots."""
        self.session, self.into, self.address = session, spec.into, address
        self._spec, self._context, self._code = spec, context, code
        self._urgent, self._attempt = urgent, attempt
        self._last = last_read(context.cursor, context.owner)
        self._ledgers = ledgers_of(context.cursor, context.owner, address)
        self._began, self._stamp = datetime.now(UTC), session.stamp()
        streams = session.streams(Earlier(self._ledgers, self._last.state, urgent))
        self.all = self._of_group(spec.into, streams) if isinstance(spec.into, DestinationGroup) else self._of(streams)
        self.listed: list[Target] = []

    def _of(self, streams: Sequence[Stream]) -> list[Target]:
        [stream] = streams
        found = self._ledgers or read_ledgers(self._context.cursor, [self.address])  # it may be another pipeline's
        ledger = found[0] if found else Ledger(self.address)
        return [Target(stream, self._spec, self._context, self._spec.into, ledger, self._code)]

    def _of_group(self, group: DestinationGroup, streams: Sequence[Stream]) -> list[Target]:
        by_address: dict[str, Stream] = {}
        for stream in streams:
            address = group.for_stream(stream.info).address(self._context)
            if other := by_address.get(address):
                by_schema = 'Write Schema("app_{schema}"), or name one in `skip`.'
                raise HeadraceError(
                    f"The tables {other.info.location} and {stream.info.location} would both be {address}.",
                    by_schema if other.info.schema != stream.info.schema else "Name one in `skip`.",
                )
            by_address[address] = stream
        known = {each.destination: each for each in self._ledgers}
        others = read_ledgers(self._context.cursor, [each for each in by_address if each not in known])
        known |= {each.destination: each for each in others}
        targets = []
        for address, stream in by_address.items():
            # A name that is still in use keeps its table, and the views on that.
            former = stream.info.renamed_from
            is_renamed = address not in known and former in known and former not in by_address
            ledger = known[former] if is_renamed else known.get(address, Ledger(address))
            into = group.for_stream(stream.info)
            options = self._context.options.for_table(stream.info.name)
            context = replace(self._context, mode=self._spec.mode(into), options=options, notes=[])
            targets.append(Target(stream, self._spec, context, into, ledger, self._code))
        return targets

    @property
    def _left(self) -> list[Ledger]:
        claimed = {each.ledger.id for each in self.all}
        return [each for each in self._ledgers if each.id not in claimed]

    def check(self) -> None:
        """Check each destination against its ledger."""
        for target in (each for each in self.all if has_new_key(each.ledger.last_load, each.stored_rules)):
            guard_key(target.context, target.ledger)
        into, members = self._spec.into, [(each.into, each.context, each.ledger) for each in self.all]
        found = into.conditions(members) if isinstance(into, DestinationGroup) else [into.condition(*members[0][1:])]
        for target, condition in zip(self.all, found, strict=True):
            with self.holding(target):
                if isinstance(condition, HeadraceError):
                    raise condition
                target.check(condition)

    @contextmanager
    def holding(self, target: Target) -> Iterator[None]:
        """Let an error in the block hold up only this table, if it is one of several."""
        try:
            with in_stream(target.name):
                yield
        except HeadraceError as error:
            if not target.name or not self.session.is_connected or self.needs_new_snapshot(error):
                raise
            target.error = error if error.way_on else type(error)(error.problem, "Fix that, or name it in `skip`.")

    def needs_new_snapshot(self, error: HeadraceError) -> bool:
        return isinstance(error, TableChanged) and error.stream not in self._urgent and self._attempt < _NEW_SNAPSHOTS

    @property
    def are_unchanged(self) -> bool:
        """Whether the session's stamp shows that nothing need be listed."""
        are_intact = all(each.condition == "intact" and each.ledger.owner and not each.error for each in self.all)
        return are_intact and self._last.stamp == self._with_ledgers() != ""

    def _with_ledgers(self) -> str:
        return self._stamp and digest(self._stamp, [(each.code, each.ledger_now.generation) for each in self.all])

    @property
    def loadable(self) -> list[Target]:
        return [each for each in self.listed if not each.error]

    @property
    def rows(self) -> int | None:
        counts = [each.rows for each in self.all if each.rows is not None]
        return sum(counts) if counts else None

    @property
    def errors(self) -> list[HeadraceError]:
        return [each.error.at(each.full_name) for each in self.all if each.error]

    def outcomes(self, loaded: Sequence[Outcome]) -> list[Outcome]:
        """Of the tables that were `loaded`, are held, or have notes."""
        by_name, found = {each.pipeline: each for each in loaded}, []
        for target in (each for each in self.all if each.name):
            outcome = by_name.get(target.full_name) or Outcome(target.full_name, dry_run=self._context.options.dry_run)
            outcome.rows = target.rows
            if target.error:
                describe(target.error, outcome)
            else:
                outcome.notes = target.context.notes
            if (
                outcome.rows_differ
                or outcome.notes
                or outcome.error
                or (target.condition == "missing" and target.rows is not None)
            ):
                found.append(outcome)
        return found

    def _protect_unloaded(self) -> None:
        for target in self.loadable:
            if target.ledger.id and target.plan.loads_everything and not target.plan.has_rows_to_change:
                protect_unloaded(target.context, self.into, self.address, target.ledger_now, target.stored_rules)
        for ledger in self._left:
            context = replace(self._context, options=self._context.options.for_table(ledger.stream), notes=[])
            rules = self._spec.source.rules_for(ledger)
            if context.options.force and has_new_key(ledger.last_load, rules):
                context.note(f"It has left the source, so its digests stay under the old {HASH_KEY}.")
            if new_masks(ledger.last_load, rules):
                protect_unloaded(context, self.into, self.address, ledger, rules)
            self._context.notes.extend(f"{ledger.stream}: {note}" for note in context.notes)

    def finish(self) -> None:
        """Tell the streams of the commit, and record what the next run and `status` need."""
        context, last = self._context, self._last
        behind = {each.destination: Behind(each.stream, last.at) for each in self._left}
        for address, table in behind.items():
            if address not in last.behind or last.behind[address].error:
                context.note(f"{table.stream} has left the source or is skipped, and keeps its last rows.")
        for target in () if context.options.dry_run else self.loadable:
            target.committed()
        if context.cursor.connection.closed:  # at the COMMIT, which took effect. The next run lists again.
            return
        self._protect_unloaded()
        if context.options.dry_run:
            return
        for target in self.all:
            if error := target.error:
                as_of = last.at if target.ledger.owner else None
                behind[target.ledger.destination] = Behind(
                    target.name, as_of, redact(error.problem), redact(error.way_on)
                )
        behind |= {
            name: now._replace(as_of=last.behind[name].as_of) for name, now in behind.items() if name in last.behind
        }
        write_stamps(context.cursor, [ledger for each in self.loadable if (ledger := each.restamped)])
        is_settled = not self.errors and all(each.plan.stores_stamp for each in self.listed)
        stamp = self._with_ledgers() if is_settled else ""
        record_read(context.cursor, context.owner, LastRead(stamp, self.session.state, self._began, behind))
