"""The command line. Each command imports what it needs when it runs, so that `--help` answers at once."""

import sys
from difflib import get_close_matches
from importlib import import_module
from inspect import CO_OPTIMIZED
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import click

from headrace.cli.workspace import Workspace
from headrace.errors import BusyError, HeadraceError, UsageError, nearest
from headrace.settings import redact

_NAMES = ["run", "load", "inspect", "split", "status", "rejects", "report", "sql", "db", "dashboard", "cron", "init"]


class _Commands(click.Group):
    """The command `name` is the function of that name in the module of that name."""

    def list_commands(self, context: click.Context) -> list[str]:
        return _NAMES

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name not in _NAMES:
            raise click.UsageError(f"There is no command {name!r}. {nearest(name, _NAMES)}", context)
        return getattr(import_module(f"{__name__}.{name}"), name)

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except HeadraceError as error:
            click.echo(f"Error: {redact(str(error))}", err=True)
            context.exit(2 if isinstance(error, UsageError) else 75 if isinstance(error, BusyError) else 1)
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            reason = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            click.echo(f"Error: {redact(reason)}", err=True)
            context.exit(1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="headrace", prog_name="headrace")
@click.pass_context
def command(context: click.Context) -> None:
    """Keep a PostgreSQL warehouse true to files, databases and websites.

    \b
    Example:
      headrace run
      headrace sql "SELECT count(*) FROM sales"
    """
    context.ensure_object(Workspace)


def main(arguments: list[str] | None = None) -> None:
    """Run the pipelines that the calling script defines or imports, and exit with the run's status.

    It takes the arguments of `headrace run`, or any other command: `python etl_pipeline.py status`.
    It does nothing in a module that is only being imported, as by `headrace` or `luigi`.
    """
    from headrace.graph.script import note_start

    arguments = sys.argv[1:] if arguments is None else arguments
    caller = sys._getframe(1)
    if caller.f_code.co_name == "<module>" and caller.f_globals.get("__name__") != "__main__":
        return
    workspace = Workspace(Path(caller.f_globals.get("__file__", "etl_pipeline.py")).resolve(), caller.f_globals)
    arguments = _with_command(arguments, workspace)
    note_start()
    _require_no_class_below(caller)
    command.main(arguments, prog_name="headrace", obj=workspace)


def _with_command(arguments: list[str], workspace: Workspace) -> list[str]:
    """The arguments, with `run` added if it was left out. A typo counts as the nearest pipeline or command."""
    first, pipelines = arguments[0] if arguments else "", workspace.names()
    if not first or "." in first or workspace.name_of(first) in pipelines:  # no command has a dot
        return ["run", *arguments]
    if first == "help":
        return [*arguments[1:], "--help"]
    meant = [] if first.startswith("-") else get_close_matches(first.lower(), [*pipelines, *_NAMES], n=1)
    is_command = first == "--version" or any(word not in pipelines for word in meant)
    return arguments if is_command else ["run", *arguments]


def _require_no_class_below(caller: FrameType) -> None:
    """Raise if a class is defined below the call of `main`, which never returns, so the class would be ignored."""
    if caller.f_code.co_name != "<module>":
        return
    for code in caller.f_code.co_consts:
        is_class = isinstance(code, CodeType) and not code.co_flags & CO_OPTIMIZED
        if is_class and code.co_firstlineno > caller.f_lineno:
            raise UsageError(
                f"The class {code.co_name} comes after headrace.main().", "Move that call to the end of the file."
            )
