"""A pipeline's declaration, checked."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from headrace.contracts.functions import name_of, rowwise
from headrace.contracts.ledger import Owner
from headrace.contracts.modes import MODES, Mode
from headrace.contracts.names import snake_case
from headrace.destinations.base import Destination, DestinationGroup
from headrace.errors import UsageError, require_choice
from headrace.pipeline.schedule import Schedule
from headrace.quality.checks import Check
from headrace.quality.columns import Column
from headrace.sources.base import Source
from headrace.system.durations import seconds


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """What makes a pipeline's rows, wherever they go."""

    source: Source
    columns: Mapping[str, Column] = field(default_factory=dict)
    checks: Sequence[Check] = ()
    transform: Callable[[Any], Any] | None = None
    max_rejects: float = 0.05

    @property
    def functions(self) -> list[Callable[[Any], Any]]:
        return [*(check.function for check in self.checks), *([] if self.transform is None else [self.transform])]

    @property
    def needs_whole_data(self) -> bool:
        return not all(isinstance(function, rowwise) for function in self.functions)

    @property
    def has_plain_transform(self) -> bool:
        return self.transform is not None and not isinstance(self.transform, rowwise)


@dataclass(frozen=True, kw_only=True)
class Spec(Recipe):
    owner: Owner
    into: Destination
    schedule: Schedule = field(default_factory=Schedule)
    retries: int = 0
    timeout: float | None = None
    stale_after: float | None = None
    modules: Sequence[str] = ()
    """Where it is declared. A change to these, or to what they import from the project, reloads every part."""

    @classmethod
    def of(cls, pipeline: Any, callers: Sequence[str]) -> "Spec":
        """From a Pipeline class, and the modules whose code is making it."""
        timeout, stale_after = (
            None if (value := getattr(pipeline, word)) is None else seconds(value, word)
            for word in ("timeout", "stale_after")
        )
        return cls(
            owner=Owner(pipeline.name, pipeline.adhoc),
            source=pipeline.source,
            into=pipeline.into,
            columns=pipeline.columns,
            checks=pipeline.checks,
            transform=pipeline.transform,
            max_rejects=pipeline.max_rejects,
            schedule=Schedule.of(pipeline.every, pipeline.at),
            retries=pipeline.retries,
            timeout=timeout,
            stale_after=stale_after,
            modules=[] if pipeline.adhoc else [*callers, *(base.__module__ for base in pipeline.__mro__)],
        )

    def __post_init__(self) -> None:
        is_named = self.owner.adhoc or (isinstance(self.name, str) and re.fullmatch(r"\w[\w.-]*", self.name))
        _require(is_named, "name", self.name, "letters, digits, _ . and -")
        _require(isinstance(self.source, Source), "source", self.source, 'a source, such as Files("orders.csv")')
        _require(isinstance(self.into, Destination), "into", self.into, 'a destination, such as Table("orders")')
        if self.source.has_several_tables or isinstance(self.into, DestinationGroup):
            self._require_plain_tables()
        elif type(self.into).apply is Destination.apply:
            raise UsageError(f"{type(self.into).__name__} has no method `apply`.", "Write def apply(self, change).")
        if self.into.mode is not None:
            require_choice("mode", self.into.mode, MODES)
        _require(isinstance(self.columns, Mapping), "columns", self.columns, 'a dict, such as {"amount": Money()}')
        for name, column in self.columns.items():
            _require(
                isinstance(column, Column),
                f"columns[{name!r}]",
                column,
                "a column type with its brackets, such as Text()",
            )
            if snake_case(name) != name:
                raise UsageError(
                    f"Column names are snake_case, and {name!r} is not.", f"Did you mean {snake_case(name)!r}?"
                )
        are_checks = isinstance(self.checks, list | tuple) and all(isinstance(each, Check) for each in self.checks)
        _require(are_checks, "checks", self.checks, 'a list, such as [check("amount is positive", function)]')
        _require(self.transform is None or callable(self.transform), "transform", self.transform, "one function")
        for function in self.functions:
            if not _takes_one_frame(function):
                raise UsageError(
                    f"`{name_of(function)}` must be a function that takes one frame, and no self.",
                    "Write it like def tidy(rows).",
                )
        _require(isinstance(self.retries, int) and self.retries >= 0, "retries", self.retries, "a count")
        is_share = isinstance(self.max_rejects, int | float) and 0 <= self.max_rejects <= 1
        _require(is_share, "max_rejects", self.max_rejects, "a share from 0 to 1, such as 0.1")
        if self.into.mode or self.source.has_settled_mode():
            self.mode()

    def _require_plain_tables(self) -> None:
        if not self.source.has_several_tables:
            raise UsageError(
                f"{type(self.into).__name__} takes several tables, and the source has one.",
                'Write Table("name"), or Database(tables=...).',
            )
        if not isinstance(self.into, DestinationGroup):
            raise UsageError(
                f"The source has several tables, and {type(self.into).__name__} takes one.", 'Write Schema("name").'
            )
        for word in (word for word in ("columns", "checks", "transform") if getattr(self, word)):
            raise UsageError(
                f"A pipeline of several tables takes no `{word}`.",
                "Name the table that needs it in `skip`, and give it a pipeline of its own.",
            )

    @property
    def name(self) -> str:
        return self.owner.name

    @property
    def source_functions(self) -> list[Callable[..., Any]]:
        return [each for each in vars(self.source).values() if callable(each)]

    @property
    def code(self) -> list[Any]:
        """The user's own functions in it, and the instances of the user's own classes."""
        declared = (self.source, self.into, *self.columns.values())
        return [*self.functions, *self.source_functions, *(each for each in declared if not each.is_built_in)]

    @property
    def runs_user_code(self) -> bool:
        return bool(self.functions) or self.source.runs_user_code or not self.into.is_built_in

    def mode(self, into: Destination | None = None) -> Mode:
        """Of the pipeline's `into`, or of one of the tables in that."""
        name = (into or self.into).mode or self.source.default_mode()
        if name is None:
            raise UsageError(
                f"{type(self.source).__name__} has no default mode.",
                'Say mode="append" if each call gives new rows, "mirror" if it gives them all, or "merge" with a key.',
            )
        self.source.require_mode(mode := MODES[name])
        if mode.parts_are_independent and (plain := [each for each in self.functions if not isinstance(each, rowwise)]):
            raise UsageError(
                f"An `append` table takes @rowwise functions only, and {name_of(plain[0])} is not one.",
                'Mark it @rowwise if each row\'s result depends on that row alone. Otherwise use mode="mirror".',
            )
        return mode


def _require(condition: object, word: str, value: object, expected: str) -> None:
    if not condition:
        raise UsageError(f"`{word}` must be {expected}.", f"It is {_described(value)}.")


def _described(value: object) -> str:
    """Text is not quoted, as it may be a URL with a password."""
    if value is None:
        return "missing"
    if isinstance(value, type):
        return f"the class {value.__name__}"
    if isinstance(value, int | float):
        return str(value)
    if isinstance(value, list | tuple) and value:
        return f"a {type(value).__name__} of {', '.join(dict.fromkeys(type(each).__name__ for each in value))}"
    return "text" if isinstance(value, str) else f"of the type {type(value).__name__}"


def _takes_one_frame(function: Any) -> bool:
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        return False
    except ValueError:  # a built-in with no signature
        pass
    return True
