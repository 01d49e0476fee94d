"""`headrace status`."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from headrace.cli.terminal import aligned, print_block, printable
from headrace.cli.wording import ago, counted
from headrace.cli.workspace import Workspace

if TYPE_CHECKING:
    from headrace.engine.health import Health

_TABLE_ERRORS_SHOWN = 10


@click.command()
@click.argument("names", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")
@click.pass_obj
def status(workspace: Workspace, names: tuple[str, ...], as_json: bool) -> None:
    """Show whether each pipeline's data is fresh and right.

    A pipeline that is named lists all its tables. Otherwise only those show
    that are held or have left the source.

    Exits with 1 when one is failing, or is past its `stale_after`.

    \b
    Example:
      headrace status
      headrace status app.customer --json
    """
    with workspace.surveyed() as (_, healths):
        healths = [workspace.health_of(name, healths) for name in dict.fromkeys(names)] or healths
        exit_status = int(any(health.needs_attention for health in healths))
    if as_json:
        document = {"status": exit_status, "pipelines": [_as_json(health) for health in healths]}
        click.echo(json.dumps(document, indent=2, default=datetime.isoformat))
    elif healths:
        _print(healths, in_full=bool(names))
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
        "destination": health.destination,
        "rows": health.rows,
        "rejects": health.rejected,
        "older_parts": health.older_parts,
        "error": health.problem,
        "way_on": health.way_on,
        "notes": health.notes,
        "tables": [_as_json(table) for table in health.tables],
    }


def _print(healths: Sequence["Health"], *, in_full: bool) -> None:
    rows = [["pipeline", "state", "last good run", "last change", "rows", "rejects"]]
    for health in healths:
        others = [each for each in health.in_source if in_full and each.state != "held"]
        rows += map(_cells, [health, *others, *health.left, *health.held])
    click.echo("\n".join(aligned(rows)))
    notes = [f"{health.name}: {note}" for health in healths for note in health.notes]
    if any(each.state == "left" for health in healths for each in (health, *health.tables)):
        notes.append("A table that has left the source keeps its last rows, and shows here until you drop it.")
    if notes:
        click.echo(printable("\n".join(["", *notes])))
    for health in healths:
        _print_problems(health, in_full=in_full)


def _cells(health: "Health") -> list[str]:
    kind = "load" if health.owner.adhoc else counted(len(health.in_source), "table") if health.tables else ""
    return [
        f"{health.name} ({kind})" if kind else health.name,
        "left the source" if health.state == "left" else health.state,
        ago(health.last_success),
        ago(health.last_change),
        "-" if health.rows is None else f"{health.rows:,}",
        f"{health.rejected:,}",
    ]


def _print_problems(health: "Health", *, in_full: bool) -> None:
    shown = health.held if in_full else health.held[:_TABLE_ERRORS_SHOWN]
    for each in (health, *shown):
        if problem := each.own_problem:
            print_block(f"\n{each.name}", [problem, each.way_on])
    if others := len(health.held) - len(shown):
        click.echo(f"\n`headrace status {health.name}` says why for {counted(others, 'more table')}.")
