"""Rules that each row must meet."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from headrace.contracts.functions import rowwise, user_code
from headrace.errors import HeadraceError, UsageError

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Check:
    name: str
    function: Callable[[Any], Any]

    @property
    def is_rowwise(self) -> bool:
        return isinstance(self.function, rowwise)

    def failures(self, data: "pa.Table") -> "pa.Array":
        """For each row, whether it fails."""
        import pandas as pd
        import pyarrow as pa
        import pyarrow.compute as pc

        from headrace.arrow.batches import flat
        from headrace.frames.convert import ROW
        from headrace.frames.nullable import to_nullable_frame

        with user_code(f"The check {self.name!r}"):
            result = self.function(to_nullable_frame(data))
        try:
            if isinstance(result, pd.Series) and result.index.name == ROW:
                result = result.sort_index()
            is_arrow = isinstance(result, pd.Series) and result.dtype == pd.ArrowDtype(pa.bool_())
            passed = pa.array(result if is_arrow else pd.array(result, dtype="boolean"))  # pd.array is slow
        except (TypeError, ValueError):
            passed = None
        if passed is None or len(passed) != len(data):
            raise HeadraceError(
                f"The check {self.name!r} did not give True or False for each row.",
                'Return a comparison of whole columns, like orders["amount"] >= 0.',
            )
        return pc.invert(flat(passed).fill_null(True))

    def require_rowwise(self, data: "pa.Table") -> None:
        import pyarrow as pa

        from headrace.frames.rowwise import require_rowwise

        require_rowwise(f"The check {self.name!r}", lambda rows: pa.table({"its verdict": self.failures(rows)}), data)


def check(name: str, function: Callable[[Any], Any]) -> Check:
    """A rule for `checks`. The function takes a frame and gives True for each good row. NULL passes, as in SQL.

    check("amount is not negative", rowwise(lambda orders: orders["amount"] >= 0))
    """
    if not isinstance(name, str) or not callable(function):
        raise UsageError("check() takes a name, then a function.", 'Write check("id is set", lambda rows: ...).')
    return Check(name, function)
