"""Files as parts: which are new, changed, renamed or gone. A rename needs a file that vanished since the last run.

A file's fingerprint is the hash of its bytes and, after a colon, a digest of any columns that its path gives.
"""

import heapq
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_128

from headrace.contracts.context import Context
from headrace.contracts.parts import Part, digest
from headrace.contracts.streams import Listing
from headrace.errors import HeadraceError, TransientError
from headrace.sources.files.hints import GONE, files_of, hint_of, was_listed
from headrace.sources.files.stores.base import Store
from headrace.system.threads import in_threads

_RECENT = 8
"""How many newly vanished files are checked as a prefix of a new file."""


class _File(NamedTuple):
    name: str
    fingerprint: str
    hint: str
    """The store's hint."""
    size: int
    extends: str = ""
    """The name of the ledger's part whose content this file begins with."""


class Lister:
    """Compares a store's files with the `known` parts of the ledger."""

    def __init__(self, store: Store, known: Mapping[str, Part], identity: str | None, context: Context) -> None:
        self._store = store
        self._known = known
        self._identity = identity
        self._context = context
        self._listing = Listing([])
        self.files: dict[str, str] = {}
        """For each listed part, the file to read."""
        self.overwritten: set[str] = set()
        """The listed parts whose files no longer begin with the content that was loaded."""
        self.continued: set[str] = set()
        """The files that are, or begin with, what an earlier run loaded."""

    def listing(self) -> Listing:
        listing, latest = self._listing, self._latest()
        files = self._fingerprinted(latest)
        if self._identity == "content":
            self._list_by_content(files)
        else:
            self._list_by_name(files)
        # During an outage, a file that could not be fetched may be one of the vanished under a new name.
        is_outage = any(isinstance(error, TransientError) for error in listing.held.values())
        if not self._context.mode.equals_source and not is_outage:
            present = {*self.files, *listing.renamed.values(), *(latest[n].name for n in listing.held if n in latest)}
            listing.absent = {name: GONE for name in self._known.keys() - present if self._known[name].hint != GONE}
        return listing

    def _latest(self) -> Mapping[str, Part]:
        """The latest part of each file, by the file's name."""
        if self._identity != "content":
            return self._known
        parts = sorted((part for part in self._known.values() if part.hint != GONE), key=lambda part: part.id)
        return {name: part for part in parts for name in files_of(part) or [re.sub(r"@[0-9a-f]{12}$", "", part.name)]}

    def _fingerprinted(self, latest: Mapping[str, Part]) -> list[_File]:
        """Every file, in the order of their names. Only those whose hint has changed are opened."""
        hints = self._store.hints(latest)
        by_hint = {file: part for part in self._known.values() for file in files_of(part).items()}
        vanished = [part for name, part in latest.items() if name not in hints and was_listed(part)]
        recent = heapq.nlargest(_RECENT, vanished, lambda part: part.id)
        recent = [part for part in recent if not any(map(self._store.has_unlisted, files_of(part)))]
        files: dict[str, _File | HeadraceError] = {}
        jobs = {}
        for name, hint in hints.items():
            if hint and (seen := by_hint.get((name, hint))):
                fingerprint = self._with_values(name, content_hash(seen.fingerprint))
                files[name] = _File(name, fingerprint, hint, seen.size, seen.name * (fingerprint != seen.fingerprint))
                self.continued.add(name)
            else:
                earlier = [latest[name]] if name in latest else [p for p in recent if self._keeps_values(p, name)]
                jobs[name] = partial(self._fingerprint, name, hint, earlier)
        threads = self._store.fetches_at_once
        results = in_threads(jobs.values(), threads) if threads > 1 else (job() for job in jobs.values())
        for count, (name, result) in enumerate(zip(jobs, results, strict=True), 1):
            self._context.progress.show(f"looking at file {count:,} of {len(jobs):,}")
            files[name] = result
            if isinstance(result, _File) and result.extends:
                self.continued.add(name)
        self._listing.held.update({name: file for name, file in files.items() if isinstance(file, HeadraceError)})
        return [file for _, file in sorted(files.items()) if isinstance(file, _File)]

    def _fingerprint(self, name: str, hint: str, earlier: Sequence[Part]) -> _File | HeadraceError:
        try:
            hashes = prefix_hashes(self._store.fetch(name), [*sorted(part.size for part in earlier), sys.maxsize])
        except (OSError, HeadraceError) as error:
            return named(name, error)
        size = max(hashes)
        starts = [part for part in earlier if hashes.get(part.size) == content_hash(part.fingerprint)]
        extends = max(starts, key=lambda part: part.size).name if starts else ""
        return _File(name, self._with_values(name, hashes[size]), hint, size, extends)

    def _with_values(self, name: str, hashed: str) -> str:
        values = self._store.values(name)
        return f"{hashed}:{digest(values)}" if values else hashed

    def _keeps_values(self, part: Part, name: str) -> bool:
        """Whether the path `name` gives every value that the part's path gave."""
        return self._store.values(part.name).items() <= self._store.values(name).items()

    def _list_by_name(self, files: list[_File]) -> None:
        listing, known = self._listing, self._known
        listing.parts = [
            Part(file.name, file.fingerprint, hint_of([(file.name, file.hint)]), file.size) for file in files
        ]
        self.files = {file.name: file.name for file in files}
        self.overwritten = {
            file.name
            for file in files
            if file.name in known and not file.extends and known[file.name].fingerprint != file.fingerprint
        }
        listing.protected = set() if self._identity else self.overwritten
        gone = sorted(known.keys() - self.files.keys() - listing.held.keys())
        vanished = [known[name] for name in gone if known[name].hint != GONE]
        new = [file for file in files if file.name not in known]
        for file, match in _pairs(new, vanished, self._may_have_become):
            listing.renamed[file.name] = match.name
            if match.read and not self._keeps_values(match, file.name) and not self._has_moved(match, file):
                self._hold_if_ambiguous(file, match)
        listing.parts = [part for part in listing.parts if part.name not in listing.held]
        unclaimed = {part.name for part in vanished}.difference(listing.renamed.values())
        for file in files:  # a file that its writer finished, and then renamed
            if file.extends in unclaimed and file.name not in listing.renamed:
                listing.renamed[file.name] = file.extends
                unclaimed.remove(file.extends)

    def _may_have_become(self, part: Part, file: _File) -> bool:
        """Whether `file` may be `part` renamed. Unless the last run listed the part, the store must confirm
        the file.
        """
        if was_listed(part):
            return not self._store.has_unlisted(part.name)
        return self._store.is_same_file(file.name, files_of(part).get(part.name, ""))

    def _has_moved(self, part: Part, file: _File) -> bool:
        """Whether the store identifies `file` as one of the part's files, which is gone from its old path."""
        return any(
            self._store.is_same_file(file.name, hint) and not self._store.has_unlisted(name)
            for name, hint in files_of(part).items()
        )

    def _hold_if_ambiguous(self, file: _File, match: Part) -> None:
        """Hold a file that may be moved or new: a new snapshot may have the same bytes as an old one that
        was deleted.
        """
        if self._context.mode.keeps_every_row and not self._identity and not self._context.options.allow_shrink:
            self._listing.held[file.name] = HeadraceError(
                f"{file.name} has the bytes of {match.name}, which has gone, so it may have been moved or be new.",
                "If it was moved, run once with --allow-shrink, and its rows get the new folder's values. "
                'If it is new, say identity="content" (--identity content).',
            )

    def _list_by_content(self, files: list[_File]) -> None:
        names = {part.fingerprint: part.name for part in self._known.values()}
        still_there = {names.get(file.fingerprint) for file in files}
        vanished = [part for part in self._known.values() if part.name not in still_there]
        new = [file for file in files if file.fingerprint not in names and not file.extends]
        present = {file.name for file in files}.union(self._listing.held)
        moved = dict(_pairs(new, [part for part in vanished if present.isdisjoint(files_of(part))], self._has_moved))
        files = [file._replace(extends=moved[file].name) if file in moved else file for file in files]
        for file in sorted(files, key=lambda file: not file.extends):
            if file.fingerprint not in names:
                names[file.fingerprint] = f"{file.name}@{file.fingerprint[:12]}"
                if file.extends and file.extends not in still_there:  # a file that only grew is still the same version
                    self._listing.renamed[names[file.fingerprint]] = file.extends
                    still_there.add(file.extends)
        copies: defaultdict[str, list[_File]] = defaultdict(list)
        for file in files:
            copies[names[file.fingerprint]].append(file)
        for name, alike in copies.items():
            first, hint = alike[0], hint_of((file.name, file.hint) for file in alike)
            self.files[name] = first.name
            self._listing.parts.append(Part(name, first.fingerprint, hint, first.size))


def content_hash(fingerprint: str) -> str:
    return fingerprint.partition(":")[0]


def _pairs(files: list[_File], parts: list[Part], fits: Callable[[Part, _File], bool]) -> Iterator[tuple[_File, Part]]:
    """Pair files one to one with parts of the same bytes, preferring those with the same partition values."""
    paired_files: set[str] = set()
    paired_parts: set[str] = set()
    for key in (str, content_hash):
        duplicates: defaultdict[str, list[Part]] = defaultdict(list)
        for part in (part for part in parts if part.name not in paired_parts):
            duplicates[key(part.fingerprint)].append(part)
        for file in (file for file in files if file.name not in paired_files):
            alike = duplicates.get(key(file.fingerprint), [])
            if match := next((part for part in alike if fits(part, file)), None):
                alike.remove(match)
                paired_files.add(file.name)
                paired_parts.add(match.name)
                yield file, match


def named(name: str, error: OSError | HeadraceError) -> HeadraceError:
    """The error with the file's name in front. Stores word their errors to follow the name."""
    if isinstance(error, OSError):
        return HeadraceError(f"{name}: {error.strerror or error}.", "Check that the file is there and may be read.")
    return error.at(name)


def prefix_hashes(path: Path, sizes: Sequence[int]) -> dict[int, str]:
    """The hash of a file's first bytes, for each of the ascending `sizes`. A size past the end becomes the
    file's size.
    """
    hasher, size, hashes = xxh3_128(), 0, {}
    with path.open("rb", buffering=0) as file:
        for stop in sizes:
            while chunk := file.read(min(1 << 16, stop - size)):
                hasher.update(chunk)
                size += len(chunk)
            hashes[size] = hasher.hexdigest()
    return hashes
