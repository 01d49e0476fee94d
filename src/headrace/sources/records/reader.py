"""Readers for `Records`. Each call of the function is one part."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa

from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger
from headrace.contracts.parts import Part, Reject
from headrace.contracts.streams import Listing, Piece, Reader, Rows, StreamInfo, Unreadable
from headrace.errors import HeadraceError
from headrace.sources.records.call import UNSTORABLE, Call, saved_tables
from headrace.system.durable_files import publish, sync

_FEW_ROWS = 10
_CUT = ".cut"
_NOT_UNICODE = "a value holds half of a character (a lone surrogate)"


class _Calls(Reader):
    def __init__(self, call: Call, context: Context, sample_for: str) -> None:
        self._call = call
        self._context = context
        self._folder = context.project.folder("records", context.folder_name, *["sample"] * bool(sample_for))
        self._draft = self._folder / "unfinished"
        self._files: dict[str, Path] = {}
        self.info = StreamInfo(
            location=call.name,
            sample_for=sample_for,
            limits_rejects_per_part=True,
            has_columns_per_part=False,
            is_fixable=False,
        )
        if call.rules.options:
            self._mask_waiting_calls(context.project.folder("records", context.folder_name))

    def _mask_waiting_calls(self, folder: Path) -> None:
        """They may have been saved before a rule was added, or while its name was misspelt."""
        for path in [*folder.rglob("*.arrow"), *folder.rglob(f"*{_CUT}")]:
            with suppress(OSError, pa.ArrowException):  # `read` reports a damaged file
                self._call.save_again(path, self._draft)
                publish(self._draft, path)

    def read(self, parts: Sequence[Part], *, remote: bool) -> Iterator[Piece]:
        for part in parts:
            path, line = self._files[part.name], 1
            try:
                for table in saved_tables(path):
                    if table.schema.equals(UNSTORABLE, check_metadata=True):
                        yield from (
                            Reject(part.id, None, _NOT_UNICODE, json.loads(row)) for row in table[0].to_pylist()
                        )
                        continue
                    yield Rows(table, part.id, pa.array(np.arange(line, line := line + len(table))))
            except (OSError, pa.ArrowException) as error:
                yield Unreadable(part.id, HeadraceError(f"{path} cannot be read: {error}.", "Restore or remove it."))

    def close(self) -> None:
        self._draft.unlink(missing_ok=True)


class LatestCall(_Calls):
    """For a mirror or a merge: the only part is the result of this run's call."""

    def listing(self, ledger: Ledger, known: Mapping[str, Part]) -> Listing:
        saved = self._call.save(self._draft)
        if saved.fault:
            raise saved.fault
        name = f"{self._call.name}()"
        self._files[name] = self._draft
        listing = Listing([Part(name, saved.fingerprint)], forgotten=known.keys() - {name})
        if self._context.mode.upserts and ledger.rows and saved.rows <= _FEW_ROWS:
            listing.excused.add(name)  # a small call may hold only its bad row, which the next may not repeat
        return listing


class WaitingCalls(_Calls):
    """For `append`: each call is queued as a file, which is deleted once the ledger records the call.

    The ledger drops a call once its file is gone. So no call is lost or loaded twice, and the ledger does not grow.
    """

    def listing(self, ledger: Ledger, known: Mapping[str, Part]) -> Listing:
        listing = Listing([], forgotten=set(known))
        for path in sorted(self._folder.glob("*.arrow")):
            part, rows = _described(path)
            if part.name not in known:
                self._list(path, listing)
                if rows <= _FEW_ROWS:  # it has already stopped one run, and saved rows cannot be fixed
                    listing.excused.add(part.name)
            else:
                path.unlink()
        try:
            self._call_again(listing)
        except HeadraceError as error:
            listing.faults.append(error)
        self._report_partial_calls()
        sync(self._folder)
        return listing

    def _call_again(self, listing: Listing) -> None:
        """Call the function and queue its rows, even in a dry run, since it may never return them again."""
        fingerprint, rows, fault = self._call.save(self._draft)
        path = self._folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}-{rows}-{fingerprint}.arrow"
        if fault:
            if rows and not any(self._folder.glob(f"*-{fingerprint}.arrow{_CUT}")):
                publish(self._draft, path.with_name(path.name + _CUT))
            raise fault
        if rows:
            publish(self._draft, path)
            self._list(path, listing)
            if self._context.options.dry_run:
                self._context.note(f"The next run loads this call's rows, unless you delete {path}.")

    def _report_partial_calls(self) -> None:
        """Report calls that raised midway. Only the user knows whether the function repeats their rows or resumes after
        them.
        """
        if cut := [_described(path.with_suffix(""))[1] for path in self._folder.glob(f"*{_CUT}")]:
            self._context.note(
                f"Rows that {self._call.name} gave before it raised, and that are not loaded: {sum(cut):,}. They are in"
                f" {self._folder}/*{_CUT}. To load such a file, take {_CUT} off its name. If its rows came again,"
                " delete it."
            )

    def _list(self, path: Path, listing: Listing) -> None:
        part, _ = _described(path)
        listing.parts.append(part)
        self._files[part.name] = path

    def committed(self, parts: Sequence[Part]) -> None:
        for part in parts:
            self._files[part.name].unlink()
        if parts and not self.info.sample_for:
            shutil.rmtree(self._folder / "sample", ignore_errors=True)


def _described(path: Path) -> tuple[Part, int]:
    """A queued call's part and row count, from its file's name."""
    time, rows, fingerprint = path.stem.split("-")
    return Part(f"the call at {time}", fingerprint), int(rows)
