"""What a run prints when it ends."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from textwrap import indent

import click

from headrace.cli.terminal import print_aligned, printable
from headrace.cli.wording import values_of
from headrace.contracts.outcome import Outcome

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
    nulled = list(outcome.nulled.items())
    for reason, count in nulled[:_REASONS_SHOWN]:
        yield f"{count:,} made NULL: {reason}"
    if len(nulled) > _REASONS_SHOWN:
        yield f"{sum(count for _, count in nulled[_REASONS_SHOWN:]):,} more made NULL"
    if difference := outcome.transformed - outcome.passed:
        yield f"{abs(difference):,} {'added' if difference > 0 else 'dropped'} by the transform"
    for what, rows in outcome.samples.items():
        yield f"Some rows that would be {what}:"
        yield from (f"  {values_of(row)}" for row in rows)
