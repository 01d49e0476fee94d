"""The places that hold files."""

from headrace.sources.files.stores.base import Store
from headrace.sources.files.stores.local import LocalStore, is_pattern
from headrace.warehouse.context import Context


def names_many(path: str) -> bool:
    """Whether `path` stands for a set of files that comes and goes, and not for one."""
    return is_pattern(path)


def open_store(path: str, context: Context) -> Store:
    return LocalStore(path, context.project.root, relative=not context.owner.adhoc)
