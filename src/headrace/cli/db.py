"""`headrace db`."""

import click

from headrace.cli.workspace import Workspace


@click.group()
def db() -> None:
    """Reach or stop the embedded warehouse.

    \b
    Example:
      psql "$(headrace db url)"
    """


@db.command()
@click.pass_obj
def url(workspace: Workspace) -> None:
    """Print the warehouse's URL, without any password. The embedded one is started.

    \b
    Example:
      pg_dump "$(headrace db url)" > backup.sql
    """
    from headrace.warehouse.access import warehouse_address

    click.echo(warehouse_address(workspace.project).public_url())


@db.command()
@click.pass_obj
def stop(workspace: Workspace) -> None:
    """Stop the embedded warehouse. The next command that needs it starts it again.

    \b
    Example:
      headrace db stop
    """
    from headrace.warehouse.embedded import Embedded

    click.echo("Stopped." if Embedded(workspace.project).stop() else "It was not running.")
