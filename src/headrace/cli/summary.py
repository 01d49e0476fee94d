"""What a run prints when it ends."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict

import click

from headrace.cli.terminal import aligned, print_block
from headrace.cli.wording import are_held, counted, values_of
from headrace.contracts.outcome import Outcome
from headrace.engine.held_tables import own_error

_REASONS_SHOWN = 5
_TABLES_SAMPLED = 3
_ERRORS_SHOWN = 10


def exit_status(outcomes: Sequence[Outcome]) -> int:
    states = {outcome.state for outcome in outcomes}
    return 1 if states & {"failed", "skipped"} else 75 if "locked" in states else 0


def print_json(outcomes: Sequence[Outcome]) -> None:
    click.echo(
        json.dumps({"status": exit_status(outcomes), "pipelines": [asdict(each) for each in outcomes]}, indent=2)
    )


def print_summary(outcomes: Sequence[Outcome], named_tables: Collection[str] = ()) -> None:
    """Notes, a line for each table that changed or is held, errors, and at the end one line for each pipeline.

    The tables may be hundreds, so what matters most comes after them.
    """
    for outcome in outcomes:
        _print_details(outcome, named_tables)
    tables = [table for outcome in outcomes for table in outcome.tables if table.state != "unchanged"]
    lines = list(aligned([*map(_table_cells, sorted(tables, key=lambda each: not each.ok)), *map(_cells, outcomes)]))
    for line in lines[: len(tables)]:
        click.echo(line)
    for outcome in outcomes:
        _print_errors(outcome, named_tables)
    click.echo("\n".join(lines[len(tables) :]))


def _print_details(outcome: Outcome, named_tables: Collection[str]) -> None:
    suffix = ", in a dry run" if outcome.dry_run else ""
    with_samples = [each.pipeline for each in outcome.tables if each.samples]
    sampled = [name for name in with_samples if name in named_tables] or with_samples[:_TABLES_SAMPLED]
    for table in outcome.tables:
        print_block(table.pipeline + suffix, [*table.notes, *(_samples(table) if table.pipeline in sampled else ())])
    details = [*_details(outcome), *_samples(outcome)]
    if others := [name for name in with_samples if name not in sampled]:
        example = f"headrace run {others[0]} --dry-run"
        details.append(
            f"Rows would change in {counted(len(others), 'more table')}. To see some, name one: `{example}`."
        )
    print_block(outcome.pipeline + suffix, details)


def _print_errors(outcome: Outcome, named_tables: Collection[str]) -> None:
    if not outcome.error:
        return
    held = sorted((each for each in outcome.tables if each.error), key=lambda each: each.pipeline not in named_tables)
    for table in held[:_ERRORS_SHOWN]:
        print_block(f"{table.pipeline} is held", [table.error, table.way_on], err=True)
    error = own_error(outcome.error, {each.pipeline: each.error for each in held})
    lines = [error, *outcome.guards[:_ERRORS_SHOWN]]
    if len(outcome.guards) > _ERRORS_SHOWN:
        lines.append(f"And {len(outcome.guards) - _ERRORS_SHOWN:,} more, which `--json` lists.")
    lines.append(are_held([each.pipeline for each in held]))
    if len(held) > _ERRORS_SHOWN:
        lines.append(f"`{'--json' if outcome.dry_run else f'headrace status {outcome.pipeline}'}` says why for each.")
    lines.append(f"{outcome.way_on if error else ''} {outcome.effect}".strip())
    print_block(f"{outcome.pipeline} {outcome.state}", lines, err=True)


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


def _table_cells(table: Outcome) -> list[str]:
    """The tables load together, so none has a time of its own."""
    name, state, *figures, _ = _cells(table)
    return [name, state, *figures, ""] if table.ok else [name, "held", *[""] * len(figures), ""]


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


def _samples(outcome: Outcome) -> Iterator[str]:
    for what, rows in outcome.samples.items():
        yield f"Some rows that would be {what}:"
        yield from (f"  {values_of(row)}" for row in rows)
