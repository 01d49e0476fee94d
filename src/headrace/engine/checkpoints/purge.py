"""Removing the checkpoints that were written before `exclude` named a column."""

import json
import shutil
from collections.abc import Sequence

from headrace.contracts.context import Context

STAGE_FOLDERS = ("raw", "validated", "transformed", "loaded")


def purge_checkpoints(context: Context, exclude: Sequence[str]) -> None:
    """A checkpoint otherwise stays until its stage next succeeds, which may be never. Call it under the lock."""
    data = context.project.root / "data"
    record = data / "excluded" / f"{context.folder_name}.json"
    if not exclude:
        record.unlink(missing_ok=True)
        return
    names = json.dumps(sorted(exclude)).encode()
    if record.exists() and record.read_bytes() == names:
        return
    for stage in STAGE_FOLDERS:
        if (folder := data / stage / context.folder_name).exists():
            shutil.rmtree(folder)
    context.project.folder("excluded")
    record.write_bytes(names)
