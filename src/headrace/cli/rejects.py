"""`headrace rejects`."""

import sys

import click

from headrace.cli.terminal import printable
from headrace.cli.wording import counted, shortened, values_of
from headrace.cli.workspace import Workspace
from headrace.errors import UsageError, nearest

_ROWS_ON_A_TERMINAL = 20


@click.command()
@click.argument("name")
@click.pass_obj
def rejects(workspace: Workspace, name: str) -> None:
    """Show the rows that a pipeline has set aside, and why.

    NAME may also be a table that `headrace load` filled. When piped, all the
    rows print as CSV, and the counts go to standard error.

    \b
    Example:
      headrace rejects products
      headrace rejects products > rejects.csv
    """
    from headrace.cli.rows import print_query
    from headrace.warehouse.overview import all_rejects_query, reject_samples

    piped = not sys.stdout.isatty()
    with workspace.surveyed() as (cursor, healths):
        name = workspace.name_of(name)
        health = next((each for each in healths if each.name == name), None)
        if health is None:
            raise UsageError(f"There is no pipeline {name!r}.", nearest(name, (each.name for each in healths)))
        click.echo(printable(f"{name}: {counted(health.rejected, 'rejected row')}"), err=piped)
        for reason, count in health.rejects.items():
            click.echo(printable(f"{count:>9,}  {reason}"), err=piped)
        ledger = health.ledger.id if health.ledger else 0
        if piped:
            print_query(cursor, all_rejects_query(cursor, ledger))
            return
        for part, line, reason, original in reject_samples(cursor, ledger, _ROWS_ON_A_TERMINAL):
            place = click.style(printable(f"{part}, line {line}" if line else part), bold=True)
            click.echo(f"\n{place}: " + printable(f"{reason}\n  {shortened(values_of(original), 400)}"))
    if health.rejected > _ROWS_ON_A_TERMINAL:
        click.echo(f"\n{_ROWS_ON_A_TERMINAL} are shown: pipe the command to get all.")
