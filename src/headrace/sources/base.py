"""The base of every source's declaration."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any, ClassVar

from headrace.contracts.column_rules import ColumnRules
from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger
from headrace.contracts.modes import Mode, ModeName
from headrace.contracts.spelling import Spelling
from headrace.contracts.streams import Session
from headrace.declarations import Declaration, as_names
from headrace.errors import HeadraceError, UsageError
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
        return self._names_in("exclude")

    def column_rules(self) -> ColumnRules:
        return ColumnRules(*map(self._names_in, ColumnRules._fields))

    def rules_for(self, ledger: Ledger) -> ColumnRules:
        """The rules as they apply to the columns that this ledger's last load had."""
        return self.column_rules()

    def _names_in(self, option: str) -> tuple[str, ...]:
        """Merged with a subclass's class attribute, which a dataclass's `__init__` would shadow."""
        own, of_class = getattr(self, option), getattr(type(self), option)
        values: list[Any] = [() if callable(own) else own, of_class if isinstance(of_class, Collection) else ()]
        lists: list[Any] = [value if isinstance(value, Iterable | None) else [value] for value in values]
        names = [name for value in lists for name in as_names(value)]
        for wrong in (name for name in names if not isinstance(name, str)):
            raise UsageError(f"`{option}` cannot hold {wrong!r}.", 'Give a list of columns, such as ["email"].')
        return tuple(dict.fromkeys(names))

    def _freeze_column_rules(self) -> None:
        """For a frozen dataclass to call when it is made."""
        for option, names in self.column_rules()._asdict().items():
            object.__setattr__(self, option, names)

    def fingerprint(self) -> str:
        """It covers the key of `hash`."""
        return self._options_fingerprint() + self.column_rules().fingerprint()

    def _options_fingerprint(self) -> str:
        """For a user's subclass, this also covers `exclude` and the options of the built-in source that it extends."""
        if self.is_built_in:
            return super().fingerprint()
        base: type = next(each for each in type(self).__mro__ if each.__module__.startswith("headrace."))
        options = [getattr(self, each.name) for each in fields(base) if each.repr] if is_dataclass(base) else []
        return super().fingerprint() + "".join(map(repr, [*options, *self.excluded_names()]))

    @property
    def has_several_tables(self) -> bool:
        """Whether its streams have names, and need a Schema."""
        return False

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
