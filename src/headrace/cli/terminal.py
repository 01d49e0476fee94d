"""Text that is safe on a terminal, and lined up."""

import re
from collections.abc import Iterable, Iterator, Sequence
from textwrap import indent

import click

_COLOURS = {
    "loaded": "green",
    "ok": "green",
    "failed": "red",
    "held": "red",
    "locked": "yellow",
    "skipped": "yellow",
    "stale": "yellow",
}


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Each row is a name, a state and figures. A column that is empty throughout is left out."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, state, *figures in rows:
        coloured = click.style(state, fg=_COLOURS.get(state)) + " " * (widths[1] - len(state))
        padded = (figure.rjust(width) for figure, width in zip(figures, widths[2:], strict=True) if width)
        yield "  ".join([printable(name).ljust(widths[0]), coloured, *padded]).rstrip()


def print_block(heading: str, lines: Iterable[str], *, err: bool = False) -> None:
    """The lines that are not empty, indented under the heading. Nothing if there are none."""
    if text := "\n".join(filter(None, lines)):
        click.echo(printable(f"{heading}:\n" + indent(text, "  ")), err=err)


def printable(text: str) -> str:
    """Escape terminal control codes, which data may hold."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
