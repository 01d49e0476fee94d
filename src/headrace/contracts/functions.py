"""The user's own functions: what they promise, and how their faults are shown."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import update_wrapper
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

from headrace.clients.retries import error_may_pass
from headrace.contracts.parts import Restart
from headrace.errors import HeadraceError, TransientError

P = ParamSpec("P")
R = TypeVar("R")

_ENGINE = str(Path(__file__).parents[1])


class rowwise(Generic[P, R]):
    """Promises that each row's result depends on that row alone.

    The function then gets batches, and only the parts that changed. Without it, a function gets the whole data set.

        @rowwise
        def add_tax(orders):
            return orders.assign(gross=orders["amount"] * orders["tax_factor"])
    """

    def __init__(self, function: Callable[P, R]) -> None:
        update_wrapper(self, function)
        self._function = function

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)


@contextmanager
def user_code(what: str, way_on: str = "") -> Iterator[None]:
    """Report a fault inside the block with the traceback of the user's own lines."""
    try:
        yield
    except (HeadraceError, Restart):
        raise
    except (Exception, SystemExit) as error:
        where = "".join(traceback.format_list(_users_frames(error)[-8:]))
        kind = TransientError if error_may_pass(error) else HeadraceError
        raise kind(f"{what} raised {type(error).__name__}: {error}\n{where}", way_on) from error


def located(error: HeadraceError) -> str:
    """The message, after the place in the user's code that it is about, if there is one."""
    frames = _users_frames(error)
    return f"{frames[-1].filename}, line {frames[-1].lineno}: {error}" if frames else str(error)


def _users_frames(error: BaseException) -> list[traceback.FrameSummary]:
    libraries = (_ENGINE, str(Path(traceback.__file__).parent))
    return [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename.endswith(".py")
        and "-packages" not in frame.filename
        and not frame.filename.startswith(libraries)
    ]
