"""What a part's hint in the ledger says of its files.

It has a line for each file with the part's content: the store's hint, a space, and the file's name. Its last line says
whether the last run listed the part. A part that an earlier release stored says neither.
"""

from collections.abc import Iterable

from headrace.contracts.parts import Part

LISTED = "listed"
GONE = "gone"
"""The whole hint of a part that a run has missed."""


def hint_of(files: Iterable[tuple[str, str]]) -> str:
    """For a listed part, from the name and the store's hint of each of its files."""
    return "".join(f"{hint} {name}\n" for name, hint in files) + LISTED


def files_of(part: Part) -> dict[str, str]:
    """The store's hint for each file that had the part's content when it was last listed."""
    lines = (line.partition(" ") for line in part.hint.split("\n"))
    return {name: hint for hint, _, name in lines if name}


def was_listed(part: Part) -> bool:
    return part.hint.endswith("\n" + LISTED)
