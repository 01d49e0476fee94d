"""Whether this process is Headrace's own. Any other, such as a notebook or a service, is left as it was found."""

import sys
from pathlib import Path

from headrace.system.project import ENTRY_POINT


def entry_point() -> Path | None:
    """The project's `etl_pipeline.py`, if Python was started on it."""
    main = sys.modules["__main__"]
    path = Path(getattr(main, "__file__", None) or "")
    return path if path.name == ENTRY_POINT and main.__name__ == "__main__" else None  # multiprocessing renames it


def is_own_process() -> bool:
    """Whether it is the `headrace` command, or a project's entry point."""
    path = Path(getattr(sys.modules["__main__"], "__file__", None) or "")
    return path.name in ("headrace", ENTRY_POINT) or path.parts[-2:] == ("headrace", "__main__.py")
