"""A digest of code as it is in memory, for what is in no file of the project: a notebook, or a changed variable."""

import inspect
import pickle
import re
import sys
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from datetime import date, time, timedelta, tzinfo
from decimal import Decimal
from enum import Enum
from functools import partial
from numbers import Number
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from xxhash import xxh3_64_hexdigest

from headrace.contracts.parts import digest
from headrace.declarations import Declaration

_CONSTANTS = (str, bytes, Number, Decimal, date, time, timedelta, tzinfo, Enum, PurePath, range, type(None))
_STANDARD_LIBRARY = str(PurePath(inspect.__file__).parent)


def compiled_digest(code: Iterable[Any], *, with_data: bool) -> str:
    """Of these functions and declarations, and of the user's own functions, classes and constants that they name.

    `with_data` adds what can change in place: lists, dicts, sets, frames and the attributes of objects.
    """
    return digest(_Walk(with_data).form(tuple(code)))


class _Walk:
    def __init__(self, with_data: bool) -> None:
        self._with_data = with_data
        self._seen: dict[int, tuple[int, Any]] = {}
        """Each function's, class's and object's number. It is kept alive, so that its id stays its own."""
        self._open: set[int] = set()

    def form(self, value: Any) -> object:
        kind = type(value)  # `isinstance` would evaluate a lazy proxy
        if issubclass(kind, _CONSTANTS):
            return repr(value)
        if kind is re.Pattern:
            return repr(value.pattern), value.flags
        if kind is CodeType:
            return value.co_code.hex(), value.co_names, self.form(value.co_consts)
        if issubclass(kind, tuple | frozenset) or (self._with_data and issubclass(kind, list | set | dict)):
            return self._items(value)
        if id(value) in self._seen:
            return self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value
        if kind is FunctionType:
            return self._function(value)
        return self._class(value) if issubclass(kind, type) else self._object(value)

    def _items(self, values: Any) -> object:
        if id(values) in self._open:  # it holds itself
            return None
        self._open.add(id(values))
        forms = list(map(self.form, values.items() if isinstance(values, Mapping) else values))
        self._open.remove(id(values))
        return sorted(map(repr, forms)) if isinstance(values, Set) else forms

    def _function(self, function: FunctionType) -> object:
        code, names = function.__code__, _names(function.__code__)
        if function.__doc__ and code.co_consts[:1] == (function.__doc__,):
            code = code.replace(co_consts=(None, *code.co_consts[1:]))
        named = [function.__globals__[name] for name in names if name in function.__globals__]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # the variable has no value yet
                named.append(cell.cell_contents)
        modules = [each for each in named if type(each) is ModuleType]
        for module in modules:
            members = [] if _is_library(module.__name__) else [vars(module).get(name) for name in names]
            modules += [each for each in members if type(each) is ModuleType and each not in modules]
            named += members
        home = function.__globals__.get("__name__")
        if _is_library(home):  # its caches and registries change all the time
            named = [each for each in named if type(each) not in (list, set, dict)]
        for place, each in enumerate(named):
            if type(each) is FunctionType and each.__module__ != home and _is_library(each.__module__):
                named[place] = each.__module__, each.__qualname__
        return self.form((code, function.__defaults__, *(function.__kwdefaults__ or {}).items(), *named))

    def _class(self, kind: type) -> object:
        own = [vars(each).items() for each in kind.__mro__ if not _is_library(each.__module__)]
        members = ((name, each) for items in own for name, each in items if name[:2] != "__" or callable(each))
        return kind.__qualname__, self.form(tuple(members))

    def _object(self, value: Any) -> object:
        kind = type(value)
        if issubclass(kind, partial):
            return self.form((value.func, value.args, *value.keywords.items()))
        if kind in (MethodType, staticmethod, classmethod, property):
            return self.form(tuple(getattr(value, name, None) for name in ("__func__", "__self__", "fget")))
        if kind is ModuleType:
            return value.__name__
        if inspect.isbuiltin(value):  # such as the `get` of a dict
            return value.__qualname__, self.form(value.__self__)
        if self._with_data and kind.__module__.partition(".")[0] in ("pandas", "numpy", "pyarrow"):
            with suppress(pickle.PicklingError, TypeError, AttributeError):
                return xxh3_64_hexdigest(pickle.dumps(_plain(value)))
        attributes = inspect.getattr_static(value, "__dict__", None) and vars(value)
        if attributes and "__wrapped__" in attributes and _is_library(kind.__module__):  # `rowwise`, or a cache
            return kind.__qualname__, self.form(attributes["__wrapped__"])
        if issubclass(kind, Declaration):  # its options, and not what it notes while it works
            names = list(inspect.signature(kind.__init__).parameters)
        elif self._with_data and (not _is_library(kind.__module__) or kind.__name__ == "SimpleNamespace"):
            names = [*(attributes or ()), *getattr(kind, "__slots__", ())]
        else:
            names = []
        return self.form((kind, *((name, getattr(value, name, None)) for name in names)))


def _plain(value: Any) -> object:
    """A frame's pickle depends on how it is laid out in memory, which using it can change."""
    if not hasattr(type(value), "to_csv"):
        return value
    try:
        return value[:0].to_csv(), sys.modules["pandas"].util.hash_pandas_object(value).to_numpy()
    except TypeError:  # it holds lists or dicts
        return value.to_csv()


def _names(code: CodeType) -> list[str]:
    return [*code.co_names, *(name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each))]


def _is_library(module: str | None) -> bool:
    top = (module or "").partition(".")[0]
    file = getattr(sys.modules.get(module or ""), "__file__", None) or ""
    is_installed = "-packages" in file or file.startswith(_STANDARD_LIBRARY)
    return top == "headrace" or top in sys.builtin_module_names or (is_installed and top != "__main__")
