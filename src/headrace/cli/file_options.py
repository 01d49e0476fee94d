"""The arguments and options of the commands that read files."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import click


def _line_or_name(context: click.Context, parameter: click.Parameter, text: str | None) -> str | int | None:
    return int(text) if text and text.isdecimal() else text


def _widths(context: click.Context, parameter: click.Parameter, text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(width) for width in text.strip("[]").split(",")]
    except ValueError:
        raise click.BadParameter(f"{text} is not a list of widths, such as 6,14,8.") from None


_OPTIONS: dict[str, dict[str, Any]] = {
    "--encoding": {"metavar": "NAME", "help": "Of text that is not UTF-8. From Windows it is usually cp1252."},
    "--delimiter": {"metavar": "TEXT", "help": "What separates the values: one or more characters, or tab."},
    "--header/--no-header": {"default": None, "help": "Whether the first row names the columns."},
    "--starts-at": {"metavar": "LINE", "callback": _line_or_name, "help": "The header's line, or a name in it."},
    "--totals": {"type": click.Choice(["keep", "reject"]), "help": "What becomes of totals, balances and headings."},
    "--widths": {"metavar": "N,N,...", "callback": _widths, "help": "For text in columns of fixed width."},
    "--null": {"metavar": "WORD", "multiple": True, "help": "A word that means no value. Repeat it for several."},
    "--sheet": {"metavar": "NAME", "help": "A workbook's sheet: its name, its number from 1, or '*' for all."},
    "--member": {"metavar": "NAME", "help": "An archive's file, or a pattern; or the path of the rows in JSON."},
    "--date-format": {"metavar": "FORMAT", "help": "Of dates that need one, such as %d/%m/%y, or excel."},
    "--decimal": {"type": click.Choice([".", ","]), "help": "For numbers that do not show their decimal mark."},
    "--record": {"metavar": "TYPE", "help": "In a file of mixed record types, the type to read."},
    "--parent": {"metavar": "TYPE", "help": "With --record: the record type that starts a parent."},
    "--key-field": {"type": int, "help": "With --parent: the field that holds its key."},
}


def file_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options of `Files`. The command gets them together, as the dict `reading`."""
    names = [flag.partition("/")[0].removeprefix("--").replace("-", "_") for flag in _OPTIONS]

    @wraps(command)
    def gathered(*arguments: Any, **options: Any) -> Any:
        reading = {name: options.pop(name) for name in names}
        return command(*arguments, reading=reading, **options)

    for flag, settings in reversed(_OPTIONS.items()):
        click.option(flag, **settings)(gathered)
    return gathered


def places(files: Sequence[str]) -> list[str]:
    """What `Files` takes for these arguments. Paths start at the working folder, and a folder stands for its files."""
    from headrace.sources.files.stores import absolute

    if "-" in files:
        raise click.UsageError("Standard input cannot be read twice. Save it to a file first.")
    return list(map(absolute, files))
