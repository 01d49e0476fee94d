"""Where a store keeps what it has fetched."""

import shutil
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from headrace.contracts.context import Context


class Downloads:
    """A private folder for one pipeline. Its lock is held, so whatever is found there was left by a killed run."""

    def __init__(self, context: Context) -> None:
        self._folder = context.project.folder("downloads") / context.folder_name
        self.remove()

    def path(self, name: str) -> Path:
        """Where to save the file that the store calls `name`, which may hold any character. Safe in threads."""
        self._folder.mkdir(exist_ok=True)
        return self._folder / xxh3_128_hexdigest(name.encode(errors="backslashreplace"))

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
