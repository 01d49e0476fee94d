"""Removing the checkpoints that were written before `exclude`, `include` or `hash` covered a column."""

import json
import shutil

from headrace.contracts.column_rules import ColumnRules, hash_key
from headrace.contracts.context import Context

STAGE_FOLDERS = ("raw", "validated", "transformed", "loaded")


def purge_checkpoints(context: Context, rules: ColumnRules) -> None:
    """A checkpoint otherwise stays until its stage next succeeds, which may be never.

    Call it under the lock, before the source is opened: it raises if `hash` has no key to write new ones with.
    """
    _purge(context, rules)
    if rules.hash:
        hash_key()


def _purge(context: Context, rules: ColumnRules) -> None:
    data = context.project.root / "data"
    record = data / "excluded" / f"{context.folder_name}.json"
    if not rules.options:
        record.unlink(missing_ok=True)
        return
    names = json.dumps([*map(sorted, rules), rules.fingerprint()]).encode()
    if record.exists() and record.read_bytes() == names:
        return
    for stage in STAGE_FOLDERS:
        if (folder := data / stage / context.folder_name).exists():
            shutil.rmtree(folder)
    context.project.folder("excluded")
    record.write_bytes(names)
