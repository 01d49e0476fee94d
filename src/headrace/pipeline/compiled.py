"""The form of code that is in no file of the project, as in a notebook or an installed package."""

import inspect
from datetime import date, timedelta
from decimal import Decimal
from functools import partial
from types import CodeType, FunctionType
from typing import Any

_CONSTANTS = (str, bytes, int, float, Decimal, date, timedelta, type(None))


def compiled_form(value: Any, seen: frozenset[int] = frozenset()) -> object:
    """A function's instructions, with the constants and the functions of its own module that it names."""
    if isinstance(value, _CONSTANTS):
        return repr(value)
    if id(value) in seen:
        return None
    of = partial(compiled_form, seen=seen | {id(value)})
    if isinstance(value, tuple):
        return list(map(of, value))
    if isinstance(value, frozenset):
        return sorted(map(repr, map(of, value)))
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, of(value.co_consts)]
    if isinstance(value, partial):
        return of((value.func, value.args, tuple(value.keywords.items())))
    if isinstance(value, type):
        return [of(each) for each in vars(value).values() if isinstance(each, FunctionType)]
    if not callable(value) or not isinstance(function := inspect.unwrap(value), FunctionType):
        return None
    named = [function.__globals__.get(name) for name in _names(function.__code__)]
    own = (each for each in named if getattr(each, "__module__", function.__module__) == function.__module__)
    return of((function.__code__, function.__defaults__, *own, *inspect.getclosurevars(function).nonlocals.values()))


def _names(code: CodeType) -> list[str]:
    return [*code.co_names, *(name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each))]
