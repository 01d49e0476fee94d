"""A store of files, opened for one run."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger
from headrace.contracts.parts import Part
from headrace.contracts.streams import Deferred, Listing, PartValues, Piece, Reader, StreamInfo, Unreadable
from headrace.errors import HeadraceError, TransientError
from headrace.sources.files.hints import LISTED
from headrace.sources.files.listing import Lister, content_hash, named, prefix_hashes
from headrace.sources.files.options import FileOptions
from headrace.sources.files.stores.base import Store


class FileReader(Reader):
    def __init__(
        self, store: Store, options: FileOptions, identity: str | None, context: Context, sample_for: str
    ) -> None:
        self._store = store
        self._options = options
        self._identity = identity
        self._context = context
        self.info = StreamInfo(
            location=store.location, sample_for=sample_for, parts_follow_their_names=True, limits_rejects_per_part=True
        )
        self.description: dict[str, object] = {}
        """The format and layout of the first file that was read."""

    def stamp(self) -> str:
        stamp = self._store.stamp()
        if missed := self._store.missed():
            stamp = stamp and f"{stamp} {missed.deeper}"
        # The last word invalidates the stamp of an older ledger, whose hints do not say which files are listed.
        return stamp and f"{stamp} {self._identity} {LISTED}"

    def listing(self, ledger: Ledger, known: Mapping[str, Part]) -> Listing:
        self._store.require_plain_files()
        self._report_missed_files(ledger)
        self._lister = Lister(self._store, known, self._identity, self._context)
        listing = self._lister.listing()
        if not listing.parts and not listing.held:
            if self._context.mode.equals_source and not self._context.options.allow_shrink:
                raise HeadraceError(f"No file matches {self.info.location}.", "Put one there, or fix the path.")
            if self._context.owner.adhoc:
                self._context.note(f"No file matches {self.info.location}.")
        return listing

    def _report_missed_files(self, ledger: Ledger) -> None:
        """Raise if files exist only in subfolders. If the path has loaded before, only note it: they may be
        archived.
        """
        if missed := self._store.missed():
            problem = f"{missed.path} gives no file, but there are some further down."
            way_on = f"To read them, write {missed.deeper!r}."
            if ledger.last_load.location == self.info.location:
                self._context.note(f"{problem} {way_on}")
            else:
                to_wait = f" To wait for files beside them, write {missed.path + '*'!r}." * missed.path.endswith("/")
                raise HeadraceError(problem, way_on + to_wait)

    def read(self, parts: Sequence[Part], *, remote: bool) -> Iterator[Piece | Deferred]:
        from headrace.sources.files.formats import read_file
        from headrace.sources.files.formats.content import Description
        from headrace.sources.files.formats.delimited.small_files import SmallFiles

        small = SmallFiles(self._options)
        for part in parts:
            name = self._lister.files[part.name]
            if values := self._store.values(name):
                yield PartValues(part.id, values)
            try:
                path = self._store.fetch(name)
                is_small = part is not parts[0] and small.add(path, name, part.size, part.id)
                yield from small.batches(finish=not is_small)
                may_pause = name in self._lister.continued
                items = read_file(path, name, self._options, part.id, part.size, may_pause=may_pause, values=values)
                for item in () if is_small else items:
                    if not isinstance(item, Description):
                        yield item
                    elif part is parts[0]:
                        self.description = item.facts | self.description
                if self._store.has_changed(name):
                    self._require_only_growth(path, part)
            except (OSError, HeadraceError) as error:
                yield Unreadable(part.id, named(name, error))
        yield from small.batches(finish=True)

    def _require_only_growth(self, path: Path, part: Part) -> None:
        """Raise unless the file has only grown since it was listed. The next run reads the added bytes."""
        from headrace.sources.files.formats.growth import rewritten

        if prefix_hashes(path, [part.size]).get(part.size) != content_hash(part.fingerprint):
            raise rewritten()
        mode = self._context.mode
        replaces_rows = mode.equals_source or (mode.keeps_every_row and self._identity == "name")
        if replaces_rows and part.name in self._lister.overwritten and not self._context.options.allow_shrink:
            raise TransientError(
                "it changed while it was being read, and no longer begins as it did.",
                "A later run will load it, once it is written. If it is a new log, run once with --allow-shrink.",
            )

    def close(self) -> None:
        self._store.close()
