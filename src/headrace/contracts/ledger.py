"""What the warehouse records of a destination's loads. Its parts are read separately, as an idle run needs none."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple


class Owner(NamedTuple):
    """A pipeline. One that `headrace load` made is `adhoc`, and never the same as a project's of that name."""

    name: str
    adhoc: bool = False


@dataclass(frozen=True)
class LoadState:
    """What a load stores for the next one."""

    code: str = ""
    mode: str = ""
    location: str = ""
    sample: bool = False
    whole: bool = False
    """A whole-data transform made the rows, so they belong to no one part."""
    names: dict[str, str] = field(default_factory=dict)
    """The column name that each header got."""
    readings: dict[str, list[Any] | None] = field(default_factory=dict)
    """How each column's text was read."""
    scales: dict[str, int] = field(default_factory=dict)
    """The digits after the point that the transform saw in each decimal column."""
    destination: dict[str, Any] = field(default_factory=dict)
    """The destination's own notes."""
    settings: dict[str, str] = field(default_factory=dict)
    """A digest of each setting that the checks and the transform have read."""
    settings_version: str = ""
    rules: dict[str, Any] = field(default_factory=dict)
    """The ColumnRules that the stored rows follow."""
    once_hashed: list[str] = field(default_factory=list)
    """Every name that `hash` has had, as rows from that time may remain."""
    hash_key: str = ""
    """A digest of the key under which columns are hashed."""
    group: str = ""
    """For one table of several, the address of the pipeline's `into`."""


@dataclass(frozen=True)
class Ledger:
    """It has no `owner` before the first load."""

    destination: str = ""
    id: int = 0
    owner: Owner | None = None
    generation: str = ""
    """New with each commit, so that a run can tell whether another has loaded since it read the ledger."""
    stamp: str = ""
    """The stream's fingerprint when it was last found equal to this ledger."""
    last_part: int = 0
    """The highest id that a part has had."""
    rows: int | None = None
    last_load: LoadState = field(default_factory=LoadState)
    stream: str = ""
    """The name of the stream that fills the destination, if the source has several."""
    stream_state: Any = None
    """The JSON that the stream's listing gave, such as a cursor. It commits with the rows."""
    changed_at: datetime | None = None
    """When a load last added, removed or updated a row."""
