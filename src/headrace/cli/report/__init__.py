"""`headrace report`."""

from pathlib import Path

import click

from headrace.cli.workspace import Workspace


@click.command()
@click.option(
    "--out",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    default="report.html",
    show_default=True,
    help="Where to write it.",
)
@click.pass_obj
def report(workspace: Workspace, out: Path) -> None:
    """Write one HTML page on freshness, history, columns, checks and rejects.

    It needs no network and no other file. It quotes a few rejected rows.

    \b
    Example:
      headrace report --out warehouse.html
    """
    from headrace.cli.report.page import render

    with workspace.surveyed() as (cursor, healths):
        page = render(cursor, healths, workspace)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(page, encoding="utf-8", errors="replace")
    click.echo(f"Wrote {out}")
