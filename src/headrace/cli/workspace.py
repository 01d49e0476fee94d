"""The project that a command works on, and its pipelines."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from headrace.cli.folder_settings import load_folder_env, warehouse_in_words
from headrace.errors import HeadraceError, UsageError, nearest
from headrace.settings import load_env
from headrace.system.project import ENTRY_POINT, Project

if TYPE_CHECKING:
    from headrace.clients.postgres.connection import Cursor
    from headrace.engine.health import Health
    from headrace.graph.pipeline import Pipeline
    from headrace.pipeline.spec import Spec


@dataclass
class Workspace:
    script: Path | None = None
    """The file that called `headrace.main()`. Without one, the nearest project above the working folder counts."""
    namespace: dict[str, Any] | None = None

    @cached_property
    def _found(self) -> Project | None:
        if self.script:
            return Project.above(self.script.parent) or Project(self.script.parent)
        return Project.above(Path.cwd())

    @property
    def in_project(self) -> bool:
        return self._found is not None

    @cached_property
    def project(self) -> Project:
        """With its settings loaded. Outside a project it is the user's own folder."""
        project = self._found or Project.of_user()
        if not self.in_project:
            load_folder_env(Path.cwd())
        load_env(project.root)
        return project

    def print_warehouse(self) -> None:
        """Print which warehouse is used, if outside a project, where that depends on the working folder."""
        if not self.in_project:
            click.echo(f"Warehouse: {warehouse_in_words(self.project.root)}", err=True)

    def require_project(self) -> Project:
        if not self.in_project:
            raise UsageError(
                f"There is no {ENTRY_POINT} in this folder or above it.", "Start one with `headrace init DIR`."
            )
        return self.project

    @cached_property
    def pipelines(self) -> list[type["Pipeline"]]:
        from headrace.graph.discovery import pipelines_of

        return pipelines_of(self.namespace or _import(self.require_project().root / ENTRY_POINT))

    def names(self) -> list[str]:
        return [pipeline.name for pipeline in self.pipelines]

    def specs(self) -> list["Spec"]:
        return [pipeline.spec for pipeline in self.pipelines if pipeline.spec]

    def name_of(self, word: str) -> str:
        """The name of the one pipeline whose class is called `word`, or else the word itself."""
        if not self.in_project or word in self.names():
            return word
        names = [each.name for each in self.pipelines if word in (each.__name__, each.get_task_family())]
        return names[0] if len(names) == 1 else word

    @contextmanager
    def surveyed(self) -> Iterator[tuple["Cursor", list["Health"]]]:
        """A cursor on the warehouse, and each pipeline's health."""
        from headrace.engine.connection_limits import BRIEF_SECONDS, open_when_free
        from headrace.engine.health import survey

        self.print_warehouse()
        specs = self.specs() if self.in_project else None
        with open_when_free(self.project, BRIEF_SECONDS) as cursor:
            yield cursor, survey(cursor, self.project, specs)

    def health_of(self, word: str, healths: Sequence["Health"]) -> "Health":
        """That of the pipeline or the table that `word` names."""
        by_name = {each.name: each for each in reversed(healths)}  # the project's own, before one of `headrace load`
        name, table = self._split(word, {name: each.has_tables for name, each in by_name.items()})
        tables = {each.table: each for each in by_name[name].tables}
        if table and table not in tables:
            raise UsageError(f"{name} has no table {table!r}.", nearest(table, tables) or "It has not loaded any yet.")
        return tables[table] if table else by_name[name]

    def select(self, words: Sequence[str]) -> tuple[list[type["Pipeline"]], dict[str, tuple[str, ...]]]:
        """The pipelines that the words name, or all. And by pipeline the named tables, unless it was named whole."""
        if not self.pipelines:
            raise UsageError(
                f"{ENTRY_POINT} defines and imports no pipeline.", "Add a Pipeline with a `source` and an `into`."
            )
        by_name = {each.name: each for each in self.pipelines}
        has_tables = {spec.name: spec.source.has_several_tables for spec in self.specs()}
        named: dict[str, tuple[str, ...]] = {}
        for name, table in (self._split(word, has_tables) for word in words):
            named[name] = (*named.get(name, ()), table)
        pipelines = [by_name[name] for name in named] or self.pipelines
        return pipelines, {name: tables for name, tables in named.items() if all(tables)}

    def _split(self, word: str, has_tables: Mapping[str, bool]) -> tuple[str, str]:
        """`app.customer` as a pipeline and a table, which is empty for a whole pipeline.

        Either name may have dots, so the longest pipeline's name that fits is taken.
        """
        if (name := self.name_of(word)) in has_tables:
            return name, ""
        for dot in reversed([at for at, character in enumerate(word[:-1]) if character == "."]):
            if has_tables.get(name := self.name_of(word[:dot])):
                return name, word[dot + 1 :]
        raise UsageError(f"There is no pipeline {word!r}.", nearest(word, has_tables))


def _import(path: Path) -> dict[str, Any]:
    from headrace.contracts.functions import located, user_code

    spec = spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    sys.modules[path.stem] = module = module_from_spec(spec)
    sys.path.insert(0, str(path.parent))
    try:
        with user_code(ENTRY_POINT):
            spec.loader.exec_module(module)
    except HeadraceError as error:
        raise UsageError(located(error) if isinstance(error, UsageError) else str(error)) from None
    return vars(module)
