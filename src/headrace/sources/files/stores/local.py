"""Files on this machine."""

import glob
import os
import stat
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from headrace.contracts.parts import Part
from headrace.contracts.streams import Values
from headrace.errors import HeadraceError
from headrace.sources.files.data_files import is_data, is_data_folder, is_marker
from headrace.sources.files.partitions import Partitions, is_partition
from headrace.sources.files.stores.base import Missed, Store
from headrace.sources.files.table_formats import require_no_table


def is_pattern(path: str) -> bool:
    """Whether the path is a glob or a folder. Only `*` and `?` are wildcards, since real names often have brackets."""
    return "*" in path or "?" in path or path.endswith("/")


class LocalStore(Store):
    """Local files. With `relative`, those under `root` have relative names, so moving the project reloads nothing.

    A path that ends in a slash stands for the folder's files, and all those below its `name=value` folders.
    """

    def __init__(self, paths: Sequence[str], root: Path, *, relative: bool = True) -> None:
        paths = [path for path in paths if not is_marker(path)] or paths  # a shell may have expanded `out/*`
        full = {
            path: os.path.normpath(root / Path(path).expanduser() / ("*" if path.endswith("/") else ""))
            for path in paths
        }
        self._paths = {full[path]: is_pattern(path) for path in paths}
        self._folders = {full[path] for path in paths if path.endswith("/")}
        self._home = root if relative else Path.cwd()
        self._root = str(root).rstrip("/") + "/" if relative else ""
        more = f" and {len(self._paths) - 1:,} more" if len(self._paths) > 1 else ""
        self.location = self._name(next(iter(self._paths))) + more

    def stamp(self) -> str:
        if not all(hint for _, _, hint in self._listed.values()):
            return ""
        return xxh3_128_hexdigest("\0".join(name + file[2] for name, file in sorted(self._listed.items())).encode())

    def hints(self, known: Mapping[str, Part]) -> dict[str, str]:
        """A file that was only just written gets a unique hint, which matches no later one but serves
        `is_same_file`.
        """
        now = time.time_ns()
        return {name: hint or f"{signature}~{now}" for name, (_, signature, hint) in self._listed.items()}

    def fetch(self, name: str) -> Path:
        return Path(self._listed[name][0])

    def values(self, name: str) -> Values:
        return self._partitions.values(name if name.startswith("/") else _text(self._root) + name)

    def missed(self) -> Missed | None:
        for given in (given for given, files in self._found.items() if not files and self._paths[given]):
            folder, pattern = self._split(given)
            if given in self._folders:
                if any(path for entry in _glob(folder, pattern) for path in _files_below(folder + entry)):
                    return Missed(self._name(given[:-1]) or "./", self._name(given + "*"))
            elif "/" not in pattern:
                below = (path for path in _glob(folder, f"*=*/**/{pattern}") if is_data(path, pattern))
                if any(Path(folder, path).is_file() for path in below):
                    return Missed(self._name(given), self._name(f"{folder}**/{pattern}"))
        return None

    def require_plain_files(self) -> None:
        if len(self._paths) > 1 or any(self._paths.values()):
            empty = [given for given in self._folders if not self._found[given]]  # Iceberg's files are further down
            require_no_table([*(path for path, _, _ in self._listed.values()), *empty], _names_in)

    def has_changed(self, name: str) -> bool:
        path, signature, _ = self._listed[name]
        return _signature(os.stat(path)) != signature  # noqa: PTH116

    def has_unlisted(self, name: str) -> bool:
        inode = _inode(Path(self._root, name))
        return inode is not None and inode not in self._inodes  # the old path may be just a link to a listed file

    def is_same_file(self, name: str, earlier_hint: str) -> bool:
        """Compare the size and the mtime, which a rename keeps."""
        _, signature, _ = self._listed[name]
        return signature.rpartition(":")[0] == earlier_hint.rpartition(":")[0]

    @cached_property
    def _inodes(self) -> set[tuple[int, int] | None]:
        return {_inode(Path(path)) for path, _, _ in self._listed.values()}

    @cached_property
    def _partitions(self) -> Partitions:
        named = (
            self._split(given)[0] if many else given[: given.rfind("/") + 1] for given, many in self._paths.items()
        )
        return Partitions(map(_text, named), _text(f"{self._home}/"))

    @cached_property
    def _listed(self) -> dict[str, tuple[str, str, str]]:
        """By name, each file's path, signature and hint."""
        listed = {}
        for files in self._found.values():
            listed.update(files)
        return listed

    @cached_property
    def _found(self) -> dict[str, dict[str, tuple[str, str, str]]]:
        """The files of each path that was given."""
        found: dict[str, dict[str, tuple[str, str, str]]] = {}
        now = time.time_ns()
        for given, is_many in self._paths.items():
            listed = found[given] = {}
            for path in self._matches(given) if is_many else [self._single(given)]:
                try:
                    status = os.stat(path)  # noqa: PTH116 - a Path for each of 10,000 files would double an idle run
                except FileNotFoundError:
                    continue
                if stat.S_ISREG(status.st_mode):
                    signature, changed = _signature(status), status.st_ctime_ns
                    # A write within the same tick of the file system's clock would leave the times as they are.
                    tick = 20_000_000 if changed % 1_000_000_000 else 2_000_000_000
                    listed[self._name(path)] = (path, signature, "" if -tick < now - changed < tick else signature)
        return found

    def _single(self, given: str) -> str:
        path, name = Path(given), self._name(given)
        if path.is_dir():
            raise HeadraceError(f"{name} is a folder.", f"Write {name}/, or name its files, as with {name}/*.csv.")
        if not path.exists():
            raise HeadraceError(f"There is no file {given}.", "Put it there, or fix the path.")
        if not path.is_file():
            raise HeadraceError(
                f"{name} is a pipe or a device, which cannot be read twice.", "Save it to a file first."
            )
        return given

    def _split(self, given: str) -> tuple[str, str]:
        """The folder before the first wildcard, with its slash, and the rest."""
        pieces = Path(given).parts
        in_root = len(Path(self._root).parts) if self._root and given.startswith(self._root) else 1
        fixed = next(count for count, piece in enumerate(pieces) if count >= in_root and is_pattern(piece))
        return str(Path(*pieces[:fixed])).rstrip("/") + "/", "/".join(pieces[fixed:])

    def _matches(self, given: str) -> list[str]:
        folder, pattern = self._split(given)
        try:
            os.scandir(folder).close()  # glob would take an unreadable folder for an empty one
        except OSError as error:
            raise _unlistable(error) from None
        paths = [folder + path for path in _glob(folder, pattern) if is_data(path, pattern)]
        if given in self._folders:
            partitions = [path for path in paths if "=" in path and is_partition(path.rpartition("/")[2])]
            paths += [path for partition in partitions for path in _files_below(partition)]
        return paths

    def _name(self, path: str) -> str:
        return _text(path.removeprefix(self._root))


def _text(path: str) -> str:
    return path if path.isascii() else os.fsencode(path).decode(errors="backslashreplace")


def _glob(folder: str, pattern: str) -> Iterator[str]:
    pattern = pattern.replace("[", "[[]")
    stem, dot, suffix = pattern.rpartition(".")
    if dot and suffix.isalnum():  # Windows saves ORDERS.CSV
        pattern = stem + dot + "".join(f"[{letter.lower()}{letter.upper()}]" for letter in suffix)
    return glob.iglob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207


def _files_below(top: str) -> Iterator[str]:
    """The data files at any depth. An unreadable partition is an error, or its rows would be silently missing."""

    def refuse(error: OSError) -> None:
        if isinstance(error, PermissionError) and is_partition(Path(top).name):
            raise _unlistable(error)

    if is_data_folder(top.rpartition("/")[2]):
        for folder, folders, names in os.walk(top, onerror=refuse, followlinks=True):
            folders[:] = filter(is_data_folder, folders)
            yield from (f"{folder}/{name}" for name in names if is_data(name))


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208
    except OSError:
        return []


def _unlistable(error: OSError) -> HeadraceError:
    return HeadraceError(
        f"Cannot list the folder {Path(error.filename)}: {error.strerror}.", "Create it, or fix the path."
    )


def _inode(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _signature(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
