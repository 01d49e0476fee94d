"""Folders such as `year=2031`, which Spark, Hive and pandas write in place of a column."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from headrace.contracts.names import distinct_headers
from headrace.contracts.streams import Values

_PARTITION = re.compile(r"([^=]+)=(?!=)(.*)", re.DOTALL)
_NULLS = ("", "__HIVE_DEFAULT_PARTITION__")


def is_partition(folder: str) -> bool:
    return bool(_PARTITION.fullmatch(folder))


def partition_values(path: str) -> Values:
    """The values of all the `name=value` folders in a file's path."""
    found = list(filter(None, map(_PARTITION.fullmatch, path.split("/")[:-1])))
    names = distinct_headers([_unescaped(each[1]) for each in found])
    return {name: None if each[2] in _NULLS else _unescaped(each[2]) for name, each in zip(names, found, strict=True)}


def folders_of(path: str) -> Iterator[str]:
    """The folders that hold a file or a folder, innermost first. Each ends in a slash."""
    end = len(path) - 1
    while (end := path.rfind("/", 0, end)) >= 0:
        yield path[: end + 1]


class Partitions:
    """Partition columns: the `name=value` folders below a `named` folder, and those that its own path ends in.

    `home` and the folders above it are never columns. All folders end in a slash.
    """

    def __init__(self, named: Iterable[str], home: str = "") -> None:
        self._named = set(named)
        self._home = home
        self._by_folder: dict[str, Values] = {}

    def values(self, path: str) -> Values:
        """A file's partition values. For a file outside the named folders, its own folder counts as named."""
        if "=" not in path:
            return {}
        folder = path[: path.rfind("/") + 1]
        if folder not in self._by_folder:
            top = min(self._named.intersection(folders_of(path)), default=folder)
            while is_partition(top[:-1].rpartition("/")[2]) and not self._home.startswith(top):
                top = next(folders_of(top), "")
            self._by_folder[folder] = partition_values(path[len(top) :])
        return self._by_folder[folder]


def _unescaped(text: str) -> str:
    """Decode percent escapes, except that of NUL, which PostgreSQL cannot store."""
    return unquote(text.replace("%00", "%2500"), errors="backslashreplace")
