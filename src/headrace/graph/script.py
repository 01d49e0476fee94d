"""A project that Python or Luigi starts gets the settings, errors and exit status that `headrace run` would give.

Only those two processes are changed: `python etl_pipeline.py`, and Luigi's own command.
"""

import atexit
import os
import sys
from types import TracebackType

import luigi

from headrace.contracts.functions import located
from headrace.errors import UsageError
from headrace.settings import load_env
from headrace.system.process import entry_point
from headrace.system.project import ENTRY_POINT

_show_other_errors = sys.excepthook


def prepare_script() -> None:
    if "luigi.cmdline" in sys.modules:
        _fail_luigis_command_with_its_tasks()
    if script := entry_point():
        sys.excepthook = _show_mistake
        atexit.register(_fail_as_nothing_ran)
        load_env(script.resolve().parent)


def note_start() -> None:
    """Cancel the error for a script that ends without running anything."""
    atexit.unregister(_fail_as_nothing_ran)


def _fail_luigis_command_with_its_tasks() -> None:
    """Unless it is configured otherwise, it exits with 0 whatever has happened."""
    configuration = luigi.configuration.get_config()
    for fault in ("task_failed", "scheduling_error", "missing_data"):
        if not configuration.has_option("retcode", fault):
            configuration.set("retcode", fault, "1")


def _fail_as_nothing_ran() -> None:
    if not _is_interactive():
        sys.stdout.flush()
        print(f"Error: No pipeline ran. End {ENTRY_POINT} with headrace.main().", file=sys.stderr, flush=True)
        os._exit(2)  # by now, Python ignores a SystemExit


def _show_mistake(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    """A mistake in a declaration is raised on import, before `main` can catch it."""
    note_start()
    if not isinstance(error, UsageError):
        _show_other_errors(kind, error, trace)
        return
    print(f"Error: {located(error)}", file=sys.stderr)
    if not _is_interactive():
        sys.exit(2)


def _is_interactive() -> bool:
    return bool(sys.flags.interactive) or hasattr(sys, "ps1")
