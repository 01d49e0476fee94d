"""`headrace run`."""

import gc
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, NoReturn

import click

from headrace.cli.workspace import Workspace
from headrace.errors import HeadraceError

if TYPE_CHECKING:
    from headrace.graph.pipeline import Pipeline

_RUN_OPTIONS = [
    click.option("--force", is_flag=True, help="Read every part again, changed or not."),
    click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing."),
    click.option("--allow-shrink", is_flag=True, help="Let this run remove many rows, or a column."),
    click.option("--adopt", is_flag=True, help="Take over a table that something else filled."),
    click.option("--json", "as_json", is_flag=True, help="Print the outcome as JSON."),
]


def run_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """The options of every command that runs pipelines. They are the keywords of `run_and_exit`."""
    for option in reversed(_RUN_OPTIONS):
        function = option(function)
    return function


@click.command(epilog="For the other commands, see `headrace --help` or `./run_pipeline.sh help`.")
@click.argument("names", nargs=-1)
@run_options
@click.option("--workers", type=click.IntRange(min=1), help="How many pipelines run at once. 4, by default.")
@click.pass_obj
def run(workspace: Workspace, /, names: tuple[str, ...], **options: Any) -> None:
    """Run the pipelines that are due, or the named ones now.

    With a table's name, such as app.customer, its pipeline runs, and --force,
    --allow-shrink and --adopt apply to that table alone.

    \b
    Exit status: 0 all is up to date, 1 a pipeline failed, 2 wrong usage
    or settings, 75 another run holds a pipeline.

    \b
    Example:
      headrace run
      headrace run sales --dry-run
    """
    workspace.require_project()
    pipelines, tables = workspace.select(names)
    if tables:
        with workspace.surveyed() as (_, healths):
            for health in (each for each in healths if each.tables):  # before its first run, any name may be right
                for table in tables.get(health.name, ()):
                    workspace.health_of(f"{health.name}.{table}", healths)
    run_and_exit(workspace, pipelines, named=bool(names), tables=tables, **options)


def run_and_exit(
    workspace: Workspace,
    pipelines: Sequence[type["Pipeline"]],
    *,
    named: bool,
    as_json: bool,
    tables: Mapping[str, tuple[str, ...]] | None = None,
    workers: int | None = None,
    **flags: Any,
) -> NoReturn:
    from headrace.cli.alerts import send_alerts
    from headrace.cli.heartbeat import ping
    from headrace.cli.summary import exit_status, print_json, print_summary
    from headrace.contracts.context import Options
    from headrace.graph.runner import run_pipelines
    from headrace.warehouse.access import require_valid_settings

    gc.set_threshold(100_000)  # a run makes many objects and few cycles
    project, options, started = workspace.project, Options(**flags), time.time()
    require_valid_settings()
    workspace.print_warehouse()
    _warn_of_a_misspelt_warehouse()
    outcomes = run_pipelines(pipelines, project, options, named=named, tables=tables, workers=workers, then_exit=True)
    if as_json:
        print_json(outcomes)
    else:
        print_summary(outcomes, {f"{name}.{table}" for name, its in (tables or {}).items() for table in its})
    status = exit_status(outcomes)
    if not options.dry_run and not pipelines[0].adhoc:
        with _only_warning():
            send_alerts(project, workspace.specs(), outcomes, started)
        if status == 0:
            with _only_warning():
                ping()
    gc.freeze()  # skips a last garbage collection at exit
    raise click.exceptions.Exit(status)


def _warn_of_a_misspelt_warehouse() -> None:
    """Warn of a near miss of WAREHOUSE_URL, which would silently load into the embedded warehouse."""
    from headrace.warehouse.access import is_embedded

    names = {name.upper(): name for name, value in os.environ.items() if value.strip()}
    if is_embedded() and (close := get_close_matches("WAREHOUSE_URL", names, n=1, cutoff=0.9)):
        click.echo(
            f"Warning: {names[close[0]]} is set, but WAREHOUSE_URL is not, so the embedded warehouse is used.", err=True
        )


@contextmanager
def _only_warning() -> Iterator[None]:
    """Turn errors into warnings, since the exit status is only about the data."""
    try:
        yield
    except (HeadraceError, OSError) as error:
        click.echo(f"Warning: {error}", err=True)
