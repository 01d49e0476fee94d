"""The format of a part's hint in the ledger, which records the part's files.

A hint has a line for each file with the part's content: the store's hint, a space, and the file's name. The last line
says whether the last run listed the part. Hints from an earlier release have neither.
"""

from collections.abc import Iterable

from headrace.contracts.parts import Part

LISTED = "listed"
GONE = "gone"
"""The whole hint of a part whose files a run did not find."""


def hint_of(files: Iterable[tuple[str, str]]) -> str:
    """The hint of a listed part, from the name and the store's hint of each of its files."""
    return "".join(f"{hint} {name}\n" for name, hint in files) + LISTED


def files_of(part: Part) -> dict[str, str]:
    """The store's hint for each file that had the part's content when it was last listed."""
    lines = (line.partition(" ") for line in part.hint.split("\n"))
    return {name: hint for hint, _, name in lines if name}


def was_listed(part: Part) -> bool:
    return part.hint.endswith("\n" + LISTED)
