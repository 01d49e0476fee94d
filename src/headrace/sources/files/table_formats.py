"""Refusing Delta, Iceberg and Hudi tables, whose folders also hold removed rows that only their logs identify."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from headrace.errors import HeadraceError
from headrace.sources.files.partitions import folders_of


class _Format(NamedTuple):
    name: str
    log: str
    """The folder of its log, in the table's folder."""
    log_file: re.Pattern[str]
    library: str


_FORMATS = (
    _Format("a Delta", "_delta_log/", re.compile(r"\.(?:json|parquet)$"), "deltalake"),
    _Format("an Iceberg", "metadata/", re.compile(r"\.metadata\.json(?:\.gz)?$|^snap-.*\.avro$"), "pyiceberg"),
    _Format("a Hudi", ".hoodie/", re.compile(r"^hoodie\.properties$|\.(?:delta)?commit\b"), "hudi"),
)
LOG_FOLDERS = tuple(each.log for each in _FORMATS)
_TABLE_FILE_ENDS = (".parquet", ".orc", ".avro", ".metadata.json")


def require_no_table(paths: Iterable[str], files_in: Callable[[str], Iterable[str]]) -> None:
    """Refuse files that belong to a table. `files_in` gives the names in a folder, which may not exist."""
    seen: set[str] = set()
    for path in filter(_may_be_in_table, paths):
        for folder in folders_of(path):
            if folder in seen:
                break
            seen.add(folder)
            for format_ in _FORMATS:
                if any(map(format_.log_file.search, files_in(folder + format_.log))):
                    raise HeadraceError(
                        f"{folder} is {format_.name} table, whose files also hold rows that were removed or replaced.",
                        f"Export it as plain Parquet, or read it with the library {format_.library} in `Records`.",
                    )


def require_no_table_among(paths: Iterable[str], everything: Iterable[str]) -> None:
    """Like `require_no_table`, for an archive, where every path is known."""
    names: defaultdict[str, list[str]] = defaultdict(list)
    for folder, slash, name in (f"./{path}".rpartition("/") for path in everything):
        names[folder + slash].append(name)
    require_no_table((f"./{path}" for path in paths), lambda folder: names.get(folder, ()))


def _may_be_in_table(path: str) -> bool:
    """Whether the file has a table's suffix, or none, as Trino writes them."""
    return path.endswith(_TABLE_FILE_ENDS) or "." not in path.rpartition("/")[2]
