"""`headrace rejects`."""

import sys

import click

from headrace.cli.terminal import printable
from headrace.cli.wording import counted, shortened, values_of
from headrace.cli.workspace import Workspace

_ROWS_ON_A_TERMINAL = 20


@click.command()
@click.argument("name")
@click.pass_obj
def rejects(workspace: Workspace, name: str) -> None:
    """Show the rows that a pipeline has set aside, and why.

    NAME may also be one table of a pipeline, such as app.customer, or a table
    that `headrace load` filled. When piped, all the rows print as CSV, and the
    counts go to standard error.

    \b
    Example:
      headrace rejects products
      headrace rejects products > rejects.csv
    """
    from headrace.cli.rows import print_query
    from headrace.warehouse.overview import all_rejects_query, reject_samples

    piped = not sys.stdout.isatty()
    with workspace.surveyed() as (cursor, healths):
        health = workspace.health_of(name, healths)
        click.echo(printable(f"{health.name}: {counted(health.rejected, 'rejected row')}"), err=piped)
        for reason, count in health.rejects.most_common():
            click.echo(printable(f"{count:>9,}  {reason}"), err=piped)
        if piped:
            print_query(cursor, all_rejects_query(cursor, health.ledgers, with_table=health.has_tables))
            return
        for reject in reject_samples(cursor, health.ledgers, _ROWS_ON_A_TERMINAL):
            place = click.style(printable(reject.place), bold=True)
            click.echo(f"\n{place}: " + printable(f"{reject.reason}\n  {shortened(values_of(reject.original), 400)}"))
    if health.rejected > _ROWS_ON_A_TERMINAL:
        click.echo(f"\n{_ROWS_ON_A_TERMINAL} are shown: pipe the command to get all.")
