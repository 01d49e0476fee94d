"""Files on this machine."""

import glob
import os
import stat
import time
from collections.abc import Mapping
from pathlib import Path

from headrace.basics.errors import HeadraceError, TransientError
from headrace.basics.parts import Part
from headrace.sources.files.stores.base import Store

# What editors and downloads leave beside a file while they work on it.
_UNFINISHED_STARTS = (".", "~$")
_UNFINISHED_ENDS = (".tmp", ".part", ".partial", ".crdownload", ".filepart", "~")


def is_pattern(path: str) -> bool:
    """Only `*` and `?` are wildcards, since brackets are common in real names."""
    return "*" in path or "?" in path or path.endswith("/")


class LocalStore(Store):
    """With `relative`, files under `root` are named from there, so that moving the project reloads nothing."""

    def __init__(self, path: str, root: Path, *, relative: bool = True) -> None:
        self._many = is_pattern(path)
        self._path = os.path.normpath(root / Path(path).expanduser() / ("*" if path.endswith("/") else ""))
        self._root = str(root).rstrip("/") + "/" if relative else ""
        self._listed: dict[str, tuple[str, str]] = {}
        self.location = self._name(self._path)

    def hints(self, known: Mapping[str, Part]) -> dict[str, str]:
        hints = {}
        now = time.time_ns()
        for path in self._matches() if self._many else [self._single()]:
            try:
                status = os.stat(path)  # noqa: PTH116 - a Path for each of 10,000 files would double an idle run
            except FileNotFoundError:
                continue
            if stat.S_ISREG(status.st_mode):
                name, signature = self._name(path), _signature(status)
                self._listed[name] = (path, signature)
                # A write within the same tick of the file system's clock would leave the times as they are.
                tick = 2_000_000_000 if status.st_ctime_ns % 1_000_000_000 == 0 else 20_000_000
                hints[name] = "" if abs(now - status.st_ctime_ns) < tick else signature
        return hints

    def fetch(self, name: str) -> Path:
        return Path(self._listed[name][0])

    def verify(self, name: str) -> None:
        path, signature = self._listed[name]
        if _signature(Path(path).stat()) != signature:
            raise TransientError("it changed while it was being read.", "A later run will load it, once it is written.")

    def _single(self) -> str:
        path = Path(self._path)
        if path.is_dir():
            raise HeadraceError(f"{self.location} is a folder.", f"Name its files, as with {self.location}/*.csv.")
        if not path.is_file():
            raise HeadraceError(f"There is no file {self._path}.", "Put it there, or mend the path.")
        return self._path

    def _matches(self) -> list[str]:
        pieces = Path(self._path).parts
        in_root = len(Path(self._root).parts) if self._root and self._path.startswith(self._root) else 0
        fixed = next(count for count, piece in enumerate(pieces) if count >= in_root and is_pattern(piece))
        folder = Path(*pieces[:fixed])
        try:
            os.scandir(folder).close()  # glob would take an unreadable folder for an empty one
        except OSError as error:
            raise HeadraceError(
                f"Cannot list the folder {folder}: {error.strerror}.", "Create it, or mend the path."
            ) from None
        pattern = "/".join(pieces[fixed:]).replace("[", "[[]")
        stem, dot, suffix = pattern.rpartition(".")
        if dot and suffix.isalnum():  # Windows saves ORDERS.CSV
            pattern = stem + dot + "".join(f"[{letter.lower()}{letter.upper()}]" for letter in suffix)
        prefix = str(folder).rstrip("/") + "/"
        found = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
        asked_for = tuple(end for end in _UNFINISHED_ENDS if not self._path.endswith(end))
        return [
            prefix + path
            for path in found
            if not path.endswith(asked_for) and not path.rpartition("/")[2].startswith(_UNFINISHED_STARTS)
        ]

    def _name(self, path: str) -> str:
        name = path.removeprefix(self._root)
        return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


def _signature(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
