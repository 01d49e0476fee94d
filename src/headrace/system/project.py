"""A project's root and its data folders."""

import os
from dataclasses import dataclass
from pathlib import Path

ENTRY_POINT = "etl_pipeline.py"


@dataclass(frozen=True)
class Project:
    """A folder with an `etl_pipeline.py`, or the user's own folder for work outside any project."""

    root: Path

    @classmethod
    def above(cls, start: Path) -> "Project | None":
        """The nearest project at or above `start`."""
        start = start.resolve()
        return next((cls(folder) for folder in (start, *start.parents) if (folder / ENTRY_POINT).is_file()), None)

    @classmethod
    def of_user(cls) -> "Project":
        return cls(Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "headrace")

    def folder(self, kind: str, *below: str) -> Path:
        """`data/<kind>/...`, made on demand and readable by its owner alone."""
        top = self.root / "data" / kind
        top.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = top.joinpath(*below)
        path.mkdir(parents=True, exist_ok=True)
        return path
