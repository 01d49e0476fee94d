"""The command line. Each command imports what it needs when it runs, so that `--help` answers at once."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import click

from headrace import __version__
from headrace.basics.errors import BusyError, HeadraceError, UsageError, nearest
from headrace.basics.settings import redact
from headrace.cli.workspace import Workspace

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
            click.echo(f"Error: {redact(str(error))}", err=True)
            context.exit(1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="headrace")
@click.pass_context
def command(context: click.Context) -> None:
    """Keep a PostgreSQL warehouse true to files, databases and websites.

    \b
    Example:
      headrace run
      headrace sql "SELECT count(*) FROM sales"
    """
    context.ensure_object(Workspace)


def main(arguments: list[str] | None = None) -> NoReturn:
    """Run the pipelines that the calling script defines or imports, and exit with the run's status.

    It takes the arguments of `headrace run`, or any other command: `python etl_pipeline.py status`.
    """
    arguments = sys.argv[1:] if arguments is None else arguments
    caller = sys._getframe(1).f_globals
    workspace = Workspace(Path(caller.get("__file__", "etl_pipeline.py")).resolve(), caller)
    first = arguments[0] if arguments else ""
    is_command = first == "--version" or (first in _NAMES and first not in workspace.names())
    command.main(arguments if is_command else ["run", *arguments], prog_name="headrace", obj=workspace)
