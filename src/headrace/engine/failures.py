"""The error message of a failed job."""

import errno
import traceback

from headrace.contracts.outcome import Outcome
from headrace.engine.interrupts import Interrupted, stopping
from headrace.errors import BusyError, HeadraceError, TransientError
from headrace.settings import redact

_ERRORS_SHOWN = 5


class CommitUnknown(TransientError):
    """A COMMIT got no answer, and the warehouse could not be asked whether it took effect."""


def combined(errors: list[HeadraceError]) -> HeadraceError:
    if len(errors) == 1:
        return errors[0]
    more = [f"And {len(errors) - _ERRORS_SHOWN:,} more."] if len(errors) > _ERRORS_SHOWN else []
    shown = errors[:_ERRORS_SHOWN]
    kinds = {type(error) for error in errors}
    return (kinds.pop() if len(kinds) == 1 else HeadraceError)(
        "\n".join([error.problem for error in shown] + more), " ".join(dict.fromkeys(error.way_on for error in shown))
    )


def describe(error: BaseException, outcome: Outcome) -> None:
    outcome.state = "locked" if isinstance(error, BusyError) else "failed"
    if isinstance(error, HeadraceError):
        problem, way_on = error.problem, error.way_on
    elif isinstance(error, Interrupted):
        # An interrupted stage starts again, so the next run may get no further within the same timeout.
        problem = str(error)
        way_on = "Its next run takes it up." if stopping.is_set() else "If that happens again, raise `timeout`."
    elif isinstance(error, OSError) and error.errno:
        problem = f"{error.filename or 'A file under data/'}: {error.strerror}."
        way_on = "Free some disk space." if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Fix that, and run again."
    elif isinstance(error, MemoryError):
        problem, way_on = (
            "The run ran out of memory.",
            "Free some memory. A function that is marked @rowwise gets batches, and needs less.",
        )
    else:
        problem, way_on = "".join(traceback.format_exception(error)), "This is a fault in Headrace. Please report it."
    outcome.error, outcome.way_on = (_storable(redact(text.strip())) for text in (problem, way_on))
    if isinstance(error, CommitUnknown):
        outcome.effect = "The table holds either all of this load or none of it."
    if outcome.state == "failed" and not outcome.dry_run:
        outcome.effect = "What could be loaded was." if outcome.changed else outcome.effect or "Nothing was changed."


def _storable(text: str) -> str:
    return text.replace("\0", "␀").encode(errors="backslashreplace").decode()
