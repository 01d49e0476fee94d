"""Text that is safe on a terminal, and lined up."""

import re
from collections.abc import Sequence

import click

_COLOURS = {
    "loaded": "green",
    "ok": "green",
    "failed": "red",
    "locked": "yellow",
    "skipped": "yellow",
    "stale": "yellow",
}


def print_aligned(rows: Sequence[Sequence[str]]) -> None:
    """Each row is a name, a state and figures. A column that is empty throughout is left out."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, state, *figures in rows:
        coloured = click.style(state.ljust(widths[1]), fg=_COLOURS.get(state))
        aligned = (figure.rjust(width) for figure, width in zip(figures, widths[2:], strict=True) if width)
        click.echo("  ".join([printable(name).ljust(widths[0]), coloured, *aligned]))


def printable(text: str) -> str:
    """Escape terminal control codes, which data may hold."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
