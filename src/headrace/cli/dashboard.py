"""`headrace dashboard`."""

import click

from headrace.cli.workspace import Workspace


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), help="8082 by default, or a free one if that is taken.")
@click.pass_obj
def dashboard(workspace: Workspace, port: int | None) -> None:
    """Serve Luigi's view of this project's runs, on this machine only, until Ctrl-C.

    \b
    Example:
      headrace dashboard --port 8090
    """
    from headrace.graph.dashboard import serve

    serve(workspace.require_project(), port, lambda url: click.echo(f"Runs of this project now show at {url}"))
