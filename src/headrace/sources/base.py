"""The base of every source's declaration."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any, ClassVar

from headrace.contracts.column_rules import ColumnRules
from headrace.contracts.context import Context
from headrace.contracts.modes import Mode, ModeName
from headrace.contracts.spelling import Spelling
from headrace.contracts.streams import Session
from headrace.declarations import Declaration, as_names
from headrace.errors import HeadraceError
from headrace.settings import Setting
from headrace.sources.custom import CustomReader


class Source(Declaration):
    """Subclass this, and write `parts` and `read`, to take rows from anywhere.

    class Sheets(Source):
        def parts(self):
            return {sheet.title: sheet.revision for sheet in book.sheets()}

        def read(self, names):
            for name in names:
                yield name, book.sheet(name).records()
    """

    exclude: str | Sequence[str] = ()
    """Columns that reach no checkpoint, reject or log."""
    include: str | Sequence[str] = ()
    """The only columns that are read."""
    hash: str | Sequence[str] = ()
    """Columns whose values are replaced by their HMAC under the setting HASH_KEY."""

    runs_user_code: ClassVar[bool] = True
    """Whether its rows depend on the project's code, and not only on its `repr`."""
    can_list_again: ClassVar[bool] = True
    """Whether listing has no side effects, so that a job may restart without using the user's `retries`."""

    def parts(self) -> Mapping[str, object]:
        """Each part's name, and a fingerprint that changes whenever the part's rows do."""
        raise NotImplementedError

    def read(self, names: Collection[str]) -> Iterable[tuple[str, Any]]:
        """For each of these parts, its name and its rows: a frame, an Arrow table or dicts. A name may repeat."""
        raise NotImplementedError

    def excluded_names(self) -> tuple[str, ...]:
        """`exclude`, merged with a subclass's class attribute, which a dataclass's `__init__` would shadow."""
        of_class = type(self).exclude
        inherited = as_names(of_class) if isinstance(of_class, Collection) else ()
        return tuple(dict.fromkeys((*as_names(self.exclude), *inherited)))

    def column_rules(self) -> ColumnRules:
        return ColumnRules(self.excluded_names(), as_names(self.include), as_names(self.hash))

    def fingerprint(self) -> str:
        """For a user's subclass, this also covers `exclude` and the options of the built-in source that it extends."""
        if self.is_built_in:
            return super().fingerprint()
        base: type = next(each for each in type(self).__mro__ if each.__module__.startswith("headrace."))
        options = [getattr(self, each.name) for each in fields(base) if each.repr] if is_dataclass(base) else []
        return super().fingerprint() + "".join(map(repr, [*options, *self.excluded_names()]))

    def default_mode(self) -> ModeName | None:
        return "mirror"

    def require_mode(self, mode: Mode) -> None:
        """Raise a UsageError if it cannot be loaded in that mode."""

    def connection_name(self) -> str | None:
        """The name of the source's connection, if its server may limit connections."""
        return None

    def has_settled_mode(self) -> bool:
        """Whether `default_mode` is known before the settings are read."""
        return True

    def has_outgrown_sample(self) -> bool:
        """Whether it has a sample, and the setting that the sample stands in for is set."""
        return any(isinstance(each, Setting) and each.sample and each.is_set for each in vars(self).values())

    def spelling(self) -> Spelling:
        return Spelling()

    def open(self, context: Context) -> Session:
        for method in ("parts", "read"):
            if getattr(type(self), method) is getattr(Source, method):
                name = type(self).__name__
                raise HeadraceError(f"{name} has no method `{method}`.", "A Source needs `parts` and `read`.")
        return CustomReader(type(self).__name__, self.parts, self.read)
