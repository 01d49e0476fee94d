"""Where a store keeps what it has fetched."""

import shutil
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from headrace.contracts.context import Context


class Downloads:
    """A pipeline's private download folder. The pipeline's lock is held, so any file there is a killed run's."""

    def __init__(self, context: Context) -> None:
        self._folder = context.project.folder("downloads") / context.folder_name
        self.remove()

    def path(self, name: str) -> Path:
        """Where to save the file that the store calls `name`, which may hold any character. Thread-safe."""
        self._folder.mkdir(exist_ok=True)
        return self._folder / xxh3_128_hexdigest(name.encode(errors="backslashreplace"))

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
