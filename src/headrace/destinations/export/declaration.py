"""The declaration of an exported file."""

import os
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path

from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger
from headrace.contracts.modes import ModeName
from headrace.contracts.outcome import SAMPLE_ROWS
from headrace.destinations.base import Applied, Change, Condition, Destination
from headrace.destinations.export.layout import Layout
from headrace.destinations.export.target import Target
from headrace.errors import UsageError


@dataclass(frozen=True)
class Export(Destination):
    """A file that mirrors the source: `Export("out/orders.xlsx")`, `Export("log.zip", member="log.txt")`.

    The suffix names the format: .csv, .txt, .tsv, .jsonl, .ndjson, .parquet or .xlsx, and then perhaps .gz or .zip.
    A relative path starts at the project's folder. The file is replaced in one step, and only by different content.
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    delimiter: str | None = None
    header: bool = True
    member: str | None = None
    """The name of the file inside a zip. Left out, it is the zip's own name less `.zip`."""
    mode: ModeName = "mirror"

    previews = True

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            raise UsageError(f"Export cannot write to {self.path!r}.", "Give it a path.")
        if "://" in os.fspath(self.path):
            raise UsageError("Export writes to a path, not to a URL.", "To send rows elsewhere, subclass Destination.")
        if self.mode != "mirror":
            raise UsageError(
                f"An Export is a mirror, so its mode cannot be {self.mode!r}.",
                'Load a Table in that mode, and export Database("that table", connection="warehouse") after it.',
            )
        self._layout()

    def _layout(self) -> Layout:
        return Layout.of(Path(self.path).name, self.member, self.delimiter, self.header)

    def fingerprint(self) -> str:
        return repr(self._layout())  # without the path, which may change when the project moves

    def address(self, context: Context) -> str:
        return f"the file {Target(self.path, context).name}"

    def condition(self, context: Context, ledger: Ledger) -> Condition:
        return Target(self.path, context).condition(ledger)

    def apply(self, change: Change) -> Applied:
        import pyarrow as pa

        target, layout = Target(self.path, change.context), self._layout()
        columns = change.ledger.last_load.destination.get("columns", [])
        if not change.schema.names:  # an empty source may have no schema, so keep the last header
            change = replace(change, schema=pa.schema((name, pa.null()) for name in columns))
        before = 0
        if target.path.exists():
            before = change.ledger.rows or 0
            change.guard_shrinking(target.name, change.rows)
            change.guard_columns(target.name, [name for name in columns if name not in change.schema.names])
        is_different, memory = target.replace(lambda file, scratch: layout.write(change, file, scratch), change.ledger)
        shows_rows = is_different and change.context.options.dry_run
        samples = {"added": change.sample(SAMPLE_ROWS)} if shows_rows else {}
        added, removed = (change.rows, before) if is_different else (0, 0)
        return Applied(
            added, removed, rows=change.rows, memory=memory | {"columns": change.schema.names}, samples=samples
        )
