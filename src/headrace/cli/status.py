"""`headrace status`."""

import json
from collections.abc import Sequence
from datetime import datetime
from textwrap import indent
from typing import TYPE_CHECKING, Any

import click

from headrace.cli.terminal import print_aligned, printable
from headrace.cli.wording import ago
from headrace.cli.workspace import Workspace

if TYPE_CHECKING:
    from headrace.engine.health import Health


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")
@click.pass_obj
def status(workspace: Workspace, as_json: bool) -> None:
    """Show whether each pipeline's data is fresh and right.

    Exits with 1 when one is failing, or is past its `stale_after`.

    \b
    Example:
      headrace status
      headrace status --json
    """
    with workspace.surveyed() as (_, healths):
        exit_status = int(any(health.needs_attention for health in healths))
    if as_json:
        document = {"status": exit_status, "pipelines": [_as_json(health) for health in healths]}
        click.echo(json.dumps(document, indent=2, default=datetime.isoformat))
    elif healths:
        _print(healths)
    else:
        click.echo("Nothing has been loaded yet.")
    raise click.exceptions.Exit(exit_status)


def _as_json(health: "Health") -> dict[str, Any]:
    return {
        "pipeline": health.name,
        "adhoc": health.owner.adhoc,
        "state": health.state,
        "stale": health.stale,
        "last_success": health.last_success,
        "last_change": health.last_change,
        "next_due": health.next_due,
        "destination": health.ledger and health.ledger.destination,
        "rows": health.rows,
        "rejects": health.rejected,
        "older_parts": health.older_parts,
        "error": health.problem,
        "way_on": health.way_on,
        "notes": health.notes,
    }


def _print(healths: Sequence["Health"]) -> None:
    rows = [
        [
            f"{health.name} (load)" if health.owner.adhoc else health.name,
            health.state,
            ago(health.last_success),
            ago(health.last_change),
            "-" if health.rows is None else f"{health.rows:,}",
            f"{health.rejected:,}",
        ]
        for health in healths
    ]
    print_aligned([["pipeline", "state", "last good run", "last change", "rows", "rejects"], *rows])
    if notes := [f"{health.name}: {note}" for health in healths for note in health.notes]:
        click.echo(printable("\n".join(["", *notes])))
    for health in healths:
        if health.problem:
            click.echo(printable(f"\n{health.name}:\n" + indent(f"{health.problem}\n{health.way_on}".strip(), "  ")))
