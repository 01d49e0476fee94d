"""A project that Python or Luigi starts gets the settings, errors and exit status that `headrace run` would give."""

import atexit
import os
import sys
from pathlib import Path
from types import TracebackType

import luigi

from headrace.contracts.functions import located
from headrace.errors import UsageError
from headrace.graph.discovery import named_in
from headrace.settings import load_env
from headrace.system.project import ENTRY_POINT

_show_other_errors = sys.excepthook


def prepare_script() -> None:
    sys.excepthook = _show_mistake
    _fail_luigis_command_with_its_tasks()
    if script := _script():
        atexit.register(_fail_as_nothing_ran, script)
        if script.name == ENTRY_POINT:
            load_env(script.resolve().parent)


def note_start() -> None:
    """The script has handed over to Headrace, or to Luigi."""
    atexit.unregister(_fail_as_nothing_ran)


def _script() -> Path | None:
    main = sys.modules["__main__"]
    is_run = hasattr(main, "__file__") and main.__name__ == "__main__"  # multiprocessing imports it under another name
    return Path(str(main.__file__)) if is_run else None


def _fail_luigis_command_with_its_tasks() -> None:
    """Unless it is configured otherwise, it exits with 0 whatever has happened."""
    configuration = luigi.configuration.get_config()
    for fault in ("task_failed", "scheduling_error", "missing_data"):
        if not configuration.has_option("retcode", fault):
            configuration.set("retcode", fault, "1")


def _fail_as_nothing_ran(script: Path) -> None:
    """Any other script that only imports pipelines may have other uses for them."""
    defines_one = any(each.__module__ == "__main__" for each in named_in(vars(sys.modules["__main__"])))
    if (defines_one or script.name == ENTRY_POINT) and not _is_interactive():
        sys.stdout.flush()
        print(f"Error: No pipeline ran. End {script.name} with headrace.main().", file=sys.stderr, flush=True)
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
