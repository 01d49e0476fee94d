"""What a run must do for one stream: the difference between its listing and its ledger. It needs no I/O."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from headrace.contracts.ledger import Ledger, LoadState
from headrace.contracts.modes import Mode
from headrace.contracts.parts import WHOLE, Part
from headrace.contracts.streams import Listing, StreamInfo
from headrace.destinations.base import Condition


class Loaded(NamedTuple):
    """What a destination holds before the run."""

    ledger: Ledger
    parts: Mapping[str, Part]
    condition: Condition = "intact"


class Selection(NamedTuple):
    """Which parts to read, beyond those that have changed."""

    every_part: bool = False
    all_or_none: bool = False
    """If any part has changed, all are read."""
    held: frozenset[str] = frozenset()
    """The names of the parts that failed in this run, and are left out."""
    may_lose_rows: bool = False


@dataclass(frozen=True)
class Plan:
    ledger: Ledger
    listing: Listing
    mode: Mode
    code: str
    """The fingerprint of the pipeline's code."""
    known: Mapping[str, Part]
    """The ledger's valid parts, under the names that they have now."""
    read: Sequence[Part]
    """The parts to read, with their ids."""
    unchanged: Sequence[Part]
    """The ledger's entries for the listed parts that need no reading."""
    touched: Sequence[Part]
    """Parts with the same rows under a new name or hint, as the ledger should have them."""
    dropped: Sequence[Part]
    """Parts that have left the source, and leave the ledger with their rejects."""
    forgotten: Sequence[Part]
    """Parts that leave the ledger, and keep their rows and rejects."""
    held: Collection[str]
    protected: Mapping[int, str]
    """The names of the parts that are read again, and may not lose a row."""
    is_one_set: bool
    """The parts are slices of the rows that the source has now, and not arrivals that each stand alone."""
    replaces_sample: bool
    starts_over: bool
    """The whole ledger is invalid: the destination is missing, or holds only a sample."""
    has_rows_to_change: bool

    @property
    def is_complete(self) -> bool:
        return not self.unchanged and not self.held

    @property
    def loads_everything(self) -> bool:
        """No part is held, or missing from the listing through a fault."""
        return not self.held and not self.listing.errors

    @property
    def stores_stamp(self) -> bool:
        return self.loads_everything and not self.listing.is_volatile

    @property
    def stream_state(self) -> Any:
        """It never moves past a part that has not loaded."""
        if self.loads_everything:
            return self.listing.state
        return None if self.starts_over else self.ledger.stream_state

    @property
    def changes_ledger(self) -> bool:
        has_new_state = bool(self.ledger.owner) and self.stream_state != self.ledger.stream_state
        return self.has_rows_to_change or bool(self.touched or self.forgotten) or has_new_state

    @cached_property
    def names(self) -> dict[int, str]:
        return {part.id: part.name for part in self.read}

    @cached_property
    def repeated(self) -> set[int]:
        """The parts that are read again although their content is what the ledger has."""
        loaded = {(part.id, part.fingerprint) for part in self.known.values()}
        return {part.id for part in self.read if (part.id, part.fingerprint) in loaded}

    @cached_property
    def outdated(self) -> list[int]:
        """The ledger's parts that are read again or dropped."""
        return [part.id for part in (*self.read, *self.dropped) if part.id <= self.ledger.last_part]

    @cached_property
    def replaced(self) -> Collection[int] | None:
        """The parts whose stored rows are replaced. None for all the rows."""
        if self.replaces_sample or (self.mode.equals_source and self.is_complete):
            return None
        if self.mode.upserts:
            return ()
        return [*self.outdated, WHOLE] if self.ledger.last_load.whole else self.outdated

    @property
    def earlier(self) -> LoadState:
        """The names and types from earlier loads. A full read of a mirror ignores them."""
        return LoadState() if self.starts_over or self.replaced is None else self.ledger.last_load


def make_plan(listing: Listing, info: StreamInfo, loaded: Loaded, mode: Mode, code: str, select: Selection) -> Plan:
    ledger = loaded.ledger
    replaces_sample = ledger.last_load.sample and not info.sample_for
    starts_over = replaces_sample or loaded.condition == "missing"
    known = {} if starts_over else _renamed(loaded.parts, listing.renamed)
    changed = _changed(listing.parts, known, code, with_later=mode.upserts and info.parts_follow_their_names)
    is_one_set = mode.equals_source or info.parts_are_slices
    gone = known.keys() - {part.name for part in listing.parts} if is_one_set else set()
    reads_all = select.every_part or loaded.condition == "edited" or (select.all_or_none and bool(changed or gone))
    wanted = [part for part in listing.parts if reads_all or part.name in changed]
    others = [] if reads_all else [part for part in listing.parts if part.name not in changed]
    read = [part for part in _with_ids(wanted, known, ledger.last_part, code) if part.name not in select.held]
    is_protected = mode.keeps_every_row and not select.may_lose_rows and not starts_over
    return Plan(
        ledger,
        listing,
        mode,
        code,
        known,
        read,
        unchanged=[known[part.name] for part in others],
        touched=_touched(others, listing.absent, known),
        dropped=[known[name] for name in gone],
        forgotten=[known[name] for name in listing.forgotten if name in known],
        held=select.held,
        protected={part.id: part.name for part in read if is_protected and part.name in listing.protected},
        is_one_set=is_one_set,
        replaces_sample=replaces_sample,
        starts_over=starts_over,
        has_rows_to_change=bool(read or gone or loaded.condition == "edited" or (starts_over and loaded.parts)),
    )


def _renamed(parts: Mapping[str, Part], renamed: Mapping[str, str]) -> dict[str, Part]:
    known = dict(parts)
    for new, old in renamed.items():
        if old in known:
            known[new] = known.pop(old)
    return known


def _changed(listed: Sequence[Part], known: Mapping[str, Part], code: str, *, with_later: bool) -> set[str]:
    """`with_later` adds the parts after one that is read again, so that their rows still win a merge."""
    changed = {
        part.name
        for part in listed
        if (old := known.get(part.name)) is None or old.fingerprint != part.fingerprint or old.code != code
    }
    if with_later and (again := changed & known.keys()):
        first = min(again)
        changed.update(part.name for part in listed if part.name > first)
    return changed


def _with_ids(parts: Sequence[Part], known: Mapping[str, Part], last: int, code: str) -> list[Part]:
    """A part keeps its id, and a new one gets the next after `last`."""
    return [Part(*part[:4], old.id if (old := known.get(part.name)) else (last := last + 1), code) for part in parts]


def _touched(listed: Sequence[Part], absent: Mapping[str, str], known: Mapping[str, Part]) -> list[Part]:
    return [known[name]._replace(hint=hint) for name, hint in absent.items() if name in known] + [
        old._replace(name=part.name, hint=part.hint)
        for part in listed
        if (old := known[part.name]).hint != part.hint or old.name != part.name
    ]
