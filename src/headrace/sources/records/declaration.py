"""The declaration of a function that gives rows."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any

from headrace.contracts.context import Context
from headrace.contracts.functions import name_of
from headrace.contracts.streams import Reader
from headrace.errors import UsageError
from headrace.settings import Setting
from headrace.sources.base import Source
from headrace.sources.samples import allow_sample


@dataclass(frozen=True)
class Records(Source):
    """A function that each run calls for rows: a dict, a frame or an Arrow table, or any iterable of those.

        source = Records(fetch_rates)
        source = Records(read_sensor, setting="SENSOR_URL", sample=made_up_reading)

    The destination must name a mode. In "append" each call's rows are new, and wait on disk until they are loaded.
    """

    function: Callable[..., Any] = field(repr=False)
    _: KW_ONLY
    setting: str | None = None
    """The name of the setting whose value the function takes."""
    sample: Callable[[], Any] | None = field(default=None, repr=False)
    """Called instead while that setting is unset, and only with the embedded warehouse."""
    exclude: str | Sequence[str] = ()
    include: str | Sequence[str] = field(default=(), repr=False)
    hash: str | Sequence[str] = field(default=(), repr=False)

    can_list_again = False
    runs_user_code = False  # reading only opens a call's saved result

    def __post_init__(self) -> None:
        if self.setting is not None and not isinstance(self.setting, str):
            raise UsageError("`setting` is the name of a setting.", 'Write it like setting="SENSOR_URL".')
        _require_function(self.function, [] if self.setting is None else [self.setting])
        if self.sample is not None:
            if self.setting is None:
                raise UsageError("A sample stands in while a setting is unset.", 'Name it, as with setting="API_URL".')
            _require_function(self.sample, [])
        self._freeze_column_rules()

    def default_mode(self) -> None:
        return None

    def has_outgrown_sample(self) -> bool:
        return bool(self.setting and self.sample and Setting(self.setting).is_set)

    def open(self, context: Context) -> Reader:
        from headrace.sources.records.call import Call
        from headrace.sources.records.reader import LatestCall, WaitingCalls

        function, name, sample_for = self.function, name_of(self.function), ""
        if self.setting and self.sample and not Setting(self.setting).is_set:
            allow_sample(self.setting)
            function, name, sample_for = self.sample, name_of(self.sample), self.setting
        elif self.setting:
            function = partial(function, Setting(self.setting).get())
        reader = WaitingCalls if context.mode.keeps_every_row else LatestCall
        return reader(Call(function, name, self.column_rules(), context), context, sample_for)


def _require_function(function: Any, arguments: list[str]) -> None:
    if not callable(function):
        raise UsageError(
            f"Records takes a function, not a {type(function).__name__}.",
            "Leave the brackets off its name, so that each run calls it: Records(fetch).",
        )
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise UsageError(f"{name_of(function)} is async.", "Give Records a function that calls it with asyncio.run().")
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        takes = f"one argument, the value of {arguments[0]}" if arguments else "no arguments"
        raise UsageError(f"{name_of(function)} must take {takes}.", "functools.partial can fill in others.") from None
    except ValueError:  # a built-in with no signature
        pass
