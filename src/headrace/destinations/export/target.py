"""The exported file on disk: checking who wrote it and whether it was edited, and replacing it atomically."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from hashlib import file_digest
from pathlib import Path
from typing import IO

from xxhash import xxh3_128

from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger
from headrace.contracts.parts import digest
from headrace.destinations.base import Condition
from headrace.errors import HeadraceError
from headrace.system.durable_files import publish, sync


class Target:
    def __init__(self, path: str | os.PathLike[str], context: Context) -> None:
        root = context.project.root
        named = Path(os.path.normpath(root / Path(path).expanduser()))
        self.name = str(named.relative_to(root) if named.is_relative_to(root) else named)
        self.path = named.resolve()  # replace a symlink's target, not the link
        self._context = context

    def condition(self, ledger: Ledger) -> Condition:
        if not self.path.exists():
            return "missing"
        if not self.path.is_file():
            raise HeadraceError(f"{self.name} is there, and is not a file.", "Choose another path.")
        if ledger.owner:
            known = ledger.last_load.destination
            is_same = _signature(self.path) == known.get("signature") or _hash(self.path) == known.get("hash")
            return "intact" if is_same else "edited"
        if not self._context.options.adopt and not self._claim(_hash(self.path)).exists():
            self._context.guard(
                f"Headrace did not write the file {self.name}.",
                "Choose another path or, to let this pipeline overwrite it, run once with --adopt.",
            )
        return "edited"

    def replace(self, write: Callable[[IO[bytes], Path], None], ledger: Ledger) -> tuple[bool, dict[str, str]]:
        """Replace the file with the output of `write`. Returns whether it differs, and its hash and signature."""
        with self._scratch() as scratch:
            draft = scratch / "draft"
            with draft.open("w+b") as file:
                write(file, scratch)
            content = _hash(draft)
            is_different = not self.path.exists() or _hash(self.path) != content
            if self._context.options.dry_run:
                return is_different, {}
            if is_different:
                if not ledger.owner:
                    self._claim(content).touch()
                    sync(self._claim(content).parent)
                self._copy_permissions(draft)
                publish(draft, self.path)
        return is_different, {"hash": content, "signature": _signature(self.path)}

    def _claim(self, content: str) -> Path:
        """A marker that Headrace wrote this content here, in case the first run is killed before it has a ledger."""
        return self._context.project.folder("exports") / digest(self.name, content)

    def _copy_permissions(self, draft: Path) -> None:
        with suppress(FileNotFoundError, PermissionError):
            shutil.copymode(self.path, draft)
            status = self.path.stat()
            os.chown(draft, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        """A private folder beside the file, for an atomic rename. Its name is fixed, so a killed run's is removed."""
        place = self._context.project.folder("exports") if self._context.options.dry_run else self.path.parent
        scratch = place / f".headrace-{digest(self.path.name)}.tmp"
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            scratch.mkdir(mode=0o700, parents=True)
            yield scratch
        except OSError as error:
            raise HeadraceError(
                f"Cannot write {self.name}: {error.strerror or error}.",
                "Check that its folder may be written to, and has room.",
            ) from None
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _signature(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, xxh3_128).hexdigest()
