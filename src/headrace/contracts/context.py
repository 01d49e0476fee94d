"""What a source or a destination may know about the run that uses it."""

from dataclasses import dataclass, field
from urllib.parse import quote

from headrace.clients.postgres.connection import Cursor
from headrace.contracts.ledger import Owner
from headrace.contracts.modes import Mode
from headrace.errors import GuardError
from headrace.system.progress import Progress
from headrace.system.project import Project


@dataclass(frozen=True)
class Options:
    """What the command line asked for."""

    force: bool = False
    dry_run: bool = False
    allow_shrink: bool = False
    adopt: bool = False
    tables: tuple[str, ...] = ()
    """Of a pipeline's several tables, those that were named. The others load too, as if no flag had been given."""

    def for_table(self, name: str) -> "Options":
        return self if not self.tables or name in self.tables else Options(dry_run=self.dry_run)


@dataclass(frozen=True)
class Context:
    project: Project
    owner: Owner
    mode: Mode
    progress: Progress
    options: Options = field(default_factory=Options)
    warehouse: Cursor | None = None
    """None for `inspect` and `preview`."""
    notes: list[str] = field(default_factory=list)
    guards: list[str] = field(default_factory=list)
    """In a dry run, the guards that would stop the real one."""

    @property
    def cursor(self) -> Cursor:
        """On the warehouse. While a change is applied, it is inside the load's transaction."""
        assert self.warehouse
        return self.warehouse

    @property
    def folder_name(self) -> str:
        """The pipeline's name under each folder of `data/`."""
        return folder_name(self.owner)

    def note(self, text: str) -> None:
        """Tell the user something that is not a fault."""
        if text not in self.notes:
            self.notes.append(text)

    def guard(self, problem: str, way_on: str) -> None:
        """Stop the pipeline. A dry run notes the guard and goes on, to show what lies behind it."""
        error = GuardError(problem, way_on)
        if not self.options.dry_run:
            raise error
        if str(error) not in self.guards:
            self.guards.append(str(error))


def folder_name(owner: Owner) -> str:
    return f"load@{quote(owner.name, safe='')}" if owner.adhoc else owner.name
