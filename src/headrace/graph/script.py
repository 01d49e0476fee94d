"""`python etl_pipeline.py` runs the user's lines before `main`. This gives them what `headrace run` would."""

import atexit
import sys
from pathlib import Path
from types import TracebackType

from headrace.basics.errors import UsageError
from headrace.basics.functions import located
from headrace.basics.project import ENTRY_POINT
from headrace.basics.settings import load_env

_show_other_errors = sys.excepthook


def prepare_script() -> None:
    sys.excepthook = _show_mistake
    main = sys.modules["__main__"]
    path = Path(getattr(main, "__file__", ""))
    if path.name == ENTRY_POINT and main.__name__ == "__main__":  # multiprocessing imports it under another name
        atexit.register(_tell_that_nothing_ran)
        load_env(path.resolve().parent)


def note_start() -> None:
    """The script has handed over to Headrace, or to Luigi."""
    atexit.unregister(_tell_that_nothing_ran)


def _tell_that_nothing_ran() -> None:
    print(f"No pipeline ran. End {ENTRY_POINT} with headrace.main(), or use `headrace run`.", file=sys.stderr)


def _show_mistake(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    """A mistake in a declaration is raised on import, before `main` can catch it."""
    note_start()
    if not isinstance(error, UsageError):
        _show_other_errors(kind, error, trace)
        return
    print(f"Error: {located(error)}", file=sys.stderr)
    if not sys.flags.interactive and not hasattr(sys, "ps1"):
        sys.exit(2)
