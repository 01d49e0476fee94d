"""What a run must do: the difference between a source's listing and the ledger."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

from headrace.contracts.context import Context
from headrace.contracts.names import Exclusion
from headrace.contracts.parts import WHOLE, Part
from headrace.declarations import as_names
from headrace.destinations.base import Condition
from headrace.pipeline.spec import Spec
from headrace.sources.base import Listing, Reader
from headrace.system.threads import Workers
from headrace.warehouse.ledger import Ledger, LoadState


@dataclass(eq=False)
class Plan:
    spec: Spec
    context: Context
    ledger: Ledger
    reader: Reader
    listing: Listing
    code: str
    stamp: str
    """To store in the ledger, if every part loads."""
    condition: Condition
    every_part: bool
    """Read all parts, changed or not."""
    held: frozenset[int] = frozenset()
    """Parts that failed in this run, and are left out."""
    workers: Workers = field(default_factory=Workers)

    @property
    def afresh(self) -> bool:
        """The real source is taking over from the sample."""
        return self.ledger.memory.sample and not self.reader.is_sample

    @property
    def is_one_set(self) -> bool:
        """The parts are cuts through the rows that the source has now, and not arrivals that each stand alone."""
        return self.context.mode == "mirror" or self.spec.source.is_database

    @property
    def leaves_missing_columns(self) -> bool:
        """A column that a whole part lacks keeps its stored values."""
        return self.context.mode == "merge" and self.spec.source.has_columns_per_part

    @cached_property
    def excluded(self) -> Exclusion:
        return Exclusion(as_names(self.spec.source.exclude))

    @property
    def starts_over(self) -> bool:
        """Nothing in the ledger holds any more."""
        return self.afresh or self.condition == "missing"

    @cached_property
    def known(self) -> dict[str, Part]:
        """The ledger's parts, under the names that they have now."""
        known = {} if self.starts_over else dict(self.ledger.parts)
        for new, old in self.listing.renamed.items():
            if old in known:
                known[new] = known.pop(old)
        return known

    @cached_property
    def _changed(self) -> set[str]:
        known, code = self.known, self.code
        changed = {
            part.name
            for part in self.listing.parts
            if (old := known.get(part.name)) is None or old.fingerprint != part.fingerprint or old.code != code
        }
        if self.context.mode == "merge" and self.spec.source.is_files and (again := changed & known.keys()):
            first = min(again)  # the files after it must have the last word again
            changed.update(part.name for part in self.listing.parts if part.name > first)
        return changed

    @cached_property
    def _reads_all(self) -> bool:
        mirror = self.context.mode == "mirror"
        takes_only_wholes = self.spec.needs_whole_data or (mirror and not self.spec.into.replaces_parts)
        return self.every_part or (takes_only_wholes and bool(self._changed or self.dropped))

    @cached_property
    def read(self) -> list[Part]:
        """The parts to read, with their ids."""
        parts, last = [], self.ledger.last_part
        for part in self.listing.parts:
            if self._reads_all or part.name in self._changed:
                old = self.known.get(part.name)
                parts.append(Part(*part[:4], old.id if old else (last := last + 1), self.code))
        return [part for part in parts if part.id not in self.held]

    @cached_property
    def repeated(self) -> set[int]:
        """The parts that are read again although their content is what the ledger has."""
        loaded = {(part.id, part.fingerprint) for part in self.known.values()}
        return {part.id for part in self.read if (part.id, part.fingerprint) in loaded}

    @cached_property
    def unchanged(self) -> list[Part]:
        """The ledger's entries for the listed parts that need no reading."""
        if self._reads_all:
            return []
        return [self.known[part.name] for part in self.listing.parts if part.name not in self._changed]

    @cached_property
    def touched(self) -> list[Part]:
        """Parts with the same rows under a new name or hint, as the ledger should have them."""
        listed = (part for part in self.listing.parts if not self._reads_all and part.name not in self._changed)
        hints = self.listing.absent
        absent = [self.known[name]._replace(hint=hint) for name, hint in hints.items() if name in self.known]
        return absent + [
            old._replace(name=part.name, hint=part.hint)
            for part in listed
            if (old := self.known[part.name]).hint != part.hint or old.name != part.name
        ]

    @cached_property
    def dropped(self) -> list[Part]:
        """Parts that have left the source, and leave the ledger with their rejects."""
        if not self.is_one_set:
            return []
        return [self.known[name] for name in self.known.keys() - {part.name for part in self.listing.parts}]

    @property
    def forgotten(self) -> list[Part]:
        return [self.known[name] for name in self.listing.forgotten if name in self.known]

    @property
    def has_rows_to_change(self) -> bool:
        return bool(self.read or self.dropped or self.condition == "edited" or (self.starts_over and self.ledger.parts))

    @property
    def is_complete(self) -> bool:
        return not self.unchanged and not self.held

    @property
    def replaced(self) -> Collection[int] | None:
        """The parts whose stored rows give way. None for all the rows."""
        if self.afresh or (self.context.mode == "mirror" and self.is_complete):
            return None
        if self.context.mode == "merge":
            return ()
        again = [part.id for part in (*self.read, *self.dropped) if part.id <= self.ledger.last_part]
        return [*again, WHOLE] if self.ledger.memory.whole else again

    @cached_property
    def protected(self) -> dict[int, str]:
        if self.context.mode != "append" or self.context.options.allow_shrink or self.starts_over:
            return {}
        return {part.id: part.name for part in self.read if part.name in self.listing.protected}

    @cached_property
    def names(self) -> dict[int, str]:
        return {part.id: part.name for part in self.read}

    @property
    def earlier(self) -> LoadState:
        """What earlier loads have settled. A mirror that is read whole owes them nothing."""
        return LoadState() if self.starts_over or self.replaced is None else self.ledger.memory

    def without(self, parts: Collection[int]) -> "Plan":
        return replace(self, held=self.held.union(parts))
