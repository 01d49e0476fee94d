"""The places that hold files."""

import re
from collections.abc import Sequence
from pathlib import Path

from headrace.contracts.context import Context
from headrace.errors import UsageError
from headrace.sources.files.stores.base import Store
from headrace.sources.files.stores.local import LocalStore, is_pattern


def absolute(place: str) -> str:
    """A URL unchanged, or a path made absolute from the working folder. A folder gets a trailing slash."""
    if scheme_of(place):
        return place
    path = Path(place).expanduser().absolute()
    return f"{path}/" if path.is_dir() else str(path)


def scheme_of(path: str) -> str:
    """The URL's scheme, or "" for a local path."""
    found = re.match(r"([A-Za-z][A-Za-z0-9+]*)://", path)
    return found[1].lower() if found else ""


def names_many(paths: Sequence[str]) -> bool:
    """Whether `paths` name a changing set of files, rather than a single file."""
    if len(paths) != 1:
        return bool(paths)
    path = paths[0]
    return (scheme_of(path) == "s3" and "/" not in path[5:]) or (
        not scheme_of(path).startswith("http") and is_pattern(path)
    )


def open_store(paths: Sequence[str], context: Context) -> Store:
    scheme = max(map(scheme_of, paths))
    if not scheme:
        return LocalStore(paths, context.project.root, relative=not context.owner.adhoc)
    if len(paths) > 1:
        raise UsageError("A URL cannot be one of several files.", "Load each on its own, with --mode append.")
    if scheme == "s3":
        from headrace.sources.files.stores.s3 import S3Store

        return S3Store(paths[0], context)
    if scheme in ("http", "https"):
        from headrace.sources.files.stores.http import HttpStore

        return HttpStore(paths[0], context)
    raise UsageError(f"Files cannot read from {scheme}://.", "Give it a path, or an http, https or s3 URL.")
