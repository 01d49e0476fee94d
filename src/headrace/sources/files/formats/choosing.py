"""Choosing one of a file's sheets."""

from collections.abc import Sequence
from typing import NamedTuple

from headrace.contracts.options import option
from headrace.contracts.streams import Note
from headrace.errors import HeadraceError
from headrace.sources.files.formats.archives import listed, matches


class Outline(NamedTuple):
    name: str
    height: int
    width: int
    is_hidden: bool = False


def named_sheets(names: Sequence[str], wanted: str | int) -> list[str]:
    found = [name for name in names if isinstance(wanted, str) and matches(name.strip(), wanted.strip())]
    found = found or [name for place, name in enumerate(names, 1) if str(wanted) in (str(place), name)][:1]
    if not found:
        raise HeadraceError(f"it has no sheet {wanted!r}.", f"Choose from: {listed(list(names))}.")
    return found


def only_sheet(sheets: Sequence[Outline]) -> tuple[str, list[Note]]:
    """The name of the only sheet that holds a table, and a note if others are not empty. Raises if there
    are several.
    """
    filled = [sheet for sheet in sheets if sheet.height]
    if not filled:
        raise HeadraceError("it is empty.", "Put the table in its first sheet.")
    shown = [sheet for sheet in filled if not sheet.is_hidden] or filled
    tables = [sheet for sheet in shown if sheet.width > 1 and sheet.height > 1] or shown
    name = max(tables, key=lambda sheet: sheet.height).name
    if len(tables) > 1:
        raise HeadraceError(
            f"it has {len(tables)} sheets with data: {listed([sheet.name for sheet in tables])}.",
            f'Name one with {option("sheet", name)}, or load them all as one table with sheet="*".',
        )
    others = [sheet.name for sheet in filled if sheet.name != name]
    note = f"the sheet {name} was read, and not {listed(others)}. {option('sheet', name)} ends this note."
    return name, [Note(note)] if others else []
