"""The three modes, and all that follows from each. Other code asks for a rule, and never for a mode's name."""

from typing import Literal, NamedTuple

ModeName = Literal["mirror", "append", "merge"]


class Mode(NamedTuple):
    name: ModeName
    equals_source: bool = False
    """The destination is what a fresh load would give: parts that vanish leave, and edits by hand are undone."""
    parts_are_independent: bool = False
    """A part that fails does not stop the others, and no function may need the other parts."""
    keeps_every_row: bool = False
    """A source need give each row only once, and a changed part may lose rows only if the user allows it."""
    upserts: bool = False
    """A part's rows replace those with their keys, and not the part's earlier rows. Rejects are removed by key too."""


MIRROR = Mode(name="mirror", equals_source=True)
APPEND = Mode(name="append", parts_are_independent=True, keeps_every_row=True)
MERGE = Mode(name="merge", upserts=True)
MODES: dict[str, Mode] = {mode.name: mode for mode in (MIRROR, APPEND, MERGE)}
