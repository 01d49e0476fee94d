"""Files as parts: which are new, changed or renamed, and reading them."""

import heapq
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_128

from headrace.basics.errors import HeadraceError
from headrace.basics.parallel import in_threads
from headrace.basics.parts import Part
from headrace.sources.base import Job, Listing, Piece, Reader, Unreadable
from headrace.sources.files.options import FileOptions
from headrace.sources.files.stores.base import Store
from headrace.warehouse.context import Context
from headrace.warehouse.ledger import Ledger

_RECENT = 8
"""How many of the files that have left a new one may have grown from."""


class _File(NamedTuple):
    part: Part
    extends: str = ""
    """The name of the ledger's part whose content this file begins with."""


class FileReader(Reader):
    """A part's hint has a line for each file with its content: the store's hint, a space, and the file's name."""

    def __init__(
        self, store: Store, options: FileOptions, identity: str | None, context: Context, ledger: Ledger
    ) -> None:
        self._store = store
        self._options = options
        self._identity = identity
        self._context = context
        self._ledger = ledger
        self._files: dict[str, str] = {}
        self.location = store.location
        self.description: dict[str, object] = {}
        """Of the first file that was read."""

    def stamp(self) -> str:
        stamp = self._store.stamp()
        return stamp and f"{stamp} {self._identity}"

    def listing(self) -> Listing:
        listing = Listing([])
        files = self._fingerprinted(listing.held)
        if not files and not listing.held and self._context.mode == "mirror" and not self._context.options.allow_shrink:
            raise HeadraceError(f"No file matches {self.location}.", "Put one there, or mend the path.")
        if not files and not listing.held and self._context.owner.adhoc:
            self._context.note(f"No file matches {self.location}.")
        if self._identity == "content":
            self._list_by_content(files, listing)
        else:
            self._list_by_name(files, listing)
        return listing

    def _fingerprinted(self, held: dict[str, HeadraceError]) -> list[_File]:
        """Every file, in the order of their names. Only those whose hint has changed are opened."""
        known = self._ledger.parts
        by_hint = {line: part for part in known.values() for line in part.hint.split("\n") if line}
        latest = known
        if self._identity == "content":
            latest = {_file_name(part): part for part in sorted(known.values(), key=lambda part: part.id)}
        files: dict[str, _File | HeadraceError] = {}
        jobs = {}
        hints = self._store.hints(latest)
        vanished = heapq.nlargest(
            _RECENT, (part for name, part in latest.items() if name not in hints), lambda part: part.id
        )
        for name, hint in hints.items():
            line = hint and f"{hint} {name}"
            if seen := by_hint.get(line):
                files[name] = _File(Part(name, seen.fingerprint, line, seen.size))
            else:
                jobs[name] = partial(self._fingerprint, name, line, [latest[name]] if name in latest else vanished)
        threads = self._store.fetches_at_once
        results = in_threads(jobs.values(), threads) if threads > 1 else (job() for job in jobs.values())
        for count, (name, result) in enumerate(zip(jobs, results, strict=True), 1):
            self._context.progress.show(f"looking at file {count:,} of {len(jobs):,}")
            files[name] = result
        held.update({name: file for name, file in files.items() if isinstance(file, HeadraceError)})
        return [file for _, file in sorted(files.items()) if isinstance(file, _File)]

    def _fingerprint(self, name: str, hint: str, earlier: Sequence[Part]) -> _File | HeadraceError:
        try:
            hashes = _hashes(self._store.fetch(name), [part.size for part in earlier])
        except (OSError, HeadraceError) as error:
            return _named(name, error)
        size = max(hashes)
        starts = (part for part in earlier if hashes.get(part.size) == part.fingerprint)
        return _File(Part(name, hashes[size], hint, size), next((part.name for part in starts), ""))

    def _list_by_name(self, files: list[_File], listing: Listing) -> None:
        known = self._ledger.parts
        listing.parts = [file.part for file in files]
        self._files = {part.name: part.name for part in listing.parts}
        vanished: defaultdict[str, list[str]] = defaultdict(list)
        for name in known.keys() - self._files.keys() - listing.held.keys():
            vanished[known[name].fingerprint].append(name)
        for part, extends in files:
            if part.name not in known:
                if twins := vanished.get(part.fingerprint):
                    listing.renamed[part.name] = twins.pop(twins.index(min(twins)))
            elif not self._identity and not extends and known[part.name].fingerprint != part.fingerprint:
                listing.protected.add(part.name)
        unclaimed = {name for names in vanished.values() for name in names}
        for part, extends in files:  # a file that its writer finished, and then renamed
            if extends in unclaimed and part.name not in listing.renamed:
                listing.renamed[part.name] = extends
                unclaimed.remove(extends)

    def _list_by_content(self, files: list[_File], listing: Listing) -> None:
        names = {part.fingerprint: part.name for part in self._ledger.parts.values()}
        still_there = {names.get(file.part.fingerprint) for file in files}
        for part, extends in sorted(files, key=lambda file: not file.extends):
            if part.fingerprint not in names:
                names[part.fingerprint] = f"{part.name}@{part.fingerprint[:12]}"
                if extends and extends not in still_there:  # a file that only grew is still the same version
                    listing.renamed[names[part.fingerprint]] = extends
                    still_there.add(extends)
        parts: dict[str, Part] = {}
        for part, _ in files:
            name = names[part.fingerprint]
            self._files.setdefault(name, part.name)
            copies = parts[name].hint + "\n" if name in parts else ""
            parts[name] = part._replace(name=name, hint=copies + part.hint)
        listing.parts = list(parts.values())

    def read(self, parts: Sequence[Part], *, remote: bool) -> Iterator[Piece | Job]:
        from headrace.sources.files.formats import read_file
        from headrace.sources.files.formats.content import Description
        from headrace.sources.files.formats.delimited.small_files import SmallFiles

        small = SmallFiles(self._options)
        for part in parts:
            name = self._files[part.name]
            try:
                path = self._store.fetch(name)
                is_small = part is not parts[0] and small.add(path, name, part.size, part.id)
                yield from small.batches(finish=not is_small)
                for item in () if is_small else read_file(path, name, self._options, part.id):
                    if not isinstance(item, Description):
                        yield item
                    elif part is parts[0]:
                        self.description = item.facts | self.description
                self._store.verify(name)
            except (OSError, HeadraceError) as error:
                yield Unreadable(part.id, _named(name, error))
        yield from small.batches(finish=True)

    def close(self) -> None:
        self._store.close()


def _named(name: str, error: OSError | HeadraceError) -> HeadraceError:
    """Stores word their errors to follow the file's name."""
    if isinstance(error, OSError):
        return HeadraceError(f"{name}: {error.strerror or error}.", "Check that the file is there and may be read.")
    return type(error)(f"{name}: {error.problem}", error.way_on)


def _file_name(part: Part) -> str:
    return re.sub(r"@[0-9a-f]{12}$", "", part.name)


def _hashes(path: Path, sizes: Sequence[int]) -> dict[int, str]:
    """The hash of a file's first bytes, for each of these sizes that it reaches and for its own."""
    hasher, size, hashes = xxh3_128(), 0, {}
    with path.open("rb", buffering=0) as file:
        for stop in [*sorted(sizes), sys.maxsize]:
            while chunk := file.read(min(1 << 16, stop - size)):
                hasher.update(chunk)
                size += len(chunk)
            hashes[size] = hasher.hexdigest()
    return hashes
