"""What a run prints when it ends."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from textwrap import indent

import click

from headrace.basics.outcome import Outcome
from headrace.cli.wording import values_of

_COLOURS = {
    "loaded": "green",
    "ok": "green",
    "failed": "red",
    "locked": "yellow",
    "skipped": "yellow",
    "stale": "yellow",
}
_REASONS_SHOWN = 5


def exit_status(outcomes: Sequence[Outcome]) -> int:
    states = {outcome.state for outcome in outcomes}
    return 1 if states & {"failed", "skipped"} else 75 if "locked" in states else 0


def print_json(outcomes: Sequence[Outcome]) -> None:
    click.echo(
        json.dumps({"status": exit_status(outcomes), "pipelines": [asdict(each) for each in outcomes]}, indent=2)
    )


def print_summary(outcomes: Sequence[Outcome]) -> None:
    """Errors and notes first, so that the run ends with one line for each pipeline."""
    for outcome in outcomes:
        if details := list(_details(outcome)):
            heading = f"{outcome.pipeline}, in a dry run" if outcome.dry_run else outcome.pipeline
            click.echo(printable(f"{heading}:\n" + indent("\n".join(details), "  ")))
        if outcome.error:
            lines = [outcome.error, *outcome.guards, f"{outcome.way_on} {outcome.effect}".strip()]
            click.echo(
                printable(f"{outcome.pipeline} {outcome.state}:\n" + indent("\n".join(filter(None, lines)), "  ")),
                err=True,
            )
    print_aligned([_cells(outcome) for outcome in outcomes])


def print_aligned(rows: Sequence[Sequence[str]]) -> None:
    """Each row is a name, a state and figures. A column that is empty throughout is left out."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, state, *figures in rows:
        coloured = click.style(state.ljust(widths[1]), fg=_COLOURS.get(state))
        aligned = (figure.rjust(width) for figure, width in zip(figures, widths[2:], strict=True) if width)
        click.echo("  ".join([printable(name).ljust(widths[0]), coloured, *aligned]))


def printable(text: str) -> str:
    """Data may hold a terminal's control codes."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def _cells(outcome: Outcome) -> list[str]:
    return [
        outcome.pipeline,
        "would load" if outcome.dry_run and outcome.state == "loaded" else outcome.state,
        f"{outcome.read:,} read",
        f"{outcome.rejected:,} rejected",
        f"{outcome.added:,} added",
        f"{outcome.updated:,} updated" if outcome.updated else "",
        f"{outcome.removed:,} removed",
        f"{outcome.seconds:.1f} s",
    ]


def _details(outcome: Outcome) -> Iterator[str]:
    if outcome.changed or outcome.ok or outcome.dry_run or not outcome.read:
        yield from outcome.notes
    reasons = list(outcome.reasons.items()) if outcome.changed or outcome.dry_run else []
    for reason, count in reasons[:_REASONS_SHOWN]:
        yield f"{count:,} rejected: {reason}"
    if len(reasons) > _REASONS_SHOWN:
        yield f"{sum(count for _, count in reasons[_REASONS_SHOWN:]):,} rejected for other reasons"
    for reason, count in outcome.nulled.items():
        yield f"{count:,} made NULL: {reason}"
    if difference := outcome.transformed - outcome.passed:
        yield f"{abs(difference):,} {'added' if difference > 0 else 'dropped'} by the transform"
    for what, rows in outcome.samples.items():
        yield f"Some rows that would be {what}:"
        yield from (f"  {values_of(row)}" for row in rows)
