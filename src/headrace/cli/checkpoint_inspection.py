"""Finding out what is in a checkpoint, of Arrow files or of COPY's bytes."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from headrace.cli.copy_reader import CopyReader, Row
from headrace.cli.inspection import SAMPLES, Inspection, add_rejects, add_rows
from headrace.engine.checkpoints import arrow_files
from headrace.engine.checkpoints.checkpoint import Checkpoint
from headrace.engine.checkpoints.folder import MANIFEST, StageFolder
from headrace.engine.checkpoints.purge import STAGE_FOLDERS
from headrace.errors import HeadraceError

_ROWS_SAMPLED = 200


def inspect_checkpoint(path: Path, rows_shown: int) -> Inspection | None:
    """None unless the path is a checkpoint, one of its files, or a stage's folder for a pipeline or a table."""
    if path.is_file():
        is_ours = path.suffix == ".arrow" or (path.suffix == ".copy" and path.with_name(MANIFEST).exists())
        return _inspect(path, rows_shown) if is_ours else None
    folders = [each.parent for each in (*path.glob(MANIFEST), *path.glob(f"*/{MANIFEST}"))]
    if len(folders) == 1 and _holds_rows(folders[0]):
        return _inspect(folders[0], rows_shown)
    of_tables = path.glob(f"*/*/{MANIFEST}") if path.resolve().parent.name in STAGE_FOLDERS else ()
    tables = sorted({each.parents[1].name for each in of_tables if _holds_rows(each.parent)})
    return Inspection(str(path), layout={"format": "checkpoint"}, tables=tables) if tables else None


def _holds_rows(folder: Path) -> bool:
    return any(folder.glob("*.arrow")) or _is_copied(folder)


def _is_copied(folder: Path) -> bool:
    """Only the manifest tells for an empty table, and only the files if the manifest is damaged."""
    with suppress(OSError, ValueError):
        return "is_binary" in StageFolder(folder).facts
    return any(folder.glob("*.copy"))


def _inspect(path: Path, rows_shown: int) -> Inspection:
    folder, files = (path.parent, [path]) if path.is_file() else (path, sorted(path.iterdir()))
    found = Inspection(str(path), sum(file.stat().st_size for file in files), layout={"format": "checkpoint"})
    damaged = HeadraceError(f"{path} is cut short or damaged.", "If it is a checkpoint, the next run makes it anew.")
    if path.is_file() and path.suffix == ".arrow":
        try:
            add_rows(found, [arrow_files.read(path)], rows_shown)
        except (pa.ArrowInvalid, OSError):
            raise damaged from None
    elif not (checkpoint := StageFolder(folder) if _is_copied(folder) else Checkpoint(folder)).is_sound():
        raise damaged
    elif isinstance(checkpoint, Checkpoint):
        add_rows(found, checkpoint.batches(), rows_shown)
        add_rejects(found, [checkpoint], {})
    else:
        _add_copied_rows(found, checkpoint, [each for each in files if each.suffix == ".copy"], rows_shown)
    return found


def _add_copied_rows(found: Inspection, checkpoint: StageFolder, files: Sequence[Path], shown: int) -> None:
    """Only the first and last rows are decoded, so the columns get no range."""
    facts = checkpoint.facts
    types = {name: sql.removeprefix("+") for name, sql in facts["types"]}  # the mark of an extension's type
    reader = CopyReader(["bigint", *types.values()], facts["is_binary"])  # `_part` comes first
    first: list[Row] = []
    last = deque[Row](maxlen=shown)
    missing = [0] * (1 + len(types))
    for row in (row for file in files for row in reader.rows(file)):
        found.rows += 1
        last.append(row)
        if len(first) < max(shown, _ROWS_SAMPLED):
            first.append(row)
        if None in row:
            missing = [count + (value is None) for count, value in zip(missing, row, strict=True)]
    sampled, found.last_rows = (
        [dict(zip(types, reader.texts(row)[1:], strict=True)) for row in rows] for rows in (first, last)
    )
    found.first_rows = sampled[:shown]
    for (name, sql), count in zip(types.items(), missing[1:], strict=True):
        samples = list(dict.fromkeys(row[name] for row in sampled if row[name] is not None))[:SAMPLES]
        found.columns.append({"name": name, "type": sql, "rows": found.rows, "missing": count, "samples": samples})
