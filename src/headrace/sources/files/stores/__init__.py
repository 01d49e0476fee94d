"""The places that hold files."""

from headrace.sources.files.stores.base import Store
from headrace.sources.files.stores.local import LocalStore, is_pattern
from headrace.warehouse.context import Context


def names_many(path: str) -> bool:
    """Whether `path` stands for a set of files that comes and goes, and not for one."""
    return (path.startswith("s3://") and "/" not in path[5:]) or is_pattern(path)


def open_store(path: str, context: Context) -> Store:
    if path.startswith("s3://"):
        from headrace.sources.files.stores.s3 import S3Store

        return S3Store(path, context)
    return LocalStore(path, context.project.root, relative=not context.owner.adhoc)
